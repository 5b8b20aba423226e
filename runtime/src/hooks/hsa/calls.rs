//! What happens around each hooked call of HSA.

use std::collections::BTreeSet;
use std::mem::transmute;
use std::sync::Mutex;

use crate::files::binaries;
use crate::gpu::cuda::FIRST_SERIAL;
use crate::gpu::hsa::Hsa;
use crate::gpu::hsa::api::{ERROR_NOT_INITIALIZED, Handle, LIBRARY, SUCCESS, Status};
use crate::gpu::{Bypass, Tables};
use crate::hooks::c_library;
use crate::lifecycle::plan::Event;
use crate::lifecycle::process::{self, Gone};
use crate::os::copies::{Request, send};
use crate::os::lock;
use crate::os::objects::Next;

pub type Destroy = extern "C" fn(Handle) -> Status;
pub type NoArguments = extern "C" fn() -> Status;

/// The executables that were loaded when the process's files were last listed.
static LISTED: Mutex<BTreeSet<Handle>> = Mutex::new(BTreeSet::new());

pub static INIT: Next = Next::new(LIBRARY, c"hsa_init");
pub static DESTROY: Next = Next::new(LIBRARY, c"hsa_executable_destroy");
static SHUT_DOWN: Next = Next::new(LIBRARY, c"hsa_shut_down");

pub extern "C" fn on_init() -> Status {
    let was_started = Hsa::started().is_some();
    // SAFETY: that is its type, and the request takes that number.
    unsafe {
        let status = (INIT.function::<NoArguments>()).map_or(ERROR_NOT_INITIALIZED, |it| it());
        if status == SUCCESS && !was_started {
            send(Request::Start, 1, 0);
        }
        status
    }
}

pub extern "C" fn on_destroy(executable: Handle) -> Status {
    // SAFETY: these are what the request takes.
    let destroy = |next| unsafe { send(Request::Destroy, next, executable as usize) };
    DESTROY.address().map_or(ERROR_NOT_INITIALIZED, destroy)
}

pub extern "C" fn on_shut_down() -> Status {
    // SAFETY: as above.
    let shut_down = |next| unsafe { send(Request::ShutDown, next, 0) };
    SHUT_DOWN.address().map_or(ERROR_NOT_INITIALIZED, shut_down)
}

/// The runtime has been loaded, or HSA has started, perhaps with no tools.
pub fn watch_if_started(process: &'static process::Process) {
    if Hsa::prepare().is_some() {
        c_library::watch_gpu(process);
    }
}

/// # Safety
/// `next` is the address of an `hsa_executable_destroy`.
pub unsafe fn destroy(next: usize, executable: Handle) -> Status {
    // SAFETY: the caller vouches for it.
    let next = unsafe { transmute::<usize, Destroy>(next) };
    let Some(hsa) = Hsa::started().filter(|_| executable != 0) else {
        return next(executable);
    };
    let tables: Tables = Box::new(move |manner, visit| {
        let mut has_tables = false;
        let visited = hsa.visit_executable(executable, manner, &mut |table| {
            has_tables = true;
            visit(table);
        });
        list_files_before_destroying(hsa, executable, has_tables);
        visited
    });
    let gone = || Gone::Images(executable..=executable);
    around(Event::Unloading, Some(tables), || next(executable), gone)
}

/// The executable's file may go with it. One listing serves all that are loaded at the time.
fn list_files_before_destroying(hsa: &Hsa, executable: Handle, has_tables: bool) {
    let mut listed = lock(&LISTED);
    if has_tables && binaries::list().is_some() && !listed.contains(&executable) {
        listed.extend(hsa.executables());
        binaries::record();
    }
    listed.remove(&executable);
}

/// # Safety
/// `next` is the address of an `hsa_shut_down`.
pub unsafe fn shut_down(next: usize) -> Status {
    // SAFETY: the caller vouches for it.
    let next = unsafe { transmute::<usize, NoArguments>(next) };
    let Some(hsa) = Hsa::started() else {
        return next();
    };
    let call = || {
        binaries::record();
        next()
    };
    around(Event::ShuttingDown, None, call, || {
        // It only counts references, until the last.
        if Hsa::started().is_some() {
            return Gone::Nothing;
        }
        hsa.note_stopped();
        lock(&LISTED).clear();
        Gone::Images(0..=FIRST_SERIAL - 1)
    })
}

/// Lets the lifecycle choose when `call` is made. Whatever becomes of that, the call is made once,
/// unless it must not be. After its success, `gone` says what it has freed.
fn around(
    event: Event,
    tables: Option<Tables>,
    call: impl Fn() -> Status,
    gone: impl Fn() -> Gone,
) -> Status {
    let mut status = None;
    let make = |status: &mut Option<Status>| match *status.insert(call()) {
        SUCCESS => gone(),
        _ => Gone::Nothing,
    };
    if !Bypass::enter().is_nested {
        // Our failure has been printed, and is not the program's.
        let _ = process::with(|process| {
            if event == Event::Unloading {
                process.happen(Event::Hooked)?;
            }
            let result = process.happen_around(event, tables, &mut || make(&mut status));
            status.get_or_insert(SUCCESS);
            result
        });
    }
    status.unwrap_or_else(call)
}
