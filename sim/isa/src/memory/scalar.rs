//! The scalar unit's loads, stores and atomics.

use super::atomic;
use super::buffer::Resource;
use super::transfer::Format;
use crate::action::{Action, action};
use crate::decode::{Lack, Place, Statement};
use crate::row::POISON;
use crate::scalar::Scalar;
use crate::storage::Segment;
use crate::value::Type;
use crate::wave::Wave;

/// The scalar cache's line, in bytes.
const LINE: u64 = 64;

pub fn lower(words: &[&str], returns: bool, statement: &mut Statement) -> Result<Action, Lack> {
    let [data, base, offset] = statement.exactly()?;
    let (register, base) = (data.sgpr()?, base.sgpr()?);
    let extra = statement.number("offset")?.unwrap_or(0);
    let (variable, constant) = match offset.place {
        Place::Integer(constant) | Place::Literal(constant) => {
            (Scalar::Constant(0), constant + extra)
        }
        _ => (Scalar::new(&offset, Type::U32)?, extra),
    };
    let offset = move |wave: &Wave| variable.read(wave).wrapping_add_signed(constant);
    let address = move |wave: &Wave, alignment: usize| {
        wave.pair(base).wrapping_add(offset(wave)) & !(alignment as u64 - 1)
    };
    let format = |words| {
        Format::parse(words)
            .filter(|format| format.bytes <= LINE as usize)
            .ok_or_else(Lack::instruction)
    };
    Ok(match words {
        ["load", words @ ..] => {
            let format = format(words)?;
            action(move |wave, machine| {
                let address = address(wave, format.bytes.min(4));
                let mut dwords = [POISON.to_le_bytes(); 16];
                let bytes = &mut dwords.as_flattened_mut()[..format.bytes];
                // Compilers widen a load past its object's end where alignment makes that safe.
                let read = machine.global.read_prefix(address, bytes)?;
                if read < format.bytes
                    && (address + read as u64 - 1) / LINE
                        != (address + format.bytes as u64 - 1) / LINE
                {
                    machine.global.read_exact(address, bytes)?;
                }
                for (index, dword) in dwords[..format.bytes.div_ceil(4)].iter().enumerate() {
                    wave.set_sgpr(
                        register.plus(index),
                        format.extend(u32::from_le_bytes(*dword)),
                    );
                }
                Ok(())
            })
        }
        ["buffer", "load", words @ ..] => {
            let format = format(words)?;
            let size = format.bytes.min(4);
            action(move |wave, machine| {
                let (resource, first) = (
                    Resource::read(wave, base),
                    offset(wave) as u32 & !(size as u32 - 1),
                );
                for index in 0..format.bytes.div_ceil(4) {
                    let (offset, mut dword) = (u64::from(first) + 4 * index as u64, [0; 4]);
                    if offset + size as u64 <= resource.records() * resource.stride().max(1) {
                        machine
                            .global
                            .read_exact(resource.base() + offset, &mut dword[..size])?;
                    }
                    wave.set_sgpr(
                        register.plus(index),
                        format.extend(u32::from_le_bytes(dword)),
                    );
                }
                Ok(())
            })
        }
        ["store", ..] => action(move |wave, machine| {
            (0..data.dwords).try_for_each(|index| {
                let address = address(wave, 4).wrapping_add(4 * index as u64);
                machine
                    .global
                    .write(0, address, wave.sgpr(register.plus(index)).to_le_bytes())
            })
        }),
        ["atomic", words @ ..] => {
            let atomic::Operation { change, wide, .. } =
                atomic::parse(words).ok_or_else(Lack::instruction)?;
            let dwords = if wide { 2 } else { 1 };
            action(move |wave, machine| {
                let [first, second] = [0, dwords]
                    .map(|skip| wave.pair(register.plus(skip)) & u64::MAX >> (64 - 32 * dwords));
                let old = machine
                    .global
                    .update(0, address(wave, 4), wide, |old| change(old, first, second))?;
                machine.stats.global_atomics += 1;
                for index in (0..dwords).filter(|_| returns) {
                    wave.set_sgpr(register.plus(index), (old >> (32 * index)) as u32);
                }
                Ok(())
            })
        }
        _ => return Err(Lack::instruction()),
    })
}
