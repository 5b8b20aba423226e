//! Keeps the host's counts exact where LLVM's profile runtime does not.
//!
//! LLVM writes a binary's totals each time that it is asked, a forked child's with its parent's,
//! and its last write comes before the binary's destructors. Here the counters hold only what no
//! file has yet: a write takes what it stored out of them, and a child starts from zero. LLVM still
//! makes the write at exit, and what is counted after that is added when the binary ends.

mod file;
mod llvm;

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gpupgo_format::host::{Event, WRITTEN};
use gpupgo_format::kind::Kind;

pub use self::llvm::Binary;
use self::llvm::Llvm;
use super::{binaries, naming, unfinished};
use crate::os::log::error;
use crate::os::timed_lock::{Held, TimedLock};
use crate::os::{settings, sys};

/// Guards [`LOADED`], and all that it leads to.
static LOCK: TimedLock = TimedLock::new();
/// A list, as a signal handler or a forked child can follow one whatever was interrupted.
static LOADED: AtomicPtr<Counted> = AtomicPtr::new(null_mut());

/// A loaded binary whose profile we look after.
struct Counted {
    next: AtomicPtr<Counted>,
    llvm: &'static Llvm,
    place: Place,
    /// Room for a copy of the counters, so that a write allocates nothing.
    copy: Vec<u64>,
    /// Taken out of the counters since the last reset.
    taken: Vec<u64>,
    /// The program gave LLVM a `FILE`, to which only LLVM can write.
    has_own_file: bool,
    /// LLVM has made its write at exit.
    is_late: bool,
    /// LLVM appends without a lock, so processes that end together would garble the file.
    lock: Option<File>,
}

struct Place {
    usual: CString,
    /// For when `%m` gives another binary of the same shape the same name. LLVM would drop ours.
    spare: Option<CString>,
}

pub fn serve(event: Event, binary: &Binary) -> c_int {
    if event == Event::BinaryStarts {
        start(binary);
        return 0;
    }
    let Some(mut held) = acquire() else { return 0 };
    let Some(counted) = find(&mut held, binary.state.load(Relaxed)) else {
        return 0;
    };
    match event {
        Event::BinaryWrites if counted.is_ours_to_write() => {
            counted.follow_name();
            // If it fails, LLVM tries, and says why.
            return counted
                .write(settings::get().timeout)
                .map_or(0, |()| WRITTEN);
        }
        Event::BinaryWasReset => counted.taken.fill(0),
        Event::BinaryWasRenamed => counted.follow_name(),
        Event::BinaryHasOwnFile => counted.has_own_file = true,
        Event::BinaryEnds => end(binary, counted),
        _ => {}
    }
    0
}

/// Whether a loaded binary was built with `-fprofile-generate`.
pub fn counts_blocks() -> bool {
    let mut found = false;
    if let Some(_held) = acquire() {
        each(|counted| found |= counted.llvm.kind().is_some_and(Kind::is_ir));
    }
    found
}

/// The state of a binary that is left to LLVM, or has ended.
const UNTRACKED: *mut c_void = std::ptr::dangling_mut();

fn acquire() -> Option<Held<'static>> {
    LOCK.acquire(settings::get().timeout.saturating_mul(2))
}

fn find<'a>(_: &'a mut Held<'_>, state: *mut c_void) -> Option<&'a mut Counted> {
    // SAFETY: any other state is a box from `start` that `end` has not freed, lent under the lock.
    (state != UNTRACKED).then(|| unsafe { state.cast::<Counted>().as_mut() })?
}

fn each(mut visit: impl FnMut(&mut Counted)) {
    let mut next = LOADED.load(Relaxed);
    // SAFETY: the list holds live boxes, and the callers hold the lock or are the only thread.
    while let Some(counted) = unsafe { next.as_mut() } {
        visit(counted);
        next = counted.next.load(Relaxed);
    }
}

fn start(binary: &Binary) {
    // Each of the binary's modules comes here.
    if !binary.is_new() {
        return;
    }
    binary.state.store(UNTRACKED, Relaxed);
    binaries::record_holder(std::ptr::from_ref(binary).addr());
    let llvm = binary.llvm();
    let Some(llvm) = llvm.filter(|_| !naming::is_continuous(binary.path())) else {
        return;
    };

    // LLVM chooses its name only after the binary's constructors.
    let profile = naming::host_file(binary.path(), (llvm.signature)());
    let path = profile.path.clone();
    unfinished::open(|| profile);
    let length = llvm.counters().len();
    let Some(_held) = acquire() else { return };
    let counted = Box::into_raw(Box::new(Counted {
        next: AtomicPtr::new(LOADED.load(Relaxed)),
        llvm,
        place: Place::new(path, llvm),
        copy: vec![0; length],
        taken: vec![0; length],
        has_own_file: false,
        is_late: false,
        lock: None,
    }));
    LOADED.store(counted, Relaxed);
    binary.state.store(counted.cast(), Relaxed);

    // Registered this early, LLVM's write follows the static destructors.
    let argument = std::ptr::from_ref(binary).cast_mut().cast();
    sys::at_unload(after_llvm_writes, argument, binary.dso_handle);
    (llvm.register_at_exit)();
    sys::at_unload(before_llvm_writes, argument, binary.dso_handle);
}

/// # Safety
/// `binary` is a [`Binary`] that is loaded.
unsafe fn state_of(binary: *mut c_void) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    unsafe { &*binary.cast::<Binary>() }.state.load(Relaxed)
}

extern "C" fn before_llvm_writes(binary: *mut c_void) {
    let _errno = sys::KeptErrno::new();
    let Some(mut held) = acquire() else { return };
    // SAFETY: `start` gave this argument, for a call before the binary is unloaded.
    let counted = find(&mut held, unsafe { state_of(binary) });
    if let Some(counted) = counted.filter(|counted| counted.is_ours_to_write()) {
        counted.follow_name();
        let Place { usual, spare } = &counted.place;
        if spare.is_none() {
            counted.lock = file::locked(usual, settings::get().timeout).ok();
        } else if file::is_anothers(usual, counted.llvm)
            && counted.write(settings::get().timeout).is_ok()
        {
            counted.llvm.set_filename(c"/dev/null");
        }
    }
    // LLVM's merge adds the file to the counters, so nothing may read them until they are cleared.
    std::mem::forget(held);
}

extern "C" fn after_llvm_writes(binary: *mut c_void) {
    let _errno = sys::KeptErrno::new();
    let Some(mut held) = LOCK.resume() else {
        return;
    };
    // SAFETY: as above.
    if let Some(counted) = find(&mut held, unsafe { state_of(binary) }) {
        if counted.is_ours_to_write() {
            (counted.llvm.reset)();
        }
        (counted.is_late, counted.lock) = (true, None);
    }
}

/// To be called in the child of a fork. It says whether the child counts on the host.
pub fn start_from_zero() -> bool {
    LOCK.release();
    each(|counted| {
        if (counted.llvm.is_continuous)() == 0 {
            (counted.llvm.reset)();
            counted.taken.fill(0);
        }
    });
    !LOADED.load(Relaxed).is_null()
}

/// Writes every binary's counts, and says whether it could. A signal handler may call it.
pub fn write_all(limit: Duration) -> bool {
    let Some(_held) = LOCK.acquire(limit) else {
        return false;
    };
    let (start, mut all) = (Instant::now(), true);
    each(|counted| {
        if counted.is_ours_to_write() && counted.llvm.has_counts() {
            all &= counted.write(limit.saturating_sub(start.elapsed())).is_ok();
        }
    });
    all
}

fn end(binary: &Binary, counted: &mut Counted) {
    if counted.is_late
        && counted.is_ours_to_write()
        && counted.llvm.has_counts()
        && let Err(cause) = counted.write(settings::get().timeout)
    {
        let path = counted.place.usual.to_string_lossy();
        error!("cannot write {path}: {cause}");
    }
    binary.state.store(UNTRACKED, Relaxed);
    let (rest, this) = (counted.next.load(Relaxed), std::ptr::from_mut(counted));
    let mut link = &LOADED;
    while link.load(Relaxed) != this {
        // SAFETY: the list holds live boxes, and this one comes later.
        link = unsafe { &(*link.load(Relaxed)).next };
    }
    link.store(rest, Relaxed);
    // SAFETY: it is the box from `start`, to which nothing leads now.
    drop(unsafe { Box::from_raw(this) });
}

impl Counted {
    fn is_ours_to_write(&self) -> bool {
        !self.has_own_file && (self.llvm.is_dumped)() == 0 && (self.llvm.is_continuous)() == 0
    }

    /// As in LLVM, a file of a new name gets all that was counted since the last reset.
    fn follow_name(&mut self) {
        let path = self.llvm.filename();
        let is_new = |path: &PathBuf| path.as_os_str().as_bytes() != self.place.usual.as_bytes();
        let Some(path) = path.filter(is_new) else {
            return;
        };
        self.place = Place::new(path, self.llvm);
        for (counter, taken) in self.llvm.counters().iter().zip(&mut self.taken) {
            counter.fetch_add(std::mem::take(taken), Relaxed);
        }
    }

    /// Moves the counts to the file, while other threads may go on counting. It allocates nothing.
    fn write(&mut self, limit: Duration) -> io::Result<()> {
        let counters = self.llvm.counters();
        for (copy, counter) in self.copy.iter_mut().zip(counters) {
            *copy = counter.load(Relaxed);
        }
        let Place { usual, spare } = &self.place;
        let spare = spare
            .as_deref()
            .filter(|_| file::is_anothers(usual, self.llvm));
        let path: &CStr = spare.unwrap_or(usual);
        file::add(path, self.llvm, &self.copy, limit)?;
        for ((counter, &copy), taken) in counters.iter().zip(&self.copy).zip(&mut self.taken) {
            counter.fetch_sub(copy, Relaxed);
            *taken = taken.wrapping_add(copy);
        }
        Ok(())
    }
}

impl Place {
    fn new(path: PathBuf, llvm: &Llvm) -> Self {
        // The write says what is wrong with it.
        let _ = std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")));
        let signature = format!("{}_", (llvm.signature)());
        let bytes = path.into_os_string().into_vec();
        let spare = memchr::memmem::rfind(&bytes, signature.as_bytes()).map(|at| {
            let own = format!("{}-{:p}-", std::process::id(), llvm);
            [&bytes[..at], own.as_bytes(), &bytes[at..]].concat()
        });
        let text = |bytes| CString::new(bytes).unwrap_or_default();
        Self {
            usual: text(bytes),
            spare: spare.map(text),
        }
    }
}
