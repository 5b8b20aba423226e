//! The barriers of global wave sync, through which gfx90a synchronises a cooperative grid.

use crate::FaultKind;
use crate::action::{Action, action};
use crate::decode::{Lack, Statement};
use crate::stop::Stop;
use crate::wave::{Sgpr, lanes};

const INSTRUCTION_BYTES: u64 = 8;

pub fn lower(verb: &str, statement: &mut Statement) -> Result<Action, Lack> {
    let waits = match verb {
        "init" => false,
        "barrier" => true,
        _ => return Err(Lack::instruction()),
    };
    let [count] = statement.exactly()?;
    let (count, offset) = (count.vgpr()?, statement.number("offset")?.unwrap_or(0));
    statement.flag("gds");
    Ok(action(move |wave, machine| {
        let barriers = machine
            .wave_sync
            .as_mut()
            .ok_or(FaultKind::NotCooperative)?;
        // Each arrival repeats the count that an earlier launch initialised, so that one is not needed.
        if !waits {
            return Ok(());
        }
        let number = ((wave.sgpr(Sgpr::M0) >> 16) + offset as u32) % 64;
        let barrier = barriers.0.entry(number).or_default();
        if wave.awaited_round.is_none() {
            wave.awaited_round = Some(barrier.round);
            barrier.arrived += 1;
            let others = wave.vgprs[count].0[lanes(wave.exec()).next().unwrap_or(0)];
            if barrier.arrived > others {
                (barrier.arrived, barrier.round) = (0, barrier.round + 1);
            }
        }
        if wave.awaited_round == Some(barrier.round) {
            wave.pc -= INSTRUCTION_BYTES;
            return Err(Stop::Sleep);
        }
        wave.awaited_round = None;
        Ok(())
    }))
}
