//! Has the kernels that a program compiles with hiprtc counted.
//!
//! hiprtc gives each compile to comgr, with its files and options, in one call. The hook on that
//! call adds the plugin's flags. comgr would compile temporary copies of the files, so the hook
//! stores them beside the profiles and has those included. If anything fails, the compile is made
//! as the program asked.

mod comgr;
mod plugin;
mod sources;

use std::env;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gpupgo_format::host::HIPRTC_VARIABLE;

use self::comgr::{Action, Comgr, DoAction, Handle, Status};
use crate::files::{binaries, host};
use crate::os::log::error;
use crate::os::objects::{Library, Next};

pub const FUNCTION: &CStr = c"amd_comgr_do_action";

/// Tells hiprtc's compiles from those of HIP's own kernels.
const MARK: &CStr = c"-D__HIPCC_RTC__";

/// A compile with an option that starts so has made its own choice.
const OWN_CHOICE: [&str; 3] = ["-fprofile", "-fno-profile", "-fno-coverage"];

/// The function that [`looked_up`] stands for.
static LOOKED_UP: AtomicUsize = AtomicUsize::new(0);

/// Replaces the address that `dlsym` found for [`FUNCTION`] by its hook's.
pub fn redirect(address: &mut usize) {
    if env::var_os(HIPRTC_VARIABLE).is_none() {
        return;
    }
    match LOOKED_UP.compare_exchange(0, *address, Relaxed, Relaxed) {
        Err(first) if first != *address => say_uncounted("the process has a second comgr"),
        _ => {
            Library::holding(*address);
            *address = looked_up as DoAction as usize;
        }
    }
}

unsafe extern "C" fn looked_up(kind: u32, info: Handle, input: Handle, result: Handle) -> Status {
    // SAFETY: `redirect` stored the function before it gave out this one.
    unsafe { perform(LOOKED_UP.load(Relaxed), kind, [info, input, result]) }
}

/// Serves a call that was linked to our export.
///
/// # Safety
/// The handles are those of the comgr that the program has loaded.
pub unsafe extern "C" fn linked(kind: u32, info: Handle, input: Handle, result: Handle) -> Status {
    // It is not kept, as the program may close comgr and open another.
    let next = Next::new(comgr::LIBRARY, FUNCTION).address();
    // SAFETY: it is that comgr's function, or a hook on it.
    next.map_or(comgr::ERROR, |it| unsafe {
        perform(it, kind, [info, input, result])
    })
}

/// # Safety
/// `next` is the address of a [`FUNCTION`], and the other arguments suit it.
unsafe fn perform(next: usize, kind: u32, [info, input, result]: [Handle; 3]) -> Status {
    let action = Action {
        kind,
        info,
        input,
        result,
    };
    // SAFETY: the caller vouches for both.
    let as_asked = || unsafe { action.call(next) };
    let Some(flags) = env::var_os(HIPRTC_VARIABLE) else {
        return as_asked();
    };
    // SAFETY: as above.
    let Some(comgr) = (unsafe { Comgr::of(next, action) }) else {
        return as_asked();
    };
    let options = comgr.options().unwrap_or_default();
    if !options.iter().any(|it| **it == *MARK) || options.iter().any(is_own_choice) {
        return as_asked();
    }
    let flags = flags.into_vec();
    let flags = flags.split(|&byte| byte == b'\n').flat_map(CString::new);
    let Err(cause) = compile_counted(&comgr, flags.collect(), &options) else {
        return comgr::SUCCESS;
    };
    let status = as_asked();
    // A source that is at fault is the program's to report.
    if status == comgr::SUCCESS {
        say_uncounted(&cause);
    }
    status
}

fn is_own_choice(option: &CString) -> bool {
    (OWN_CHOICE.iter()).any(|start| option.as_bytes().starts_with(start.as_bytes()))
}

fn compile_counted(
    comgr: &Comgr,
    mut flags: Vec<CString>,
    options: &[CString],
) -> Result<(), String> {
    static PLUGIN: OnceLock<Result<(), String>> = OnceLock::new();

    let list = binaries::list().ok_or("their source is kept only with `gpupgo run --out`")?;
    if host::counts_blocks() {
        return Err("the program was built with --generate, and they can take no profile".into());
    }
    let is_late = |option: &CString| {
        let option = option.to_string_lossy();
        option == "-disable-llvm-passes" || option.contains("amdgcnspirv")
    };
    if options.iter().any(is_late) {
        return Err("their compile runs none of LLVM's passes".into());
    }
    (PLUGIN.get_or_init(|| plugin::load(comgr.library(), &flags))).clone()?;

    let files = comgr.files().ok_or("comgr does not show their source")?;
    let stored = sources::store(&list, files)
        .map_err(|cause| format!("cannot keep their source in {}: {cause}", list.display()))?;
    comgr::stop_caching();
    flags.extend(stored.options);
    flags.extend_from_slice(options);
    comgr
        .compile(&stored.files, &flags, options)
        .map_err(|log| {
            let error = log.lines().find(|line| line.contains("error"));
            let error = error.unwrap_or("comgr gave no reason");
            format!("they do not compile with counters: {error}")
        })
}

fn say_uncounted(cause: &str) {
    error!("kernels from hiprtc are not counted: {cause}");
}
