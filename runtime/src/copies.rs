//! Makes all copies of the runtime in a process act as one.
//!
//! A program and its libraries may each link the archive while the shared library is preloaded,
//! and their symbols may be hidden from one another. So each copy marks its entry point with an ELF
//! note, and all send their requests to the first in the dynamic loader's list.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::objects;
use crate::request::{self, Request};

type Entry = unsafe extern "C" fn(u32, usize, usize) -> c_int;

const NOTE_OWNER: &[u8] = b"gpupgo\0";
const NOTE_TYPE: u32 = 1;

// The note holds the distance from its last field to the entry point.
std::arch::global_asm!(
    ".pushsection .note.gpupgo, \"a\", %note",
    ".balign 4",
    ".long 7, 4, {note_type}",
    ".asciz \"gpupgo\"",
    ".balign 4",
    ".long {entry} - .",
    ".popsection",
    ".hidden {entry}",
    note_type = const NOTE_TYPE,
    entry = sym entry,
);

unsafe extern "C" fn entry(request: u32, first: usize, second: usize) -> c_int {
    // SAFETY: `send`, in this copy or another, passes on its caller's promise.
    unsafe { request::serve(request, first, second) }
}

fn own_entry() -> usize {
    entry as Entry as usize
}

fn first_entry() -> usize {
    // Not a `OnceLock`: its holder would wait for the loader's lock while a constructor waited here.
    static FIRST: AtomicUsize = AtomicUsize::new(0);
    if FIRST.load(Ordering::Relaxed) == 0 {
        let first = objects::find_map(|object| {
            let field = object.note(NOTE_OWNER, NOTE_TYPE)?;
            let distance = i32::from_ne_bytes(field.try_into().ok()?);
            Some(field.as_ptr().addr().wrapping_add_signed(distance as isize))
        });
        let first = first.unwrap_or_else(own_entry);
        // The other copies, HSA and our threads all hold its address.
        objects::keep_loaded(first);
        FIRST.store(first, Ordering::Relaxed);
    }
    FIRST.load(Ordering::Relaxed)
}

pub fn is_first() -> bool {
    first_entry() == own_entry()
}

/// Has the first copy serve `request`.
///
/// # Safety
/// The arguments are what [`Request`] says.
pub unsafe fn send(request: Request, first: usize, second: usize) -> c_int {
    let _errno = crate::sys::KeptErrno::new();
    // SAFETY: a note of ours marks an `Entry`, which stays loaded. The caller vouches for the rest.
    unsafe { std::mem::transmute::<usize, Entry>(first_entry())(request as u32, first, second) }
}
