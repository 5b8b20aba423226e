//! The scales of `v_mfma_scale`: a power of two for each 32 elements of a row of A or a column of B.

use super::layout::Shape;
use crate::decode::{Lack, Statement};
use crate::small_float::power_of_two;
use crate::vector::source::Dword;
use crate::wave::Wave;

const BLOCK: usize = 32;

pub struct Scales {
    operand: Dword,
    /// The bit at which the exponent's byte starts.
    shift: u32,
}

impl Scales {
    /// Takes the last two operands, if the instruction has scales.
    pub fn take(statement: &mut Statement) -> Result<Option<[Self; 2]>, Lack> {
        let [_, _, _, _, first, second] = statement.operands[..] else {
            return Ok(None);
        };
        statement.operands.truncate(4);
        let (low, high) = (
            statement.bits("op_sel", false)?,
            statement.bits("op_sel_hi", true)?,
        );
        let scales = |operand, index: usize| {
            let shift = 8 * u32::from(low[index]) + 16 * u32::from(high[index]);
            Dword::new(operand).map(|operand| Self { operand, shift })
        };
        Ok(Some([scales(&first, 0)?, scales(&second, 1)?]))
    }

    /// `values` are in order of their line, then of their depth.
    pub fn apply(&self, wave: &Wave, Shape { side, depth, .. }: Shape, values: &mut [f64]) {
        let exponents = self.operand.row(wave);
        for (index, value) in values.iter_mut().enumerate() {
            let lane = index % depth / BLOCK * side + index / depth;
            *value *= power_of_two((exponents.0[lane] >> self.shift) as u8);
        }
    }
}
