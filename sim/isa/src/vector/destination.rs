//! Writes a vector instruction's result, with its modifiers.

use super::source::{Field, flush_denormals, map};
use crate::mode::Mode;
use crate::row::{Block, Row, block_mask, merge};
use crate::small_float::f32_to_f16;
use crate::value::Type;
use crate::wave::Wave;

/// What becomes of the register's bits outside the result's field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zeroed,
    SignExtended,
    Preserved,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub register: usize,
    pub ty: Type,
    pub field: Field,
    pub rest: Rest,
    /// To the range from 0 to 1; only for floating point.
    pub clamp: bool,
    pub scale: Option<f32>,
}

impl Destination {
    /// Whether a kernel's results are written as they are.
    pub fn is_plain(&self) -> bool {
        self.field == Field::DWORD && !self.ty.is_narrow() && !self.clamp && self.scale.is_none()
    }

    /// Turns a kernel's results into the bits to write.
    #[inline(always)]
    pub fn finish(&self, mode: Mode, low: &mut Block, high: &mut Block) {
        if self.clamp || self.scale.is_some() || !mode.is_ordinary() {
            self.adjust(mode, low, high);
        }
        if self.ty == Type::F16 {
            map(
                low,
                #[inline(always)]
                |bits| f32_to_f16(f32::from_bits(bits)),
            );
        }
    }

    #[inline(never)]
    fn adjust(&self, mode: Mode, low: &mut Block, high: &mut Block) {
        let scale = self.scale.filter(|_| mode.applies_output_scale(self.ty));
        let adjust = |value: f64| {
            // Adding zero turns -0 into +0, as both modifiers do.
            let value = scale.map_or(value, |scale| value * f64::from(scale) + 0.0);
            match self.clamp {
                true if value.is_nan() && mode.dx10_clamp() => 0.0,
                true => value.clamp(0.0, 1.0) + 0.0,
                false => value,
            }
        };
        if self.clamp || scale.is_some() {
            if self.ty == Type::F64 {
                for (low, high) in low.iter_mut().zip(&mut *high) {
                    let bits =
                        adjust(f64::from_bits(u64::from(*low) | u64::from(*high) << 32)).to_bits();
                    (*low, *high) = (bits as u32, (bits >> 32) as u32);
                }
            } else {
                map(low, |bits| {
                    (adjust(f32::from_bits(bits).into()) as f32).to_bits()
                });
            }
        }
        if mode.flushes_results(self.ty) {
            flush_denormals(self.ty, low, high);
        }
    }

    #[inline(always)]
    pub fn write(&self, wave: &mut Wave, [low, high]: &mut [Row; 2], active: u64) {
        for block in 0..wave.size.blocks() {
            let (lanes, low) = (block_mask(active, block), low.block_mut(block));
            let register = wave.vgprs[self.register].block_mut(block);
            if self.field != Field::DWORD {
                self.place(low, register);
            }
            merge(register, low, lanes);
            if self.ty.is_wide() {
                merge(
                    wave.vgprs[self.register + 1].block_mut(block),
                    high.block(block),
                    lanes,
                );
            }
        }
    }

    #[inline(always)]
    fn place(&self, results: &mut Block, old: &Block) {
        let (unused, mask) = (32 - self.field.bits, self.field.mask());
        let (from_new, from_old) = match self.rest {
            Rest::Zeroed => (mask, 0),
            Rest::SignExtended => (u32::MAX, 0),
            Rest::Preserved => (mask, !mask),
        };
        let offset = self.field.offset;
        for (result, old) in results.iter_mut().zip(old) {
            *result = (((*result << unused) as i32 >> unused) as u32) << offset & from_new
                | old & from_old;
        }
    }
}
