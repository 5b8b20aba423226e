//! Keeps this process's [record](gpupgo_format::unfinished) beside its profiles, from when it may
//! have counts until they are safe. What is needed at an ending allocates nothing.

use std::ffi::CString;
use std::fmt::Arguments;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::time::SystemTime;
use std::{fs, ptr};

use gpupgo_format::unfinished::{self, Process};

use super::pattern::Expanded;
use crate::os::sys;

static CURRENT: AtomicPtr<Record> = AtomicPtr::new(ptr::null_mut());

struct Record {
    pid: u32,
    profile: PathBuf,
    path: CString,
    contents: Vec<u8>,
    /// It names a loss, and so stays.
    has_cause: AtomicBool,
    /// None is freed, as a signal handler may be reading it. This keeps leak checkers content.
    _earlier: Option<&'static Self>,
}

fn latest() -> Option<&'static Record> {
    // SAFETY: it is null, or was leaked by `create`.
    unsafe { CURRENT.load(SeqCst).as_ref() }
}

fn own() -> Option<&'static Record> {
    latest().filter(|record| record.pid == std::process::id())
}

/// Makes the record beside the host's profile, unless there is one.
pub fn open(profile: impl FnOnce() -> Expanded) {
    if own().is_none() {
        create(profile());
    }
}

/// Moves the record, as the profiles have a new name.
pub fn follow(profile: Expanded) {
    if own().is_some() {
        close();
        create(profile);
    }
}

/// In the child of a fork, which needs a record of its own if it counts on the host.
pub fn pass_to_child(counts: bool) {
    if let Some(parent) = latest().filter(|_| counts) {
        let path = parent.profile.clone();
        create(Expanded { path, merges: true });
    }
}

fn create(profile: Expanded) {
    let process = Process {
        host: sys::host_name(),
        pid: std::process::id(),
        command: command_line(),
        cause: None,
    };
    let absolute = path::absolute(&profile.path).unwrap_or_default();
    let mut name = absolute.file_name().unwrap_or_default().to_owned();
    // Otherwise the next run replaces the record, as it does the profile.
    if profile.merges || latest().is_some_and(|parent| parent.pid != process.pid) {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        name = format!("{}-{}-{:x}", process.host, process.pid, time.as_nanos()).into();
    }
    let mut path = PathBuf::new();
    if !profile.is_discarded() {
        let directory = absolute.parent().unwrap_or(Path::new("/"));
        // The write of the profile says what is wrong with the directory.
        let _ = fs::create_dir_all(directory);
        path = unfinished::path(directory, &name);
        super::binaries::record_test(&absolute, &process.command);
    }
    let record = Record {
        pid: process.pid,
        profile: absolute,
        path: CString::new(path.into_os_string().into_vec()).unwrap_or_default(),
        contents: process.encode(),
        has_cause: AtomicBool::new(false),
        _earlier: latest(),
    };
    CURRENT.store(Box::leak(Box::new(record)), SeqCst);
    reopen();
}

fn command_line() -> String {
    let words = fs::read("/proc/self/cmdline").unwrap_or_default();
    let line = String::from_utf8_lossy(&words).replace('\0', " ");
    line.trim_end().to_owned()
}

/// The process goes on after all.
pub fn reopen() {
    if let Some(record) = own().filter(|record| !record.has_cause.load(SeqCst)) {
        record.write(b"");
    }
}

/// Records why counts are lost. The first cause stands.
pub fn note_loss(cause: Arguments<'_>) {
    if let Some(record) = own().filter(|record| !record.has_cause.swap(true, SeqCst)) {
        record.write(sys::format_into(&mut [0; 512], cause));
    }
}

/// All that can be written has been.
pub fn close() {
    if let Some(record) = own().filter(|record| !record.has_cause.load(SeqCst)) {
        // SAFETY: the path is a C string.
        unsafe { libc::unlink(record.path.as_ptr()) };
    }
}

impl Record {
    fn write(&self, cause: &[u8]) {
        let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_NOFOLLOW;
        if sys::check_file_size((self.contents.len() + cause.len()) as u64).is_ok()
            && let Ok(mut file) = sys::open(&self.path, flags)
        {
            let _ = file.write_all(&self.contents).and(file.write_all(cause));
        }
    }
}
