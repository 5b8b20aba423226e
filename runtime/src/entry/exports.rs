//! Every symbol that the library exports, and its constructor and destructor.
//!
//! They share a module so that they share an object file: a static link that needs one gets all.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicUsize;

use super::request::serve;
use crate::gpu::own::{OwnTable, ReadFn};
use crate::hooks::c_library;
use crate::hooks::cuda::lookup;
use crate::hooks::{hip, hiprtc, hsa};
use crate::os::copies::{self, Request, send};

// The note by which the copies of the runtime find one another.
std::arch::global_asm!(
    ".pushsection .note.gpupgo, \"a\", %note",
    ".balign 4",
    ".long 7, 4, {note_type}",
    ".asciz \"gpupgo\"",
    ".balign 4",
    ".long {entry} - .",
    ".popsection",
    ".hidden {entry}",
    note_type = const copies::NOTE_TYPE,
    entry = sym serve,
);

// The priority puts these before the program's constructors and after its destructors.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array.00101")]
static DESTRUCTOR: extern "C" fn() = finish;

extern "C" fn start() {
    if copies::is_first(serve) {
        c_library::watch_sanitizer();
    }
    c_library::find_functions();
    // SAFETY: the request has no arguments.
    unsafe { send(Request::Start, 0, 0) };
}

extern "C" fn finish() {
    // Another copy may only be leaving with its library.
    if copies::is_first(serve) {
        // SAFETY: the request has no arguments.
        unsafe { send(Request::Finish, 0, 0) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn gpupgo_write() -> c_int {
    // SAFETY: the request has no arguments.
    unsafe { send(Request::Write, 0, 0) }
}

#[unsafe(no_mangle)]
pub extern "C" fn gpupgo_reset() {
    // SAFETY: the request has no arguments.
    unsafe { send(Request::Reset, 0, 0) };
}

#[unsafe(no_mangle)]
pub extern "C" fn __llvm_profile_hip_collect_device_data() -> c_int {
    gpupgo_write()
}

/// # Safety
/// `target` is null or a C string, and `read` does with `context` what `gpupgo.h` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpupgo_add_table(
    target: *const c_char,
    address: u64,
    read: Option<ReadFn>,
    context: *mut c_void,
) -> c_int {
    let table = OwnTable {
        target,
        address,
        read,
        context,
    };
    // SAFETY: `table` outlives the call, and the caller vouches for its fields.
    unsafe { send(Request::AddTable, (&raw const table).expose_provenance(), 0) }
}

/// # Safety
/// `text` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __gpupgo_host_event(event: u32, text: *const c_char) -> c_int {
    // SAFETY: the caller vouches for `text`.
    unsafe { send(Request::HostEvent, event as usize, text.expose_provenance()) }
}

/// HSA takes every loaded library with this symbol as a tool. The value orders the tools.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

/// # Safety
/// `table` is HSA's `HsaApiTable`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(
    table: *mut c_void,
    _runtime_version: u64,
    _failed_tool_count: u64,
    _failed_tool_names: *const *const c_char,
) -> bool {
    // SAFETY: the caller vouches for `table`.
    unsafe { send(Request::ToolLoad, table.expose_provenance(), 0) == 0 }
}

#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    // SAFETY: the request has no arguments.
    unsafe { send(Request::ToolUnload, 0, 0) };
}

/// Exports other libraries' functions, each as a jump to its hook.
macro_rules! hooked {
    ($($name:ident => $hook:path,)*) => {$(
        /// # Safety
        /// As for the library's.
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!("jmp {}", sym $hook)
        }
    )*};
}

macro_rules! hooked_in_c_library {
    ($($name:ident => $($hook:ident)::+,)*) => { hooked! { $($name => c_library$(::$hook)+,)* } };
}

c_library::each_hook!(hooked_in_c_library);

hooked! {
    hsa_init => hsa::on_init,
    hsa_executable_destroy => hsa::on_destroy,
    hsa_shut_down => hsa::on_shut_down,
    hipDeviceSetLimit => hip::on_set_limit,
    hipDeviceGetLimit => hip::on_get_limit,
    amd_comgr_do_action => hiprtc::linked,
    dlsym => lookup::dlsym,
    // build.rs gives it the sanitizer's name, in the shared library alone.
    __gpupgo_asan_options => c_library::sanitizer::default_options,
}

/// Exports functions of the CUDA driver, for programs that link to it.
macro_rules! cuda_functions {
    ($($name:ident)*) => {$(
        /// # Safety
        /// As for the driver's.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
        ) -> c_int {
            static HOOK: AtomicUsize = AtomicUsize::new(0);
            let name = concat!(stringify!($name), "\0").as_bytes();
            let name = CStr::from_bytes_with_nul(name).unwrap_or_default();
            // SAFETY: the caller vouches for the arguments.
            unsafe { lookup::forward(&HOOK, name, [a, b, c, d, e, f, g, h]) }
        }
    )*};
}

// Not `cuInit`, by which programs test for a driver.
cuda_functions! {
    cuGetProcAddress cuGetProcAddress_v2
    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleUnload
    cuLibraryLoadData cuLibraryLoadFromFile cuLibraryUnload
    cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4 cuCtxDestroy_v2 cuCtxDetach
    cuCtxSetLimit cuCtxGetLimit
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
    cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2
    cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz
    cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz
    cuStreamEndCapture cuStreamEndCapture_ptsz
}

/// From 23 on, clang asks the linker for this name, to bring in LLVM's own collector. That one would
/// wrap every launch, and warn of each module that has our table in place of its own.
#[unsafe(no_mangle)]
extern "C" fn __llvm_profile_offload_register_dynamic_module() {}
