//! The runtime's one lasting thread. It makes periodic writes, and the last write for a thread
//! that is dying, which may be inside `malloc` or a GPU library and so can do nothing but wait.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::plan::Event;
use crate::os::log::error;
use crate::os::{settings, sys};

#[derive(Default)]
pub struct Background {
    started: AtomicBool,
    thread: AtomicU32,
    /// How many endings it has been asked to serve, and has served.
    asked: AtomicU32,
    served: AtomicU32,
}

/// The place of an ending in the thread's queue, from 1 on.
#[derive(Clone, Copy)]
pub struct Ticket(u32);

impl Background {
    /// Starts the thread, unless it runs already.
    pub fn start(&'static self, serve: impl Fn(Event) + Send + 'static) {
        if !self.started.swap(true, SeqCst) && sys::Thread::spawn(|| self.run(serve)).is_none() {
            self.started.store(false, SeqCst);
            error!("cannot start a thread, so GPU counts are written only at exit");
        }
    }

    fn run(&self, serve: impl Fn(Event)) {
        self.thread.store(sys::thread_id(), SeqCst);
        let period = settings::get().period.unwrap_or(Duration::MAX);
        let mut last = Instant::now();
        loop {
            let asked = self.asked.load(SeqCst);
            if asked != self.served.load(SeqCst) {
                serve(Event::Ending);
                self.served.store(asked, SeqCst);
                sys::wake(&self.served);
            } else if let Some(left) = period.checked_sub(last.elapsed()) {
                sys::sleep_while(&self.asked, asked, left);
            } else {
                serve(Event::Period);
                last = Instant::now();
            }
        }
    }

    /// Asks the thread, if there is one, to serve an ending. A signal handler may call it.
    pub fn ask(&self) -> Option<Ticket> {
        let ask = || Ticket(self.asked.fetch_add(1, SeqCst) + 1);
        let ticket = self.started.load(SeqCst).then(ask);
        sys::wake(&self.asked);
        ticket
    }

    pub fn latest(&self) -> Option<Ticket> {
        Some(Ticket(self.asked.load(SeqCst))).filter(|it| it.0 != 0)
    }

    pub fn serves_within(&self, Ticket(ticket): Ticket, limit: Duration) -> bool {
        let start = Instant::now();
        loop {
            let served = self.served.load(SeqCst);
            if served >= ticket {
                return true;
            }
            let is_another = self.thread.load(SeqCst) != sys::thread_id();
            match limit.checked_sub(start.elapsed()).filter(|_| is_another) {
                Some(left) => sys::sleep_while(&self.served, served, left),
                None => return false,
            }
        }
    }
}
