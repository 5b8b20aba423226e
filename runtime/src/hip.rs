//! Waits for HIP's running kernels, which HSA has no call for.

use std::ffi::{c_int, c_void};

use crate::objects::Library;

const SUCCESS: c_int = 0;
const ERROR_STREAM_CAPTURE_IMPLICIT: c_int = 906;

/// The functions of a HIP library that the program has loaded.
pub struct Hip {
    device_count: extern "C" fn(&mut c_int) -> c_int,
    get_device: extern "C" fn(&mut c_int) -> c_int,
    set_device: extern "C" fn(c_int) -> c_int,
    synchronize: extern "C" fn() -> c_int,
    is_capturing: extern "C" fn(Option<&c_void>, &mut c_int) -> c_int,
}

impl Hip {
    pub fn loaded() -> Option<Self> {
        let library = Library::find("libamdhip64")?;
        // SAFETY: the fields have the types of `hip_runtime_api.h`.
        unsafe {
            Some(Self {
                device_count: library.function(c"hipGetDeviceCount")?,
                get_device: library.function(c"hipGetDevice")?,
                set_device: library.function(c"hipSetDevice")?,
                synchronize: library.function(c"hipDeviceSynchronize")?,
                is_capturing: library.function(c"hipStreamIsCapturing")?,
            })
        }
    }

    /// Waits on every device. HIP must have been started, or this starts it.
    pub fn wait(&self) {
        let (mut count, mut current) = (0, 0);
        if (self.device_count)(&mut count) != SUCCESS || (self.get_device)(&mut current) != SUCCESS
        {
            return;
        }
        let devices = || (0..count).filter(|&device| (self.set_device)(device) == SUCCESS);
        // A wait on any device would spoil a graph that the program is capturing.
        if !devices().any(|_| (self.is_capturing)(None, &mut 0) == ERROR_STREAM_CAPTURE_IMPLICIT) {
            for _ in devices() {
                (self.synchronize)();
            }
        }
        (self.set_device)(current);
    }
}
