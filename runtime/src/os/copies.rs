//! Makes all copies of the runtime in a process act as one.
//!
//! A program and its libraries may each link the archive while the shared library is preloaded,
//! and their symbols may be hidden from one another. So each copy marks its entry point with an ELF
//! note, and all send their requests to the first in the dynamic loader's list.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{objects, sys};

pub type Entry = unsafe extern "C" fn(u32, usize, usize) -> c_int;

const NOTE_OWNER: &[u8] = b"gpupgo";
/// The note holds the distance from its last field to the entry point.
pub const NOTE_TYPE: u32 = 1;

/// The answer to a request that the first copy could not carry out.
pub const UNSERVED: c_int = -1;

static FIRST: AtomicUsize = AtomicUsize::new(0);

/// Copies of different releases exchange these, so numbers and arguments never change.
#[derive(Clone, Copy, zerocopy::TryFromBytes)]
#[repr(u32)]
pub enum Request {
    /// Takes 0 from a copy's constructor, and 1 after the first `hsa_init`.
    Start = 1,
    Finish = 2,
    Write = 3,
    Reset = 4,
    /// Takes the address of the arguments of `gpupgo_add_table`.
    AddTable = 5,
    /// Takes the arguments of `__gpupgo_host_event`.
    HostEvent = 6,
    /// Takes the next `hsa_executable_destroy` and its argument, and returns its status.
    Destroy = 7,
    /// Takes the next `hsa_shut_down`, and returns its status.
    ShutDown = 8,
    /// Takes HSA's `HsaApiTable`.
    ToolLoad = 9,
    ToolUnload = 10,
    /// Takes a name given to `dlsym`, and the address of its answer, which a hook may replace.
    CudaLookup = 11,
    /// The same, for a function that a copy exports and the definition that it hides.
    CudaExport = 12,
    /// Takes the next `hipDeviceSetLimit` and a stack limit, and returns its status.
    SetHipStack = 13,
    /// Takes the address of the stack limit that HIP gave, and puts the program's own there.
    HideHipStack = 14,
}

/// Not a `OnceLock`: its holder would wait for the loader's lock while a constructor waited here.
fn first_entry() -> usize {
    if FIRST.load(Ordering::Relaxed) == 0 {
        let noted = objects::find_map(|object| {
            let field = object.note(NOTE_OWNER, NOTE_TYPE)?;
            let distance = i32::from_ne_bytes(field.try_into().ok()?);
            Some(field.as_ptr().addr().wrapping_add_signed(distance as isize))
        });
        noted.into_iter().for_each(choose);
    }
    FIRST.load(Ordering::Relaxed)
}

fn choose(entry: usize) {
    // The other copies, HSA and our threads all hold its address.
    objects::Library::holding(entry);
    FIRST.store(entry, Ordering::Relaxed);
}

/// Whether the copy with this entry point is the first, as it also is if the link dropped its note.
pub fn is_first(own: Entry) -> bool {
    if first_entry() == 0 {
        choose(own as usize);
    }
    first_entry() == own as usize
}

/// Has the first copy serve `request`.
///
/// # Safety
/// The arguments are what [`Request`] says.
pub unsafe fn send(request: Request, first: usize, second: usize) -> c_int {
    let _errno = sys::KeptErrno::new();
    // SAFETY: a note of ours marks an `Entry`, which stays loaded. The caller vouches for the rest.
    unsafe {
        let entry = std::mem::transmute::<usize, Option<Entry>>(first_entry());
        entry.map_or(UNSERVED, |entry| entry(request as u32, first, second))
    }
}
