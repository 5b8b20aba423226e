//! Operands that have one value for the whole wave.

use crate::decode::{Lack, Operand, Place};
use crate::small_float::{f32_to_bf16, f32_to_f16};
use crate::value::Type;
use crate::wave::{Sgpr, Wave};

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Constant(u64),
    Register(Sgpr),
    Pair(Sgpr),
    Condition(Condition),
}

#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Scc,
    VccIsZero,
    ExecIsZero,
}

impl Condition {
    #[inline(always)]
    pub fn holds(self, wave: &Wave) -> bool {
        match self {
            Self::Scc => wave.scc,
            Self::VccIsZero => wave.mask(Sgpr::VCC) == 0,
            Self::ExecIsZero => wave.exec() == 0,
        }
    }
}

impl Scalar {
    /// An operand that may have no modifiers.
    pub fn new(operand: &Operand, ty: Type) -> Result<Self, Lack> {
        if operand.has_modifiers() {
            Err(Lack::operands())
        } else {
            Self::at(operand.place, ty)
        }
    }

    pub fn at(place: Place, ty: Type) -> Result<Self, Lack> {
        let constant = |bits: u64| {
            Self::Constant(if ty.is_wide() {
                bits
            } else {
                bits & u64::from(u32::MAX)
            })
        };
        Ok(match place {
            Place::Vgpr(_) => return Err(Lack::operands()),
            Place::Sgpr(register) if ty.is_wide() => Self::Pair(register),
            Place::Sgpr(register) => Self::Register(register),
            Place::Scc => Self::Condition(Condition::Scc),
            Place::VccIsZero => Self::Condition(Condition::VccIsZero),
            Place::ExecIsZero => Self::Condition(Condition::ExecIsZero),
            Place::Nothing => constant(0),
            Place::Integer(value) => constant(value as u64),
            Place::Literal(bits) => constant(match (ty, u32::try_from(bits)) {
                (Type::F64, Ok(high)) => u64::from(high) << 32,
                (Type::I64, Ok(low)) => i64::from(low as i32) as u64,
                _ => bits as u64,
            }),
            Place::Float(value) => constant(match ty {
                Type::U64 | Type::I64 | Type::F64 => value.to_bits(),
                Type::U16 | Type::I16 | Type::F16 | Type::F16Pair => {
                    f32_to_f16(value as f32).into()
                }
                Type::Bf16 | Type::Bf16Pair => f32_to_bf16(value as f32).into(),
                Type::Mask | Type::U32 | Type::I32 | Type::F32 => (value as f32).to_bits().into(),
            }),
        })
    }

    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        match self {
            Self::Constant(bits) => bits,
            Self::Register(register) => wave.sgpr(register).into(),
            Self::Pair(first) => wave.pair(first),
            Self::Condition(condition) => condition.holds(wave).into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ScalarDestination {
    pub register: Sgpr,
    pub wide: bool,
}

impl ScalarDestination {
    pub fn new(operand: &Operand, ty: Type) -> Result<Self, Lack> {
        Ok(Self {
            register: operand.sgpr()?,
            wide: ty.is_wide(),
        })
    }

    #[inline(always)]
    pub fn write(self, wave: &mut Wave, value: u64) {
        if self.wide {
            wave.set_pair(self.register, value)
        } else {
            wave.set_sgpr(self.register, value as u32)
        }
    }
}
