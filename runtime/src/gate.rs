//! Lets one thread at a time read the GPUs, unload from them or write files.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::process::lock;

thread_local! {
    // It has no destructor, so it needs no lock of the loader, and works during exit.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Gate {
    taken: Mutex<bool>,
    freed: Condvar,
}

pub struct Pass<'a>(&'a Gate);

/// Whether this thread has a pass, as when one hook's call of HSA arrives at another.
pub fn is_inside() -> bool {
    INSIDE.get()
}

impl Gate {
    /// The limit breaks any deadlock with a lock of the program or of a GPU library.
    pub fn enter(&self, limit: Duration) -> Option<Pass<'_>> {
        let waited = self
            .freed
            .wait_timeout_while(lock(&self.taken), limit, |taken| *taken);
        let (mut taken, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *taken, true) {
            return None;
        }
        INSIDE.set(true);
        Some(Pass(self))
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        INSIDE.set(false);
        *lock(&self.0.taken) = false;
        self.0.freed.notify_one();
    }
}
