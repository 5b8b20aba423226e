//! Runs a call that has no time limit of its own, and gives up on it after ours.
//!
//! The call goes to a second thread. GPU libraries need the dynamic loader's lock on a new thread,
//! and `dlclose` holds it while it calls us. So the thread first passes through that lock, and if
//! it cannot, the caller makes the call itself, with no limit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::sys::Thread;
use super::{lock, objects};

const POLL: Duration = Duration::from_millis(10);

/// The polls for which a running thread may wait for the loader's lock.
const LOADER_POLLS: u32 = 3;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// The call, or an earlier one, is still running.
    TimedOut,
    Panicked,
}

/// Runs calls of one sort. While one is overdue, later ones fail at once.
#[derive(Default)]
pub struct Runner {
    /// The caller never makes the call itself, as the loader's lock may be held for good.
    is_strict: bool,
    overdue: Mutex<Option<Thread>>,
    behind_loader: Mutex<Option<Thread>>,
}

struct Job<F, T> {
    thread_started: AtomicBool,
    call: Mutex<Option<F>>,
    result: Mutex<Option<Result<T, Failure>>>,
}

impl Runner {
    pub fn strict() -> Self {
        Self {
            is_strict: true,
            ..Self::default()
        }
    }

    pub fn is_overdue(&self) -> bool {
        still_runs(&self.overdue)
    }

    pub fn run<T: Send + 'static>(
        &self,
        limit: Duration,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        if self.is_overdue() {
            return Err(Failure::TimedOut);
        }
        if still_runs(&self.behind_loader) {
            return catch_panic(call);
        }
        let job = Arc::new(Job {
            thread_started: AtomicBool::new(false),
            call: Mutex::new(Some(call)),
            result: Mutex::new(None),
        });
        let shared = Arc::clone(&job);
        let thread = Thread::spawn(move || {
            shared.thread_started.store(true, Ordering::Relaxed);
            objects::wait_for_loader();
            shared.run();
        });
        match thread {
            Some(thread) => self.wait(thread, &job, limit),
            None => job.run(),
        }
        lock(&job.result).take().unwrap_or(Err(Failure::TimedOut))
    }

    fn wait<F: FnOnce() -> T, T>(&self, mut thread: Thread, job: &Job<F, T>, limit: Duration) {
        let start = Instant::now();
        let mut polls = 0;
        while !thread.join_within(POLL) {
            polls += u32::from(job.thread_started.load(Ordering::Relaxed));
            if polls <= LOADER_POLLS {
                continue;
            }
            let unclaimed = lock(&job.call).take_if(|_| !self.is_strict);
            if let Some(call) = unclaimed {
                *lock(&self.behind_loader) = Some(thread);
                return job.finish(call);
            }
            if start.elapsed() >= limit {
                *lock(&self.overdue) = Some(thread);
                return;
            }
        }
    }
}

impl<F: FnOnce() -> T, T> Job<F, T> {
    fn run(&self) {
        let unclaimed = lock(&self.call).take();
        if let Some(call) = unclaimed {
            self.finish(call);
        }
    }

    fn finish(&self, call: F) {
        let result = catch_panic(call);
        *lock(&self.result) = Some(result);
    }
}

fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(call)).or(Err(Failure::Panicked))
}

fn still_runs(thread: &Mutex<Option<Thread>>) -> bool {
    lock(thread)
        .as_mut()
        .is_some_and(|thread| !thread.join_within(Duration::ZERO))
}

#[cfg(test)]
mod tests {
    use super::Failure::*;
    use super::*;

    #[test]
    fn a_panic_is_not_a_time_out() {
        let panics = || std::panic::resume_unwind(Box::new(()));
        let outcome: Result<(), _> = Runner::default().run(Duration::from_secs(60), panics);
        assert_eq!(outcome, Err(Panicked));
    }

    #[test]
    fn an_overdue_call_fails_later_ones_until_it_ends() {
        let (runner, long) = (Runner::default(), Duration::from_secs(60));
        assert_eq!(runner.run(long, || 7), Ok(7));

        let (release, released) = std::sync::mpsc::channel::<()>();
        let hang = move || released.recv_timeout(long).is_ok();
        assert_eq!(runner.run(Duration::from_millis(1), hang), Err(TimedOut));
        assert_eq!(runner.run(long, || 8), Err(TimedOut));

        release.send(()).unwrap();
        while runner.is_overdue() {
            std::thread::yield_now();
        }
        assert_eq!(runner.run(long, || 9), Ok(9));
    }
}
