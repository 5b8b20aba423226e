//! Getting our flags past ccache and sccache.
//!
//! Those refuse to cache some, drop others, and do not see the files that the flags name. So the
//! flags go into a configuration file of clang's, which changes with all that they depend on.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpupgo_format::names::name_ref;

use crate::toolchain::libraries;

const CACHES: [&str; 2] = ["ccache", "sccache"];

/// By these a cache knows that the object depends on line numbers, so they stay in its sight.
const SEEN: [&str; 3] = [
    "-fcoverage-mapping",
    "-fprofile-generate",
    "-fprofile-instr-generate",
];

/// What hipcc puts before clang.
const HIPCC_LAUNCHER: &str = "HIP_CLANG_LAUNCHER";

/// Whether one of `programs` is a cache, by its own name or as a link with a compiler's.
pub fn is_among(programs: &[OsString]) -> bool {
    let is_cache = |path: &Path| CACHES.iter().any(|name| path.ends_with(name));
    let leads_to_cache = |program: &OsString| {
        let found = if program.as_bytes().contains(&b'/') {
            Some(PathBuf::from(program))
        } else {
            let directories = env::var_os("PATH").unwrap_or_default();
            let mut paths = env::split_paths(&directories).map(|it| it.join(program));
            paths.find(|path| path.is_file())
        };
        let real = found.and_then(|path| path.canonicalize().ok());
        is_cache(program.as_ref()) || real.is_some_and(|path| is_cache(&path))
    };
    programs.iter().any(leads_to_cache) || env::var_os(HIPCC_LAUNCHER).is_some()
}

/// Flags that mean the same as `flags`, with a file in `directory` for those that a cache must not
/// see. `inputs` are the files that the flags have the compiler read, beside the plugin.
pub fn hide(flags: &[OsString], inputs: &[PathBuf], directory: &Path) -> Result<Vec<OsString>> {
    let (mut seen, mut text) = (Vec::new(), Vec::new());
    let mut is_value = false;
    for flag in flags {
        if !is_value && SEEN.iter().any(|it| flag == it) {
            seen.push(flag.clone());
        } else if !flag.as_bytes().ends_with(b"-no-unused-arguments") {
            text.extend(quoted(flag));
        }
        is_value = flag == "-Xclang";
    }
    let key = digest(&text, &[&libraries::plugin_files()?, inputs].concat())?;
    // Some caches go by the file's name, and others by its contents.
    text.extend(format!("# {key:016x}\n").bytes());
    let key = name_ref(&text);
    let file = std::path::absolute(directory)?.join(format!("gpupgo-{key:016x}.cfg"));
    if !file.exists() {
        // A parallel build starts many of us at once.
        fs_err::create_dir_all(directory)?;
        let mut builder = tempfile::Builder::new();
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        let mut draft = builder.permissions(readable).tempfile_in(directory)?;
        draft.write_all(&text)?;
        draft.persist(&file)?;
    }
    seen.push(
        ["--config=".as_ref(), file.as_os_str()]
            .into_iter()
            .collect(),
    );
    Ok(seen)
}

/// The same, with the file in the user's cache.
pub fn hide_in_usual_place(flags: &[OsString], inputs: &[PathBuf]) -> Result<Vec<OsString>> {
    let mut hidden = None;
    for place in gpupgo_toolchain::cache::places() {
        if hidden.insert(hide(flags, inputs, &place)).is_ok() {
            break;
        }
    }
    hidden.context("there is no place for a file of flags; set XDG_CACHE_HOME to one of yours")?
}

/// An option that clang ignores, and by which a cache tells compiles apart.
pub fn seed(text: &[u8], files: &[PathBuf]) -> Result<OsString> {
    Ok(format!("-frandom-seed={:x}", digest(text, files)?).into())
}

/// Of `text`, the plugin's options, and the contents of `files`.
fn digest(text: &[u8], files: &[PathBuf]) -> Result<u64> {
    let options = env::var_os("GPUPGO_OPTIONS").unwrap_or_default();
    let mut parts = vec![name_ref(text), name_ref(options.as_bytes())];
    for file in files {
        parts.push(name_ref(&fs_err::read(file)?));
    }
    let bytes = parts.into_iter().flat_map(u64::to_le_bytes);
    Ok(name_ref(&Vec::from_iter(bytes)))
}

/// A line of a configuration file.
fn quoted(flag: &OsStr) -> Vec<u8> {
    let mut line = Vec::new();
    for &byte in flag.as_bytes() {
        if b" \t\"'\\".contains(&byte) {
            line.push(b'\\');
        }
        line.push(byte);
    }
    line.push(b'\n');
    line
}
