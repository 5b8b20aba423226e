//! Runs the waves of one workgroup in turns, and holds them at barriers.

use std::sync::OnceLock;

use super::setup::{Position, Setup};
use crate::action::Machine;
use crate::code::Instructions;
use crate::stop::{LaneFault, Stop};
use crate::storage::Lds;
use crate::wave::{Wave, lanes};
use crate::{Culprit, Fault, FaultKind};

/// The instructions that a wave may run before the next has its turn.
const TIME_SLICE: u64 = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Sleeping,
    AtBarrier,
    Ended,
}

/// How a workgroup's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Busy,
    /// Every wave that could run chose to sleep.
    Asleep,
    Finished,
}

/// A place for a workgroup. The next one reuses its memory.
pub struct Workgroup {
    position: Position,
    waves: Vec<Wave>,
    states: Vec<State>,
    lds: Lds,
}

impl Workgroup {
    pub fn new(setup: &Setup) -> Self {
        Self {
            position: Position::default(),
            waves: Vec::new(),
            states: Vec::new(),
            lds: Lds::new(setup.lds_size),
        }
    }

    pub fn wave_count(&self) -> usize {
        self.waves.len()
    }

    pub fn start(&mut self, setup: &Setup, position: &Position, first_serial: u64) {
        self.position = *position;
        let count = setup.waves_in(position);
        self.waves.resize_with(count, || setup.new_wave());
        for (index, wave) in self.waves.iter_mut().enumerate() {
            setup.start(wave, position, index);
            wave.serial = first_serial + index as u64;
        }
        self.states.clear();
        self.states.resize(count, State::Running);
        self.lds.poison();
    }

    /// Runs for about one time slice of each wave.
    pub fn take_turn(
        &mut self,
        code: Instructions,
        machine: &mut Machine,
    ) -> Result<Progress, Fault> {
        std::mem::swap(&mut self.lds, &mut machine.lds);
        let progress = self.run_waves(code, machine);
        std::mem::swap(&mut self.lds, &mut machine.lds);
        progress
    }

    fn run_waves(&mut self, code: Instructions, machine: &mut Machine) -> Result<Progress, Fault> {
        let deadline = machine.stats.instructions + TIME_SLICE * self.waves.len() as u64;
        while machine.stats.instructions < deadline {
            for (index, (wave, state)) in self.waves.iter_mut().zip(&mut self.states).enumerate() {
                if matches!(state, State::Running | State::Sleeping) {
                    *state = run_slice(wave, code, machine).map_err(|(fault, pc)| {
                        let culprit = blame(&self.position, index, wave, fault.lane);
                        code.fault(fault.kind, pc, culprit, &mut machine.global)
                    })?;
                }
            }
            if self.states.contains(&State::Running) {
                continue;
            }
            if self.states.contains(&State::Sleeping) {
                return Ok(Progress::Asleep);
            }
            if !self.states.contains(&State::AtBarrier) {
                return Ok(Progress::Finished);
            }
            // A barrier does not wait for waves that have ended.
            for state in self
                .states
                .iter_mut()
                .filter(|state| **state == State::AtBarrier)
            {
                *state = State::Running;
            }
        }
        Ok(Progress::Busy)
    }
}

#[cold]
fn blame(position: &Position, index: usize, wave: &Wave, lane: Option<usize>) -> Culprit {
    let lane = lane.or(lanes(wave.exec()).next());
    Culprit {
        workgroup: position.id,
        wave: index,
        lane: lane.map(|lane| (lane, position.work_item(index * wave.size.lanes() + lane))),
    }
}

/// A fault comes with its instruction's address.
fn run_slice(
    wave: &mut Wave,
    code: Instructions,
    machine: &mut Machine,
) -> Result<State, (LaneFault, u64)> {
    let of_wave = |kind| LaneFault { kind, lane: None };
    let allocated = wave.allocated;
    let (mut pc, mut slots) = (wave.pc, code.slots_from(wave.pc));
    for executed in 0..TIME_SLICE {
        let instruction = match slots.first().and_then(OnceLock::get) {
            Some(instruction) => instruction,
            None => code
                .decode(pc, &mut machine.global)
                .map_err(|kind| (of_wave(kind), pc))?,
        };
        if !allocated.covers(instruction.needs) {
            return Err((of_wave(FaultKind::UnallocatedRegister), pc));
        }
        let next = pc + u64::from(instruction.len);
        wave.pc = next;
        machine.stats.lane_instructions += u64::from(wave.exec().count_ones());
        if let Err(stop) = (instruction.action)(wave, machine) {
            machine.stats.instructions += executed + 1;
            return match stop {
                Stop::End => Ok(State::Ended),
                Stop::Barrier => Ok(State::AtBarrier),
                Stop::Sleep => Ok(State::Sleeping),
                Stop::Fault(fault) => Err((*fault, pc)),
            };
        }
        // Looking a page up is the larger part of a simple instruction's cost, so straight code stays in its own.
        let step = usize::from(instruction.len / 4);
        (pc, slots) = if wave.pc == next && step < slots.len() {
            (next, &slots[step..])
        } else {
            (wave.pc, code.slots_from(wave.pc))
        };
    }
    machine.stats.instructions += TIME_SLICE;
    Ok(State::Running)
}
