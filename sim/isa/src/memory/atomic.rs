//! What each atomic instruction does to the value in memory.

use crate::small_float::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};
use crate::value::Value;

/// From the old value and two operands to the new value. The values of a 32-bit atomic arrive zero-extended.
pub type Change = fn(u64, u64, u64) -> u64;

pub struct Operation {
    pub change: Change,
    pub wide: bool,
    pub has_second_operand: bool,
}

macro_rules! typed {
    (|$old:ident: $ty:ty, $data:ident| $body:expr) => {
        |old, data, _| {
            let ($old, $data) = (<$ty>::from_raw(old), <$ty>::from_raw(data));
            $body.into_raw()
        }
    };
}

fn add_halves(a: u32, b: u32, widen: fn(u32) -> f32, narrow: fn(f32) -> u32) -> u32 {
    narrow(widen(a) + widen(b)) | narrow(widen(a >> 16) + widen(b >> 16)) << 16
}

/// Parses the words that name the operation and its type, in either generation's spelling.
pub fn parse(words: &[&str]) -> Option<Operation> {
    let mut words: Vec<_> = words
        .iter()
        .copied()
        .filter(|word| !matches!(*word, "rtn" | "num"))
        .collect();
    let ty = words
        .pop_if(|word| word.ends_with(|c: char| c.is_ascii_digit()))
        .unwrap_or("u32");
    let (name, wide) = (
        words.join("_"),
        matches!(ty, "x2" | "b64" | "u64" | "i64" | "f64"),
    );
    let ty = match (name.as_str(), wide) {
        ("smin" | "smax", false) => "i32",
        ("smin" | "smax", true) => "i64",
        _ => ty,
    };
    let change: Change = match (name.as_str(), ty) {
        ("add", "f32") => typed!(|old: f32, data| old + data),
        ("add", "f64") => typed!(|old: f64, data| old + data),
        ("min", "f32") => typed!(|old: f32, data| old.min(data)),
        ("min", "f64") => typed!(|old: f64, data| old.min(data)),
        ("max", "f32") => typed!(|old: f32, data| old.max(data)),
        ("max", "f64") => typed!(|old: f64, data| old.max(data)),
        ("pk_add", "f16") => typed!(|old: u32, data| add_halves(old, data, f16_to_f32, f32_to_f16)),
        ("pk_add", "bf16") => {
            typed!(|old: u32, data| add_halves(old, data, bf16_to_f32, f32_to_bf16))
        }
        ("cmpswap", "f32") => |old, new, expected| {
            if f32::from_raw(old) == f32::from_raw(expected) {
                new
            } else {
                old
            }
        },
        ("cmpswap", "f64") => |old, new, expected| {
            if f64::from_raw(old) == f64::from_raw(expected) {
                new
            } else {
                old
            }
        },
        (_, "f16" | "bf16" | "f32" | "f64") => return None,
        ("min" | "smin", "i32") => typed!(|old: i32, data| old.min(data)),
        ("min" | "smin", "i64") => typed!(|old: i64, data| old.min(data)),
        ("max" | "smax", "i32") => typed!(|old: i32, data| old.max(data)),
        ("max" | "smax", "i64") => typed!(|old: i64, data| old.max(data)),
        ("min" | "umin", _) => |old, data, _| old.min(data),
        ("max" | "umax", _) => |old, data, _| old.max(data),
        ("add", _) => |old, data, _| old.wrapping_add(data),
        ("sub", _) => |old, data, _| old.wrapping_sub(data),
        ("rsub", _) => |old, data, _| data.wrapping_sub(old),
        ("csub" | "sub_clamp", _) => |old, data, _| old.saturating_sub(data),
        ("cond_sub", _) => |old, data, _| old.checked_sub(data).unwrap_or(old),
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        ("and", _) => |old, data, _| old & data,
        ("or", _) => |old, data, _| old | data,
        ("xor", _) => |old, data, _| old ^ data,
        ("swap", _) => |_, data, _| data,
        ("cmpswap", _) => |old, new, expected| if old == expected { new } else { old },
        ("mskor", _) => |old, mask, data| old & !mask | data,
        ("wrap", _) => |old, less, more| old.checked_sub(less).unwrap_or(old + more),
        _ => return None,
    };
    Some(Operation {
        change,
        wide,
        has_second_operand: matches!(name.as_str(), "cmpswap" | "mskor" | "wrap"),
    })
}
