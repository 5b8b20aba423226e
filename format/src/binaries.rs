//! The list of files that instrumented processes have used, so that a report can find them.
//!
//! It is a directory, to which processes on many machines can add with no lock. Each file in it is
//! a header and some absolute paths, each ended by a NUL, and is named by the hash of all that.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::names::name_ref;

/// The list's name in a directory of profiles.
pub const DIRECTORY: &str = ".binaries";

/// The environment variable that tells the runtime where the list is.
pub const VARIABLE: &str = "GPUPGO_BINARIES";

const HEADER: &[u8] = b"gpupgo binaries 1\0";

pub fn add(list: &Path, paths: &BTreeSet<PathBuf>) -> io::Result<()> {
    let mut contents = HEADER.to_vec();
    for path in paths {
        contents.extend(path.as_os_str().as_bytes());
        contents.push(0);
    }
    let file = list.join(format!("{:016x}", name_ref(&contents)));
    let is_whole = |file: fs::Metadata| file.len() == contents.len() as u64;
    if paths.is_empty() || file.metadata().is_ok_and(is_whole) {
        return Ok(());
    }
    fs::create_dir_all(list)?;
    // Whoever else writes this file writes the same bytes, so it is not emptied first.
    let mut options = fs::File::options();
    let mut file = options
        .create(true)
        .write(true)
        .truncate(false)
        .open(file)?;
    io::Write::write_all(&mut file, &contents)
}

/// A list that is not there is empty.
pub fn read(list: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let named = |cause: io::Error| io::Error::other(format!("{}: {cause}", list.display()));
    let mut paths = BTreeSet::new();
    if list.is_dir() {
        for entry in fs::read_dir(list).map_err(named)? {
            let contents = entry.and_then(|entry| fs::read(entry.path()));
            let contents = contents.map_err(named)?;
            let listed = contents.strip_prefix(HEADER).unwrap_or_default();
            let ended = listed.split_inclusive(|&byte| byte == 0);
            let whole = ended.filter_map(|path| path.strip_suffix(b"\0"));
            paths.extend(whole.map(|path| PathBuf::from(OsStr::from_bytes(path))));
        }
    }
    Ok(paths)
}
