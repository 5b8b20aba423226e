//! Lists the files that this process uses, so that `gpupgo report` need not be told of them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use gpupgo_format::{binaries, test_names};

use crate::os::log::info;
use crate::os::objects;

/// LLVM's host runtime sets this as it starts.
const HOST_IS_COUNTED: &str = "__LLVM_PROFILE_RT_INIT_ONCE";

/// Where the list is, if one is kept.
pub fn list() -> Option<PathBuf> {
    let list = env::var_os(binaries::VARIABLE);
    list.filter(|list| !list.is_empty()).map(PathBuf::from)
}

fn add_to_list(add: impl FnOnce(&Path) -> io::Result<()>) {
    if let Some(list) = list()
        && let Err(cause) = add(&list)
    {
        info!("cannot add to {}: {cause}", list.display());
    }
}

/// Keeps instrumented code that may be in no file, or in none that [`record`] sees.
pub fn record_module(code: &[u8]) {
    add_to_list(|list| binaries::add_module(list, code));
}

/// Names the test that this process belongs to. `profile` is the path of one of its run.
pub fn record_test(profile: &Path, command_line: &str) {
    let test = env::var_os(test_names::VARIABLE).filter(|name| !name.is_empty());
    let test = test.unwrap_or_else(|| command_line.into());
    add_to_list(|list| test_names::add(list, profile, test.as_bytes()));
}

/// To be called while code that counts is loaded, as it may be gone by the exit.
pub fn record() {
    static RECORDED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    add_to_list(|list| {
        let (maps, arguments) = (read("/proc/self/maps"), read("/proc/self/cmdline"));
        let mut paths: BTreeSet<_> = mapped(&maps).map(Path::to_owned).collect();
        paths.extend(named(&arguments).filter_map(|path| path::absolute(path).ok()));
        // The child of a fork may find the lock taken for good.
        if let Ok(mut recorded) = RECORDED.try_lock() {
            paths.retain(|path| recorded.insert(path.clone()));
        }
        paths.retain(|path| path.is_file());
        binaries::add(list, &paths)
    });
}

/// Lists the program or library that holds `address`.
pub fn record_holder(address: usize) {
    add_to_list(|list| {
        let file = objects::holding(address, |object| object.file()).unwrap_or_default();
        binaries::add(list, &[fs::canonicalize(file)?].into())
    });
}

/// As [`record`], if the process is known to count, or LLVM counts its host code.
pub fn record_if_counting(counts: bool) {
    if counts || env::var_os(HOST_IS_COUNTED).is_some() {
        record();
    }
}

/// The same, unless the process has loaded nothing since it last closed a library.
pub fn record_before_closing(counts: bool) {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = list().map(|_| objects::load_count());
    if loads.is_some_and(|loads| LOADS_SEEN.swap(loads, Ordering::Relaxed) != loads) {
        record_if_counting(counts);
    }
}

/// Whether the process has IREE's runtime from its wheel, or was given a module of IREE's.
pub fn include_iree() -> bool {
    let (maps, arguments) = (read("/proc/self/maps"), read("/proc/self/cmdline"));
    mapped(&maps).any(|path| {
        path.parent()
            .is_some_and(|dir| dir.ends_with("iree/_runtime_libs"))
    }) || named(&arguments).any(|path| path.extension() == Some("vmfb".as_ref()))
}

fn read(path: &str) -> Vec<u8> {
    fs::read(path).unwrap_or_default()
}

/// Libraries, and the file of `hipModuleLoad`. No other field of a line has a slash.
fn mapped(maps: &[u8]) -> impl Iterator<Item = &Path> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let start = line.iter().position(|&byte| byte == b'/')?;
        Some(Path::new(OsStr::from_bytes(&line[start..])))
    })
}

/// A module that the program reads by itself is often named as `FILE` or `--option=FILE`.
fn named(arguments: &[u8]) -> impl Iterator<Item = &Path> {
    let words = arguments.split(|&byte| byte == 0).skip(1);
    let values = words.filter_map(|word| match word {
        [b'-', ..] => word.splitn(2, |&byte| byte == b'=').nth(1),
        _ => Some(word),
    });
    values.map(|value| Path::new(OsStr::from_bytes(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_taken_whole() {
        let maps = b"1-2 r--p 0 08:01 7   /a b/lib.so\n3-4 rw-p 0 00:00 0   [heap]\n";
        assert!(mapped(maps).eq([Path::new("/a b/lib.so")]));
        let arguments = b"run\0-v\0--module=a=b.vmfb\0k.co";
        assert!(named(arguments).eq(["a=b.vmfb", "k.co"].map(Path::new)));
    }
}
