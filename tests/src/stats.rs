//! Reads the file that `--sim-stats` writes.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::scratch::read_text;

/// Totals over all launches of one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelStats {
    pub waves: u64,
    pub instructions: u64,
    pub lane_instructions: u64,
    pub global_atomics: u64,
    pub scratch_accesses: u64,
}

#[derive(Clone, Debug)]
pub struct Stats {
    pub kernels: BTreeMap<String, KernelStats>,
}

impl Stats {
    pub fn read(path: &Path) -> Self {
        let text = read_text(path);
        parse(&text).unwrap_or_else(|| panic!("{} is malformed:\n{text}", path.display()))
    }

    /// The kernel of exactly this name.
    pub fn kernel(&self, name: &str) -> KernelStats {
        let found = self.kernels.get(name);
        *found.unwrap_or_else(|| panic!("no kernel {name} in {self:?}"))
    }
}

fn parse(text: &str) -> Option<Stats> {
    let json: Value = serde_json::from_str(text).ok()?;
    let mut kernels = BTreeMap::new();
    for (name, totals) in json["kernels"].as_object()? {
        let stats = KernelStats {
            waves: totals["waves"].as_u64()?,
            instructions: totals["instructions"].as_u64()?,
            lane_instructions: totals["lane_instructions"].as_u64()?,
            global_atomics: totals["global_atomics"].as_u64()?,
            scratch_accesses: totals["scratch_accesses"].as_u64()?,
        };
        kernels.insert(name.clone(), stats);
    }
    Some(Stats { kernels })
}
