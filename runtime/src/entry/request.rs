//! Serves what any copy of the runtime has asked of this one, in C's terms.

use std::ffi::{CStr, c_char, c_int};
use std::panic::catch_unwind;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Once;

use gpupgo_format::host::Event as HostEvent;
use zerocopy::TryFromBytes;

use crate::files::naming::Source;
use crate::files::{binaries, host};
use crate::gpu::Sighting;
use crate::gpu::hsa::Hsa;
use crate::gpu::own::OwnTable;
use crate::hooks::{c_library, cuda, hip, hsa};
use crate::lifecycle::explain;
use crate::lifecycle::plan::Event;
use crate::lifecycle::process::{self, Process};
use crate::os::copies::{Request, UNSERVED};
use crate::os::log::error;
use crate::os::{Error, objects};

/// # Safety
/// The arguments are what [`Request`] says.
pub unsafe extern "C" fn serve(request: u32, first: usize, second: usize) -> c_int {
    let Ok(request) = Request::try_read_from_bytes(&request.to_ne_bytes()) else {
        error!("an older copy of the runtime was loaded first, and lacks what the program calls");
        return UNSERVED;
    };
    // SAFETY: the caller vouches for the arguments of each request.
    unsafe {
        match request {
            Request::Start => status(|process| {
                if first == 0 {
                    c_library::rebind();
                    cuda::rebind::linked_calls();
                    hsa::rebind::linked_calls();
                    hip::linked_calls();
                }
                hip::watch_loads();
                hsa::watch_if_started(process);
                Ok(())
            }),
            Request::Finish => finish(),
            Request::Write => happen(Event::Write),
            Request::Reset => happen(Event::Reset),
            Request::AddTable => {
                let table = &*with_exposed_provenance::<OwnTable>(first);
                let target = text(table.target).unwrap_or_default();
                status(|process| {
                    c_library::watch();
                    process.add_table(target, table.address, table)
                })
            }
            Request::HostEvent => HostEvent::from_number(first as u32).map_or(0, |event| {
                host_event(event, with_exposed_provenance(second))
            }),
            Request::Destroy => hsa::destroy(first, second as u64),
            Request::ShutDown => hsa::shut_down(first),
            Request::ToolLoad => status(|process| {
                hip::watch_loads();
                hsa::tool::enter_table(process, with_exposed_provenance_mut(first))
            }),
            Request::ToolUnload => {
                hsa::tool::leave_table();
                0
            }
            Request::SetHipStack => hip::set_stack(first, second),
            Request::HideHipStack => {
                hip::hide_stack(&mut *with_exposed_provenance_mut(first));
                0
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
        }
    }
}

fn finish() -> c_int {
    let status = status(|process| {
        let written = process.happen(Event::Finish);
        explain::if_nothing_was_measured(process);
        written
    });
    let _ = catch_unwind(|| binaries::record_if_counting(Sighting::Gpu.was_made()));
    c_library::finish();
    status
}

/// # Safety
/// `argument` is what the event has.
unsafe fn host_event(event: HostEvent, argument: *const c_char) -> c_int {
    // SAFETY: only the events that have a text call this.
    let path = || unsafe { text(argument) };
    match event {
        HostEvent::Register => status(|process| {
            let source = match objects::is_in_program(argument.addr()) {
                true => Source::Program,
                false => Source::Library,
            };
            c_library::rebind();
            c_library::watch();
            process.register(source, path())
        }),
        HostEvent::RegisterCuda => status(|_| {
            cuda::rebind::lookups();
            Ok(())
        }),
        // CUDA's unloads always reach our hooks.
        HostEvent::Unregister => status(|process| match Hsa::started() {
            Some(_) => process.happen(Event::Unregistering),
            None => Ok(()),
        }),
        HostEvent::WriteFile => happen(Event::WriteFile),
        HostEvent::Dump => happen(Event::Dump),
        HostEvent::ResetCounters => happen(Event::Reset),
        HostEvent::SetFilename => status(|process| {
            process.set_filename(path());
            Ok(())
        }),
        // The host counts in every process, also in a child that may not touch the GPU.
        _ => {
            // SAFETY: the other events come with their binary, which is loaded while it calls.
            let binary = unsafe { &*argument.cast::<host::Binary>() };
            let serve = || {
                if event == HostEvent::BinaryStarts && binary.is_new() {
                    status(|_| Ok(()));
                    c_library::rebind();
                    c_library::watch();
                }
                host::serve(event, binary)
            };
            catch_unwind(serve).unwrap_or(-1)
        }
    }
}

/// # Safety
/// `pointer` is null, or a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

fn happen(event: Event) -> c_int {
    status(|process| process.happen(event))
}

/// A request may come before the runtime's own constructor, so each of them starts it.
fn status(call: impl FnOnce(&'static Process) -> Result<(), Error>) -> c_int {
    static START: Once = Once::new();
    START.call_once(c_library::watch_for_exit);
    if process::with(call).is_ok() { 0 } else { -1 }
}
