//! The few functions of HSA that the runtime calls, found in the program's own copy of it.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::objects::{self, Library};

pub type Status = c_int;
/// Any of HSA's handles, each a structure of one such field.
pub type Handle = u64;

pub const SUCCESS: Status = 0;
const INFO_BREAK: Status = 1;
pub const ERROR_NOT_INITIALIZED: Status = 0x100b;

pub const LIBRARY: &str = "libhsa-runtime64";
const EXTENSION_AMD_LOADER: u16 = 0x201;
const AGENT_INFO_NAME: u32 = 0;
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
type Visit<'a> = &'a mut dyn FnMut(Handle) -> ControlFlow<()>;
type IterateParts = unsafe extern "C" fn(
    Handle,
    unsafe extern "C" fn(Handle, Handle, *mut c_void) -> Status,
    *mut c_void,
) -> Status;
type IterateExecutables = unsafe extern "C" fn(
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
    iterate_executables: Option<IterateExecutables>,
}

/// Handles passed to these methods must be live, which visiting them or holding them in a hook
/// ensures.
pub struct Api {
    extension_table: unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> Status,
    agent_info: GetInfo,
    executable_info: GetInfo,
    symbol_info: GetInfo,
    iterate_symbols: IterateParts,
    memory_copy: unsafe extern "C" fn(*mut c_void, u64, usize) -> Status,
}

impl Api {
    pub fn loaded() -> Option<Self> {
        let library = Library::find(LIBRARY)?;
        // SAFETY: the fields have the types of `hsa.h`.
        unsafe {
            Some(Self {
                extension_table: library.function(c"hsa_system_get_major_extension_table")?,
                agent_info: library.function(c"hsa_agent_get_info")?,
                executable_info: library.function(c"hsa_executable_get_info")?,
                symbol_info: library.function(c"hsa_executable_symbol_get_info")?,
                iterate_symbols: library.function(c"hsa_executable_iterate_symbols")?,
                memory_copy: library.function(c"hsa_memory_copy")?,
            })
        }
    }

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
    pub fn visit_executables(&self, mut visit: Visit<'_>) {
        if let Some(iterate) = self.loader().and_then(|loader| loader.iterate_executables) {
            // SAFETY: `visit` outlives the call, and is what the callback expects.
            unsafe { iterate(call_visit, (&raw mut visit).cast()) };
        }
    }

    pub fn visit_symbols(&self, executable: Handle, visit: Visit<'_>) {
        visit_parts(self.iterate_symbols, executable, visit);
    }

    /// Until then, its memory on the device is not initialised.
    pub fn is_frozen(&self, executable: Handle) -> bool {
        // SAFETY: the attribute is an enumeration.
        let state = unsafe { info(self.executable_info, executable, EXECUTABLE_INFO_STATE, 0) };
        state == Some(EXECUTABLE_STATE_FROZEN)
    }

    /// Where the executable's code objects lie on their devices.
    pub fn code_objects(&self, executable: Handle) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        let loader = self.loader().unwrap_or_default();
        let functions = loader
            .iterate_loaded_code_objects
            .zip(loader.loaded_code_object_get_info);
        if let Some((iterate, get)) = functions {
            visit_parts(iterate, executable, &mut |object| {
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
        // SAFETY: the attributes are a handle and 64 characters.
        let name = unsafe {
            let agent: Handle = info(self.symbol_info, symbol, SYMBOL_INFO_AGENT, 0)?;
            info(self.agent_info, agent, AGENT_INFO_NAME, [0u8; 64])?
        };
        Some(
            CStr::from_bytes_until_nul(&name)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// # Safety
    /// The source lies in a loaded code object. HSA reads any other address as host memory.
    pub unsafe fn copy(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        // SAFETY: the buffer is valid for its length, and the caller vouches for the source.
        match unsafe { (self.memory_copy)(buffer.as_mut_ptr().cast(), address, buffer.len()) } {
            SUCCESS => Ok(()),
            status => Err(io::Error::other(format!(
                "hsa_memory_copy returned {status:#x}"
            ))),
        }
    }
}

/// # Safety
/// The attribute has the type `T`.
unsafe fn info<T>(get: GetInfo, handle: Handle, attribute: u32, mut value: T) -> Option<T> {
    // SAFETY: the caller vouches for the type.
    (unsafe { get(handle, attribute, (&raw mut value).cast()) } == SUCCESS).then_some(value)
}

fn visit_parts(iterate: IterateParts, executable: Handle, mut visit: Visit<'_>) {
    unsafe extern "C" fn each(_executable: Handle, part: Handle, visit: *mut c_void) -> Status {
        // SAFETY: HSA passes on the pointer given below.
        unsafe { call_visit(part, visit) }
    }
    // SAFETY: `visit` outlives the call, and is what the callback expects.
    unsafe { iterate(executable, each, (&raw mut visit).cast()) };
}

/// # Safety
/// `visit` points to a [`Visit`].
unsafe extern "C" fn call_visit(handle: Handle, visit: *mut c_void) -> Status {
    // SAFETY: the caller vouches for it.
    let visit = unsafe { &mut *visit.cast::<Visit<'_>>() };
    match catch_unwind(AssertUnwindSafe(|| visit(handle))) {
        Ok(ControlFlow::Break(())) => INFO_BREAK,
        // A panic has been printed, and the other modules are still worth reading.
        Ok(ControlFlow::Continue(())) | Err(_) => SUCCESS,
    }
}

/// The function that one of our interposed ones hides.
pub struct Next(AtomicUsize);

impl Next {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub fn find(&self, name: &CStr) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.0.load(Ordering::Relaxed)).or_else(|| {
            // HSA is not after us in the search order if it came with a library opened locally.
            let in_hsa = Library::find(LIBRARY)?.address(name)?;
            let next = objects::next_definition(name).unwrap_or(in_hsa);
            self.0.store(next.get(), Ordering::Relaxed);
            Some(next)
        })
    }
}
