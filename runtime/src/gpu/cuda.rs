//! The back end for NVIDIA GPUs, at the level of the driver API.
//!
//! The driver lists neither what is loaded nor a module's globals. So the hooks tell `registry` of
//! each load, whose tables `image` names.

pub mod api;
pub mod image;
pub mod registry;
mod stack;

use std::io;
use std::mem::offset_of;
use std::sync::{Mutex, OnceLock};

use gpupgo_format::module::Memory;
use gpupgo_format::nvptx;
use gpupgo_format::table::{self, SYMBOL_PREFIX};

use self::api::{Api, Current, Failure, Handle, Stream};
pub use self::registry::FIRST_SERIAL;
use self::registry::{Load, Registry, Scope};
use super::backend::{Backend, LoadedTable, Manner, Visit, Waiter};
use super::stack::Stacks;
use crate::ledger::TableId;
use crate::os::log::error;
use crate::os::{Error, find_once, lock};

/// No processor's name is longer.
const LONGEST_PROCESSOR: usize = 32;

static CUDA: OnceLock<Cuda> = OnceLock::new();

pub struct Cuda {
    pub api: Api,
    pub registry: Mutex<Registry>,
    /// By context.
    pub stacks: Stacks,
}

impl Cuda {
    /// The driver, from the program's first call that we see until it shuts down.
    pub fn started() -> Option<&'static Self> {
        CUDA.get().filter(|cuda| cuda.api.device_count() > 0)
    }

    /// To be called once the program has made a call with success.
    pub fn attach() -> Option<&'static Self> {
        find_once(&CUDA, || {
            Some(Self {
                api: Api::loaded()?,
                registry: Mutex::default(),
                stacks: Stacks::new(),
            })
        })
    }

    /// Makes each context that holds loads of `scope` current in turn, and shows it with them.
    fn visit_contexts(
        &self,
        scope: Scope,
        mut visit: impl FnMut(&Current, Vec<Load>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut result = Ok(());
        let mut visit_one = |context: Result<Handle, Failure>| {
            let visited = context.and_then(|context| {
                let current = self.api.enter(context)?;
                let loads = lock(&self.registry).loads_in(scope, current.id());
                if loads.is_empty() {
                    return Ok(());
                }
                visit(&current, loads)
            });
            if visited.is_err() {
                result = visited;
            }
        };
        for device in 0..self.api.device_count() {
            match self.api.active_primary(device) {
                Ok(Some(primary)) => visit_one(Ok(primary.handle)),
                Ok(None) => {}
                Err(cause) => visit_one(Err(cause)),
            }
        }
        let created = lock(&self.registry).created_contexts(scope);
        for context in created {
            context.while_alive(|handle| visit_one(Ok(handle)));
        }
        result
    }

    pub fn visit_scope(&self, scope: Scope, visit: Visit<'_>) -> Result<(), Error> {
        let mut result = Ok(());
        let entered = self.visit_contexts(scope, |current, loads| {
            let stream = current.stream()?;
            // A kernel's fault ends the whole context, which is worth one line and no more.
            stream.wait()?;
            for load in &loads {
                result = visit_load(current, &stream, load, visit).and(result);
            }
            Ok(())
        });
        entered
            .map_err(|cause| error!("the counts in a CUDA context cannot be read: {cause}"))
            .and(result)
    }

    pub fn scope_waiter(&'static self, scope: Scope) -> Option<Waiter> {
        let wait = move || {
            // The read that follows reports a failure.
            let _ = self.visit_contexts(scope, |current, _| {
                // A wait would spoil a graph that the program is capturing.
                let is_capturing = lock(&self.registry).is_capturing();
                if is_capturing { Ok(()) } else { current.wait() }
            });
        };
        let has_loads = lock(&self.registry).has_loads();
        has_loads.then(|| Box::new(wait) as _)
    }
}

fn visit_load(
    current: &Current,
    stream: &Stream,
    load: &Load,
    visit: Visit<'_>,
) -> Result<(), Error> {
    let mut result = Ok(());
    for id in &load.symbols.table_ids {
        let global = |prefix| current.global(load.code, &format!("{prefix}{id}"));
        let name = format!("{SYMBOL_PREFIX}{id}");
        let (address, _) = match global(SYMBOL_PREFIX) {
            Ok(found) => found,
            // A fat binary names the tables of all its processors, and may have none for this GPU.
            Err(cause) if cause.is_absence() => continue,
            Err(cause) => {
                result = Err(error!("skipping {name}: {cause}"));
                continue;
            }
        };
        let processor = global(nvptx::PROCESSOR).ok();
        // A module with no function has nothing to count, and names no processor to file it under.
        if processor.is_none() && has_no_records(stream, address) {
            continue;
        }
        let id = TableId {
            image: load.serial,
            symbol: current.id(),
            address,
        };
        visit(&Table {
            current,
            stream,
            load,
            id,
            name,
            processor,
        });
    }
    result
}

fn has_no_records(stream: &Stream, table: u64) -> bool {
    let mut count = [0; 8];
    let field = table + offset_of!(table::Table, record_count) as u64;
    stream.copy(field, &mut count).is_ok() && count == [0; 8]
}

impl Backend for Cuda {
    fn visit_tables(&self, _: Manner, visit: Visit<'_>) -> Result<(), Error> {
        if !lock(&self.registry).has_loads() {
            return Ok(());
        }
        self.visit_scope(Scope::All, visit)
    }

    fn waiter(&'static self, _spares_captures: bool) -> Option<Waiter> {
        self.scope_waiter(Scope::All)
    }
}

struct Table<'a> {
    load: &'a Load,
    current: &'a Current<'a>,
    stream: &'a Stream<'a>,
    id: TableId,
    name: String,
    /// The address and size of the processor's name.
    processor: Option<(u64, usize)>,
}

impl Memory for Table<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.stream.copy(address, buffer).map_err(io::Error::other)
    }

    fn linked_tables(&self) -> Vec<u64> {
        let find = |id| (self.current).global(self.load.code, &format!("{SYMBOL_PREFIX}{id}"));
        let found = self.load.symbols.table_ids.iter().flat_map(find);
        found.map(|(address, _)| address).collect()
    }
}

impl LoadedTable for Table<'_> {
    fn id(&self) -> TableId {
        self.id
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn zero(&self, address: u64, size: usize) -> io::Result<()> {
        self.stream.zero(address, size).map_err(io::Error::other)
    }

    fn target(&self) -> String {
        let compiled_for = self.processor.and_then(|(address, size)| {
            let mut text = vec![0; size.min(LONGEST_PROCESSOR)];
            self.read(address, &mut text).ok()?;
            String::from_utf8(text).ok()
        });
        compiled_for.unwrap_or_else(|| self.current.processor())
    }
}
