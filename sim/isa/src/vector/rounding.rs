//! Rounding up, down or toward zero. Kernels round to nearest, so these rare modes redo their work in software.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::kernel::Inputs;
use super::source::Source;
use crate::FaultKind;
use crate::action::Outcome;
use crate::row::{BLOCK_LANES, Block};
use crate::small_float::f16_to_f32;
use crate::value::Type;

/// The exact operation whose result an instruction rounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// The result is exact, is an approximation anyway, or is rounded in a fixed way.
    Unaffected,
    /// The mode matters, and only rounding to nearest is implemented.
    NearestOnly,
    Convert,
    Add,
    Subtract,
    SubtractReversed,
    Multiply,
    Fused,
    Scale,
}

impl Rounding {
    /// Replaces results that were rounded to nearest.
    pub fn redo(
        self,
        round: Round,
        sources: &[Source],
        inputs: &Inputs,
        result: Type,
        [low, high]: [&mut Block; 2],
    ) -> Outcome {
        if round == Round::NearestTiesToEven || self == Self::Unaffected {
            return Ok(());
        }
        for lane in 0..BLOCK_LANES {
            let source = |index: usize| {
                widen(
                    sources[index].ty,
                    inputs[index][0][lane],
                    inputs[index][1][lane],
                )
            };
            // Rounding twice in one direction is rounding once.
            let wide = match self {
                Self::Convert => source(0),
                Self::Add => source(0).add_r(source(1), round).value,
                Self::Subtract => source(0).sub_r(source(1), round).value,
                Self::SubtractReversed => source(1).sub_r(source(0), round).value,
                Self::Multiply => source(0).mul_r(source(1), round).value,
                Self::Fused => source(0).mul_add_r(source(1), source(2), round).value,
                Self::Scale => source(0).scalbn((inputs[1][0][lane] as i32).clamp(-4096, 4096)),
                Self::Unaffected | Self::NearestOnly => {
                    return Err(FaultKind::Unsupported(
                        "directed rounding on this instruction".to_owned(),
                    )
                    .into());
                }
            };
            let bits = match result {
                Type::F16 => f16_to_f32(narrow::<Half>(wide, round) as u32)
                    .to_bits()
                    .into(),
                Type::F32 => narrow::<Single>(wide, round),
                _ => narrow::<Double>(wide, round),
            };
            (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
        }
        Ok(())
    }
}

fn widen(ty: Type, low: u32, high: u32) -> Quad {
    let value = match ty {
        Type::F64 => f64::from_bits(u64::from(low) | u64::from(high) << 32),
        Type::F16 | Type::F32 => f32::from_bits(low).into(),
        Type::I16 | Type::I32 => (low as i32).into(),
        _ => low.into(),
    };
    Double::from_bits(value.to_bits().into())
        .convert(&mut false)
        .value
}

fn narrow<T: Float>(value: Quad, round: Round) -> u64
where
    Quad: FloatConvert<T>,
{
    value.convert_r(round, &mut false).value.to_bits() as u64
}
