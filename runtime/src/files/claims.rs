//! Which process of a family has written which file.
//!
//! A run replaces a profile whose name has no `%m`. But the processes that `fork` and `exec` make
//! of one are a single run, so only the first of them may replace it, and the others add to it.

use std::env;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};

use gpupgo_format::names::name_ref;

use crate::os::sys;

/// Carries the files' keys over an `exec`.
const VARIABLE: &str = "GPUPGO_WRITTEN";
const CAPACITY: usize = 256;
const NOBODY: u32 = 0;
const SEVERAL: u32 = u32::MAX;

static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);
static SHARED: OnceLock<Option<&'static [Claim]>> = OnceLock::new();

/// A file, and who has written it. A claim is used only under that file's lock.
#[derive(Default)]
pub struct Claim {
    key: AtomicU64,
    writer: AtomicU32,
}

impl Claim {
    /// Whether the file holds nothing of the family's but this process's counts. If it does, it is
    /// nobody's to replace from now on.
    pub fn take(&self, pid: u32) -> bool {
        let is_own = [NOBODY, pid].contains(&self.writer.load(SeqCst));
        (self.writer).store(if is_own { pid } else { SEVERAL }, SeqCst);
        is_own
    }
}

/// To be called before a fork, so that the child has the same claims.
pub fn share() -> Option<&'static [Claim]> {
    *SHARED.get_or_init(|| {
        // SAFETY: zeros are a claim that is not in use.
        let claims = unsafe { sys::map(CAPACITY, libc::MAP_SHARED) }?;
        let inherited = env::var(VARIABLE).unwrap_or_default();
        for key in inherited.split(',').filter_map(|key| key.parse().ok()) {
            find(claims, key)?.writer.store(SEVERAL, SeqCst);
        }
        Some(claims)
    })
}

/// Whether this process may replace the file at `path`, whose lock it has.
pub fn may_replace(path: &Path) -> bool {
    let path = path::absolute(path).unwrap_or_default();
    let claim = share().and_then(|claims| find(claims, name_ref(path.as_os_str().as_bytes())));
    claim.is_none_or(|claim| claim.take(std::process::id()))
}

pub fn note_written() {
    HAS_WRITTEN.store(true, SeqCst);
}

/// Whether a program that this process was before an `exec`, or an ancestor, wrote a GPU profile.
pub fn were_inherited() -> bool {
    env::var_os(VARIABLE).is_some()
}

fn find(claims: &[Claim], key: u64) -> Option<&Claim> {
    let takes = |claim: &&Claim| match claim.key.compare_exchange(0, key, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(other) => other == key,
    };
    claims.iter().find(takes)
}

/// Gives `exec` the environment, with the claims added if a file was written. It calls no `malloc`.
///
/// # Safety
/// `environment` is null, or an array of C strings that ends in null.
pub unsafe fn pass_on<T>(
    environment: *const *const c_char,
    exec: impl FnOnce(*const *const c_char) -> T,
) -> T {
    let claims = SHARED.get().copied().flatten().unwrap_or_default();
    let keys = claims.iter().map(|claim| claim.key.load(SeqCst));
    let mut keys = keys.take_while(|&key| key != 0);
    if !HAS_WRITTEN.load(SeqCst) {
        return exec(environment);
    }
    // SAFETY: the caller vouches for the array, and zeros are valid bytes and pointers.
    let (old, text, new) = unsafe {
        let old = sys::until_null(environment);
        let text = sys::map::<u8>(VARIABLE.len() + 21 * CAPACITY + 2, libc::MAP_PRIVATE);
        (old, text, sys::map(old.len() + 2, libc::MAP_PRIVATE))
    };
    let (Some(text), Some(new)) = (text, new) else {
        return exec(environment);
    };
    let mut rest = &mut *text;
    let _ = write!(rest, "{VARIABLE}=").and(keys.try_for_each(|key| write!(rest, "{key},")));
    let is_other = |entry: &*const c_char| {
        // SAFETY: the caller vouches for the strings.
        let entry = unsafe { CStr::from_ptr(*entry) }.to_bytes();
        !entry.starts_with(&text[..=VARIABLE.len()])
    };
    let entries = old
        .iter()
        .copied()
        .filter(is_other)
        .chain([text.as_ptr().cast()]);
    new.iter_mut()
        .zip(entries)
        .for_each(|(to, entry)| *to = entry);
    exec(new.as_ptr())
}
