//! Saves the counts of a process that ends with no exit handlers.
//!
//! All of this may run in a signal handler, so it takes no lock without a limit and allocates
//! nothing.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::process;
use crate::files::{host, unfinished};
use crate::os::{log, settings, sys};

/// Less than the ten seconds that container runtimes leave between SIGTERM and SIGKILL.
const LONGEST_WRITE: Duration = Duration::from_secs(8);

/// The process and the thread that have begun to end. A forked child finds its parent's.
static ENDING: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub enum Cause {
    Call(&'static str),
    Signal(i32),
}

impl Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(name) => write!(out, "it called {name}"),
            Self::Signal(number) => write!(out, "it got signal {number}"),
        }
    }
}

fn limit() -> Duration {
    let wait = process::BRIEF_WAIT;
    (settings::get().timeout.saturating_add(wait)).min(LONGEST_WRITE)
}

/// Saves the counts, and holds up other threads' endings, so that this one's status stands.
pub fn save_for_good(cause: Cause) {
    if process::is_this_one() {
        sys::block_outside_signals();
        let me = u64::from(std::process::id()) << 32 | u64::from(sys::thread_id());
        match ENDING.fetch_update(SeqCst, SeqCst, |old| (!is_sibling(old)).then_some(me)) {
            Ok(_) => save(cause),
            Err(_) => yield_to_other(),
        }
    }
}

fn is_sibling(ending: u64) -> bool {
    (ending >> 32) as u32 == std::process::id() && ending as u32 != sys::thread_id()
}

/// Lets another thread's ending, if one has begun, be the process's.
pub fn yield_to_other() {
    if is_sibling(ENDING.load(SeqCst)) {
        std::thread::sleep(limit() * 2);
    }
}

/// Saves the counts, then makes a call that may end the process or return.
pub fn save_before<T>(cause: Cause, call: impl FnOnce() -> T) -> T {
    if !process::is_this_one() {
        return call();
    }
    yield_to_other();
    save(cause);
    let result = call();
    let _errno = sys::KeptErrno::new();
    unfinished::reopen();
    result
}

/// Saves the counts, and takes the process for finished.
pub fn save(cause: Cause) {
    let _errno = sys::KeptErrno::new();
    let start = Instant::now();
    let lose = |what: &str| {
        let message = format_args!("{cause}, and {what}");
        log::print_without_allocating(format_args!("the process has lost counts: {message}"));
        unfinished::note_loss(message);
    };
    if !host::write_all(limit() / 4) {
        lose("the host's profile could not be written");
    }
    if !process::serves_ending_within(limit().saturating_sub(start.elapsed())) {
        lose("its GPUs could not be read in time");
    }
    unfinished::close();
}
