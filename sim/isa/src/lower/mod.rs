//! Hands a decoded instruction to its family, which turns it into an action.

#[cfg(test)]
mod coverage;

use crate::action::{Action, action, register_action};
use crate::decode::{Disassembly, Lack, Statement, Target, registers_needed};
use crate::wave::RegisterCounts;
use crate::{memory, scalar, vector};

pub struct Instruction {
    pub action: Action,
    /// In bytes.
    pub len: u8,
    pub needs: RegisterCounts,
}

/// Instructions that affect only timing or tracing, by the start of their names.
const TIMING_ONLY: &[&str] = &[
    "s_nop",
    "s_wait",
    "s_delay_alu",
    "s_clause",
    "s_setprio",
    "s_set_inst_prefetch",
    "s_prefetch",
    "s_version",
    "s_wakeup",
    "s_incperflevel",
    "s_decperflevel",
    "s_ttracedata",
    "s_atc_probe",
    "s_icache_inv",
    "s_dcache_",
    "s_gl1_inv",
    "v_nop",
    "v_pipeflush",
    "v_clrexcp",
    "ds_nop",
];

/// Cache invalidations and write-backs. There is no cache, but they order accesses as other threads see them.
const FENCES: &[&str] = &[
    "buffer_gl",
    "buffer_inv",
    "buffer_wb",
    "global_inv",
    "global_wb",
];

pub fn lower(disassembly: &Disassembly, target: Target) -> Result<Instruction, Lack> {
    let parse = |text| Statement::parse(text, disassembly.word, target);
    let mut statements: Vec<_> = disassembly.text.split(" :: ").map(parse).collect();
    let needs = registers_needed(statements.iter().flat_map(|statement| &statement.operands));
    let action = match &mut statements[..] {
        [first, second] => vector::lower_dual(first, second)?,
        [only] => lower_single(only)?,
        _ => return Err(Lack::instruction()),
    };
    statements.iter().try_for_each(Statement::finish)?;
    Ok(Instruction {
        action,
        len: disassembly.len as u8,
        needs,
    })
}

fn lower_single(statement: &mut Statement) -> Result<Action, Lack> {
    let name = statement.name;
    let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if among(TIMING_ONLY) {
        statement.ignore_modifiers();
        Ok(action(|_, _| Ok(())))
    } else if among(FENCES) {
        statement.ignore_modifiers();
        Ok(register_action(|_| {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst)
        }))
    } else if among(&["v_", "ds_permute", "ds_bpermute", "ds_swizzle"])
        || vector::is_scalar_float(name)
    {
        vector::lower(statement)
    } else if among(memory::PREFIXES) {
        memory::lower(statement)
    } else {
        scalar::lower(statement)
    }
}
