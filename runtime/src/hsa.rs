//! The back end for AMD GPUs: finds tables in HSA's loaded executables.

pub mod api;
mod excerpt;
pub mod hooks;
pub mod rebind;

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gpupgo_format::module::Memory;
use gpupgo_format::table::SYMBOL_PREFIX;

use self::api::{Api, Handle};
use crate::backend::{Backend, LoadedTable, TableId};
use crate::explain::{self, Progress};
use crate::hip::Hip;
use crate::log::{error, info};

/// The table of LLVM 23's own scheme.
const UPSTREAM_TABLE: &str = "__llvm_profile_sections";
/// Counters that LLVM's own lowering made.
const UPSTREAM_COUNTERS: &str = "__profc_";
/// HIP loads kernels of its own before it runs any other.
const HIP_KERNEL: &[u8] = b"__amd_rocclr_";

/// `EF_AMDGPU_MACH` of the processors that stand for several. Other code is for its GPU alone.
const GENERIC_PROCESSORS: [(u8, &str); 6] = [
    (0x51, "gfx9-generic"),
    (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"),
    (0x59, "gfx12-generic"),
    (0x5f, "gfx9-4-generic"),
];
const ELF_FLAGS_OFFSET: usize = 48;

pub struct Hsa {
    api: Api,
    /// Both a table and HIP's own kernels have been seen.
    worth_waiting: AtomicBool,
}

impl Hsa {
    pub fn started() -> Option<&'static Self> {
        static HSA: OnceLock<Hsa> = OnceLock::new();
        if HSA.get().is_none() {
            // Found first, as that takes the loader's lock, whose holder may be waiting for `HSA`.
            let api = Api::loaded()?;
            HSA.get_or_init(|| Self {
                api,
                worth_waiting: AtomicBool::new(false),
            });
        }
        HSA.get().filter(|hsa| hsa.api.is_started())
    }

    fn visit_executable(&self, executable: Handle, visit: &mut dyn FnMut(&dyn LoadedTable)) {
        let api = &self.api;
        if !api.is_frozen(executable) {
            return;
        }
        let mut tables = Vec::new();
        let mut upstream_counters = None;
        api.visit_symbols(executable, &mut |symbol| {
            if api.is_variable(symbol) {
                let name = String::from_utf8_lossy(&api.symbol_name(symbol)).into_owned();
                if name.starts_with(SYMBOL_PREFIX) {
                    tables.push((name, symbol));
                } else if name.starts_with(UPSTREAM_TABLE) {
                    error!("not gathering code with LLVM's own GPU scheme ({UPSTREAM_TABLE}_*): compile it with the gpupgo plugin");
                } else if name.starts_with(UPSTREAM_COUNTERS) {
                    upstream_counters = Some(name);
                }
            } else if !explain::has_reached(Progress::KernelLoaded)
                && !api.symbol_name(symbol).starts_with(HIP_KERNEL)
            {
                explain::reach(Progress::KernelLoaded);
            }
            ControlFlow::Continue(())
        });
        if let Some(name) = upstream_counters {
            explain::reach(Progress::StockCountersLoaded);
            info!(
                "not gathering {name} and its like: they were compiled without the gpupgo plugin"
            );
        }
        if tables.is_empty() {
            return;
        }
        tables.sort();
        let code_objects = api.code_objects(executable);
        for (name, symbol) in tables {
            let address = api.variable_address(symbol).unwrap_or(0);
            let extent = code_objects.iter().find(|extent| extent.contains(&address));
            let id = TableId {
                image: executable,
                symbol,
                address,
            };
            visit(&Table {
                api,
                id,
                name,
                extent: extent.cloned().unwrap_or_default(),
            });
        }
    }

    fn has_symbol(&self, wanted: impl Fn(Handle) -> bool) -> bool {
        let mut found = false;
        let flow = |found| {
            if found {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        self.api.visit_executables(&mut |executable| {
            self.api.visit_symbols(executable, &mut |symbol| {
                found |= wanted(symbol);
                flow(found)
            });
            flow(found)
        });
        found
    }
}

impl Backend for Hsa {
    fn visit_tables(&self, visit: &mut dyn FnMut(&dyn LoadedTable)) -> Result<(), crate::Error> {
        self.api.visit_executables(&mut |executable| {
            self.visit_executable(executable, visit);
            ControlFlow::Continue(())
        });
        Ok(())
    }

    fn waiter(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let api = &self.api;
        let is_table = |symbol| {
            api.is_variable(symbol)
                && api
                    .symbol_name(symbol)
                    .starts_with(SYMBOL_PREFIX.as_bytes())
        };
        let is_hips = |symbol| api.symbol_name(symbol).starts_with(HIP_KERNEL);
        let hip = Hip::loaded()?;
        if !self.worth_waiting.load(Ordering::Relaxed) {
            // HIP may be loaded but not started, while something else uses HSA.
            if !self.has_symbol(is_table) || !self.has_symbol(is_hips) {
                return None;
            }
            self.worth_waiting.store(true, Ordering::Relaxed);
        }
        Some(Box::new(move || hip.wait()))
    }
}

struct Table<'a> {
    api: &'a Api,
    id: TableId,
    name: String,
    /// The code object on the device.
    extent: Range<u64>,
}

impl Memory for Table<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        if !self.extent.contains(&address) || buffer.len() as u64 > self.extent.end - address {
            return Err(io::Error::other("outside the code object"));
        }
        // SAFETY: the range was just checked, and the code object is loaded during a visit.
        unsafe { self.api.copy(address, buffer) }
    }
}

impl LoadedTable for Table<'_> {
    fn id(&self) -> TableId {
        self.id
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> String {
        // The loaded header, as the program may have freed or deleted what it loaded from.
        let mut header = [0; ELF_FLAGS_OFFSET + 1];
        let is_elf =
            self.read(self.extent.start, &mut header).is_ok() && header.starts_with(b"\x7fELF");
        GENERIC_PROCESSORS
            .into_iter()
            .find(|&(machine, _)| is_elf && machine == header[ELF_FLAGS_OFFSET])
            .map(|(_, name)| name.to_owned())
            .or_else(|| self.api.agent_name(self.id.symbol))
            .unwrap_or_else(|| "amdgpu".to_owned())
    }
}
