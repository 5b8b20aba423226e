//! What tells one installed LLVM from another, and from itself after an upgrade.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;
use gpupgo_format::llvm::Version;
use gpupgo_format::names::name_ref;

pub struct Llvm {
    pub version: Version,
    /// Its shared library, or its clang if that is linked statically.
    pub file: PathBuf,
    /// Nothing in clang calls the C API, so a static one is linked without it.
    pub has_c_api: bool,
}

impl Llvm {
    pub(crate) fn stamp(&self) -> Result<u64> {
        let file = fs_err::metadata(&self.file)?;
        let key = format!("{} {} {}", self.version, file.size(), file.mtime());
        Ok(name_ref(key.as_bytes()))
    }

    /// The name of its shim. A release keeps its ABI, but each snapshot has one of its own.
    pub fn library(&self) -> Result<String> {
        let version = self.version;
        Ok(match version.is_snapshot() {
            true => format!("libgpupgo_llvm{version}-{:016x}.so", self.stamp()?),
            false => format!("libgpupgo_llvm{}.so", version.major),
        })
    }
}
