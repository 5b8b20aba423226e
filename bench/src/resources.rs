//! The registers and memory that a compiled kernel needs, from the tools' own reports.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Resources {
    /// A lane's registers: on AMDGPU, vector and accumulation registers.
    pub registers: u32,
    /// AMDGPU only.
    pub scalar_registers: u32,
    /// A lane's private memory: spills, and the stack.
    pub scratch_bytes: u32,
    /// Of those, the spills. On AMDGPU, four for each spilled vector register.
    pub spill_bytes: u32,
    /// A workgroup's LDS or shared memory.
    pub shared_bytes: u32,
}

/// Reads what `llvm-readelf --notes` prints for a code object.
pub fn from_notes(notes: &str) -> Result<BTreeMap<String, Resources>> {
    let kernels = (notes.split_once("amdhsa.kernels:\n")).context("no kernels in the notes")?;
    let mut found = BTreeMap::new();
    for kernel in format!("\n{}", kernels.1).split("\n  - .").skip(1) {
        let field = |name: &str| {
            let (_, rest) = kernel.split_once(&format!("\n    .{name}:"))?;
            rest.split_whitespace().next()
        };
        let number = |name| {
            let number = field(name).and_then(|text| text.parse::<u32>().ok());
            number.with_context(|| format!("a kernel's notes lack {name}"))
        };
        let resources = Resources {
            registers: number("vgpr_count")?,
            scalar_registers: number("sgpr_count")?,
            scratch_bytes: number("private_segment_fixed_size")?,
            spill_bytes: 4 * number("vgpr_spill_count")?,
            shared_bytes: number("group_segment_fixed_size")?,
        };
        let name = field("name").context("a kernel has no name")?;
        found.insert(name.into(), resources);
    }
    Ok(found)
}

/// Reads what `ptxas -v` prints.
pub fn from_ptxas(log: &str) -> Result<BTreeMap<String, Resources>> {
    let mut found = BTreeMap::new();
    for kernel in log.split("Compiling entry function '").skip(1) {
        let number = |unit: &str| {
            let (before, _) = kernel.split_once(unit)?;
            before.split_whitespace().next_back()?.parse::<u32>().ok()
        };
        let needed = |unit| number(unit).with_context(|| format!("ptxas gave no {unit}:\n{log}"));
        let frame = needed("bytes stack frame")?;
        let resources = Resources {
            registers: needed("registers")?,
            scalar_registers: 0,
            scratch_bytes: number("bytes cumulative stack size").unwrap_or(frame),
            spill_bytes: needed("bytes spill stores")?,
            shared_bytes: number("bytes smem").unwrap_or(0),
        };
        let name = kernel.split('\'').next().unwrap_or_default();
        found.insert(name.into(), resources);
    }
    Ok(found)
}
