//! Waits for HIP's running kernels, which HSA has no call for.

use std::ffi::{c_int, c_uint};
use std::sync::OnceLock;

use crate::os::find_once;
use crate::os::objects::{Library, functions};

const SUCCESS: c_int = 0;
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
    }
}

impl Hip {
    pub fn loaded() -> Option<&'static Self> {
        static HIP: OnceLock<Hip> = OnceLock::new();
        find_once(&HIP, || Self::of(&Library::find("libamdhip64")?))
    }

    /// Waits on every device. HIP must have been started, or this starts it.
    pub fn wait(&self, spares_captures: bool) {
        let (mut count, mut current) = (0, 0);
        if (self.device_count)(&mut count) != SUCCESS || (self.get_device)(&mut current) != SUCCESS
        {
            return;
        }
        for _ in (0..count).filter(|&device| (self.set_device)(device) == SUCCESS) {
            let has_waited = spares_captures && self.wait_by_freeing();
            if !has_waited && (self.synchronize)() == ERROR_STREAM_CAPTURE_UNSUPPORTED {
                self.wait_by_freeing();
            }
        }
        (self.set_device)(current);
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
