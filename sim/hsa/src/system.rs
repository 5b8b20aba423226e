//! The simulated machine, from `hsa_init` to `hsa_shut_down`.

mod fault;
mod launch;
pub mod queue;

use std::collections::BTreeMap;
use std::process;
use std::sync::{Arc, Once};

use gpupgo_isa::{Processor, Stats};

use self::queue::Queue;
use crate::agent::{AgentId, Gpu};
use crate::config::{Config, ConfigError};
use crate::copy_engine::CopyEngines;
use crate::handlers::Handlers;
use crate::loader::Loader;
use crate::lock::Mutex;
use crate::memory::Memory;
use crate::os;
use crate::pool::Pool;
use crate::stats::StatsFile;
use crate::status::Error;
use crate::trace::TraceFile;

/// Given the agent and address of a page fault; returns whether the process may go on.
pub type FaultHandler = Arc<dyn Fn(AgentId, u64) -> bool + Send + Sync>;

pub struct System {
    pub gpus: Vec<Gpu>,
    pub memory: Memory,
    pub loader: Loader,
    pub queues: Mutex<BTreeMap<u64, Arc<Queue>>>,
    pub handlers: Arc<Handlers>,
    pub copy_engines: CopyEngines,
    pub fault_handlers: Mutex<Vec<FaultHandler>>,
    stats: Option<StatsFile>,
    pub trace: Option<TraceFile>,
    /// That a file cannot be written.
    pub file_warning: Once,
    process: u32,
}

impl System {
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        let mut gpus: Vec<Gpu> = Vec::new();
        for target in config.gpus {
            let processor = match gpus
                .iter()
                .find(|gpu| gpu.target.processor == target.processor)
            {
                Some(twin) => twin.processor.clone(),
                None => Processor::new(&target.processor)?,
            };
            gpus.push(Gpu {
                id: AgentId::of_node(gpus.len() + 1),
                target,
                processor,
                filling_kernels: Arc::default(),
            });
        }
        Ok(Self {
            gpus,
            memory: Memory::default(),
            loader: Loader::new(),
            queues: Mutex::default(),
            handlers: Handlers::new(),
            copy_engines: CopyEngines::default(),
            fault_handlers: Mutex::default(),
            stats: config.stats.as_deref().map(StatsFile::open).transpose()?,
            trace: config.trace.as_deref().map(TraceFile::open).transpose()?,
            file_warning: Once::new(),
            process: process::id(),
        })
    }

    /// Ends every thread. The last one to let go of the system frees its memory.
    pub fn stop(&self) {
        if self.is_forked_copy() {
            return;
        }
        let queues = std::mem::take(&mut *self.queues.lock());
        queues.values().for_each(|queue| queue.stop(self));
        self.copy_engines.stop();
        self.handlers.stop();
    }

    /// Whether this is the child of a fork, which has neither our threads nor the GPUs.
    pub fn is_forked_copy(&self) -> bool {
        process::id() != self.process
    }

    pub fn agents(&self) -> impl Iterator<Item = AgentId> + use<> {
        (0..=self.gpus.len()).map(AgentId::of_node)
    }

    /// Checks a handle. `None` is the CPU.
    pub fn agent(&self, id: AgentId) -> Result<Option<&Gpu>, Error> {
        if id == AgentId::CPU {
            Ok(None)
        } else {
            self.gpu(id).map(Some)
        }
    }

    pub fn gpu(&self, id: AgentId) -> Result<&Gpu, Error> {
        self.gpus
            .get(id.node().wrapping_sub(1))
            .ok_or(Error::INVALID_AGENT)
    }

    pub fn pool(&self, handle: u64) -> Result<Pool, Error> {
        let mut pools = self.agents().flat_map(Pool::all_of);
        pools
            .find(|pool| pool.handle() == handle)
            .ok_or(Error::INVALID_POOL)
    }

    pub fn queue(&self, handle: u64) -> Result<Arc<Queue>, Error> {
        self.queues
            .lock()
            .get(&handle)
            .cloned()
            .ok_or(Error::INVALID_QUEUE)
    }

    pub fn record(&self, kernel: &str, launch: Stats) {
        if let Some(Err(error)) = self.stats.as_ref().map(|stats| stats.add(kernel, launch)) {
            self.file_warning.call_once(|| os::report(error));
        }
    }

    /// Aborts the process, unless one of the program's handlers accepts the fault.
    pub fn page_fault(&self, agent: AgentId, address: u64) {
        let handlers = self.fault_handlers.lock().clone();
        if handlers
            .iter()
            .filter(|handler| handler(agent, address))
            .count()
            == 0
        {
            process::abort();
        }
    }
}
