//! The files that the command holds inside itself, where `cargo install` built it.

use std::env;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Each by its path under a prefix.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// Differs between builds, since programs that were linked with an earlier one still need it.
const DIRECTORY: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("GPUPGO_CARRIED"));

/// The prefix that holds the files, if there are any.
pub fn unpack() -> Result<Option<PathBuf>> {
    if FILES.is_empty() {
        return Ok(None);
    }
    const ADVICE: &str = "set XDG_DATA_HOME to a directory of yours";
    let named = env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    let data = (named.filter(|path| path.is_absolute()))
        .or_else(|| Some(env::home_dir()?.join(".local/share")))
        .with_context(|| format!("there is no home directory for gpupgo's libraries; {ADVICE}"))?;
    let prefix = data.join("gpupgo").join(DIRECTORY);
    for (name, contents) in FILES {
        let path = prefix.join(name);
        if !path.exists() {
            write_whole(&path, contents)
                .with_context(|| format!("cannot unpack {}; {ADVICE}", path.display()))?;
        }
    }
    Ok(Some(prefix))
}

/// A parallel build starts many of us at once.
fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let directory = path.with_file_name("");
    fs_err::create_dir_all(&directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(directory)?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}
