//! The table of dot products.

use super::kernel::{Definition, op3};
use crate::decode::{Lack, Statement};
use crate::model::Float8Formats;
use crate::small_float::{Minifloat, bf16_to_f32, f16_to_f32, f32_to_bf16, round_to_odd};
use crate::value::{Bfloat, BfloatPair, Half, HalfPair};

pub fn definition(
    name: &str,
    clamp: bool,
    statement: &mut Statement,
) -> Result<Option<Definition>, Lack> {
    let Some(name) = name.strip_prefix("dot") else {
        return Ok(None);
    };
    // The accumulating forms differ only in where their last source comes from.
    let name = name.replace("acc_", "_").replace("c_", "_");
    let Float8Formats { fp8, bf8 } = statement.target.model.float8;
    Ok(Some(match name.as_str() {
        "2_i32_i16" => integer::<16>([true; 2], true, clamp),
        "2_u32_u16" => integer::<16>([false; 2], false, clamp),
        "4_i32_i8" => integer::<8>([true; 2], true, clamp),
        "4_u32_u8" => integer::<8>([false; 2], false, clamp),
        "8_i32_i4" => integer::<4>([true; 2], true, clamp),
        "8_u32_u4" => integer::<4>([false; 2], false, clamp),
        "4_i32_iu8" => integer::<8>(take_signs(statement)?, true, clamp),
        "8_i32_iu4" => integer::<4>(take_signs(statement)?, true, clamp),
        "2_f32_f16" => op3(|a: HalfPair, b: HalfPair, c| pairs(a.0, b.0, c, f16_to_f32) as f32),
        "2_f32_bf16" => {
            op3(|a: BfloatPair, b: BfloatPair, c| pairs(a.0, b.0, c, bf16_to_f32) as f32)
        }
        "2_f16_f16" => op3(|a: HalfPair, b: HalfPair, c: Half| {
            Half(round_to_odd(pairs(a.0, b.0, c.0, f16_to_f32)))
        }),
        "2_bf16_bf16" => op3(|a: BfloatPair, b: BfloatPair, c: Bfloat| {
            f32_to_bf16(round_to_odd(pairs(
                a.0,
                b.0,
                bf16_to_f32(c.0.into()),
                bf16_to_f32,
            ))) as u16
        }),
        "4_f32_fp8_fp8" => bytes(fp8, fp8, statement)?,
        "4_f32_fp8_bf8" => bytes(fp8, bf8, statement)?,
        "4_f32_bf8_fp8" => bytes(bf8, fp8, statement)?,
        "4_f32_bf8_bf8" => bytes(bf8, bf8, statement)?,
        _ => return Ok(None),
    }))
}

/// `neg_lo` says which sources are signed.
fn take_signs(statement: &mut Statement) -> Result<[bool; 2], Lack> {
    statement
        .bits("neg_lo", false)
        .map(|[first, second, ..]| [first, second])
}

#[inline(always)]
fn pairs(a: u32, b: u32, c: f32, widen: fn(u32) -> f32) -> f64 {
    let product = |shift: u32| f64::from(widen(a >> shift)) * f64::from(widen(b >> shift));
    product(0) + product(16) + f64::from(c)
}

/// `neg_hi` takes the addend's absolute value, and `neg_lo` negates it.
fn bytes(
    first: Minifloat,
    second: Minifloat,
    statement: &mut Statement,
) -> Result<Definition, Lack> {
    let (abs, neg) = (
        statement.bits("neg_hi", false)?[2],
        statement.bits("neg_lo", false)?[2],
    );
    Ok(op3(move |a: u32, b: u32, c: f32| {
        let c = if abs { c.abs() } else { c };
        let c = if neg { -c } else { c };
        (0..4).fold(c, |sum, index| {
            first
                .widen(a >> (8 * index))
                .mul_add(second.widen(b >> (8 * index)), sum)
        })
    }))
}

fn integer<const BITS: u32>(signed: [bool; 2], signed_sum: bool, clamp: bool) -> Definition {
    let element = |packed: u32, index: u32, signed: bool| {
        let top = packed << (32 - BITS - BITS * index);
        if signed {
            i64::from(top as i32 >> (32 - BITS))
        } else {
            i64::from(top >> (32 - BITS))
        }
    };
    let (least, most) = match (clamp, signed_sum) {
        (false, _) => (i64::MIN, i64::MAX),
        (true, true) => (i32::MIN.into(), i32::MAX.into()),
        (true, false) => (0, u32::MAX.into()),
    };
    let definition = op3(move |a: u32, b: u32, c: u32| {
        let products: i64 = (0..32 / BITS)
            .map(|index| element(a, index, signed[0]) * element(b, index, signed[1]))
            .sum();
        (products
            + if signed_sum {
                i64::from(c as i32)
            } else {
                i64::from(c)
            })
        .max(least)
        .min(most) as u32
    });
    definition.saturating()
}
