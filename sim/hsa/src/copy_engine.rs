//! Asynchronous copies. Like a DMA engine, each thread makes its own in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::agent::AgentId;
use crate::lock::Mutex;
use crate::os;
use crate::signal::{self, Signal};

pub struct Transfer {
    /// Each must reach zero first.
    pub dependencies: Vec<Arc<Signal>>,
    pub completion: Arc<Signal>,
    pub copy: Box<dyn FnOnce() + Send>,
}

/// One engine for each pair of source and destination, started on first use.
#[derive(Default)]
pub struct CopyEngines(Mutex<BTreeMap<(AgentId, AgentId), Arc<Engine>>>);

impl CopyEngines {
    pub fn submit(&self, from: AgentId, to: AgentId, transfer: Transfer) {
        let engine = Arc::clone(
            self.0
                .lock()
                .entry((from, to))
                .or_insert_with(Engine::start),
        );
        engine.transfers.lock().push_back(transfer);
        engine.news.add(1);
    }

    pub fn stop(&self) {
        for engine in self.0.lock().values() {
            engine.stopped.store(true, SeqCst);
            engine.news.add(1);
        }
    }
}

#[derive(Default)]
struct Engine {
    transfers: Mutex<VecDeque<Transfer>>,
    /// Changes with each transfer, and at the stop.
    news: Signal,
    stopped: AtomicBool,
}

impl Engine {
    fn start() -> Arc<Self> {
        let engine = Arc::new(Self::default());
        let served = Arc::clone(&engine);
        os::spawn(move || while served.copy_next().is_some() {});
        engine
    }

    /// `None` once stopped.
    fn copy_next(&self) -> Option<()> {
        let stopped = || self.stopped.load(SeqCst);
        signal::wait([&self.news], || {
            stopped() || !self.transfers.lock().is_empty()
        });
        let transfer = self.transfers.lock().pop_front()?;
        for dependency in &transfer.dependencies {
            signal::wait([&self.news, dependency], || {
                stopped() || dependency.load() == 0
            });
        }
        (!stopped()).then(|| {
            let start_time = os::now();
            (transfer.copy)();
            transfer.completion.complete(start_time);
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_waits_for_its_dependencies_and_for_earlier_copies() {
        let (engines, order) = (CopyEngines::default(), Arc::new(Mutex::new(Vec::new())));
        let (gate, done) = (Signal::create(1), Signal::create(2));
        for (name, dependencies) in [("first", vec![Arc::clone(&gate)]), ("second", vec![])] {
            let order = Arc::clone(&order);
            let copy = Box::new(move || order.lock().push(name));
            let transfer = Transfer {
                dependencies,
                completion: Arc::clone(&done),
                copy,
            };
            engines.submit(AgentId::CPU, AgentId::of_node(1), transfer);
        }
        order.lock().push("gate");
        gate.store(0);
        signal::wait([&*done], || done.load() == 0);
        assert_eq!(*order.lock(), ["gate", "first", "second"]);
        engines.stop();
    }
}
