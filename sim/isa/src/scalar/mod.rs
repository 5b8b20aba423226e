//! The scalar unit's instructions, apart from memory and floating point.

mod arithmetic;
mod control;
mod hardware;
mod operand;

pub use operand::Scalar;

use crate::action::Action;
use crate::decode::{Lack, Statement};

pub fn lower(statement: &mut Statement) -> Result<Action, Lack> {
    let name = statement
        .name
        .strip_prefix("s_")
        .ok_or_else(Lack::instruction)?;
    for family in [arithmetic::lower, control::lower, hardware::lower] {
        if let Some(action) = family(name, statement)? {
            return Ok(action);
        }
    }
    Err(Lack::instruction())
}
