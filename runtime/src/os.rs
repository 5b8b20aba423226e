//! What the runtime needs of the system: locks, threads, loaded objects and a log.

pub mod bounded;
pub mod copies;
pub mod gate;
pub mod log;
pub mod objects;
pub mod settings;
pub mod sys;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A call failed. The runtime has printed the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the gpupgo runtime failed, and gave the cause on standard error")]
#[non_exhaustive]
pub struct Error;

/// Our data stays sound after a panic, and a count is worth more than the poison.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
