//! Finding the libraries that are installed with this command.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const PLUGIN: &str = "libgpupgo.so";
pub const RUNTIME: &str = "libgpupgo_rt.so";
pub const SIMULATOR: &str = "libgpupgo_sim_preload.so";
/// The passes without a shim.
pub const PASSES: &str = "libgpupgo_passes.so";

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
