//! A lock with a time limit that knows its holder, and that a signal handler may use.
//!
//! Its holder takes no signal from outside, so such a handler never finds its own thread in there.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::sys;

const NOBODY: u32 = 0;

#[derive(Default)]
pub struct TimedLock {
    holder: AtomicU32,
    holders_mask: AtomicU64,
}

pub struct Held<'a>(&'a TimedLock);

impl TimedLock {
    pub const fn new() -> Self {
        Self {
            holder: AtomicU32::new(NOBODY),
            holders_mask: AtomicU64::new(0),
        }
    }

    /// Whether this thread holds the lock, as when one hook's call of HSA arrives at another.
    pub fn is_mine(&self) -> bool {
        self.holder.load(SeqCst) == sys::thread_id()
    }

    /// The limit breaks any deadlock with a lock of the program or of a GPU library.
    pub fn acquire(&self, limit: Duration) -> Option<Held<'_>> {
        let (start, me) = (Instant::now(), sys::thread_id());
        loop {
            let blocked = sys::BlockedSignals::from_outside();
            let Err(holder) = self.holder.compare_exchange(NOBODY, me, SeqCst, SeqCst) else {
                self.holders_mask.store(blocked.keep(), SeqCst);
                return Some(Held(self));
            };
            drop(blocked);
            let left = (limit.checked_sub(start.elapsed())).filter(|_| holder != me)?;
            sys::sleep_while(&self.holder, holder, left);
        }
    }

    /// The lock, if this thread has kept it from one call to the next.
    pub fn resume(&self) -> Option<Held<'_>> {
        self.is_mine().then(|| Held(self))
    }

    /// Frees a lock whose holder a fork has left behind.
    pub fn release(&self) {
        self.holder.store(NOBODY, SeqCst);
        sys::wake(&self.holder);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let _blocked = sys::BlockedSignals(self.0.holders_mask.load(SeqCst));
        self.0.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_lock_refuses_its_holder_at_once_and_others_after_the_limit() {
        let lock = TimedLock::new();
        let other_acquires = || {
            let acquires = || lock.acquire(Duration::from_millis(1)).is_some();
            std::thread::scope(|scope| scope.spawn(acquires).join().unwrap())
        };
        let held = lock.acquire(Duration::MAX);
        assert!(lock.is_mine() && lock.acquire(Duration::MAX).is_none());
        assert!(!other_acquires());
        drop(held);
        assert!(other_acquires());
    }
}
