//! Acts as an HSA tool, which also sees the calls of programs that find HSA with `dlsym`.

use std::mem::transmute;
use std::panic::catch_unwind;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::calls::{Destroy, NoArguments, destroy, shut_down};
use crate::files::{binaries, excerpt};
use crate::gpu::hsa::Hsa;
use crate::gpu::hsa::api::{Handle, SUCCESS, Status};
use crate::hooks::c_library;
use crate::lifecycle::plan::Event;
use crate::lifecycle::process::Process;
use crate::os::Error;
use crate::os::log::info;

type CreateReader = unsafe extern "C" fn(*const u8, usize, *mut Handle) -> Status;

/// The start of `HsaApiTable`.
#[repr(C)]
pub struct ApiTable {
    version: [u32; 4],
    core: *mut CoreTable,
}

/// The start of `CoreApiTable`.
#[repr(C)]
struct CoreTable {
    major_version: u32,
    size: u32,
    step_version: [u32; 2],
    init: usize,
    shut_down: usize,
    others: [usize; 82],
    executable_destroy: usize,
    more: [usize; 31],
    reader_from_memory: usize,
}

const _: () = assert!(std::mem::offset_of!(CoreTable, executable_destroy) == 688);
const _: () = assert!(std::mem::offset_of!(CoreTable, reader_from_memory) == 944);

/// A table of a later major version may be laid out in another way.
const LAST_KNOWN_VERSION: u32 = 2;

static IN_TABLE: AtomicBool = AtomicBool::new(false);
static NEXT_DESTROY: AtomicUsize = AtomicUsize::new(0);
static NEXT_SHUT_DOWN: AtomicUsize = AtomicUsize::new(0);
static NEXT_CREATE_READER: AtomicUsize = AtomicUsize::new(0);

/// Puts our hooks in the table through which HSA makes all its public calls.
///
/// # Safety
/// `table` is HSA's, and HSA is starting.
pub unsafe fn enter_table(process: &'static Process, table: *mut ApiTable) -> Result<(), Error> {
    extern "C" fn on_destroy(executable: Handle) -> Status {
        // SAFETY: it was taken from the table.
        unsafe { destroy(NEXT_DESTROY.load(Ordering::Relaxed), executable) }
    }

    extern "C" fn on_shut_down() -> Status {
        // SAFETY: it was taken from the table.
        unsafe { shut_down(NEXT_SHUT_DOWN.load(Ordering::Relaxed)) }
    }

    unsafe extern "C" fn on_create_reader(
        code: *const u8,
        size: usize,
        out: *mut Handle,
    ) -> Status {
        let next = NEXT_CREATE_READER.load(Ordering::Relaxed);
        // SAFETY: it was taken from the table, and gets the program's arguments.
        let status = unsafe { transmute::<usize, CreateReader>(next)(code, size, out) };
        if status == SUCCESS {
            // SAFETY: HSA has accepted them, and the program keeps them while the reader lives.
            let code = unsafe { slice::from_raw_parts(code, size) };
            // A panic has been printed, and is not the program's.
            let _ = catch_unwind(|| excerpt::record(code));
        }
        status
    }

    // SAFETY: every version of both tables starts with these fields.
    let (core, version, size) = unsafe {
        let core = (*table).core;
        (core, (*core).major_version, (*core).size)
    };
    if version > LAST_KNOWN_VERSION || (size as usize) < size_of::<CoreTable>() {
        info!("not acting as an HSA tool: its table has the unknown version {version}");
        return Err(Error);
    }
    // Each copy of the runtime is a tool, and all come here.
    if !IN_TABLE.swap(true, Ordering::Relaxed) {
        // SAFETY: the table is long enough, and nothing calls through it while HSA starts.
        let core = unsafe { &mut *core };
        NEXT_DESTROY.store(core.executable_destroy, Ordering::Relaxed);
        NEXT_SHUT_DOWN.store(core.shut_down, Ordering::Relaxed);
        core.executable_destroy = on_destroy as Destroy as usize;
        core.shut_down = on_shut_down as NoArguments as usize;
        if binaries::list().is_some() {
            NEXT_CREATE_READER.store(core.reader_from_memory, Ordering::Relaxed);
            core.reader_from_memory = on_create_reader as CreateReader as usize;
        }
        Hsa::prepare().inspect(|hsa| hsa.note_ready());
        c_library::watch_gpu(process);
        process.happen(Event::Hooked)?;
    }
    Ok(())
}

/// HSA is ending, and resets its table. The hook on `hsa_shut_down` has gathered.
pub fn leave_table() {
    IN_TABLE.store(false, Ordering::Relaxed);
}
