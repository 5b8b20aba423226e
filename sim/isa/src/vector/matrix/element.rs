//! The table of the types that a matrix's elements may have.

use crate::model::Float8Formats;
use crate::row::Row;
use crate::small_float::{
    Minifloat, bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16, round_to_odd,
};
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
    Minifloat(Minifloat),
    Integer {
        bits: usize,
        signed: bool,
    },
}

impl Element {
    /// `signed` is for the types that leave that to a modifier.
    pub fn named(name: &str, float8: Float8Formats, signed: bool) -> Option<Self> {
        let integer = |bits, signed| Self::Integer { bits, signed };
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" => Self::Minifloat(float8.fp8),
            "bf8" => Self::Minifloat(float8.bf8),
            "fp6" => Self::Minifloat(Minifloat::E2M3),
            "bf6" => Self::Minifloat(Minifloat::E3M2),
            "fp4" => Self::Minifloat(Minifloat::E2M1),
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
            Self::Minifloat(format) => format.bits as usize,
            Self::Integer { bits, .. } => bits,
        }
    }

    /// How an inline constant is read where an element is expected.
    pub fn constant_type(self) -> Type {
        match self {
            Self::F64 => Type::F64,
            Self::F16 => Type::F16,
            Self::Bf16 => Type::Bf16,
            _ => Type::F32,
        }
    }

    /// One lane's element that starts at `bit` of these registers, in the low bits. It may lie in two.
    #[inline(always)]
    pub fn read(self, registers: &[Row], lane: usize, bit: usize) -> u64 {
        let dword = |index: usize| u64::from(registers[bit / 32 + index].0[lane]);
        let high = if bit % 32 + self.bits() > 32 {
            dword(1) << 32
        } else {
            0
        };
        (dword(0) | high) >> (bit % 32)
    }

    /// The reverse of [`Element::read`]. The registers' other bits stay.
    #[inline(always)]
    pub fn write(self, registers: &mut [Row], lane: usize, bit: usize, raw: u64) {
        let (mask, raw) = (
            u64::MAX >> (64 - self.bits()) << (bit % 32),
            raw << (bit % 32),
        );
        for index in 0..(bit % 32 + self.bits()).div_ceil(32) {
            let [mask, raw] = [mask, raw].map(|bits| (bits >> (32 * index)) as u32);
            let dword = &mut registers[bit / 32 + index].0[lane];
            *dword = *dword & !mask | raw & mask;
        }
    }

    /// The value of the element in the low bits.
    pub fn widen(self, raw: u64) -> f64 {
        let low = raw as u32;
        match self {
            Self::F64 => f64::from_bits(raw),
            Self::F32 => f32::from_bits(low).into(),
            Self::Xf32 => f32::from_bits(low & !0x1fff).into(),
            Self::F16 => f16_to_f32(low).into(),
            Self::Bf16 => bf16_to_f32(low).into(),
            Self::Minifloat(format) => format.widen(low).into(),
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
            Self::Minifloat(format) => format.narrow(round_to_odd(value)).into(),
            Self::Integer { .. } if clamp => (value as i32 as u32).into(),
            Self::Integer { .. } => (value as i64 as u32).into(),
        }
    }
}
