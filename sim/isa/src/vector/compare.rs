//! The table of vector compares.

use std::num::FpCategory;

use super::kernel::{Definition, op2};
use crate::small_float::SMALLEST_NORMAL_F16;

pub fn definition(name: &str) -> Option<Definition> {
    let (relation, ty) = name
        .strip_prefix("cmp_")
        .or(name.strip_prefix("cmpx_"))?
        .split_once('_')?;
    macro_rules! ordered {
        ($ty:ty, $($more:tt)*) => {
            match relation {
                "f" => op2(|_: $ty, _: $ty| false),
                "t" | "tru" => op2(|_: $ty, _: $ty| true),
                "lt" => op2(|a: $ty, b: $ty| a < b),
                "le" => op2(|a: $ty, b: $ty| a <= b),
                "eq" => op2(|a: $ty, b: $ty| a == b),
                "ne" | "neq" => op2(|a: $ty, b: $ty| a != b),
                "ge" => op2(|a: $ty, b: $ty| a >= b),
                "gt" => op2(|a: $ty, b: $ty| a > b),
                $($more)*
                _ => return None,
            }
        };
    }
    macro_rules! unordered {
        ($ty:ty, $smallest_normal:expr) => {{
            let unordered = |a: $ty, b: $ty| a.is_nan() | b.is_nan();
            let smallest_normal: $ty = $smallest_normal;
            ordered!($ty,
                "u" => op2(unordered),
                "o" => op2(move |a, b| !unordered(a, b)),
                "lg" => op2(move |a, b| !unordered(a, b) & (a != b)),
                "nlg" => op2(move |a, b| unordered(a, b) | (a == b)),
                "nlt" => op2(move |a, b| unordered(a, b) | (a >= b)),
                "nle" => op2(move |a, b| unordered(a, b) | (a > b)),
                "ngt" => op2(move |a, b| unordered(a, b) | (a <= b)),
                "nge" => op2(move |a, b| unordered(a, b) | (a < b)),
                "class" => op2(move |a: $ty, classes: u32| {
                    let category = if a != 0.0 && a.abs() < smallest_normal { FpCategory::Subnormal } else { a.classify() };
                    let quiet = a.to_bits() >> (<$ty>::MANTISSA_DIGITS - 2) & 1 != 0;
                    classes >> class(category, a.is_sign_negative(), quiet) & 1 != 0
                })
                .keeping_denormals(),
            )
        }};
    }
    let definition = match ty {
        "u32" | "u16" => ordered!(u32,),
        "i32" | "i16" => ordered!(i32,),
        "u64" => ordered!(u64,),
        "i64" => ordered!(i64,),
        "f32" | "f16" => unordered!(
            f32,
            if ty == "f16" {
                SMALLEST_NORMAL_F16
            } else {
                f32::MIN_POSITIVE
            }
        ),
        "f64" => unordered!(f64, f64::MIN_POSITIVE),
        _ => return None,
    };
    Some(if ty.ends_with("16") {
        definition.narrowed()
    } else {
        definition
    })
}

/// A value's bit in a class mask: two kinds of NaN, then the numbers from -infinity to +infinity.
#[inline(always)]
fn class(category: FpCategory, negative: bool, quiet: bool) -> u32 {
    let size = match category {
        FpCategory::Nan => return quiet.into(),
        FpCategory::Zero => 0,
        FpCategory::Subnormal => 1,
        FpCategory::Normal => 2,
        FpCategory::Infinite => 3,
    };
    if negative { 5 - size } else { 6 + size }
}
