//! Turns what an entry point asked for, in C's terms, into a call on the [`Process`].

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use gpupgo_format::host::Event;
use gpupgo_format::module::Memory;

use crate::hsa::hooks;
use crate::log::error;
use crate::naming::Source;
use crate::process::{self, Process};
use crate::{Error, cuda, explain, host, hsa, objects};

/// Copies of different releases exchange these, so numbers and arguments never change.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Request {
    Start = 1,
    Finish = 2,
    Write = 3,
    Reset = 4,
    /// Takes the address of an [`OwnTable`].
    AddTable = 5,
    /// Takes an [`Event`]'s number, and its text or null.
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
}

impl Request {
    fn from_number(number: u32) -> Option<Self> {
        use Request::*;
        [
            Start, Finish, Write, Reset, AddTable, HostEvent, Destroy, ShutDown, ToolLoad,
            ToolUnload, CudaLookup, CudaExport,
        ]
        .into_iter()
        .find(|&request| request as u32 == number)
    }
}

pub type ReadFn = unsafe extern "C" fn(*mut c_void, u64, *mut c_void, usize) -> c_int;

/// The arguments of `gpupgo_add_table`.
#[repr(C)]
pub struct OwnTable {
    pub target: *const c_char,
    pub address: u64,
    pub read: Option<ReadFn>,
    pub context: *mut c_void,
}

impl Memory for OwnTable {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read = self
            .read
            .ok_or_else(|| io::Error::other("the read function is null"))?;
        // SAFETY: the program gave this function and context for the length of its call.
        match unsafe {
            read(
                self.context,
                address,
                buffer.as_mut_ptr().cast(),
                buffer.len(),
            )
        } {
            0 => Ok(()),
            status => Err(io::Error::other(format!(
                "the read function returned {status}"
            ))),
        }
    }
}

/// # Safety
/// The arguments are what [`Request`] says.
pub unsafe fn serve(request: u32, first: usize, second: usize) -> c_int {
    let Some(request) = Request::from_number(request) else {
        error!("an older copy of the runtime was loaded first, and lacks what the program calls");
        return -1;
    };
    // SAFETY: the caller vouches for the arguments of each request.
    unsafe {
        match request {
            Request::Start => status(|_| {
                cuda::rebind::linked_calls();
                hsa::rebind::unloads();
                Ok(())
            }),
            Request::Finish => status(|process| {
                let written = process.finish();
                explain::if_nothing_was_measured();
                written
            }),
            Request::Write => status(Process::write),
            Request::Reset => status(Process::reset),
            Request::AddTable => {
                let table = &*with_exposed_provenance::<OwnTable>(first);
                let target = text(table.target).unwrap_or_default();
                status(|process| process.add_table(target, table.address, table))
            }
            Request::HostEvent => host_event(first as u32, with_exposed_provenance(second)),
            Request::Destroy => hooks::destroy(first, second as u64),
            Request::ShutDown => hooks::shut_down(first),
            Request::ToolLoad => {
                status(|process| hooks::enter_table(process, with_exposed_provenance_mut(first)))
            }
            Request::CudaLookup | Request::CudaExport => {
                let name = CStr::from_ptr(with_exposed_provenance(first));
                let address = &mut *with_exposed_provenance_mut(second);
                match request {
                    Request::CudaLookup => cuda::lookup::answer(name, address),
                    _ => cuda::lookup::redirect(name, address),
                }
                0
            }
            Request::ToolUnload => {
                hooks::leave_table();
                0
            }
        }
    }
}

/// # Safety
/// If the event has a text, `argument` is null or a C string.
unsafe fn host_event(number: u32, argument: *const c_char) -> c_int {
    use Event::*;
    let Some(event) = Event::from_number(number) else {
        return 0;
    };
    if number >= BinaryStarts as u32 {
        // SAFETY: these events come with their binary, which is loaded while it calls.
        let binary = unsafe { &*argument.cast::<host::Binary>() };
        return std::panic::catch_unwind(|| host::serve(event, binary)).unwrap_or(-1);
    }
    // SAFETY: only the events that have a text call this.
    let path = || unsafe { text(argument) };
    status(|process| match event {
        Register => {
            let in_program = objects::program(|program| program.holds(argument.addr()));
            let source = if in_program == Some(true) {
                Source::Program
            } else {
                Source::Library
            };
            process.register(source, path())
        }
        RegisterCuda => {
            cuda::rebind::lookups();
            Ok(())
        }
        Unregister => process.unregister(),
        WriteFile => process.write_unless_dumped(),
        Dump => process.dump(),
        ResetCounters => process.reset(),
        SetFilename => process.set_filename(path()),
        _ => Ok(()),
    })
}

/// # Safety
/// `pointer` is null, or a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

fn status(call: impl FnOnce(&'static Process) -> Result<(), Error>) -> c_int {
    if process::with(call).is_ok() { 0 } else { -1 }
}
