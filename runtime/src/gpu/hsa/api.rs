//! The few functions of HSA that the runtime calls, found in the program's own copy of it.

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::os::objects::functions;

pub type Status = c_int;
/// Any of HSA's handles, each a structure of one such field.
pub type Handle = u64;

pub const SUCCESS: Status = 0;
const INFO_BREAK: Status = 1;
const ERROR: Status = 0x1000;
pub const ERROR_NOT_INITIALIZED: Status = 0x100b;

pub const LIBRARY: &str = "libhsa-runtime64";
const EXTENSION_AMD_LOADER: u16 = 0x201;
const AGENT_INFO_NAME: u32 = 0;
const AGENT_INFO_DEVICE: u32 = 17;
const DEVICE_CPU: u32 = 0;
const EXECUTABLE_INFO_STATE: u32 = 2;
const EXECUTABLE_STATE_FROZEN: u32 = 1;
const SYMBOL_INFO_TYPE: u32 = 0;
const SYMBOL_INFO_NAME_LENGTH: u32 = 1;
const SYMBOL_INFO_NAME: u32 = 2;
const SYMBOL_INFO_AGENT: u32 = 20;
const SYMBOL_INFO_VARIABLE_ADDRESS: u32 = 21;
const SYMBOL_KIND_VARIABLE: u32 = 0;
const CODE_OBJECT_INFO_LOAD_BASE: u32 = 9;
const CODE_OBJECT_INFO_LOAD_SIZE: u32 = 10;

type GetInfo = unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status;
pub type Visit<'a> = &'a mut dyn FnMut(Handle) -> ControlFlow<()>;
type IterateParts = unsafe extern "C" fn(
    Handle,
    unsafe extern "C" fn(Handle, Handle, *mut c_void) -> Status,
    *mut c_void,
) -> Status;
type Iterate = unsafe extern "C" fn(
    unsafe extern "C" fn(Handle, *mut c_void) -> Status,
    *mut c_void,
) -> Status;

/// `hsa_ven_amd_loader_1_03_pfn_t`.
#[derive(Default)]
#[repr(C)]
struct LoaderTable {
    queries: [usize; 3],
    iterate_loaded_code_objects: Option<IterateParts>,
    loaded_code_object_get_info: Option<GetInfo>,
    reader_create: usize,
    iterate_executables: Option<Iterate>,
}

functions! {
    /// Handles passed to these methods must be live, which visiting them or holding them in a hook
    /// ensures.
    pub struct Api {
        extension_table = c"hsa_system_get_major_extension_table":
            unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> Status,
        agent_info = c"hsa_agent_get_info": GetInfo,
        executable_info = c"hsa_executable_get_info": GetInfo,
        symbol_info = c"hsa_executable_symbol_get_info": GetInfo,
        iterate_symbols = c"hsa_executable_iterate_symbols": IterateParts,
        iterate_agents = c"hsa_iterate_agents": Iterate,
        init = c"hsa_init": extern "C" fn() -> Status,
        shut_down = c"hsa_shut_down": extern "C" fn() -> Status,
    }
}

impl Api {
    pub fn is_started(&self) -> bool {
        self.loader().is_some()
    }

    fn loader(&self) -> Option<LoaderTable> {
        let mut table = LoaderTable::default();
        let (size, pointer) = (size_of_val(&table), (&raw mut table).cast());
        // SAFETY: it fills at most `size` bytes, and fails if HSA is not started.
        let status = unsafe { (self.extension_table)(EXTENSION_AMD_LOADER, 1, size, pointer) };
        (status == SUCCESS).then_some(table)
    }

    /// HSA holds its loader's lock meanwhile, so no executable goes away.
    pub fn visit_executables(&self, mut visit: Visit<'_>) -> Result<(), Status> {
        let iterate = self.loader().and_then(|loader| loader.iterate_executables);
        let iterate = iterate.ok_or(ERROR_NOT_INITIALIZED)?;
        // SAFETY: `visit` outlives the call, and is what the callback expects.
        visited(unsafe { iterate(call_visit, (&raw mut visit).cast()) })
    }

    pub fn visit_symbols(&self, executable: Handle, visit: Visit<'_>) -> Result<(), Status> {
        visit_parts(self.iterate_symbols, executable, visit)
    }

    /// Until then, its memory on the device is not initialised.
    pub fn is_frozen(&self, executable: Handle) -> Result<bool, Status> {
        // SAFETY: the attribute is an enumeration.
        let state = unsafe { info(self.executable_info, executable, EXECUTABLE_INFO_STATE, 0) };
        Ok(state.ok_or(ERROR)? == EXECUTABLE_STATE_FROZEN)
    }

    /// Where the executable's code objects lie on their devices.
    pub fn code_objects(&self, executable: Handle) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        let loader = self.loader().unwrap_or_default();
        let functions = loader
            .iterate_loaded_code_objects
            .zip(loader.loaded_code_object_get_info);
        if let Some((iterate, get)) = functions {
            // A table that is in none of the ranges is refused by name.
            let _ = visit_parts(iterate, executable, &mut |object| {
                // SAFETY: both attributes are `uint64_t`.
                let word = |attribute| unsafe { info(get, object, attribute, 0u64) };
                let extent = word(CODE_OBJECT_INFO_LOAD_BASE).zip(word(CODE_OBJECT_INFO_LOAD_SIZE));
                ranges.extend(extent.map(|(base, size)| base..base.saturating_add(size)));
                ControlFlow::Continue(())
            });
        }
        ranges
    }

    pub fn is_variable(&self, symbol: Handle) -> bool {
        // SAFETY: the attribute is an enumeration.
        unsafe { info(self.symbol_info, symbol, SYMBOL_INFO_TYPE, 0) == Some(SYMBOL_KIND_VARIABLE) }
    }

    pub fn symbol_name(&self, symbol: Handle) -> Vec<u8> {
        // SAFETY: the length is a `uint32_t`, and the name takes that many bytes.
        unsafe {
            let length = info(self.symbol_info, symbol, SYMBOL_INFO_NAME_LENGTH, 0u32);
            let Some(length) = length else {
                return Vec::new();
            };
            let mut name = vec![0u8; length as usize + 1];
            (self.symbol_info)(symbol, SYMBOL_INFO_NAME, name.as_mut_ptr().cast());
            name.pop();
            name
        }
    }

    pub fn variable_address(&self, symbol: Handle) -> Option<u64> {
        // SAFETY: the attribute is a `uint64_t`.
        unsafe { info(self.symbol_info, symbol, SYMBOL_INFO_VARIABLE_ADDRESS, 0) }
    }

    /// The processor of the GPU that holds `symbol`.
    pub fn agent_name(&self, symbol: Handle) -> Option<String> {
        let agent = self.agent_of(symbol)?;
        // SAFETY: the attribute is 64 characters.
        let name = unsafe { info(self.agent_info, agent, AGENT_INFO_NAME, [0u8; 64])? };
        let name = CStr::from_bytes_until_nul(&name).ok()?;
        Some(name.to_string_lossy().into_owned())
    }

    pub fn agent_of(&self, symbol: Handle) -> Option<Handle> {
        // SAFETY: the attribute is a handle.
        unsafe { info(self.symbol_info, symbol, SYMBOL_INFO_AGENT, 0) }
    }

    pub fn cpu(&self) -> Option<Handle> {
        let mut cpu = None;
        let mut visit: Visit<'_> = &mut |agent| {
            // SAFETY: the attribute is an enumeration.
            let device = unsafe { info(self.agent_info, agent, AGENT_INFO_DEVICE, u32::MAX) };
            cpu = cpu.or((device == Some(DEVICE_CPU)).then_some(agent));
            ControlFlow::Continue(())
        };
        // SAFETY: `visit` outlives the call, and is what the callback expects.
        unsafe { (self.iterate_agents)(call_visit, (&raw mut visit).cast()) };
        cpu
    }

    /// Calls `work` with a reference of our own, unless HSA turns out not to start.
    ///
    /// ROCr answers as if it had started while the first `hsa_init` has yet to make its loader.
    /// Another `hsa_init` waits for that one.
    pub fn with_reference<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        (self.is_started() && (self.init)() == SUCCESS).then(|| {
            let result = work();
            (self.shut_down)();
            result
        })
    }
}

/// # Safety
/// The attribute has the type `T`.
unsafe fn info<T>(get: GetInfo, handle: Handle, attribute: u32, mut value: T) -> Option<T> {
    // SAFETY: the caller vouches for the type.
    (unsafe { get(handle, attribute, (&raw mut value).cast()) } == SUCCESS).then_some(value)
}

fn visit_parts(
    iterate: IterateParts,
    executable: Handle,
    mut visit: Visit<'_>,
) -> Result<(), Status> {
    unsafe extern "C" fn each(_executable: Handle, part: Handle, visit: *mut c_void) -> Status {
        // SAFETY: HSA passes on the pointer given below.
        unsafe { call_visit(part, visit) }
    }
    // SAFETY: `visit` outlives the call, and is what the callback expects.
    visited(unsafe { iterate(executable, each, (&raw mut visit).cast()) })
}

fn visited(status: Status) -> Result<(), Status> {
    match status {
        SUCCESS | INFO_BREAK => Ok(()),
        failure => Err(failure),
    }
}

/// # Safety
/// `visit` points to a [`Visit`].
unsafe extern "C" fn call_visit(handle: Handle, visit: *mut c_void) -> Status {
    // SAFETY: the caller vouches for it.
    let visit = unsafe { &mut *visit.cast::<Visit<'_>>() };
    match catch_unwind(AssertUnwindSafe(|| visit(handle))) {
        Ok(ControlFlow::Break(())) => INFO_BREAK,
        Ok(ControlFlow::Continue(())) => SUCCESS,
        // The panic has been printed, and cannot pass through HSA.
        Err(_) => ERROR,
    }
}
