//! The table of conversions.

use super::kernel::{Definition, op1, op2, op3};
use super::rounding::Rounding;
use crate::decode::{Lack, Statement};
use crate::small_float::{
    bf16_to_f32, f32_to_bf16, f32_to_bf16_stochastically, f32_to_f16, f32_to_f16_stochastically,
    f32_to_f16_toward_zero,
};
use crate::value::{Bfloat, BfloatPair, Half, HalfPair};

#[inline(always)]
fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

fn signed_norm(value: f32) -> u16 {
    (f64::from(value.clamp(-1.0, 1.0)) * 32767.0).round_ties_even() as i16 as u16
}

fn unsigned_norm(value: f32) -> u16 {
    (f64::from(value) * 65535.0).round_ties_even() as u16
}

pub fn definition(name: &str) -> Option<Definition> {
    let name = name.strip_prefix("cvt_")?;
    to_float(name)
        .or_else(|| Some(to_integer(name)?.saturating()))
        .or_else(|| packing(name))
}

fn to_float(name: &str) -> Option<Definition> {
    let byte = |index: u32| op1(move |a: u32| (a >> (8 * index) & 0xff) as i32 as f32);
    let rounded = match name {
        "f32_ubyte0" => return Some(byte(0)),
        "f32_ubyte1" => return Some(byte(1)),
        "f32_ubyte2" => return Some(byte(2)),
        "f32_ubyte3" => return Some(byte(3)),
        "off_f32_i4" => return Some(op1(|a: i32| (a << 28 >> 28) as f32 / 16.0)),
        "f32_bf16" => return Some(op1(|a: Bfloat| bf16_to_f32(a.0.into()))),
        "sr_f16_f32" => return Some(op2(|a, random| f32_to_f16_stochastically(a, random) as u16)),
        "sr_bf16_f32" => {
            return Some(op2(|a, random| {
                f32_to_bf16_stochastically(a, random) as u16
            }));
        }
        "f32_i32" => op1(|a: i32| a as f32),
        "f32_u32" => op1(|a: u32| a as f32),
        "f32_f64" => op1(|a: f64| a as f32),
        "f32_f16" => op1(|a: Half| if a.0.is_nan() { a.0 + a.0 } else { a.0 }),
        "f64_i32" => op1(|a: i32| f64::from(a)),
        "f64_u32" => op1(|a: u32| f64::from(a)),
        "f64_f32" => op1(|a: f32| f64::from(a)),
        "f16_f32" => op1(Half),
        "f16_i16" => op1(|a: i16| Half(a.into())),
        "f16_u16" => op1(|a: u16| Half(a.into())),
        _ => return None,
    };
    Some(rounded.rounding(Rounding::Convert))
}

/// Like Rust's casts, these saturate and turn NaN into zero.
fn to_integer(name: &str) -> Option<Definition> {
    Some(match name {
        "i32_f32" => op1(|a: f32| a as i32),
        "u32_f32" => op1(|a: f32| a as u32),
        "i32_f64" => op1(|a: f64| a as i32),
        "u32_f64" => op1(|a: f64| a as u32),
        "i16_f16" => op1(|a: Half| a.0 as i16),
        "u16_f16" => op1(|a: Half| a.0 as u16),
        "i32_i16" => op1(|a: i16| i32::from(a)),
        "u32_u16" => op1(|a: u16| u32::from(a)),
        "flr_i32_f32" | "floor_i32_f32" => op1(|a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => op1(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "norm_i16_f16" => op1(|a: Half| signed_norm(a.0)),
        "norm_u16_f16" => op1(|a: Half| unsigned_norm(a.0)),
        _ => return None,
    })
}

fn packing(name: &str) -> Option<Definition> {
    let to_i16 = |value: i32| value.clamp(-0x8000, 0x7fff) as u16;
    Some(match name.strip_prefix("pk")?.trim_start_matches('_') {
        "rtz_f16_f32" => op2(|a, b| f32_to_f16_toward_zero(a) | f32_to_f16_toward_zero(b) << 16),
        "f16_f32" => op2(|a, b| HalfPair(f32_to_f16(a) | f32_to_f16(b) << 16)),
        "bf16_f32" => op2(|a, b| BfloatPair(f32_to_bf16(a) | f32_to_bf16(b) << 16)),
        "norm_i16_f32" => op2(|a, b| pack(signed_norm(a), signed_norm(b))),
        "norm_u16_f32" => op2(|a, b| pack(unsigned_norm(a), unsigned_norm(b))),
        "norm_i16_f16" => op2(|a: Half, b: Half| pack(signed_norm(a.0), signed_norm(b.0))),
        "norm_u16_f16" => op2(|a: Half, b: Half| pack(unsigned_norm(a.0), unsigned_norm(b.0))),
        "i16_f32" => op2(|a: f32, b: f32| pack(a as i16 as u16, b as i16 as u16)),
        "u16_f32" => op2(|a: f32, b: f32| pack(a as u16, b as u16)),
        "i16_i32" => op2(move |a, b| pack(to_i16(a), to_i16(b))),
        "u16_u32" => op2(|a: u32, b: u32| pack(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        "u8_f32" | "accum_u8_f32" => op3(|a: f32, index: u32, old| {
            insert_byte(old, index, (a.round_ties_even() as u8).into())
        }),
        _ => return None,
    })
}

/// The conversions to a pair of f16, as `clamp` makes them.
pub fn clamped(name: &str) -> Option<Definition> {
    let narrow = match name {
        "cvt_pkrtz_f16_f32" | "cvt_pk_rtz_f16_f32" => f32_to_f16_toward_zero,
        "cvt_pk_f16_f32" => f32_to_f16,
        _ => return None,
    };
    let unit = move |value: f32| {
        if value > 0.0 {
            narrow(value.min(1.0))
        } else {
            0
        }
    };
    Some(op2(move |a, b| unit(a) | unit(b) << 16).saturating())
}

fn insert_byte(old: u32, index: u32, byte: u32) -> u32 {
    let shift = 8 * (index & 3);
    old & !(0xff << shift) | byte << shift
}

/// Conversions from and to 8-bit floats, whose formats depend on the processor.
pub fn float8(name: &str, statement: &mut Statement) -> Result<Option<Definition>, Lack> {
    let formats = statement.target.model.float8;
    let format = match name {
        _ if name.contains("fp8") => formats.fp8,
        _ if name.contains("bf8") => formats.bf8,
        _ => return Ok(None),
    };
    let byte = statement.number("byte_sel")?.unwrap_or(0) as u32;
    Ok(Some(match name.replace("bf8", "fp8").as_str() {
        "cvt_f32_fp8" => op1(move |a: u32| format.widen(a >> (8 * byte))),
        "cvt_pk_f32_fp8" => op1(move |a: u16| {
            let [low, high] = a
                .to_le_bytes()
                .map(|bits| u64::from(format.widen(bits.into()).to_bits()));
            low | high << 32
        }),
        "cvt_pk_fp8_f32" => op2(move |a, b| (format.narrow(a) | format.narrow(b) << 8) as u16),
        "cvt_sr_fp8_f32" => {
            let [.., low, high] = statement.bits("op_sel", false)?;
            let byte = byte | u32::from(low) | u32::from(high) << 1;
            op3(move |a, random, old| {
                insert_byte(old, byte, format.narrow_stochastically(a, random))
            })
        }
        _ => return Ok(None),
    }))
}
