//! The table of vector integer, bit and move operations.

use super::kernel::{Definition, op1, op2, op3};
use crate::decode::{Lack, Statement};

pub fn definition(name: &str) -> Option<Definition> {
    arithmetic(name)
        .or_else(|| bits(name))
        .or_else(|| ordering(name))
        .or_else(|| bytes(name))
        .or_else(|| narrow(name))
}

#[inline(always)]
fn u24(value: u32) -> u32 {
    value & 0xff_ffff
}

#[inline(always)]
fn i24(value: i32) -> i32 {
    value << 8 >> 8
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | carry & (sum == a))
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (
        a.wrapping_sub(b).wrapping_sub(borrow.into()),
        (a < b) | borrow & (a == b),
    )
}

fn arithmetic(name: &str) -> Option<Definition> {
    Some(match name {
        "add_u32" | "add_nc_u32" | "add_i32" | "add_nc_i32" => op2(u32::wrapping_add),
        "sub_u32" | "sub_nc_u32" | "sub_i32" | "sub_nc_i32" => op2(u32::wrapping_sub),
        "subrev_u32" | "subrev_nc_u32" => op2(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => op2(|a, b| add_with_carry(a, b, false)),
        "sub_co_u32" => op2(|a, b| subtract_with_borrow(a, b, false)),
        "subrev_co_u32" => op2(|a, b| subtract_with_borrow(b, a, false)),
        "addc_co_u32" | "add_co_ci_u32" => op3(add_with_carry),
        "subb_co_u32" | "sub_co_ci_u32" => op3(subtract_with_borrow),
        "subbrev_co_u32" | "subrev_co_ci_u32" => {
            op3(|a, b, borrow| subtract_with_borrow(b, a, borrow))
        }
        "add3_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op3(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_add_u64" => op3(|a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),
        "mul_lo_u32" => op2(u32::wrapping_mul),
        "mul_hi_u32" => op2(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => op2(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => op2(|a, b| u24(a).wrapping_mul(u24(b))),
        "mul_i32_i24" => op2(|a, b| i24(a).wrapping_mul(i24(b))),
        "mul_hi_u32_u24" => op2(|a, b| ((u64::from(u24(a)) * u64::from(u24(b))) >> 32) as u32),
        "mul_hi_i32_i24" => op2(|a, b| ((i64::from(i24(a)) * i64::from(i24(b))) >> 32) as i32),
        "mad_u32_u24" => op3(|a, b, c| u24(a).wrapping_mul(u24(b)).wrapping_add(c)),
        "mad_i32_i24" => op3(|a, b, c| i24(a).wrapping_mul(i24(b)).wrapping_add(c)),
        "mad_u32_u16" => op3(|a: u16, b: u16, c| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "mad_i32_i16" => op3(|a: i16, b: i16, c| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "mad_u64_u32" | "mad_co_u64_u32" => op3(|a: u32, b: u32, c: u64| {
            let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
            (sum, sum < c)
        }),
        // The flag is bit 64 of the exact sum.
        "mad_i64_i32" | "mad_co_i64_i32" => op3(|a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            (product.wrapping_add(c), c < -product)
        }),
        _ => return None,
    })
}

/// A search that ran through every bit gives -1.
#[inline(always)]
fn position(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

#[inline(always)]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn bits(name: &str) -> Option<Definition> {
    Some(match name {
        "mov_b32" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => op1(|a: u32| a),
        "mov_b64" => op1(|a: u64| a),
        "cndmask_b32" => op3(|a: u32, b: u32, second: bool| if second { b } else { a }),
        "not_b32" => op1(|a: u32| !a),
        "and_b32" => op2(|a: u32, b: u32| a & b),
        "or_b32" => op2(|a: u32, b: u32| a | b),
        "xor_b32" => op2(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op2(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op3(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op3(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op3(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op3(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b32" => op2(|by, a: u32| a.wrapping_shl(by)),
        "lshrrev_b32" => op2(|by, a: u32| a.wrapping_shr(by)),
        "ashrrev_i32" => op2(|by, a: i32| a.wrapping_shr(by)),
        "lshlrev_b64" => op2(|by, a: u64| a.wrapping_shl(by)),
        "lshrrev_b64" => op2(|by, a: u64| a.wrapping_shr(by)),
        "ashrrev_i64" => op2(|by, a: i64| a.wrapping_shr(by)),
        "bfe_u32" => {
            op3(|a: u32, offset, width| a.wrapping_shr(offset) & (1u32.wrapping_shl(width) - 1))
        }
        "bfe_i32" => op3(|a: i32, offset, width: u32| {
            let unused = width.wrapping_neg();
            if width & 31 == 0 {
                0
            } else {
                a.wrapping_shr(offset)
                    .wrapping_shl(unused)
                    .wrapping_shr(unused)
            }
        }),
        "bfi_b32" => op3(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op2(|width, offset| (1u32.wrapping_shl(width) - 1).wrapping_shl(offset)),
        "prng_b32" => op1(next_random),
        "bfrev_b32" => op1(u32::reverse_bits),
        "bcnt_u32_b32" => op2(|a: u32, b| a.count_ones().wrapping_add(b)),
        "ffbh_u32" | "clz_i32_u32" => op1(|a: u32| position(a.leading_zeros())),
        "ffbl_b32" | "ctz_i32_b32" => op1(|a: u32| position(a.trailing_zeros())),
        "ffbh_i32" | "cls_i32" => op1(|a: i32| position((a ^ a >> 31).leading_zeros())),
        "alignbit_b32" => op3(|a, b, by: u16| (join(a, b) >> (by & 31)) as u32),
        "alignbyte_b32" => op3(|a, b, by: u16| (join(a, b) >> (8 * (by & 3))) as u32),
        _ => return None,
    })
}

/// One step of the shift register that makes the seeds of stochastic rounding.
#[inline(always)]
pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 != 0 { 197 } else { 0 }
}

/// Any function of three bits. The first source's bit is the highest of an index into the table.
pub fn truth_table(name: &str, statement: &mut Statement) -> Result<Option<Definition>, Lack> {
    let table = statement.number("bitop3")?.unwrap_or(0);
    let rows: [u32; 8] = std::array::from_fn(|row| (table as u32 >> row & 1).wrapping_neg());
    let definition = op3(move |a: u32, b: u32, c: u32| {
        let choose = |by: u32, clear: u32, set: u32| !by & clear | by & set;
        let half = |first: usize| {
            choose(
                b,
                choose(c, rows[first], rows[first + 1]),
                choose(c, rows[first + 2], rows[first + 3]),
            )
        };
        choose(a, half(0), half(4))
    });
    Ok(match name {
        "bitop3_b32" => Some(definition),
        "bitop3_b16" => Some(definition.narrowed()),
        _ => None,
    })
}

fn ordering(name: &str) -> Option<Definition> {
    let (operation, ty) = name.split_once('_')?;
    macro_rules! table {
        ($ty:ty) => {
            match operation {
                "min" => op2(<$ty>::min),
                "max" => op2(<$ty>::max),
                "min3" => op3(|a: $ty, b, c| a.min(b).min(c)),
                "max3" => op3(|a: $ty, b, c| a.max(b).max(c)),
                "med3" => op3(|a: $ty, b, c| a.min(b).max(a.max(b).min(c))),
                "minmax" => op3(|a: $ty, b, c| a.min(b).max(c)),
                "maxmin" => op3(|a: $ty, b, c| a.max(b).min(c)),
                _ => return None,
            }
        };
    }
    let definition = match ty {
        "u32" | "u16" => table!(u32),
        "i32" | "i16" => table!(i32),
        _ => return None,
    };
    Some(
        if ty.ends_with("16") {
            definition.narrowed()
        } else {
            definition
        }
        .saturating(),
    )
}

#[inline(always)]
fn byte(value: u32, index: u32) -> u32 {
    value >> (8 * index) & 0xff
}

/// The sum of the bytes' absolute differences. `masked` leaves out the bytes where `reference` is zero.
fn byte_differences(a: u32, reference: u32, masked: bool) -> u32 {
    (0..4)
        .filter(|&index| !masked || byte(reference, index) != 0)
        .map(|index| byte(a, index).abs_diff(byte(reference, index)))
        .sum()
}

fn sliding_differences(a: u64, reference: u32, sums: u64, masked: bool) -> u64 {
    let sum = |index: u32| {
        (sums >> (16 * index))
            .wrapping_add(byte_differences((a >> (8 * index)) as u32, reference, masked).into())
    };
    (0..4)
        .map(|index| (sum(index) & 0xffff) << (16 * index))
        .sum()
}

#[inline(always)]
fn select_byte(bytes: u64, selector: u32) -> u32 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u32 & 0xff,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) as u32 * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

fn bytes(name: &str) -> Option<Definition> {
    Some(match name {
        "perm_b32" => op3(|a, b, selectors| {
            (0..4)
                .map(|index| select_byte(join(a, b), byte(selectors, index)) << (8 * index))
                .sum::<u32>()
        }),
        "lerp_u8" => op3(|a, b, c| {
            (0..4)
                .map(|index| {
                    (byte(a, index) + byte(b, index) + (byte(c, index) & 1)) >> 1 << (8 * index)
                })
                .sum::<u32>()
        }),
        "sad_u8" => op3(|a, b, c| byte_differences(a, b, false).wrapping_add(c)),
        "msad_u8" => op3(|a, b, c| byte_differences(a, b, true).wrapping_add(c)),
        "sad_hi_u8" => op3(|a, b, c| (byte_differences(a, b, false) << 16).wrapping_add(c)),
        "sad_u16" => op3(|a: u32, b: u32, c| {
            ((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)).wrapping_add(c)
        }),
        "sad_u32" => op3(|a: u32, b, c| a.abs_diff(b).wrapping_add(c)),
        "qsad_pk_u16_u8" => op3(|a, b, c| sliding_differences(a, b, c, false)),
        "mqsad_pk_u16_u8" => op3(|a, b, c| sliding_differences(a, b, c, true)),
        "ashr_pk_i8_i32" => shifted_bytes(-128, 127),
        "ashr_pk_u8_i32" => shifted_bytes(0, 255),
        "sat_pk_u8_i16" => {
            op1(|a: i32| ((a as i16).clamp(0, 255) as u16) | ((a >> 16).clamp(0, 255) as u16) << 8)
        }
        _ => return None,
    })
}

fn shifted_bytes(least: i32, most: i32) -> Definition {
    op3(move |a: i32, b: i32, by: u32| {
        u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(by).clamp(least, most) as u8))
    })
}

fn narrow(name: &str) -> Option<Definition> {
    Some(match name {
        "mov_b16" | "cndmask_b16" | "not_b16" | "and_b16" | "or_b16" | "xor_b16" => {
            bits(&name.replace("16", "32"))?.narrowed()
        }
        "add_u16" | "add_nc_u16" | "add_i16" | "add_nc_i16" | "sub_u16" | "sub_nc_u16"
        | "sub_i16" | "sub_nc_i16" | "subrev_u16" | "mul_lo_u16" => {
            arithmetic(&name.replace("16", "32"))?.narrowed()
        }
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            arithmetic("mad_u32_u24")?.narrowed()
        }
        "lshlrev_b16" => op2(|by: u16, a: u16| a << (by & 15)),
        "lshrrev_b16" => op2(|by: u16, a: u16| a >> (by & 15)),
        "ashrrev_i16" => op2(|by: u16, a: i16| a >> (by & 15)),
        "pack_b32_f16" => op2(|low: u16, high: u16| u32::from(low) | u32::from(high) << 16),
        _ => return None,
    })
}

/// The operations as `clamp` makes them.
pub fn saturating(name: &str) -> Option<Definition> {
    let to_i32 = |value: i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let to_u32 = |value: u64| value.min(u32::MAX.into()) as u32;
    let definition = match name.replace("_nc_", "_").replace("_legacy", "").as_str() {
        "add_u32" => op2(u32::saturating_add),
        "add_i32" => op2(i32::saturating_add),
        "add_u16" => op2(u16::saturating_add),
        "add_i16" => op2(i16::saturating_add),
        "sub_u32" => op2(u32::saturating_sub),
        "sub_i32" => op2(i32::saturating_sub),
        "sub_u16" => op2(u16::saturating_sub),
        "sub_i16" => op2(i16::saturating_sub),
        "subrev_u32" => op2(|a: u32, b: u32| b.saturating_sub(a)),
        "subrev_u16" => op2(|a: u16, b: u16| b.saturating_sub(a)),
        "add_co_u32" => op2(|a: u32, b| (a.saturating_add(b), a.checked_add(b).is_none())),
        "sub_co_u32" => op2(|a: u32, b| (a.saturating_sub(b), a < b)),
        "subrev_co_u32" => op2(|a, b: u32| (b.saturating_sub(a), b < a)),
        "mul_u32_u24" => op2(|a, b| u24(a).saturating_mul(u24(b))),
        "mul_i32_i24" => op2(|a, b| i24(a).saturating_mul(i24(b))),
        "mad_u32_u24" => {
            op3(move |a, b, c: u32| to_u32(u64::from(u24(a)) * u64::from(u24(b)) + u64::from(c)))
        }
        "mad_i32_i24" => {
            op3(move |a, b, c: i32| to_i32(i64::from(i24(a)) * i64::from(i24(b)) + i64::from(c)))
        }
        "mad_u16" => op3(|a: u16, b, c| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" => op3(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(-0x8000, 0x7fff) as i16
        }),
        _ => return None,
    };
    Some(definition.saturating())
}
