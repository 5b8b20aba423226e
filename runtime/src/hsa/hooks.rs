//! Reads counters before HSA frees them, whether its calls reach us by symbol or by its tool table.

use std::mem::transmute;
use std::panic::catch_unwind;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::api::{Handle, SUCCESS, Status};
use super::{Hsa, excerpt};
use crate::backend::LoadedTable;
use crate::log::info;
use crate::process::{self, Process, Unload};
use crate::{Error, binaries};

type Destroy = extern "C" fn(Handle) -> Status;
type ShutDown = extern "C" fn() -> Status;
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

/// # Safety
/// `next` is the address of an `hsa_executable_destroy`.
pub unsafe fn destroy(next: usize, executable: Handle) -> Status {
    // SAFETY: the caller vouches for it.
    let next = unsafe { transmute::<usize, Destroy>(next) };
    around(
        || next(executable),
        |process, next| {
            let Some(hsa) = Hsa::started().filter(|_| executable != 0) else {
                return Ok(());
            };
            let tables = move |visit: &mut dyn FnMut(&dyn LoadedTable)| {
                hsa.visit_executable(executable, visit)
            };
            process.unload_image(executable, tables, next)
        },
    )
}

/// # Safety
/// `next` is the address of an `hsa_shut_down`.
pub unsafe fn shut_down(next: usize) -> Status {
    // SAFETY: the caller vouches for it.
    let next = unsafe { transmute::<usize, ShutDown>(next) };
    around(
        || next(),
        |process, next| match Hsa::started() {
            Some(_) => process.shut_down(next),
            None => Ok(()),
        },
    )
}

/// Lets `hook` choose when `call` is made. Whatever becomes of the hook, the call is made once,
/// unless the hook says that it must not be.
fn around(
    call: impl Fn() -> Status,
    hook: impl FnOnce(&'static Process, &mut dyn FnMut(Unload)) -> Result<(), Error>,
) -> Status {
    let mut status = None;
    let mut next = |unload| {
        status = Some(if unload == Unload::Proceed {
            call()
        } else {
            SUCCESS
        });
    };
    // Our failure has been printed, and is not the program's.
    let _ = process::with(|process| hook(process, &mut next));
    status.unwrap_or_else(call)
}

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
        core.shut_down = on_shut_down as ShutDown as usize;
        if binaries::list().is_some() {
            NEXT_CREATE_READER.store(core.reader_from_memory, Ordering::Relaxed);
            core.reader_from_memory = on_create_reader as CreateReader as usize;
        }
        // Found now, as a hook may run on a thread that cannot get the loader's lock.
        Hsa::started();
        process.gpu_started();
    }
    Ok(())
}

/// HSA is ending, and resets its table. The hook on `hsa_shut_down` has gathered.
pub fn leave_table() {
    IN_TABLE.store(false, Ordering::Relaxed);
}
