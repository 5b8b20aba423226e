//! Chooses the file of each profile.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use gpupgo_format::kind::Kind;
use gpupgo_format::names::name_ref;

use super::pattern::{self, Context, Expanded};
use crate::os::log::error;
use crate::os::{objects, sys};

pub const DEFAULT_NAME: &str = "default.profraw";

/// Where a pattern came from, in rising precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Default,
    /// A shared library's command line.
    Library,
    /// The program's command line.
    Program,
    Environment,
    /// `__llvm_profile_set_filename`.
    Call,
}

/// The pattern in force for the host's profile, from which the GPUs' names follow.
#[derive(Clone)]
pub struct Naming {
    source: Source,
    pattern: Vec<u8>,
}

impl Default for Naming {
    fn default() -> Self {
        Self {
            source: Source::Default,
            pattern: DEFAULT_NAME.into(),
        }
    }
}

impl Naming {
    /// Takes `pattern` unless a stronger one is in force, and says whether the name changed.
    pub fn offer(&mut self, source: Source, pattern: &[u8]) -> bool {
        // A library that is opened late does not move the files of those before it.
        if source < self.source || (source == Source::Library && self.source == source) {
            return false;
        }
        self.source = source;
        std::mem::replace(&mut self.pattern, pattern.to_vec()) != pattern
    }

    /// The host's file, with a signature for GPU profiles of `kind` in place of `%m`.
    pub fn expand(&self, kind: Kind) -> Expanded {
        pattern::expand(&self.pattern, &context(signature(kind))).unwrap_or_else(|cause| {
            let pattern = String::from_utf8_lossy(&self.pattern);
            error!("cannot use the file name {pattern}, so using {DEFAULT_NAME}: {cause}");
            default_file()
        })
    }

    /// A file in the same directory. A write will say what is wrong with the pattern.
    pub fn expand_quietly(&self) -> Expanded {
        pattern::expand(&self.pattern, &context(0)).unwrap_or_else(|_| default_file())
    }
}

fn default_file() -> Expanded {
    Expanded {
        path: DEFAULT_NAME.into(),
        merges: false,
    }
}

pub fn from_environment() -> Option<Vec<u8>> {
    env::var_os("LLVM_PROFILE_FILE")
        .filter(|text| !text.is_empty())
        .map(OsString::into_vec)
}

/// `<dir>/<prefix>.<base>` for `<dir>/<base>`.
pub fn with_prefix(path: &Path, prefix: &str) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    let (dir, base) = bytes.split_at(memchr::memrchr(b'/', bytes).map_or(0, |at| at + 1));
    OsString::from_vec([dir, prefix.as_bytes(), b".", base].concat()).into()
}

/// A target as it goes in a file's name: without the features after a colon.
pub fn processor(target: &[u8]) -> Option<&str> {
    let processor = str::from_utf8(target).ok()?.split(':').next()?;
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (!processor.is_empty() && processor.bytes().all(plain)).then_some(processor)
}

/// The file of a host binary that has `own` on its command line, and LLVM's `signature`.
pub fn host_file(own: &[u8], signature: u64) -> Expanded {
    let pattern = from_environment().unwrap_or_else(|| own.to_vec());
    let expanded = pattern::expand(&pattern, &context(signature)).ok();
    let expanded = expanded.filter(|_| !pattern.is_empty());
    expanded.unwrap_or_else(default_file)
}

/// Whether such a binary will map its counters to their file.
pub fn is_continuous(own: &[u8]) -> bool {
    let pattern = from_environment().unwrap_or_else(|| own.to_vec());
    memchr::memmem::find(&pattern, b"%c").is_some()
}

fn build_id() -> Option<Vec<u8>> {
    objects::program(|program| program.build_id().map(<[u8]>::to_vec)).flatten()
}

fn signature(kind: Kind) -> u64 {
    // LLVM's signature follows the records, but ours vary with what each run happened to load.
    let program = || env::current_exe().unwrap_or_default().into_os_string();
    let mut identity = build_id().unwrap_or_else(|| program().into_vec());
    identity.extend(kind.word().to_le_bytes());
    name_ref(&identity)
}

fn context(signature: u64) -> Context {
    Context {
        pid: std::process::id(),
        host: sys::host_name(),
        temporary_dir: env::var_os("TMPDIR").map(OsString::into_vec),
        build_id: build_id(),
        signature,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stronger_sources_win() {
        let mut naming = Naming::default();
        for (source, pattern, changes, in_force) in [
            (Source::Library, "first", true, "first"),
            (Source::Library, "second", false, "first"),
            (Source::Program, "program", true, "program"),
            (Source::Environment, "program", false, "program"),
            (Source::Program, "late", false, "program"),
            (Source::Call, "a", true, "a"),
            (Source::Environment, "env", false, "a"),
            (Source::Call, "b", true, "b"),
        ] {
            assert_eq!(
                naming.offer(source, pattern.as_bytes()),
                changes,
                "{pattern}"
            );
            assert_eq!(naming.pattern, in_force.as_bytes());
        }
    }

    #[test]
    fn the_prefix_goes_before_the_base_name() {
        for (path, expected) in [
            ("a", "gfx942.a"),
            ("/a", "/gfx942.a"),
            ("d.x/e/a", "d.x/e/gfx942.a"),
        ] {
            assert_eq!(with_prefix(Path::new(path), "gfx942"), Path::new(expected));
        }
    }

    #[test]
    fn a_target_cannot_leave_the_directory() {
        assert_eq!(processor(b"gfx942:sramecc+:xnack-"), Some("gfx942"));
        assert_eq!(processor(b"gfx11-generic"), Some("gfx11-generic"));
        for target in ["", ":xnack-", "../x", "a.b"] {
            assert_eq!(processor(target.as_bytes()), None, "{target}");
        }
    }
}
