//! What the runtime needs of the system: locks, threads, loaded objects and a log.

pub mod bounded;
pub mod copies;
pub mod log;
pub mod objects;
pub mod settings;
pub mod sys;
pub mod timed_lock;

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// A call failed. The runtime has printed the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the gpupgo runtime failed, and gave the cause on standard error")]
#[non_exhaustive]
pub struct Error;

/// Our data stays sound after a panic, and a count is worth more than the poison.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fills `cell` without holding it meanwhile: `find` takes the loader's lock, whose holder may be
/// waiting for the cell.
pub fn find_once<T>(cell: &OnceLock<T>, find: impl FnOnce() -> Option<T>) -> Option<&T> {
    (cell.get()).or_else(|| find().map(|found| cell.get_or_init(|| found)))
}
