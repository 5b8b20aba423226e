//! Waits for HIP's running kernels, and sets its stack limit. HSA has no call for either.

use std::ffi::{CStr, c_int, c_uint};
use std::sync::OnceLock;
use std::time::Duration;

use super::stack::{LIMIT_KIND, StackLimit};
use crate::os::find_once;
use crate::os::objects::{self, Library, functions};

pub const LIBRARY: &str = "libamdhip64";

pub const SUCCESS: c_int = 0;
pub const ERROR_NOT_INITIALIZED: c_int = 3;
const ERROR_STREAM_CAPTURE_UNSUPPORTED: c_int = 900;
const CAPTURE_MODE_RELAXED: c_int = 2;

functions! {
    /// The functions of a HIP library that the program has loaded.
    pub struct Hip {
        device_count = c"hipGetDeviceCount": extern "C" fn(&mut c_int) -> c_int,
        get_device = c"hipGetDevice": extern "C" fn(&mut c_int) -> c_int,
        set_device = c"hipSetDevice": extern "C" fn(c_int) -> c_int,
        synchronize = c"hipDeviceSynchronize": extern "C" fn() -> c_int,
        exchange_capture_mode = c"hipThreadExchangeStreamCaptureMode":
            extern "C" fn(&mut c_int) -> c_int,
        host_allocate = c"hipHostMalloc": extern "C" fn(&mut usize, usize, c_uint) -> c_int,
        host_free = c"hipHostFree": extern "C" fn(usize) -> c_int,
        get_limit = c"hipDeviceGetLimit": extern "C" fn(&mut usize, c_int) -> c_int,
        set_limit = c"hipDeviceSetLimit": extern "C" fn(c_int, usize) -> c_int,
        peek_error = c"hipPeekAtLastError": extern "C" fn() -> c_int,
        take_error = c"hipGetLastError": extern "C" fn() -> c_int,
    }
}

/// HIP keeps the sizes of a `<<<>>>` launch in a thread's `std::deque`, which `exit` destroys first.
/// A static destructor that launches still writes to its block, so none of our data may land there.
pub fn hold_freed_blocks() {
    const DEQUE_BLOCK: usize = 512;
    static HELD: OnceLock<[Vec<u8>; 16]> = OnceLock::new();
    HELD.get_or_init(|| std::array::from_fn(|_| Vec::with_capacity(DEQUE_BLOCK)));
}

impl Hip {
    pub fn loaded() -> Option<&'static Self> {
        static HIP: OnceLock<Hip> = OnceLock::new();
        find_once(&HIP, || Self::of(&Library::find(LIBRARY)?))
    }

    /// The calling thread's.
    pub fn device(&self) -> Option<c_int> {
        let mut device = 0;
        ((self.get_device)(&mut device) == SUCCESS).then_some(device)
    }

    /// Makes each device the thread's in turn. HIP must have been started, or this starts it.
    pub fn on_each_device(&self, work: impl FnMut(c_int)) {
        let mut count = 0;
        if (self.device_count)(&mut count) == SUCCESS
            && let Some(current) = self.device()
        {
            let devices = (0..count).filter(|&device| (self.set_device)(device) == SUCCESS);
            devices.for_each(work);
            (self.set_device)(current);
        }
    }

    pub fn wait(&self, spares_captures: bool) {
        self.on_each_device(|_| {
            let has_waited = spares_captures && self.wait_by_freeing();
            if !has_waited && (self.synchronize)() == ERROR_STREAM_CAPTURE_UNSUPPORTED {
                self.wait_by_freeing();
            }
        });
    }

    /// `hipDeviceSynchronize` spoils every capture, and HIP cannot be asked whether there is one.
    /// Freeing memory waits for the device too, and in the relaxed mode leaves captures alone.
    fn wait_by_freeing(&self) -> bool {
        let (mut mode, mut memory) = (CAPTURE_MODE_RELAXED, 0);
        (self.exchange_capture_mode)(&mut mode);
        let waited = (self.host_allocate)(&mut memory, 1, 0) == SUCCESS
            && (self.host_free)(memory) == SUCCESS;
        (self.exchange_capture_mode)(&mut mode);
        waited
    }
}

impl StackLimit for Hip {
    fn get(&self) -> Option<usize> {
        let mut bytes = 0;
        ((self.get_limit)(&mut bytes, LIMIT_KIND) == SUCCESS).then_some(bytes)
    }

    fn set(&self, bytes: usize) -> bool {
        let had_error = (self.peek_error)() != SUCCESS;
        let is_taken = (self.set_limit)(LIMIT_KIND, bytes) == SUCCESS;
        // From HIP 7 on, an error outlasts later calls.
        if !is_taken && !had_error {
            (self.take_error)();
        }
        is_taken
    }
}

/// Stops each thread of a dying process at its next call of HIP, where it has none of HIP's locks.
/// A loop of launches and copies is otherwise outside them only for moments.
pub fn stop_callers() {
    extern "C" fn stop() {
        std::thread::sleep(Duration::from_secs(20));
        // SAFETY: it has no preconditions. The program has blocked or ignored the delayed signal.
        unsafe { libc::raise(libc::SIGKILL) };
    }
    let is_hips = |name: &CStr| matches!(name.to_bytes(), [b'h', b'i', b'p', b'A'..=b'Z', ..]);
    let hook_of = |name: &_| is_hips(name).then_some(stop as *const () as usize);
    // SAFETY: a function that never returns suits any caller.
    let _ = unsafe { objects::rebind(|it| it.needs(LIBRARY), hook_of) };
}
