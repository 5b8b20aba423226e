//! What happens before and after each hooked call of the driver.

use std::ffi::c_int;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::gpu::cuda::Cuda;
use crate::gpu::cuda::api::{Code, ContextId, Device, Handle, SUCCESS, Status};
use crate::gpu::cuda::image::{self, Symbols};
use crate::gpu::cuda::registry::Scope;
use crate::gpu::stack::LIMIT_KIND;
use crate::gpu::{Bypass, Sighting, Tables, Waiter};
use crate::hooks::c_library;
use crate::lifecycle::plan::Event;
use crate::lifecycle::process::{self, Gone, Process};
use crate::os::{Error, lock};

/// Every hooked function takes at most eight integers or pointers, so one type can pass on the
/// arguments of all their versions. Those that a call did not have are junk, which nothing reads.
pub type Function =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> Status;
pub type Arguments = [usize; 8];

/// A capture that is invalidated or unjoined ends all the same.
const SPOILT_CAPTURE: [Status; 2] = [901, 904];

/// What a function of the driver does, as far as it matters to us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    LookUp,
    LoadModule(Source),
    LoadLibrary(Source),
    UnloadModule,
    UnloadLibrary,
    CreateContext,
    DestroyContext,
    RetainPrimary,
    ReleasePrimary,
    ResetPrimary,
    BeginCapture,
    EndCapture,
    SetLimit,
    GetLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    File,
    Memory,
}

impl Action {
    /// Versions of a function differ only in arguments after those that we read.
    pub fn of(symbol: &[u8]) -> Option<Self> {
        let mut parts = symbol.split(|&byte| byte == b'_');
        let base = parts.next()?;
        let is_version = |part: &[u8]| matches!(part, [b'v', b'0'..=b'9'] | b"ptsz");
        if !parts.all(is_version) {
            return None;
        }
        Some(match base {
            b"cuInit" => Self::Start,
            b"cuGetProcAddress" => Self::LookUp,
            b"cuModuleLoad" => Self::LoadModule(Source::File),
            b"cuModuleLoadData" | b"cuModuleLoadDataEx" | b"cuModuleLoadFatBinary" => {
                Self::LoadModule(Source::Memory)
            }
            b"cuLibraryLoadFromFile" => Self::LoadLibrary(Source::File),
            b"cuLibraryLoadData" => Self::LoadLibrary(Source::Memory),
            b"cuModuleUnload" => Self::UnloadModule,
            b"cuLibraryUnload" => Self::UnloadLibrary,
            b"cuCtxCreate" => Self::CreateContext,
            b"cuCtxDestroy" | b"cuCtxDetach" => Self::DestroyContext,
            b"cuDevicePrimaryCtxRetain" => Self::RetainPrimary,
            b"cuDevicePrimaryCtxRelease" => Self::ReleasePrimary,
            b"cuDevicePrimaryCtxReset" => Self::ResetPrimary,
            b"cuStreamBeginCapture" | b"cuStreamBeginCaptureToGraph" => Self::BeginCapture,
            b"cuStreamEndCapture" => Self::EndCapture,
            b"cuCtxSetLimit" => Self::SetLimit,
            b"cuCtxGetLimit" => Self::GetLimit,
            _ => return None,
        })
    }
}

/// Makes the program's call once, whatever becomes of the hook, unless that says it must not be.
///
/// # Safety
/// `next` is a function of the driver that does `action`, and the arguments suit it.
pub unsafe fn call(action: Action, next: Function, arguments: Arguments) -> Status {
    let mut call = Call {
        next,
        arguments,
        status: None,
    };
    let bypass = Bypass::enter();
    if !bypass.is_nested && action != Action::LookUp {
        // Our failure has been printed, and is not the program's.
        let _ = process::with(|process| match action {
            Action::UnloadModule
            | Action::UnloadLibrary
            | Action::DestroyContext
            | Action::ReleasePrimary
            | Action::ResetPrimary => before(process, action, &mut call),
            Action::SetLimit => {
                set_limit(&mut call);
                Ok(())
            }
            _ => {
                // SAFETY: the caller vouches for the arguments.
                unsafe { after(process, action, call.make(), arguments) };
                Ok(())
            }
        });
    }
    call.make()
}

struct Call {
    next: Function,
    arguments: Arguments,
    status: Option<Status>,
}

impl Call {
    fn make(&mut self) -> Status {
        let [a, b, c, d, e, f, g, h] = self.arguments;
        // SAFETY: `call` has its caller's word for the function and the arguments.
        *(self.status).get_or_insert_with(|| unsafe { (self.next)(a, b, c, d, e, f, g, h) })
    }
}

/// # Safety
/// The driver has done `action` with these arguments.
unsafe fn after(
    process: &'static Process,
    action: Action,
    status: Status,
    [first, second, ..]: Arguments,
) {
    let ends_capture = action == Action::EndCapture && SPOILT_CAPTURE.contains(&status);
    if status != SUCCESS && !ends_capture {
        return;
    }
    let Some(cuda) = Cuda::attach() else { return };
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Ordering::Relaxed) {
        Sighting::Gpu.note();
        c_library::watch_gpu(process);
    }

    // SAFETY: a call that makes something puts its handle where its first argument points.
    let made = || unsafe { with_exposed_provenance::<Handle>(first).read() };
    // SAFETY: a load's second argument is a path or an image, which the driver has accepted.
    let symbols = |source| unsafe {
        match source {
            Source::File => image::symbols_in_file(with_exposed_provenance(second)),
            Source::Memory => image::symbols_in_memory(with_exposed_provenance(second)),
        }
    };
    match action {
        Action::LoadModule(source) => note_load(cuda, Code::Module(made()), symbols(source)),
        Action::LoadLibrary(source) => note_load(cuda, Code::Library(made()), symbols(source)),
        Action::CreateContext => {
            if let Ok(id) = cuda.api.id(made()) {
                lock(&cuda.registry).add_context(made(), id);
            }
        }
        Action::RetainPrimary => lock(&cuda.registry).retain(second as Device),
        Action::BeginCapture => {
            let context = current_context(cuda);
            lock(&cuda.registry).begin_capture(first, context);
        }
        Action::EndCapture => lock(&cuda.registry).end_capture(first),
        Action::GetLimit if second as c_int == LIMIT_KIND => {
            // SAFETY: the driver has just put the limit there.
            let bytes = unsafe { &mut *with_exposed_provenance_mut::<usize>(first) };
            *bytes = current_context(cuda).map_or(*bytes, |id| cuda.stacks.hide(id, *bytes));
            return;
        }
        _ => return,
    }
    cuda.scale_stacks();
}

fn set_limit(call: &mut Call) {
    let [kind, bytes, ..] = call.arguments;
    if kind as c_int == LIMIT_KIND
        && let Some(cuda) = Cuda::started()
        && let Some(context) = current_context(cuda)
    {
        call.status = Some((cuda.stacks).set(context, bytes, &cuda.api, || call.make()));
    }
}

fn note_load(cuda: &Cuda, code: Code, symbols: Symbols) {
    if symbols.table_ids.is_empty() {
        return;
    }
    let context = match code {
        Code::Library(_) => None,
        Code::Module(_) => match current_context(cuda) {
            None => return,
            found => found,
        },
    };
    lock(&cuda.registry).add(code, context, symbols);
    // Parts of the driver that have started since the first call may shut down before that handler.
    static LOADED: Once = Once::new();
    LOADED.call_once(c_library::watch_for_exit);
}

/// A green context has the modules of its device's primary one.
fn current_context(cuda: &Cuda) -> Option<ContextId> {
    let (handle, device) = cuda.api.current()?;
    let created = lock(&cuda.registry).created(handle);
    created.map_or_else(|| cuda.api.primary_id(device), |context| Some(context.id))
}

fn before(process: &'static Process, action: Action, call: &mut Call) -> Result<(), Error> {
    let Some(cuda) = Cuda::started() else {
        return Ok(());
    };
    let (handle, device) = (call.arguments[0], call.arguments[0] as Device);
    let registry = || lock(&cuda.registry);
    // `make` makes the call, and says whether the scope has gone.
    let mut free = |scope, make: &dyn Fn(&mut Call) -> bool| {
        let Some(waiter) = cuda.scope_waiter(scope) else {
            finish(cuda, scope, make(call));
            return Ok(());
        };
        let waited = wait_before(process, action, waiter);
        let tables: Tables = Box::new(move |_, visit| cuda.visit_scope(scope, visit));
        let make = &mut || finish(cuda, scope, make(call));
        let read = process.happen_around(Event::Unloading, Some(tables), make);
        call.status.get_or_insert(SUCCESS);
        read.and(waited)
    };
    match action {
        Action::UnloadModule | Action::UnloadLibrary => {
            let code = match action {
                Action::UnloadModule => Code::Module(handle),
                _ => Code::Library(handle),
            };
            let serial = registry().serial_of(code);
            serial.map_or(Ok(()), |serial| {
                free(Scope::Load(serial), &|call| call.make() == SUCCESS)
            })
        }
        Action::DestroyContext => {
            let context = registry().created(handle);
            context.map_or(Ok(()), |context| {
                free(Scope::Context(context.id), &|call| {
                    context.destroy(|| call.make())
                })
            })
        }
        Action::ReleasePrimary if !registry().release(device) => Ok(()),
        _ => {
            registry().forget_retains(device);
            cuda.api.primary_id(device).map_or(Ok(()), |id| {
                free(Scope::Context(id), &|call| {
                    call.make() == SUCCESS && cuda.api.primary_id(device) != Some(id)
                })
            })
        }
    }
}

/// Where the driver's call is sure to wait for running kernels, so do we, however long they take.
fn wait_before(process: &Process, action: Action, waiter: Waiter) -> Result<(), Error> {
    // It does not for a library that was never used, nor for a release that is not the last.
    if matches!(action, Action::UnloadLibrary | Action::ReleasePrimary) {
        return process.wait_for(waiter);
    }
    waiter();
    Ok(())
}

fn finish(cuda: &Cuda, scope: Scope, has_gone: bool) -> Gone {
    if !has_gone {
        return Gone::Nothing;
    }
    lock(&cuda.registry).remove(scope);
    Gone::ThoseRead
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_of_a_function_share_its_hook() {
        for name in ["cuStreamBeginCapture", "cuStreamBeginCapture_v2_ptsz"] {
            assert_eq!(Action::of(name.as_bytes()), Some(Action::BeginCapture));
        }
        for name in [
            "cuInit_plugin",
            "cuInitialize",
            "cuLaunchKernel",
            "cuInit_",
            "",
        ] {
            assert_eq!(Action::of(name.as_bytes()), None, "{name}");
        }
    }
}
