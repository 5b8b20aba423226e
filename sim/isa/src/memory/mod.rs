//! The instructions that reach memory. Each family computes its lanes' addresses and hands them to a `Transfer`.

mod atomic;
mod buffer;
mod copy;
mod data_share;
mod flat;
mod scalar;
mod transfer;
mod wave_sync;

pub use buffer::SCRATCH_BUFFER;

use self::transfer::{Atomic, Format, Transfer};
use crate::action::Action;
use crate::decode::{Lack, Operand, Statement};

/// How the names of memory instructions start.
pub const PREFIXES: &[&str] = &[
    "global_",
    "flat_",
    "scratch_",
    "buffer_",
    "ds_",
    "s_load_",
    "s_store_",
    "s_atomic_",
    "s_buffer_load_",
];

pub fn lower(statement: &mut Statement) -> Result<Action, Lack> {
    let returns = take_cache_policy(statement);
    match statement.name.split('_').collect::<Vec<_>>()[..] {
        [kind @ ("global" | "flat" | "scratch"), ref words @ ..] => {
            flat::lower(kind, words, returns, statement)
        }
        ["buffer", ref words @ ..] => buffer::lower(words, returns, statement),
        ["ds", "gws", verb] => wave_sync::lower(verb, statement),
        ["ds", ref words @ ..] => data_share::lower(words, statement),
        ["s", ref words @ ..] => scalar::lower(words, returns, statement),
        _ => Err(Lack::instruction()),
    }
}

/// There are no caches, so all that matters of the policy is whether it makes an atomic return the old value.
fn take_cache_policy(statement: &mut Statement) -> bool {
    for hint in ["slc", "dlc", "sc1", "nt", "scc", "nv"] {
        statement.flag(hint);
    }
    statement.text("scope");
    let temporal_hint = statement
        .text("th")
        .is_some_and(|hint| hint.contains("RETURN"));
    statement.flag("glc") | statement.flag("sc0") | temporal_hint
}

/// The transfer of a flat or buffer instruction. `data` is its one group of data registers, or a load's destination.
fn vector_transfer(
    words: &[&str],
    data: &Operand,
    result: Option<&Operand>,
) -> Result<Transfer, Lack> {
    let format = |words| {
        Format::parse(words)
            .filter(|format| format.bytes <= 16)
            .ok_or_else(Lack::instruction)
    };
    Ok(match words {
        ["load", words @ ..] => Transfer::Load(format(words)?, data_register(data)?),
        ["store", words @ ..] => Transfer::Store(format(words)?, data_register(data)?),
        ["atomic", words @ ..] => {
            let operation = atomic::parse(words).ok_or_else(Lack::instruction)?;
            let first = data.vgpr()?;
            let second = if operation.has_second_operand {
                first + data.dwords / 2
            } else {
                first
            };
            let result = result.map(Operand::vgpr).transpose()?;
            Transfer::Atomic(Atomic {
                change: operation.change,
                wide: operation.wide,
                data: [first, second],
                result,
            })
        }
        _ => return Err(Lack::instruction()),
    })
}

/// The instruction's name says which half of a register it uses, so a suffix adds nothing.
fn data_register(operand: &Operand) -> Result<usize, Lack> {
    Operand {
        high: None,
        ..*operand
    }
    .vgpr()
}
