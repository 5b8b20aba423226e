//! Instructions that move values between lanes, or between registers that M0 picks, and those that need a lane's number.

use super::source::{Dword, Field};
use crate::action::{Action, register_action};
use crate::decode::{Lack, Operand, Statement};
use crate::row::Row;
use crate::scalar::Scalar;
use crate::value::Type;
use crate::wave::{Sgpr, Wave, lanes};

pub fn lower(statement: &mut Statement) -> Result<Option<Action>, Lack> {
    let size = statement.target.wave_size.lanes();
    Ok(Some(match statement.name {
        "v_readfirstlane_b32" => {
            let [destination, source] = statement.exactly()?;
            let (destination, source) = (destination.sgpr()?, source.vgpr()?);
            register_action(move |wave| {
                wave.set_sgpr(
                    destination,
                    wave.vgprs[source].0[lanes(wave.exec()).next().unwrap_or(0)],
                )
            })
        }
        "v_readlane_b32" => {
            let [destination, source, lane] = statement.exactly()?;
            let (destination, source, lane) = (
                destination.sgpr()?,
                source.vgpr()?,
                Scalar::new(&lane, Type::U32)?,
            );
            register_action(move |wave| {
                wave.set_sgpr(
                    destination,
                    wave.vgprs[source].0[lane.read(wave) as usize & (size - 1)],
                )
            })
        }
        "v_writelane_b32" => {
            let [destination, source, lane] = statement.exactly()?;
            let (destination, source, lane) = (
                destination.vgpr()?,
                Scalar::new(&source, Type::U32)?,
                Scalar::new(&lane, Type::U32)?,
            );
            register_action(move |wave| {
                let (lane, value) = (
                    lane.read(wave) as usize & (size - 1),
                    source.read(wave) as u32,
                );
                wave.vgprs[destination].0[lane] = value;
            })
        }
        "v_mbcnt_lo_u32_b32" => count_lower_lanes(statement, 0)?,
        "v_mbcnt_hi_u32_b32" => count_lower_lanes(statement, 32)?,
        "v_permlane16_b32" | "v_permlane16_var_b32" => permute_rows(statement, 0)?,
        "v_permlanex16_b32" | "v_permlanex16_var_b32" => permute_rows(statement, 16)?,
        "v_permlane64_b32" if size == 32 => register_action(|_| {}),
        "v_permlane64_b32" => {
            let [destination, source] = statement.exactly()?;
            gather(&destination, &source, Inactive::Fetched, |_, lane| {
                lane ^ 32
            })?
        }
        "v_permlane16_swap_b32" => swap_rows(statement, 16)?,
        "v_permlane32_swap_b32" => swap_rows(statement, 32)?,
        "ds_swizzle_b32" => {
            let ([destination, source], pattern) =
                (statement.exactly()?, statement.word as usize & 0xffff);
            statement.text("offset");
            let from: [usize; 64] =
                std::array::from_fn(|lane| lane & 32 | swizzle(pattern, lane & 31));
            gather(&destination, &source, Inactive::Zero, move |_, lane| {
                from[lane]
            })?
        }
        "ds_bpermute_b32" | "ds_bpermute_fi_b32" | "ds_permute_b32" => permute(statement)?,
        "v_movrels_b32" => move_relative(statement, |m0| (m0, 0), false)?,
        "v_movreld_b32" => move_relative(statement, |m0| (0, m0), false)?,
        "v_movrelsd_b32" => move_relative(statement, |m0| (m0, m0), false)?,
        "v_movrelsd_2_b32" => move_relative(statement, two_indices, false)?,
        "v_swaprel_b32" => move_relative(statement, two_indices, true)?,
        "v_swap_b32" => move_relative(statement, |_| (0, 0), true)?,
        "v_swap_b16" => swap_halves(statement)?,
        _ => return Ok(None),
    }))
}

fn count_lower_lanes(statement: &Statement, first_lane: usize) -> Result<Action, Lack> {
    let [destination, mask, addend] = statement.exactly()?;
    let (destination, mask, addend) = (
        destination.vgpr()?,
        Dword::new(&mask)?,
        Dword::new(&addend)?,
    );
    let lower: [u32; 64] = std::array::from_fn(|lane| (((1u64 << lane) - 1) >> first_lane) as u32);
    Ok(register_action(move |wave| {
        let (mask, addend, exec) = (mask.row(wave), addend.row(wave), wave.exec());
        let counts = std::array::from_fn(|lane| {
            (mask.0[lane] & lower[lane])
                .count_ones()
                .wrapping_add(addend.0[lane])
        });
        wave.vgprs[destination].merge(&Row(counts), exec);
    }))
}

/// What a lane gets when the lane that it reads is inactive.
#[derive(Clone, Copy)]
enum Inactive {
    Fetched,
    Zero,
    NotWritten,
}

fn gather(
    destination: &Operand,
    source: &Operand,
    inactive: Inactive,
    from: impl Fn(&Wave, usize) -> usize + Send + Sync + 'static,
) -> Result<Action, Lack> {
    let (destination, source) = (destination.vgpr()?, source.vgpr()?);
    Ok(register_action(move |wave| {
        let (exec, mut result) = (wave.exec(), wave.vgprs[destination]);
        for lane in lanes(exec) {
            let from = from(wave, lane);
            match (exec >> from & 1, inactive) {
                (1, _) | (_, Inactive::Fetched) => result.0[lane] = wave.vgprs[source].0[from],
                (_, Inactive::Zero) => result.0[lane] = 0,
                (_, Inactive::NotWritten) => {}
            }
        }
        wave.vgprs[destination] = result;
    }))
}

/// Each lane picks one of its own row of 16, or with `other_row` of the row beside it.
fn permute_rows(statement: &mut Statement, other_row: usize) -> Result<Action, Lack> {
    let inactive = match statement.bits("op_sel", false)? {
        [true, ..] => Inactive::Fetched,
        [_, true, ..] => Inactive::Zero,
        _ => Inactive::NotWritten,
    };
    let row = move |lane: usize| lane & !15 ^ other_row;
    if let Ok([destination, source, selector]) = statement.exactly() {
        let selector = selector.vgpr()?;
        return gather(&destination, &source, inactive, move |wave, lane| {
            row(lane) | wave.vgprs[selector].0[lane] as usize & 15
        });
    }
    let [destination, source, low, high] = statement.exactly()?;
    let selectors = [
        Scalar::new(&low, Type::U32)?,
        Scalar::new(&high, Type::U32)?,
    ];
    gather(&destination, &source, inactive, move |wave, lane| {
        row(lane) | selectors[lane / 8 % 2].read(wave) as usize >> (lane % 8 * 4) & 15
    })
}

/// Swaps the destination's odd rows of `width` lanes with the source's even rows.
fn swap_rows(statement: &mut Statement, width: usize) -> Result<Action, Lack> {
    let [destination, source] = statement.exactly()?;
    let (destination, source) = (destination.vgpr()?, source.vgpr()?);
    let inactive = match (statement.number("fi")?, statement.number("bound_ctrl")?) {
        (Some(1), _) => Inactive::Fetched,
        (_, Some(1)) => Inactive::Zero,
        _ => Inactive::NotWritten,
    };
    Ok(register_action(move |wave| {
        let (exec, registers) = (wave.exec(), [source, destination]);
        let old = registers.map(|register| wave.vgprs[register]);
        for lane in lanes(exec) {
            let (row, from) = (lane / width % 2, lane ^ width);
            let written = &mut wave.vgprs[registers[row]].0[lane];
            match (exec >> from & 1, inactive) {
                (1, _) | (_, Inactive::Fetched) => *written = old[1 - row].0[from],
                (_, Inactive::Zero) => *written = 0,
                (_, Inactive::NotWritten) => {}
            }
        }
    }))
}

/// The lane that `lane` reads, within its group of 32.
fn swizzle(pattern: usize, lane: usize) -> usize {
    let [mask, second, third] = [0, 5, 10].map(|offset| pattern >> offset & 31);
    match pattern {
        // FFT.
        0xe000.. => ((lane as u8).reverse_bits() as usize >> 3 >> mask.count_ones()) | lane & mask,
        // Rotation.
        0xc000.. => {
            let rotated = if third & 1 == 0 {
                lane + second
            } else {
                lane.wrapping_sub(second)
            };
            lane & mask | rotated & !mask & 31
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | second) ^ third,
    }
}

fn permute(statement: &mut Statement) -> Result<Action, Lack> {
    let [destination, address, source] = statement.exactly()?;
    let (address, offset) = (
        address.vgpr()?,
        statement.number("offset")?.unwrap_or(0) as u32,
    );
    let reach = if statement.target.model.permutes_by_halves {
        31
    } else {
        statement.target.wave_size.lanes() - 1
    };
    let other = move |wave: &Wave, lane: usize| {
        lane & !reach | (wave.vgprs[address].0[lane].wrapping_add(offset) / 4) as usize & reach
    };
    match statement.name {
        "ds_bpermute_b32" => gather(&destination, &source, Inactive::Zero, other),
        "ds_bpermute_fi_b32" => gather(&destination, &source, Inactive::Fetched, other),
        _ => {
            let (destination, source) = (destination.vgpr()?, source.vgpr()?);
            Ok(register_action(move |wave| {
                let (exec, mut result) = (wave.exec(), Row::ZERO);
                lanes(exec)
                    .for_each(|lane| result.0[other(wave, lane)] = wave.vgprs[source].0[lane]);
                wave.vgprs[destination].merge(&result, exec);
            }))
        }
    }
}

fn two_indices(m0: u32) -> (u32, u32) {
    (m0 & 0x3ff, m0 >> 16 & 0x3ff)
}

/// `indices` gives those of the source and the destination. Out of range, hardware reads v0 and drops the write.
fn move_relative(
    statement: &Statement,
    indices: fn(u32) -> (u32, u32),
    swap: bool,
) -> Result<Action, Lack> {
    let [destination, source] = statement.exactly()?;
    let (destination, source) = (destination.vgpr()?, Dword::new(&source)?);
    Ok(register_action(move |wave| {
        let ((from, to), exec) = (indices(wave.sgpr(Sgpr::M0)), wave.exec());
        let source = match source {
            Dword::Vgpr(base) => Dword::Vgpr(wave.indexed_vgpr(base, from).unwrap_or(0)),
            uniform => uniform,
        };
        let Some(destination) = wave.indexed_vgpr(destination, to) else {
            return;
        };
        let (new, old) = (source.row(wave), wave.vgprs[destination]);
        wave.vgprs[destination].merge(&new, exec);
        if let (true, Dword::Vgpr(source)) = (swap, source) {
            wave.vgprs[source].merge(&old, exec);
        }
    }))
}

fn swap_halves(statement: &Statement) -> Result<Action, Lack> {
    let half = |operand: Operand| {
        Operand {
            high: None,
            ..operand
        }
        .vgpr()
        .map(|register| (register, Field::half(operand.high == Some(true))))
    };
    let [first, second] = statement.exactly()?;
    let halves = [half(first)?, half(second)?];
    Ok(register_action(move |wave| {
        for lane in lanes(wave.exec()) {
            let [a, b] = halves
                .map(|(register, field)| wave.vgprs[register].0[lane] >> field.offset & 0xffff);
            for ((register, field), value) in halves.into_iter().zip([b, a]) {
                let dword = &mut wave.vgprs[register].0[lane];
                *dword = *dword & !field.mask() | value << field.offset;
            }
        }
    }))
}
