//! The file of `GPUPGO_SIM_TRACE`, which has a line of JSON for each vector memory instruction.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use gpupgo_isa::{MemoryAccess, Space};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
#[error("GPUPGO_SIM_TRACE: {0}")]
pub struct TraceError(#[from] io::Error);

pub struct TraceFile(File);

impl TraceFile {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        Ok(Self(File::options().create(true).append(true).open(path)?))
    }

    /// `load_delta` turns the instruction's address into the one that the code object gives it.
    pub fn add(
        &self,
        kernel: &str,
        load_delta: u64,
        access: &MemoryAccess,
    ) -> Result<(), TraceError> {
        let space = match access.space {
            Space::Global => "global",
            Space::Lds => "shared",
            Space::Scratch => "scratch",
        };
        let lanes = access.addresses.iter().enumerate();
        let lanes = Vec::from_iter(lanes.filter(|(lane, _)| access.active >> lane & 1 == 1));
        let line = json!({
            "kernel": kernel, "pc": access.pc.wrapping_sub(load_delta), "space": space,
            "access": access.kind, "bytes": access.bytes, "lanes": lanes,
        });
        // One write, so that the lines of several queues do not mix.
        Ok((&self.0).write_all(format!("{line}\n").as_bytes())?)
    }
}
