//! Answers `dlsym` and `cuGetProcAddress` with hooks, for the few functions that have one.
//!
//! This is how cudart finds the driver, whether it is static or shared, and so do most loaders.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::calls::{self, Action, Arguments, Function};
use crate::gpu::Bypass;
use crate::gpu::cuda::api::{ERROR_NOT_INITIALIZED, LIBRARY, SUCCESS, Status};
use crate::hooks::hiprtc;
use crate::os::copies::{Request, send};
use crate::os::log::error;
use crate::os::objects::{self, C_LIBRARY, Library};
use crate::os::sys;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// Every glibc for x86-64 has `dlsym` in this version.
const DLSYM_VERSION: &CStr = c"GLIBC_2.2.5";

static NEXT_DLSYM: AtomicUsize = AtomicUsize::new(0);

/// Our `dlsym`. It jumps to the function that does the work, because the real one goes by its
/// return address to know who asks.
///
/// # Safety
/// As for `dlsym`.
#[unsafe(naked)]
pub unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        "push rdi",
        "push rsi",
        "push rax",
        "call {choose}",
        "pop rsi",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        choose = sym choose,
    )
}

/// Sanitizers call this before they are ready for any call of the C library that they intercept.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    let is_library = handle != libc::RTLD_NEXT && handle != libc::RTLD_DEFAULT;
    let mut comgr = hiprtc::FUNCTION.to_bytes_with_nul().iter().enumerate();
    // SAFETY: the name is a C string, and is read no further than its end.
    if is_library && comgr.all(|(at, &byte)| unsafe { name.add(at).read_volatile() } as u8 == byte)
    {
        return comgr_dlsym;
    }
    // SAFETY: as above.
    let is_hooked = is_library
        && unsafe {
            *name as u8 == b'c'
                && *name.add(1) as u8 == b'u'
                && (*name.add(2) as u8).is_ascii_uppercase()
                && Action::of(CStr::from_ptr(name).to_bytes()).is_some()
        };
    if is_hooked {
        hooked_dlsym
    } else {
        next_dlsym()
    }
}

fn next_dlsym() -> Dlsym {
    if NEXT_DLSYM.load(Ordering::Relaxed) == 0 {
        let mut next = find_dlsym(libc::RTLD_NEXT);
        if next == 0 {
            // The C library comes before us.
            next = find_dlsym(libc::RTLD_DEFAULT);
        }
        NEXT_DLSYM.store(next, Ordering::Relaxed);
    }
    // SAFETY: it is the address of a `dlsym`.
    unsafe { transmute(NEXT_DLSYM.load(Ordering::Relaxed)) }
}

/// The first `dlsym` that `handle` leads to, which may be another tool's.
fn find_dlsym(handle: *mut c_void) -> usize {
    let (name, version) = (c"dlsym".as_ptr(), DLSYM_VERSION.as_ptr());
    // SAFETY: only the C library's has a version. The handles are the loader's own.
    unsafe {
        let real = libc::dlvsym(libc::RTLD_DEFAULT, name, version);
        let real = transmute::<*mut c_void, Option<Dlsym>>(real);
        // As a jump, the call would search from our caller.
        std::hint::black_box(real.map_or(0, |real| real(handle, name).expose_provenance()))
    }
}

/// Whether the program's calls reach the C library's `dlsym` and no other.
pub fn is_dlsym_plain() -> bool {
    let first = find_dlsym(libc::RTLD_DEFAULT);
    objects::is_in(first, C_LIBRARY) || objects::is_in(first, "libdl.so")
}

/// The address of our `dlsym`, which from now on passes calls to the one that they would reach.
pub fn stand_in_for_dlsym() -> usize {
    NEXT_DLSYM.store(find_dlsym(libc::RTLD_DEFAULT), Ordering::Relaxed);
    dlsym as Dlsym as usize
}

unsafe extern "C" fn hooked_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments of `dlsym`, and the address outlives the request.
    unsafe {
        let mut found = next_dlsym()(handle, name);
        if !found.is_null() {
            let place = (&raw mut found).expose_provenance();
            send(Request::CudaLookup, name.expose_provenance(), place);
        }
        found
    }
}

unsafe extern "C" fn comgr_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the arguments of `dlsym`.
    let mut found = unsafe { next_dlsym()(handle, name) }.expose_provenance();
    if found != 0 {
        hiprtc::redirect(&mut found);
    }
    with_exposed_provenance_mut(found)
}

/// Serves [`Request::CudaLookup`].
pub fn answer(name: &CStr, address: &mut usize) {
    if !Bypass::enter().is_nested {
        redirect(name, address);
    }
}

/// Replaces the address of the driver's function `name` by its hook's, if it has one.
pub fn redirect(name: &CStr, address: &mut usize) {
    let is_stub = STUBS.iter().any(|&stub| stub as usize == *address);
    let Some(action) = Action::of(name.to_bytes()).filter(|_| *address != 0 && !is_stub) else {
        return;
    };
    let wanted = (action, *address);
    match (TARGETS.iter()).position(|target| *target.get_or_init(|| wanted) == wanted) {
        Some(index) => *address = STUBS[index] as usize,
        None => drop(error!(
            "counts may be missing: too many CUDA drivers are loaded"
        )),
    }
}

/// What each stub stands for. A function has an address for each of its versions.
static TARGETS: [OnceLock<(Action, usize)>; STUB_COUNT] = [const { OnceLock::new() }; STUB_COUNT];

const STUB_COUNT: usize = 64;

macro_rules! stubs {
    ($($row:literal)*) => {[$(
        stub::<$row, 0>, stub::<$row, 1>, stub::<$row, 2>, stub::<$row, 3>,
        stub::<$row, 4>, stub::<$row, 5>, stub::<$row, 6>, stub::<$row, 7>,
    )*]};
}

static STUBS: [Function; STUB_COUNT] = stubs!(0 1 2 3 4 5 6 7);

unsafe extern "C" fn stub<const ROW: usize, const COLUMN: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> Status {
    match TARGETS[ROW * 8 + COLUMN].get() {
        // SAFETY: the program calls this as the function that it stands for.
        Some(&(action, next)) => unsafe { call(action, next, [a, b, c, d, e, f, g, h]) },
        None => ERROR_NOT_INITIALIZED,
    }
}

/// # Safety
/// `next` is the address of a function of the driver that does `action` with such arguments.
#[inline(never)]
unsafe fn call(action: Action, next: usize, arguments: Arguments) -> Status {
    let _errno = sys::KeptErrno::new();
    // SAFETY: the caller vouches for it.
    let status = unsafe { calls::call(action, transmute::<usize, Function>(next), arguments) };
    if action == Action::LookUp && status == SUCCESS {
        let [name, address, ..] = arguments;
        // SAFETY: these are the function's name, and where its address was put.
        unsafe {
            let name = CStr::from_ptr(with_exposed_provenance(name));
            answer(name, &mut *with_exposed_provenance_mut(address));
        }
    }
    status
}

/// The driver's own function `name`, if the program has loaded the driver.
pub fn in_driver(name: &CStr) -> Option<usize> {
    let _unhooked = Bypass::enter();
    Library::find(LIBRARY)?.address(name)
}

/// Serves a call that was linked to one of our exports. `hook` keeps where it goes.
///
/// # Safety
/// The arguments suit the driver's function `name`.
pub unsafe fn forward(hook: &AtomicUsize, name: &CStr, arguments: Arguments) -> Status {
    if hook.load(Ordering::Relaxed) == 0 {
        // The driver is not after us in the search order if it came with a library opened locally.
        let Some(own) = in_driver(name) else {
            return ERROR_NOT_INITIALIZED;
        };
        let mut next = objects::next_definition(name).unwrap_or(own);
        let (name, place) = (name.as_ptr(), (&raw mut next).expose_provenance());
        // SAFETY: the name is a C string, and the address outlives the request.
        unsafe { send(Request::CudaExport, name.expose_provenance(), place) };
        hook.store(next, Ordering::Relaxed);
    }
    let [a, b, c, d, e, f, g, h] = arguments;
    // SAFETY: it is the address of the function or of its stub, and the caller vouches for the rest.
    unsafe { transmute::<usize, Function>(hook.load(Ordering::Relaxed))(a, b, c, d, e, f, g, h) }
}
