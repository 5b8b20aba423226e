//! Makes stock clang's counters loadable and readable. No instruction is changed.
//!
//! Stock's function records refer to themselves, which NVPTX cannot emit, and its modules need a
//! profile runtime that no GPU has. So the records give way to a plain list.

use anyhow::{Context, Result, ensure};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The list's symbol. It is an array of [`Entry`].
pub const SYMBOL: &str = "stock_counters";

#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub struct Entry {
    pub name_ref: u64,
    pub hash: u64,
    pub counter_count: u64,
    pub counters: u64,
}

const ENTRY_TYPE: &str = "{ i64, i64, i64, ptr addrspace(1) }";

/// Rewrites an optimised module, given as text.
pub fn repair(ir: &str) -> Result<String> {
    let mut kept = Vec::new();
    let mut entries = Vec::new();
    for line in ir.lines() {
        if line.starts_with("@__profd_") || line.starts_with("@\"__profd_") {
            entries.push(entry(line).with_context(|| format!("unknown record: {line}"))?);
        } else if !line.starts_with("@llvm.compiler.used ")
            && !line.starts_with("@__llvm_profile_runtime ")
        {
            kept.push(line);
        }
    }
    ensure!(!entries.is_empty(), "stock clang added no counters");
    Ok(format!(
        "{}\n@{SYMBOL} = protected addrspace(1) global [{} x {ENTRY_TYPE}] [{}]\n",
        kept.join("\n"),
        entries.len(),
        entries.join(", ")
    ))
}

fn entry(record: &str) -> Option<String> {
    let between = |start, end| Some(record.split_once(start)?.1.split_once(end)?.0);
    let name_and_hash = between("} { ", ", i64 sub ")?;
    let counters = between("ptrtoint (", " to i64)")?;
    let count = record.rsplit_once(", [3 x i16] ")?.0.rsplit_once("i32 ")?.1;
    let counters = if counters.starts_with("ptr addrspace(1) ") {
        counters.to_owned()
    } else {
        format!("ptr addrspace(1) addrspacecast ({counters} to ptr addrspace(1))")
    };
    Some(format!(
        "{ENTRY_TYPE} {{ {name_and_hash}, i64 {count}, {counters} }}"
    ))
}
