//! The thread that calls the program back when signals meet their conditions.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::Duration;

use crate::lock::Mutex;
use crate::os;
use crate::signal::{self, Condition, Signal};

pub struct Handler {
    pub signal: Arc<Signal>,
    pub condition: Condition,
    /// Given the signal's value; returns whether to keep watching.
    pub call: Box<dyn Fn(i64) -> bool + Send>,
}

pub struct Handlers {
    arrivals: Mutex<Vec<Handler>>,
    /// Changes with each arrival, and at the stop.
    news: Signal,
    stopped: AtomicBool,
    thread: Once,
    thread_id: AtomicU64,
    /// 1 while the thread lives.
    running: Signal,
}

impl Handlers {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            arrivals: Mutex::default(),
            news: Signal::default(),
            stopped: AtomicBool::new(false),
            thread: Once::new(),
            thread_id: AtomicU64::new(0),
            running: Signal::default(),
        })
    }

    pub fn add(self: &Arc<Self>, handler: Handler) {
        self.arrivals.lock().push(handler);
        self.news.add(1);
        self.thread.call_once(|| {
            let handlers = Arc::clone(self);
            self.running.store(1);
            os::spawn(move || {
                handlers.thread_id.store(os::thread_id(), SeqCst);
                handlers.serve();
                handlers.running.store(0);
            });
        });
    }

    /// Waits for a running handler, unless that is the caller.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.news.add(1);
        if self.thread_id.load(SeqCst) != os::thread_id() {
            signal::wait([&self.running], || self.running.load() == 0);
        }
    }

    /// Waits for the handlers that are running or due, unless one of them is the caller.
    pub fn catch_up(self: &Arc<Self>, timeout: Duration) {
        if self.running.load() == 0 || self.thread_id.load(SeqCst) == os::thread_id() {
            return;
        }
        let turn = Arc::new(Signal::default());
        let taken = Arc::clone(&turn);
        self.add(Handler {
            signal: Arc::clone(&turn),
            condition: Condition::Equal(0),
            call: Box::new(move |_| {
                taken.store(1);
                false
            }),
        });
        signal::wait_at_most(timeout, [&*turn], || turn.load() == 1);
    }

    fn serve(&self) {
        let mut watched: Vec<Handler> = Vec::new();
        loop {
            let news = self.news.load();
            if self.stopped.load(SeqCst) {
                return;
            }
            watched.append(&mut self.arrivals.lock());
            watched.retain(|handler| {
                let value = handler.signal.load();
                !handler.condition.holds(value) || (handler.call)(value)
            });
            let signals = watched.iter().map(|handler| &*handler.signal);
            signal::wait(signals.chain([&self.news]), || {
                let is_due = |handler: &Handler| handler.condition.holds(handler.signal.load());
                self.news.load() != news || watched.iter().any(is_due)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_handler_runs_while_its_condition_holds_until_it_declines() {
        let (handlers, signal) = (Handlers::new(), Signal::create(5));
        let (sender, seen) = mpsc::channel();
        let watched = Arc::clone(&signal);
        handlers.add(Handler {
            signal: Arc::clone(&signal),
            condition: Condition::Less(3),
            call: Box::new(move |value| {
                sender.send(value).unwrap();
                watched.add(-1);
                value > 0
            }),
        });
        signal.store(2);
        assert_eq!(seen.iter().collect::<Vec<_>>(), [2, 1, 0]);
        handlers.stop();
    }
}
