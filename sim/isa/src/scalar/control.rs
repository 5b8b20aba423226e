//! Branches, calls, barriers, traps, and scalar registers chosen by M0.

use super::operand::{Condition, Scalar, ScalarDestination};
use crate::FaultKind;
use crate::action::{Action, action, register_action};
use crate::decode::{Lack, Place, Statement};
use crate::stop::Stop;
use crate::value::Type;
use crate::wave::Sgpr;

/// `llvm.debugtrap`, which does nothing unless a debugger is attached.
const DEBUG_TRAP: u32 = 3;

pub fn lower(name: &str, statement: &mut Statement) -> Result<Option<Action>, Lack> {
    let immediate = statement.word & 0xffff;
    let distance = i64::from(immediate as i16) * 4;
    let branch = |condition: Condition, wanted: bool| {
        register_action(move |wave| {
            if condition.holds(wave) == wanted {
                wave.pc = wave.pc.wrapping_add_signed(distance);
            }
        })
    };
    Ok(Some(match name {
        "endpgm" => action(|_, _| Err(Stop::End)),
        "sleep" | "sleep_var" => action(|_, _| Err(Stop::Sleep)),
        "barrier" => action(|_, _| Err(Stop::Barrier)),
        // Waiting for every wave to wait is stricter than waiting for every wave to signal.
        "barrier_signal" if statement.exactly::<1>()?[0].place == Place::Integer(-1) => {
            register_action(|_| {})
        }
        "barrier_wait" if immediate == 0xffff => action(|_, _| Err(Stop::Barrier)),
        "trap" if immediate == DEBUG_TRAP => register_action(|_| {}),
        "trap" => action(move |_, _| Err(FaultKind::Trap { id: immediate }.into())),
        "code_end" => action(|_, _| Err(FaultKind::IllegalInstruction.into())),
        "branch" => register_action(move |wave| wave.pc = wave.pc.wrapping_add_signed(distance)),
        "cbranch_scc0" => branch(Condition::Scc, false),
        "cbranch_scc1" => branch(Condition::Scc, true),
        "cbranch_vccz" => branch(Condition::VccIsZero, true),
        "cbranch_vccnz" => branch(Condition::VccIsZero, false),
        "cbranch_execz" => branch(Condition::ExecIsZero, true),
        "cbranch_execnz" => branch(Condition::ExecIsZero, false),
        // No debugger is attached.
        _ if name.starts_with("cbranch_cdbg") => register_action(|_| {}),
        "getpc_b64" => {
            let destination = statement.exactly::<1>()?[0].sgpr()?;
            register_action(move |wave| wave.set_pair(destination, wave.pc))
        }
        "setpc_b64" => {
            let [target] = statement.exactly()?;
            jump(Scalar::new(&target, Type::U64)?, Sgpr::DISCARD)
        }
        "swappc_b64" => {
            let [link, target] = statement.exactly()?;
            jump(Scalar::new(&target, Type::U64)?, link.sgpr()?)
        }
        "call_b64" => {
            let link = statement.exactly::<2>()?[0].sgpr()?;
            register_action(move |wave| {
                wave.set_pair(link, wave.pc);
                wave.pc = wave.pc.wrapping_add_signed(distance);
            })
        }
        "movrels_b32" => move_relative(statement, Type::U32, |m0| (m0, 0))?,
        "movrels_b64" => move_relative(statement, Type::U64, |m0| (m0, 0))?,
        "movreld_b32" => move_relative(statement, Type::U32, |m0| (0, m0))?,
        "movreld_b64" => move_relative(statement, Type::U64, |m0| (0, m0))?,
        "movrelsd_2_b32" => {
            move_relative(statement, Type::U32, |m0| (m0 & 0x3ff, m0 >> 16 & 0x3ff))?
        }
        _ => return Ok(None),
    }))
}

fn jump(target: Scalar, link: Sgpr) -> Action {
    register_action(move |wave| {
        // The program counter has no lowest two bits.
        let target = target.read(wave) & !3;
        wave.set_pair(link, wave.pc);
        wave.pc = target;
    })
}

/// `offsets` gives those of the source and the destination. Out of range, hardware reads s0 and drops the write.
fn move_relative(
    statement: &Statement,
    ty: Type,
    offsets: fn(u32) -> (u32, u32),
) -> Result<Action, Lack> {
    let [destination, source] = statement.exactly()?;
    let (destination, source) = (
        ScalarDestination::new(&destination, ty)?,
        Scalar::new(&source, ty)?,
    );
    let indexed = |base: Sgpr, offset: u32| {
        (offset == 0 || u64::from(base.0) + u64::from(offset) < Sgpr::VCC.0.into())
            .then(|| base.plus(offset as usize))
    };
    Ok(register_action(move |wave| {
        let (from, to) = offsets(wave.sgpr(Sgpr::M0));
        let value = match source {
            Scalar::Register(base) | Scalar::Pair(base) => {
                wave.pair(indexed(base, from).unwrap_or(Sgpr(0)))
            }
            other => other.read(wave),
        };
        if let Some(register) = indexed(destination.register, to) {
            ScalarDestination {
                register,
                ..destination
            }
            .write(wave, value);
        }
    }))
}
