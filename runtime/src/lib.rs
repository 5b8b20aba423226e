//! Gathers GPU counters and writes profiles.
//!
//! A program that links this crate gets its GPU profiles when it exits. [`write`] and [`reset`]
//! choose what they cover, and [`add_table`] serves a program with a loader of its own. These are
//! the functions of `include/gpupgo.h`.
//!
//! Each module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | the exported symbols, and the requests that they make of the first copy of the runtime |
//! | `hooks` | gets between the program and HSA, HIP, CUDA, comgr or the C library |
//! | `lifecycle` | turns each event into steps, as a pure function, and carries them out |
//! | `gpu` | reads tables from the GPU libraries, behind one trait, and scales their stack limits |
//! | `files` | names and stores profiles, the host's too |
//! | `ledger` | keeps account of the counts, with no I/O |
//! | `os` | locks, threads, loaded objects and the log |

mod entry;
mod files;
mod gpu;
mod hooks;
mod ledger;
mod lifecycle;
mod os;

use std::ffi::{CString, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice::from_raw_parts_mut;

pub use gpupgo_format::module::{Image, Memory};

use self::entry::exports;
pub use self::os::Error;

/// Waits for running kernels, then brings the GPU profiles up to date. Calling it again counts
/// nothing twice.
pub fn write() -> Result<(), Error> {
    check(exports::gpupgo_write())
}

/// Waits for running kernels, then drops the GPU counts that have not been written.
pub fn reset() {
    exports::gpupgo_reset();
}

/// Adds all that one module has counted to the profile of `target`, such as `gfx942`.
///
/// `table` is the address in `memory` of the module's symbol `__llvm_offload_prf_<id>`. Call this
/// once for each load of the module, after its last kernel.
pub fn add_table<M: Memory>(target: &str, table: u64, memory: &M) -> Result<(), Error> {
    unsafe extern "C" fn read<M: Memory>(
        memory: *mut c_void,
        address: u64,
        to: *mut c_void,
        size: usize,
    ) -> c_int {
        // SAFETY: the context is the reference given below, and the runtime lends an initialised
        // buffer of `size` bytes.
        let (memory, buffer) =
            unsafe { (&*memory.cast::<M>(), from_raw_parts_mut(to.cast(), size)) };
        let result = catch_unwind(AssertUnwindSafe(|| memory.read(address, buffer)));
        c_int::from(!matches!(result, Ok(Ok(()))))
    }

    // A name with a NUL becomes an empty one, which the runtime refuses.
    let target = CString::new(target).unwrap_or_default();
    let context = std::ptr::from_ref(memory).cast_mut().cast();
    // SAFETY: the name and the memory outlive the call, which keeps neither.
    check(unsafe { exports::gpupgo_add_table(target.as_ptr(), table, Some(read::<M>), context) })
}

fn check(status: c_int) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Error) }
}
