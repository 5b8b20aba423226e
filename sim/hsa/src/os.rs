//! Threads, time and last words, without the standard library's thread-local destructors.
//!
//! Registering one takes the dynamic loader's lock. A library's constructor or destructor holds
//! that lock, and may be waiting for our threads.

use std::ffi::c_void;
use std::fmt::Display;
use std::io::Write;
use std::mem::MaybeUninit;
use std::{io, process, ptr};

type Body = Box<dyn FnOnce() + Send>;

/// Starts a thread that nobody joins.
pub fn spawn(body: impl FnOnce() + Send + 'static) {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` leaked this box for this thread alone.
        let body = unsafe { Box::from_raw(body.cast::<Body>()) };
        body();
        ptr::null_mut()
    }

    let body: *mut Body = Box::into_raw(Box::new(Box::new(body)));
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the pointers are valid, and the thread is detached only once it exists.
    let code = unsafe {
        match libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, body.cast()) {
            0 => libc::pthread_detach(thread.assume_init()),
            code => code,
        }
    };
    if code != 0 {
        let error = io::Error::from_raw_os_error(code);
        abort(format_args!("cannot start a thread: {error}"));
    }
}

/// Tells live threads apart. Never zero.
pub fn thread_id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Nanoseconds on the monotonic clock, which is every agent's clock too.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Prints one line in one write, so that other threads cannot split it.
pub fn report(message: impl Display) {
    let _ = io::stderr().write_all(format!("gpupgo-sim: {message}\n").as_bytes());
}

/// Ends the process as ROCr does after a fault: no exit handler runs.
pub fn abort(message: impl Display) -> ! {
    report(message);
    process::abort()
}

/// Ends the process over a bad setting. A failed `hsa_init` would only look like a missing GPU.
pub fn refuse_to_start(message: impl Display) -> ! {
    report(message);
    // SAFETY: it has no preconditions. Exit handlers would re-enter a half-started HIP.
    unsafe { libc::_exit(2) }
}
