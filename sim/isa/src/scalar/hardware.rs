//! Hardware registers, modes, messages and clocks.

use std::sync::LazyLock;
use std::time::Instant;

use super::operand::{Scalar, ScalarDestination};
use crate::action::{Action, action, register_action};
use crate::decode::{Lack, Statement};
use crate::mode::Mode;
use crate::model::{HardwareRegister, Model};
use crate::value::Type;
use crate::wave::{Sgpr, Wave};
use crate::{PRIVATE_APERTURE, SHARED_APERTURE};

const MODE_REGISTER: u32 = 1;
const MESSAGE_INTERRUPT: u32 = 1;
const MESSAGE_DEALLOCATE_VGPRS: u32 = 3;
const MESSAGE_GET_REAL_TIME: u32 = 0x83;

/// A 1 GHz clock that follows the host's. Kernels use clocks to wait, so one that counted instructions would not do.
fn shader_cycles() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// The constant 100 MHz clock.
fn real_time() -> u64 {
    shader_cycles() / 10
}

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
struct Field {
    register: u32,
    offset: u32,
    mask: u32,
}

impl Field {
    fn decode(word: u32) -> Self {
        Self {
            register: word & 0x3f,
            offset: word >> 6 & 0x1f,
            mask: u32::MAX >> (31 - (word >> 11 & 0x1f)),
        }
    }

    fn of_mode(offset: u32) -> Self {
        Self {
            register: MODE_REGISTER,
            offset,
            mask: 0xf,
        }
    }
}

pub fn lower(name: &str, statement: &mut Statement) -> Result<Option<Action>, Lack> {
    let (word, model) = (statement.word, statement.target.model);
    let source = || {
        Scalar::new(
            statement.operands.first().ok_or_else(Lack::operands)?,
            Type::U32,
        )
    };
    let destination =
        |ty| ScalarDestination::new(statement.operands.first().ok_or_else(Lack::operands)?, ty);
    let read_clock = |ty, clock: fn() -> u64| {
        destination(ty)
            .map(|destination| register_action(move |wave| destination.write(wave, clock())))
    };
    let action = match name {
        "getreg_b32" => {
            let (field, destination) = (Field::decode(word), destination(Type::U32)?);
            let read = reader(field.register, model)
                .ok_or_else(|| Lack("this hardware register".to_owned()))?;
            register_action(move |wave| {
                destination.write(wave, (read(wave) >> field.offset & field.mask).into())
            })
        }
        "setreg_b32" | "setreg_imm32_b32" => {
            let field = Field::decode(word);
            match model.hardware_register(field.register) {
                Some(HardwareRegister::Scheduling) => register_action(|_| {}),
                _ => set_mode(field, source()?)?,
            }
        }
        "round_mode" => set_mode(Field::of_mode(0), source()?)?,
        "denorm_mode" => set_mode(Field::of_mode(4), source()?)?,
        "sendmsg" if word & 0xffff == MESSAGE_INTERRUPT => action(|wave, machine| {
            machine.global.interrupt(wave.sgpr(Sgpr::M0));
            Ok(())
        }),
        "sendmsg" if word & 0xffff == MESSAGE_DEALLOCATE_VGPRS && model.deallocates_vgprs => {
            register_action(|_| {})
        }
        "sendmsg_rtn_b32" if word & 0xff == MESSAGE_GET_REAL_TIME => {
            read_clock(Type::U32, real_time)?
        }
        "sendmsg_rtn_b64" if word & 0xff == MESSAGE_GET_REAL_TIME => {
            read_clock(Type::U64, real_time)?
        }
        "memrealtime" => read_clock(Type::U64, real_time)?,
        "memtime" => read_clock(Type::U64, shader_cycles)?,
        // M0 holds the index in its low byte, and in bits 12 to 15 the operands that it applies to.
        "set_gpr_idx_on" => {
            let index = source()?;
            register_action(move |wave| {
                set_m0_bits(
                    wave,
                    0xf0ff,
                    index.read(wave) as u32 & 0xff | (word >> 8 & 0xf) << 12,
                );
                wave.mode.set_register_indexing(true);
            })
        }
        "set_gpr_idx_off" => register_action(|wave| wave.mode.set_register_indexing(false)),
        "set_gpr_idx_idx" => {
            let index = source()?;
            register_action(move |wave| set_m0_bits(wave, 0xff, index.read(wave) as u32))
        }
        "set_gpr_idx_mode" => register_action(move |wave| set_m0_bits(wave, 0xf000, word << 12)),
        _ => return Ok(None),
    };
    statement.ignore_modifiers();
    Ok(Some(action))
}

fn set_m0_bits(wave: &mut Wave, mask: u32, bits: u32) {
    wave.set_sgpr(Sgpr::M0, wave.sgpr(Sgpr::M0) & !mask | bits & mask);
}

fn set_mode(field: Field, source: Scalar) -> Result<Action, Lack> {
    if field.register != MODE_REGISTER {
        return Err(Lack("writes to this hardware register".to_owned()));
    }
    Ok(action(move |wave, _| {
        let bits = (source.read(wave) as u32 & field.mask) << field.offset;
        wave.mode = Mode::new(wave.mode.bits() & !(field.mask << field.offset) | bits)?;
        Ok(())
    }))
}

/// Deals the bits of a wave's serial number into fields, given as (offset, width), so that waves spread over the GPU.
fn scatter(mut serial: u64, fields: &[(u32, u32)]) -> u32 {
    let mut id = 0;
    for &(offset, width) in fields {
        id |= (serial as u32 & ((1 << width) - 1)) << offset;
        serial >>= width;
    }
    id
}

type Reader = Box<dyn Fn(&Wave) -> u32 + Send + Sync>;

fn reader(number: u32, model: &Model) -> Option<Reader> {
    if number == MODE_REGISTER {
        return Some(Box::new(|wave| wave.mode.bits()));
    }
    let register = model.hardware_register(number)?;
    Some(Box::new(move |wave| match register {
        HardwareRegister::Place(fields) => scatter(wave.serial, fields),
        HardwareRegister::Apertures => {
            (PRIVATE_APERTURE >> 48 | SHARED_APERTURE >> 48 << 16) as u32
        }
        HardwareRegister::Scheduling => 0,
        HardwareRegister::Cycles { shift, mask } => (shader_cycles() >> shift) as u32 & mask,
    }))
}
