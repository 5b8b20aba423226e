//! The vector ALU.
//!
//! The tables (`integer`, `float`, `division`, `convert`, `compare`, `dot`) define each operation for one lane. `form`
//! binds one to an instruction's operands and modifiers, which therefore work alike for all, and `alu` executes the result.

mod alu;
mod compare;
mod convert;
mod cross_lane;
mod destination;
mod direct;
mod division;
mod dot;
mod dpp;
mod float;
mod form;
mod integer;
mod kernel;
mod matrix;
mod rounding;
mod scaled;
mod source;

use self::alu::Pair;
use crate::action::{Action, LaneAction};
use crate::decode::{Lack, Statement};

/// Scalar floating point, which shares the vector tables.
pub fn is_scalar_float(name: &str) -> bool {
    name.starts_with("s_") && (name.contains("_f32") || name.contains("_f16"))
}

pub fn lower(statement: &mut Statement) -> Result<Action, Lack> {
    if let Some(action) = cross_lane::lower(statement)? {
        return Ok(action);
    }
    if let Some(action) = matrix::lower(statement)? {
        return Ok(action);
    }
    let name = statement.name;
    if let Some(name) = name.strip_prefix("v_cvt_scalef32_") {
        scaled::lower(name, statement)
    } else if let Some(name) = name.strip_prefix("v_s_").or(name.strip_prefix("s_")) {
        form::scalar(name, statement)
    } else if let Some(name) = name.strip_prefix("v_pk_") {
        Ok(form::packed(name, statement)?.into_action())
    } else {
        form::single(
            name.strip_prefix("v_").ok_or_else(Lack::instruction)?,
            statement,
        )
        .map(direct::select)
    }
}

pub fn lower_dual(first: &mut Statement, second: &mut Statement) -> Result<Action, Lack> {
    let half = |statement: &mut Statement| {
        form::single(
            statement
                .name
                .strip_prefix("v_dual_")
                .ok_or_else(Lack::instruction)?,
            statement,
        )
    };
    Ok(Pair([half(first)?, half(second)?]).into_action())
}
