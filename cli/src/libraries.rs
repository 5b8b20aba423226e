//! Finding the libraries that are installed with this command.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const PLUGIN: &str = "libgpupgo.so";
pub const RUNTIME: &str = "libgpupgo_rt.so";
pub const SIMULATOR: &str = "libgpupgo_sim_preload.so";

/// The passes that the plugin hands over to under a given LLVM.
pub fn passes_for(llvm_major: u32) -> String {
    format!("libgpupgo_llvm{llvm_major}.so")
}

/// The absolute path of a library that lies beside the executable, or in `../lib`.
pub fn find(name: &str) -> Result<PathBuf> {
    let executable = std::env::current_exe().context("cannot find the gpupgo executable")?;
    let beside = executable.with_file_name("");
    let lib = beside.parent().unwrap_or(&beside).join("lib");
    [beside.join(name), lib.join(name)]
        .into_iter()
        .find(|path| path.is_file())
        .with_context(|| {
            format!(
                "{name} is in neither {} nor {}; `make build` builds it beside gpupgo",
                beside.display(),
                lib.display(),
            )
        })
}
