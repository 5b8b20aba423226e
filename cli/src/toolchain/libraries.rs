//! Finding the libraries that are installed with this command.

mod carried;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub const PLUGIN: &str = "libgpupgo.so";
pub const RUNTIME: &str = "libgpupgo_rt.so";
pub const CMAKE_PACKAGE: &str = "cmake/gpupgo/gpupgoConfig.cmake";
pub const SIMULATOR: &str = "libgpupgo_sim_preload.so";

/// The libraries that a compiler may load, or have built from, when it is given [`PLUGIN`].
pub fn plugin_files() -> Result<Vec<PathBuf>> {
    const STARTS: [&str; 3] = [PLUGIN, "libgpupgo_llvm", "libgpupgo_passes"];
    let mut files = BTreeSet::new();
    for entry in fs_err::read_dir(find(PLUGIN)?.with_file_name(""))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".so") && STARTS.iter().any(|start| name.starts_with(start)) {
            files.insert(entry.path());
        }
    }
    Ok(files.into_iter().collect())
}

/// The absolute path of a library that the executable carries, or else that lies beside it or in
/// `../lib`.
pub fn find(name: &str) -> Result<PathBuf> {
    if let Some(prefix) = carried::unpack()? {
        let path = prefix.join("lib").join(name);
        ensure!(path.is_file(), "{} does not exist", path.display());
        return Ok(path);
    }
    let executable = std::env::current_exe().context("cannot find the gpupgo executable")?;
    let beside = executable.with_file_name("");
    let lib = beside.parent().unwrap_or(&beside).join("lib");
    [beside.join(name), lib.join(name)]
        .into_iter()
        .find(|path| path.is_file())
        .with_context(|| {
            format!(
                "{name} is in neither {} nor {}; install gpupgo with `make install` or `cargo install --git`",
                beside.display(),
                lib.display(),
            )
        })
}
