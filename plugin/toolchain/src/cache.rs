//! The shims that were built on first use, one for each installed LLVM and each gpupgo.

use std::env;
use std::fs::DirBuilder;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpupgo_format::names::name_ref;

use crate::{Llvm, Shim, Toolchain};

/// The library that serves `program`, which runs on `llvm`. The first process to ask builds it,
/// and the others wait.
pub fn library(shim: &Shim, llvm: &Llvm, program: &Path) -> Result<PathBuf> {
    let path = shim.passes.as_os_str().as_encoded_bytes();
    let key = name_ref(&[&llvm.stamp()?.to_le_bytes(), path, &shim.source].concat());
    let name = format!("llvm{}-{key:016x}.so", llvm.version);
    if let Some(built) = places().map(|it| it.join(&name)).find(|it| it.exists()) {
        return Ok(built);
    }
    let toolchain = Toolchain::of(llvm, program)?;
    let (library, lock) = (places().find_map(|place| with_lock(place.join(&name)).ok())).context(
        "there is no place to build the plugin; set XDG_CACHE_HOME to a directory of yours",
    )?;
    lock.lock()?;
    if !library.exists() {
        // A compiler cache would repeat this line, and a configure script take it for a failure.
        if io::stderr().is_terminal() {
            let version = llvm.version;
            let _ = writeln!(
                io::stderr(),
                "gpupgo: building the plugin for LLVM {version}, once"
            );
        }
        shim.build(&toolchain, llvm, &toolchain.compilers()?, &library)?;
    }
    Ok(library)
}

/// The directories that may be written to, the best first.
pub fn places() -> impl Iterator<Item = PathBuf> {
    let spare = std::iter::once_with(spare_place).flatten();
    usual_place().into_iter().chain(spare)
}

fn with_lock(library: PathBuf) -> io::Result<(PathBuf, fs_err::File)> {
    fs_err::create_dir_all(library.with_file_name(""))?;
    let lock = fs_err::File::create(library.with_extension("lock"))?;
    Ok((library, lock))
}

fn usual_place() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let home = (named.filter(|path| path.is_absolute()))
        .or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(home.join("gpupgo/plugins"))
}

/// For a user with no home, as in many containers. Code is loaded from here, so nobody else may
/// have made it, or be able to write to it.
fn spare_place() -> Option<PathBuf> {
    let user = fs_err::metadata("/proc/self").ok()?.uid();
    let place = std::path::absolute(env::temp_dir().join(format!("gpupgo-plugins-{user}"))).ok()?;
    let _ = DirBuilder::new().mode(0o700).create(&place);
    let found = fs_err::symlink_metadata(&place).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0).then_some(place)
}
