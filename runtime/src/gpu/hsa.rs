//! The back end for AMD GPUs: finds tables in HSA's loaded executables.

pub mod api;
mod copy;
mod generic;

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gpupgo_format::module::Memory;
use gpupgo_format::stack;
use gpupgo_format::table::SYMBOL_PREFIX;

use self::api::{Api, Handle, Status};
use self::copy::{Copier, Route};
use super::backend::{Backend, Bypass, LoadedTable, Manner, Sighting, Visit, Waiter};
use super::hip::Hip;
use crate::ledger::TableId;
use crate::os::log::{error, info};
use crate::os::objects::Library;
use crate::os::{Error, find_once};

/// The table of LLVM 23's own scheme.
const UPSTREAM_TABLE: &str = "__llvm_profile_sections";
/// Counters that LLVM's own lowering made.
const UPSTREAM_COUNTERS: &str = "__profc_";
/// HIP loads kernels of its own before it runs any other.
const HIP_KERNEL: &[u8] = b"__amd_rocclr_";

pub struct Hsa {
    api: Api,
    copier: Copier,
    /// HSA has loaded us as a tool, which it does once it is ready, and has not shut down since.
    is_ready: AtomicBool,
    /// Both a table and HIP's own kernels have been seen since it started.
    worth_waiting: AtomicBool,
}

impl Hsa {
    pub fn started() -> Option<&'static Self> {
        static HSA: OnceLock<Hsa> = OnceLock::new();
        let find = || {
            let library = Library::find(api::LIBRARY)?;
            Some(Self {
                api: Api::of(&library)?,
                copier: Copier::of(&library)?,
                is_ready: AtomicBool::new(false),
                worth_waiting: AtomicBool::new(false),
            })
        };
        find_once(&HSA, find).filter(|hsa| hsa.api.is_started())
    }

    /// Finds all that will be needed, as a hook or an ending may not get the loader's lock.
    pub fn prepare() -> Option<&'static Self> {
        Self::started().inspect(|_| {
            Sighting::Gpu.note();
            Hip::loaded();
        })
    }

    pub fn note_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    pub fn note_stopped(&self) {
        self.is_ready.store(false, Ordering::Relaxed);
        self.worth_waiting.store(false, Ordering::Relaxed);
    }

    /// For a caller that has an executable, and so knows that HSA is ready.
    pub fn executables(&self) -> Vec<Handle> {
        let mut all = Vec::new();
        let _ = self.api.visit_executables(&mut |executable| {
            all.push(executable);
            ControlFlow::Continue(())
        });
        all
    }

    fn visit_executables(&self, visit: api::Visit<'_>) -> Result<(), Status> {
        if self.is_ready.load(Ordering::Relaxed) {
            return self.api.visit_executables(visit);
        }
        let _unhooked = Bypass::enter();
        let visited = (self.api).with_reference(|| self.api.visit_executables(visit));
        match visited {
            None if self.api.is_started() => Err(api::ERROR_NOT_INITIALIZED),
            visited => visited.unwrap_or(Ok(())),
        }
    }

    pub fn visit_executable(
        &self,
        executable: Handle,
        manner: Manner,
        visit: Visit<'_>,
    ) -> Result<(), Error> {
        let api = &self.api;
        if !api.is_frozen(executable).map_err(unlisted)? {
            return Ok(());
        }
        let mut tables = Vec::new();
        let mut upstream_counters = None;
        let listed = api.visit_symbols(executable, &mut |symbol| {
            if api.is_variable(symbol) {
                let name = String::from_utf8_lossy(&api.symbol_name(symbol)).into_owned();
                if name.starts_with(SYMBOL_PREFIX) {
                    tables.push((name, symbol));
                } else if name.starts_with(UPSTREAM_TABLE) {
                    error!("not gathering code with LLVM's own GPU scheme ({UPSTREAM_TABLE}_*): compile it with the gpupgo plugin");
                } else if name.starts_with(UPSTREAM_COUNTERS) {
                    upstream_counters = Some(name);
                }
            } else if !Sighting::Kernel.was_made()
                && !api.symbol_name(symbol).starts_with(HIP_KERNEL)
            {
                Sighting::Kernel.note();
            }
            ControlFlow::Continue(())
        });
        if let Some(name) = upstream_counters {
            Sighting::StockCounters.note();
            info!(
                "not gathering {name} and its like: they were compiled without the gpupgo plugin"
            );
        }
        tables.sort();
        let code_objects = if tables.is_empty() {
            Vec::new()
        } else {
            api.code_objects(executable)
        };
        let address_of = |&(_, symbol): &_| api.variable_address(symbol).unwrap_or(0);
        let addresses = Vec::from_iter(tables.iter().map(address_of));
        for ((name, symbol), &address) in tables.into_iter().zip(&addresses) {
            let extent = code_objects.iter().find(|extent| extent.contains(&address));
            let id = TableId {
                image: executable,
                symbol,
                address,
            };
            let route = || {
                Some(Route {
                    gpu: api.agent_of(symbol)?,
                    cpu: api.cpu()?,
                })
            };
            visit(&Table {
                hsa: self,
                id,
                name,
                linked: &addresses,
                extent: extent.cloned().unwrap_or_default(),
                route: (manner == Manner::Busy).then(route).flatten(),
            });
        }
        listed.map_err(unlisted)
    }

    /// How many times the stack limit the executable asks for.
    pub fn stack_factor(&self, executable: Handle) -> Option<u8> {
        let mut factor = None;
        let _ = self.api.visit_symbols(executable, &mut |symbol| {
            if self.api.is_variable(symbol) {
                factor = factor.max(stack::factor(&self.api.symbol_name(symbol)));
            }
            ControlFlow::Continue(())
        });
        factor
    }

    /// HIP may be loaded but not started, while something else uses HSA.
    fn is_worth_waiting(&self) -> bool {
        if !self.worth_waiting.load(Ordering::Relaxed) {
            let (mut has_table, mut has_hip) = (false, false);
            let listed = self.visit_executables(&mut |executable| {
                let _ = self.api.visit_symbols(executable, &mut |symbol| {
                    let name = self.api.symbol_name(symbol);
                    has_table |= name.starts_with(SYMBOL_PREFIX.as_bytes());
                    has_hip |= name.starts_with(HIP_KERNEL);
                    ControlFlow::Continue(())
                });
                if has_table && has_hip {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            (self.worth_waiting).store(listed.is_ok() && has_table && has_hip, Ordering::Relaxed);
        }
        self.worth_waiting.load(Ordering::Relaxed)
    }
}

fn unlisted(status: Status) -> Error {
    error!("counts may be missing: listing HSA's executables failed with {status:#x}")
}

impl Backend for Hsa {
    fn visit_tables(&self, manner: Manner, visit: Visit<'_>) -> Result<(), Error> {
        let mut result = Ok(());
        let listed = self.visit_executables(&mut |executable| {
            result = self.visit_executable(executable, manner, visit).and(result);
            ControlFlow::Continue(())
        });
        listed.map_err(unlisted).and(result)
    }

    fn waiter(&'static self, spares_captures: bool) -> Option<Waiter> {
        let hip = Hip::loaded()?;
        Some(Box::new(move || {
            if self.is_worth_waiting() {
                hip.wait(spares_captures);
            }
        }))
    }
}

struct Table<'a> {
    /// The addresses of all tables in the executable.
    linked: &'a [u64],
    hsa: &'a Hsa,
    id: TableId,
    name: String,
    /// The code object on the device.
    extent: Range<u64>,
    route: Option<Route>,
}

impl Table<'_> {
    fn check(&self, address: u64, size: usize) -> io::Result<()> {
        if !self.extent.contains(&address) || size as u64 > self.extent.end - address {
            return Err(io::Error::other("outside the code object"));
        }
        Ok(())
    }
}

impl Memory for Table<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.check(address, buffer.len())?;
        // SAFETY: the range was just checked, and the code object is loaded during a visit.
        unsafe { self.hsa.copier.read(address, buffer, self.route) }
    }

    fn linked_tables(&self) -> Vec<u64> {
        self.linked.to_vec()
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
        self.check(address, size)?;
        // SAFETY: as for a read, and the table has named these bytes as its bitmaps.
        unsafe { self.hsa.copier.zero(address, size) }
    }

    fn target(&self) -> String {
        // The loaded header, as the program may have freed or deleted what it loaded from.
        let read = |offset, length: usize| {
            let address = self.extent.start.checked_add(offset)?;
            self.check(address, length).ok()?;
            let mut bytes = vec![0; length];
            self.read(address, &mut bytes).ok().map(|()| bytes)
        };
        generic::processor(read)
            .or_else(|| self.hsa.api.agent_name(self.id.symbol))
            .unwrap_or_else(|| "amdgpu".to_owned())
    }
}
