//! Runs a dispatch: decides which workgroups are resident, and gives them turns.
//!
//! Workgroups run one after another while they finish. When they stop finishing they may be waiting for one that has not
//! started, so more are let in, as hardware would have had them resident from the start.

mod descriptor;
mod setup;
mod workgroup;

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use self::setup::Setup;
use self::workgroup::{Progress, Workgroup};
use crate::action::Machine;
use crate::storage::{Global, Lds, WaveSync};
use crate::{AddressSpace, Code, Dispatch, Fault, FaultKind, Stats, Tracer};

/// The rounds with no finished workgroup after which the number of resident ones doubles.
const PATIENCE: u32 = 16;
/// More than the largest simulated GPU holds at once.
const MAX_RESIDENT_WAVES: usize = 10_240;
/// The rounds of nothing but sleep after which the thread sleeps too, to leave the core to whoever is awaited.
const RESTLESS_ROUNDS: u32 = 256;

impl Code {
    /// Runs every workgroup of a kernel of this code object on the calling thread.
    pub fn run(&self, memory: &dyn AddressSpace, dispatch: &Dispatch) -> Result<Stats, Fault> {
        self.run_traced(memory, dispatch, None)
    }

    pub fn run_traced(
        &self,
        memory: &dyn AddressSpace,
        dispatch: &Dispatch,
        tracer: Option<Tracer>,
    ) -> Result<Stats, Fault> {
        run(self, memory, dispatch, tracer)
    }
}

fn run<'a>(
    code: &Code,
    memory: &'a dyn AddressSpace,
    dispatch: &Dispatch,
    tracer: Option<Tracer<'a>>,
) -> Result<Stats, Fault> {
    let launch_fault = |kind| Fault {
        kind,
        pc: dispatch.descriptor,
        instruction: String::new(),
        culprit: None,
    };
    let mut global = Global::new(memory);
    let setup = Setup::new(&code.processor, dispatch, &mut global).map_err(launch_fault)?;
    let instructions = code.instructions(setup.wave_size());
    let mut machine = Machine {
        global,
        lds: Lds::new(0),
        wave_sync: dispatch.cooperative.then(WaveSync::default),
        stats: Stats::default(),
        tracer,
        workbench: Box::default(),
    };

    let mut waiting = setup.workgroups();
    let (mut resident, mut vacant) = (Vec::<Workgroup>::new(), Vec::new());
    let (mut wanted, mut stalled_rounds, mut sleepy_rounds) = (1, 0, 0);
    loop {
        for position in waiting.by_ref().take(wanted - resident.len()) {
            let mut workgroup = vacant.pop().unwrap_or_else(|| Workgroup::new(&setup));
            workgroup.start(&setup, &position, machine.stats.waves);
            machine.stats.waves += workgroup.wave_count() as u64;
            resident.push(workgroup);
        }
        let Some(first) = resident.first() else {
            return Ok(machine.stats);
        };
        let most_resident = MAX_RESIDENT_WAVES / first.wave_count();

        let (mut index, mut all_asleep) = (0, true);
        stalled_rounds += 1;
        while let Some(workgroup) = resident.get_mut(index) {
            if dispatch.cancel.load(Ordering::Relaxed) {
                return Err(launch_fault(FaultKind::Cancelled));
            }
            let progress = workgroup.take_turn(instructions, &mut machine)?;
            all_asleep &= progress == Progress::Asleep;
            if progress == Progress::Finished {
                vacant.push(resident.remove(index));
                stalled_rounds = 0;
            } else {
                index += 1;
            }
        }

        if stalled_rounds == PATIENCE {
            wanted = wanted.max(most_resident.min(wanted * 2));
            stalled_rounds = 0;
        }
        sleepy_rounds = if all_asleep {
            RESTLESS_ROUNDS.min(sleepy_rounds + 1)
        } else {
            0
        };
        match sleepy_rounds {
            0 => {}
            RESTLESS_ROUNDS => thread::sleep(Duration::from_micros(20)),
            _ => thread::yield_now(),
        }
    }
}
