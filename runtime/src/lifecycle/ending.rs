//! Saves the counts of a process that ends with no exit handlers.
//!
//! All of this may run in a signal handler, so it takes no lock without a limit and allocates
//! nothing.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::background::Ticket;
use super::process;
use crate::files::{host, unfinished};
use crate::os::{log, settings, sys};

/// With the delay, less than the ten seconds that container runtimes leave before SIGKILL.
const LONGEST_WRITE: Duration = Duration::from_secs(8);
const MOST_DELAY_MS: u32 = 900;

/// How long the GPUs' write may take before the dying thread is suspected of holding it up, and the
/// time between the steps that the thread is then let take.
const PATIENCE_MS: u32 = 100;
const STEP_MS: u32 = 10;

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
    if claim() {
        save(cause);
    }
}

/// The same for a signal that leaves no core, and so lets us stop the program's calls of HIP. If
/// the write is slow, it may need a lock that the signal has caught this thread with. If there is a
/// `delay`, that then arranges for the signal to come again, and this returns false.
pub fn save_or_delay(cause: Cause, delay: Option<impl Fn() -> bool>) -> bool {
    // A signal is often sent twice, and the write may need the thread that gets the second.
    if delay.is_some() && is_sibling(ENDING.load(SeqCst)) {
        return false;
    }
    if !claim() {
        return true;
    }
    let Some(process) = process::current() else {
        save(cause);
        return true;
    };
    process.stops_hip.store(true, SeqCst);
    let is_put_off = |ticket: Ticket, patience: u32| {
        let is_slow = !is_served(ticket, Duration::from_millis(patience.into()));
        is_slow
            && process.delay_ms.fetch_add(patience, SeqCst) < MOST_DELAY_MS
            && delay.as_ref().is_some_and(|delay| delay())
    };
    let earlier = process.background.latest();
    if earlier.is_some_and(|ticket| is_put_off(ticket, STEP_MS)) {
        return false;
    }
    // A thread that has gone on may have launched more, so only a write that starts now is the last.
    let ticket = ask();
    if ticket.is_some_and(|ticket| is_put_off(ticket, PATIENCE_MS)) {
        return false;
    }
    finish(cause, ticket);
    true
}

/// Whether this thread's ending is the one to save the counts.
fn claim() -> bool {
    if !process::is_this_one() {
        return false;
    }
    sys::BlockedSignals::from_outside().keep();
    let me = u64::from(std::process::id()) << 32 | u64::from(sys::thread_id());
    let take = || ENDING.fetch_update(SeqCst, SeqCst, |old| (!is_sibling(old)).then_some(me));
    take().is_ok() || {
        yield_to_other();
        take().is_ok()
    }
}

fn is_sibling(ending: u64) -> bool {
    (ending >> 32) as u32 == std::process::id() && ending as u32 != sys::thread_id()
}

/// Lets another thread's ending, if one has begun, be the process's.
pub fn yield_to_other() {
    let start = Instant::now();
    while is_sibling(ENDING.load(SeqCst)) && start.elapsed() < limit() * 2 {
        std::thread::sleep(Duration::from_millis(STEP_MS.into()));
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
    finish(cause, ask());
}

fn ask() -> Option<Ticket> {
    process::current()?.background.ask()
}

fn is_served(ticket: Ticket, limit: Duration) -> bool {
    process::current()
        .is_none_or(|it| !it.lock.is_mine() && it.background.serves_within(ticket, limit))
}

fn finish(cause: Cause, ticket: Option<Ticket>) {
    sys::on_new_stack(&|| write(cause, ticket));
}

fn write(cause: Cause, ticket: Option<Ticket>) {
    let start = Instant::now();
    let lose = |what: &str| {
        let message = format_args!("{cause}, and {what}");
        log::print_without_allocating(format_args!("the process has lost counts: {message}"));
        unfinished::note_loss(message);
    };
    if !host::write_all(limit() / 4) {
        lose("the host's profile could not be written");
    }
    if ticket.is_some_and(|it| !is_served(it, limit().saturating_sub(start.elapsed()))) {
        lose("its GPUs could not be read in time");
    }
    unfinished::close();
}
