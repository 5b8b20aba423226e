//! The table of the types that a matrix's elements may have.

use crate::processor::Generation;
use crate::small_float::{Float8, bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16, round_to_odd};
use crate::value::Type;

/// Every value of every type, and every sum of products of the integers, fits an f64.
#[derive(Clone, Copy)]
pub enum Element {
    F64,
    F32,
    /// An f32 of which only the top 10 bits of the mantissa count.
    Xf32,
    F16,
    Bf16,
    Float8(Float8),
    Integer {
        bits: usize,
        signed: bool,
    },
}

impl Element {
    /// `signed` is for the types that leave that to a modifier.
    pub fn named(name: &str, generation: Generation, signed: bool) -> Option<Self> {
        let is_cdna = generation == Generation::Gfx9;
        let integer = |bits, signed| Self::Integer { bits, signed };
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" if is_cdna => Self::Float8(Float8::E4M3_FNUZ),
            "bf8" if is_cdna => Self::Float8(Float8::E5M2_FNUZ),
            "fp8" => Self::Float8(Float8::E4M3),
            "bf8" => Self::Float8(Float8::E5M2),
            "i32" => integer(32, true),
            "i8" => integer(8, true),
            "iu8" => integer(8, signed),
            "iu4" => integer(4, signed),
            _ => return None,
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Float8(_) => 8,
            Self::Integer { bits, .. } => bits,
        }
    }

    /// How an inline constant is read where an element is expected.
    pub fn constant_type(self) -> Type {
        match self {
            Self::F64 => Type::F64,
            Self::F16 => Type::F16,
            Self::Bf16 => Type::Bf16Pair,
            _ => Type::F32,
        }
    }

    /// Reads the element in the low bits.
    pub fn widen(self, raw: u64) -> f64 {
        let low = raw as u32;
        match self {
            Self::F64 => f64::from_bits(raw),
            Self::F32 => f32::from_bits(low).into(),
            Self::Xf32 => f32::from_bits(low & !0x1fff).into(),
            Self::F16 => f16_to_f32(low).into(),
            Self::Bf16 => bf16_to_f32(low).into(),
            Self::Float8(format) => format.widen(low).into(),
            Self::Integer { bits, signed: true } => {
                ((low << (32 - bits)) as i32 >> (32 - bits)).into()
            }
            Self::Integer { bits, .. } => (low << (32 - bits) >> (32 - bits)).into(),
        }
    }

    /// Rounds a result. An integer wraps, unless `clamp` is set.
    pub fn narrow(self, value: f64, clamp: bool) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 | Self::Xf32 => (value as f32).to_bits().into(),
            Self::F16 => f32_to_f16(round_to_odd(value)).into(),
            Self::Bf16 => f32_to_bf16(round_to_odd(value)).into(),
            Self::Float8(format) => format.narrow(round_to_odd(value)).into(),
            Self::Integer { .. } if clamp => (value as i32 as u32).into(),
            Self::Integer { .. } => (value as i64 as u32).into(),
        }
    }
}
