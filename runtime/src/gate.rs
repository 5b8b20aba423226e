//! A lock with a time limit that knows its holder, and that a signal handler may use.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::sys;

const NOBODY: u32 = 0;

#[derive(Default)]
pub struct Gate {
    holder: AtomicU32,
}

pub struct Pass<'a>(&'a Gate);

impl Gate {
    pub const fn new() -> Self {
        Self {
            holder: AtomicU32::new(NOBODY),
        }
    }

    /// Whether this thread has the pass, as when one hook's call of HSA arrives at another.
    pub fn is_mine(&self) -> bool {
        self.holder.load(Ordering::SeqCst) == sys::thread_id()
    }

    /// The limit breaks any deadlock with a lock of the program or of a GPU library.
    pub fn enter(&self, limit: Duration) -> Option<Pass<'_>> {
        let (start, me) = (Instant::now(), sys::thread_id());
        loop {
            match (self.holder).compare_exchange(NOBODY, me, Ordering::SeqCst, Ordering::SeqCst) {
                Ok(_) => return Some(Pass(self)),
                Err(holder) if holder == me => return None,
                Err(other) => {
                    sys::sleep_while(&self.holder, other, limit.checked_sub(start.elapsed())?);
                }
            }
        }
    }

    /// The pass that this thread has forgotten, to keep it from one call to the next.
    pub fn resume(&self) -> Option<Pass<'_>> {
        self.is_mine().then(|| Pass(self))
    }

    /// Frees the gate of a pass whose thread a fork has left behind.
    pub fn open(&self) {
        self.holder.store(NOBODY, Ordering::SeqCst);
        sys::wake(&self.holder);
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.open();
    }
}
