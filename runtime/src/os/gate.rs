//! A lock with a time limit that knows its holder, and that a signal handler may use.
//!
//! Its holder takes no signal from outside, so such a handler never finds its own thread in there.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::sys;

const NOBODY: u32 = 0;

#[derive(Default)]
pub struct Gate {
    holder: AtomicU32,
    holders_mask: AtomicU64,
}

pub struct Pass<'a>(&'a Gate);

impl Gate {
    pub const fn new() -> Self {
        Self {
            holder: AtomicU32::new(NOBODY),
            holders_mask: AtomicU64::new(0),
        }
    }

    /// Whether this thread has the pass, as when one hook's call of HSA arrives at another.
    pub fn is_mine(&self) -> bool {
        self.holder.load(SeqCst) == sys::thread_id()
    }

    /// The limit breaks any deadlock with a lock of the program or of a GPU library.
    pub fn enter(&self, limit: Duration) -> Option<Pass<'_>> {
        let (start, me) = (Instant::now(), sys::thread_id());
        loop {
            let blocked = sys::BlockedSignals::from_outside();
            let Err(holder) = self.holder.compare_exchange(NOBODY, me, SeqCst, SeqCst) else {
                self.holders_mask.store(blocked.keep(), SeqCst);
                return Some(Pass(self));
            };
            drop(blocked);
            let left = (limit.checked_sub(start.elapsed())).filter(|_| holder != me)?;
            sys::sleep_while(&self.holder, holder, left);
        }
    }

    /// The pass that this thread has forgotten, to keep it from one call to the next.
    pub fn resume(&self) -> Option<Pass<'_>> {
        self.is_mine().then(|| Pass(self))
    }

    /// Frees the gate of a pass whose thread a fork has left behind.
    pub fn open(&self) {
        self.holder.store(NOBODY, SeqCst);
        sys::wake(&self.holder);
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let _blocked = sys::BlockedSignals(self.0.holders_mask.load(SeqCst));
        self.0.open();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_gate_refuses_its_holder_at_once_and_others_after_the_limit() {
        let gate = Gate::new();
        let other_enters = || {
            let enters = || gate.enter(Duration::from_millis(1)).is_some();
            std::thread::scope(|scope| scope.spawn(enters).join().unwrap())
        };
        let pass = gate.enter(Duration::MAX);
        assert!(gate.is_mine() && gate.enter(Duration::MAX).is_none());
        assert!(!other_enters());
        drop(pass);
        assert!(other_enters());
    }
}
