//! Follows HIP's loads and its stack limit, to scale that for a counted recursion.
//!
//! HIP loads a file's code inside its first launch, and reads the limit after that. Only its call
//! of HSA shows the load in between.

use std::ffi::{c_char, c_int};
use std::mem::transmute;

use crate::gpu::Bypass;
use crate::gpu::hip::{ERROR_NOT_INITIALIZED, Hip, LIBRARY, SUCCESS};
use crate::gpu::hsa::Hsa;
use crate::gpu::hsa::api::{self as hsa, Handle};
use crate::gpu::stack::{LIMIT_KIND, Stacks};
use crate::lifecycle::process;
use crate::os::copies::{Request, UNSERVED, send};
use crate::os::log::info;
use crate::os::objects::{self, Next, Object};

type Freeze = unsafe extern "C" fn(Handle, *const c_char) -> hsa::Status;
type SetLimit = extern "C" fn(c_int, usize) -> c_int;
type GetLimit = unsafe extern "C" fn(*mut usize, c_int) -> c_int;

static FREEZE: Next = Next::new(hsa::LIBRARY, c"hsa_executable_freeze");
static SET_LIMIT: Next = Next::new(LIBRARY, c"hipDeviceSetLimit");
static GET_LIMIT: Next = Next::new(LIBRARY, c"hipDeviceGetLimit");

/// By device.
static STACKS: Stacks = Stacks::new();

/// The runtime has been loaded, or HSA is starting. Other users of HSA are left alone: their loads
/// must not start HIP.
pub fn watch_loads() {
    if let Some(next) = Hip::loaded().and_then(|_| FREEZE.first()) {
        FREEZE.set(next);
        rebind(&FREEZE, on_freeze as _, |it| it.is_named(LIBRARY));
    }
}

/// The runtime has been loaded. If HIP came first, the program's calls would pass our exports by.
pub fn linked_calls() {
    if objects::precedes_us(LIBRARY) {
        rebind(&SET_LIMIT, on_set_limit as _, |it| it.needs(LIBRARY));
        rebind(&GET_LIMIT, on_get_limit as _, |it| it.needs(LIBRARY));
    }
}

fn rebind(function: &Next, hook: *const (), is_chosen: fn(&Object<'_>) -> bool) {
    let hook_of = |name: &_| (name == function.name).then(|| hook.expose_provenance());
    // SAFETY: the hook does all that the old function did.
    if let Err(cause) = unsafe { objects::rebind(is_chosen, hook_of) } {
        info!("cannot follow the calls of {:?}: {cause}", function.name);
    }
}

unsafe extern "C" fn on_freeze(executable: Handle, options: *const c_char) -> hsa::Status {
    // SAFETY: that is its type, and it gets HIP's arguments.
    let status = unsafe {
        (FREEZE.function::<Freeze>())
            .map_or(hsa::ERROR_NOT_INITIALIZED, |next| next(executable, options))
    };
    if status == hsa::SUCCESS {
        with_hip(|hip| {
            let factor = Hsa::started()?.stack_factor(executable)?;
            // The code is for one device, which need not be the thread's.
            hip.on_each_device(|device| STACKS.scale(device as u64, factor, hip));
            Some(())
        });
    }
    status
}

pub extern "C" fn on_set_limit(kind: c_int, value: usize) -> c_int {
    let Some(next) = SET_LIMIT.address() else {
        return ERROR_NOT_INITIALIZED;
    };
    // SAFETY: these are what the request takes, and that is the function's type.
    unsafe {
        let served = (kind == LIMIT_KIND).then(|| send(Request::SetHipStack, next, value));
        (served.filter(|&status| status != UNSERVED))
            .unwrap_or_else(|| transmute::<usize, SetLimit>(next)(kind, value))
    }
}

/// # Safety
/// As for `hipDeviceGetLimit`.
pub unsafe extern "C" fn on_get_limit(value: *mut usize, kind: c_int) -> c_int {
    // SAFETY: that is its type, and after its success `value` is what the request takes.
    unsafe {
        let next = GET_LIMIT.function::<GetLimit>();
        let status = next.map_or(ERROR_NOT_INITIALIZED, |next| next(value, kind));
        if status == SUCCESS && kind == LIMIT_KIND {
            send(Request::HideHipStack, value.expose_provenance(), 0);
        }
        status
    }
}

/// Serves [`Request::SetHipStack`].
///
/// # Safety
/// `next` is the address of a `hipDeviceSetLimit`.
pub unsafe fn set_stack(next: usize, bytes: usize) -> c_int {
    // SAFETY: the caller vouches for it.
    let call = || unsafe { transmute::<usize, SetLimit>(next)(LIMIT_KIND, bytes) };
    with_hip(|hip| Some(STACKS.set(hip.device()? as u64, bytes, hip, call))).unwrap_or(UNSERVED)
}

/// Serves [`Request::HideHipStack`].
pub fn hide_stack(bytes: &mut usize) {
    *bytes = with_hip(|hip| Some(STACKS.hide(hip.device()? as u64, *bytes))).unwrap_or(*bytes);
}

/// Does nothing in a call that one hook has passed on to another. A panic has been printed, and is
/// not the program's.
fn with_hip<T>(work: impl FnOnce(&'static Hip) -> Option<T>) -> Option<T> {
    let (bypass, mut result) = (Bypass::enter(), None);
    if !bypass.is_nested {
        let _ = process::with(|_| {
            result = Hip::loaded().and_then(work);
            Ok(())
        });
    }
    result
}
