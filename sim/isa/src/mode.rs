//! A wave's MODE register: rounding, denormals and register indexing.

use rustc_apfloat::Round;

use crate::FaultKind;
use crate::value::Type;

const ROUNDING: u32 = 0xf;
const DENORMALS: u32 = 0xf0;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const EXCEPTION_TRAPS: u32 = 0x1ff << 12;
const FP16_OVERFLOW: u32 = 1 << 23;
const GPR_INDEXING: u32 = 1 << 27;
const VSKIP: u32 = 1 << 28;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mode(u32);

impl Mode {
    pub fn new(bits: u32) -> Result<Self, FaultKind> {
        let lacking = [
            (EXCEPTION_TRAPS, "traps on floating-point exceptions"),
            (FP16_OVERFLOW, "the FP16_OVFL mode"),
            (VSKIP, "the VSKIP mode"),
        ];
        match lacking.iter().find(|(mask, _)| bits & mask != 0) {
            Some((_, what)) => Err(FaultKind::Unsupported((*what).to_owned())),
            None => Ok(Self(bits)),
        }
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// Rounds to nearest, keeps denormals and indexes no register, so that arithmetic need not look further.
    #[inline(always)]
    pub fn is_ordinary(self) -> bool {
        self.0 & (ROUNDING | DENORMALS | GPR_INDEXING) == DENORMALS
    }

    pub fn rounding(self, ty: Type) -> Round {
        [
            Round::NearestTiesToEven,
            Round::TowardPositive,
            Round::TowardNegative,
            Round::TowardZero,
        ][self.field(0, ty) as usize]
    }

    pub fn flushes_inputs(self, ty: Type) -> bool {
        ty.is_float() && self.field(4, ty) & 1 == 0
    }

    pub fn flushes_results(self, ty: Type) -> bool {
        ty.is_float() && self.field(4, ty) & 2 == 0
    }

    /// Each setting has two bits for f32, then two for the other widths.
    fn field(self, offset: u32, ty: Type) -> u32 {
        self.0 >> (offset + if ty == Type::F32 { 0 } else { 2 }) & 3
    }

    pub fn dx10_clamp(self) -> bool {
        self.0 & DX10_CLAMP != 0
    }

    /// Hardware ignores `mul:2` and its kin in IEEE mode, and where it keeps denormal results.
    pub fn applies_output_scale(self, ty: Type) -> bool {
        self.0 & IEEE == 0 && self.flushes_results(ty)
    }

    pub fn indexes_registers(self) -> bool {
        self.0 & GPR_INDEXING != 0
    }

    pub fn set_register_indexing(&mut self, on: bool) {
        self.0 = self.0 & !GPR_INDEXING | if on { GPR_INDEXING } else { 0 };
    }
}
