//! The CUDA driver's functions that we call, in a driver that the program has loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

use crate::gpu::backend::Bypass;
use crate::gpu::stack::LIMIT_KIND;
use crate::os::log::error;
use crate::os::objects::{Library, functions};

pub const LIBRARY: &str = "libcuda.so";

pub type Status = c_int;
pub type Handle = usize;
pub type Device = c_int;
/// The driver never gives one number to two contexts, as it does handles.
pub type ContextId = u64;

pub const SUCCESS: Status = 0;
pub const ERROR_NOT_INITIALIZED: Status = 3;
const ERROR_NO_BINARY_FOR_GPU: Status = 209;
const ERROR_NOT_FOUND: Status = 500;

const STREAM_NON_BLOCKING: c_uint = 1;
const CAPTURE_MODE_RELAXED: c_int = 2;
const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
/// The multiprocessors, and the threads that each can hold.
const RESIDENT_THREADS: [c_int; 2] = [16, 39];

/// What a load made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// It lives in one context.
    Module(Handle),
    /// It has a module in every context.
    Library(Handle),
}

type GetGlobal = unsafe extern "C" fn(&mut u64, &mut usize, Handle, *const c_char) -> Status;

functions! {
    /// Handles are checked by the registry, which hands out only live ones.
    pub struct Api {
        error_name = c"cuGetErrorName": extern "C" fn(Status, &mut *const c_char) -> Status,
        device_count = c"cuDeviceGetCount": extern "C" fn(&mut c_int) -> Status,
        device_attribute = c"cuDeviceGetAttribute":
            extern "C" fn(&mut c_int, c_int, Device) -> Status,
        primary_state = c"cuDevicePrimaryCtxGetState":
            extern "C" fn(Device, &mut c_uint, &mut c_int) -> Status,
        primary_retain = c"cuDevicePrimaryCtxRetain": extern "C" fn(&mut Handle, Device) -> Status,
        primary_release = c"cuDevicePrimaryCtxRelease_v2": extern "C" fn(Device) -> Status,
        current = c"cuCtxGetCurrent": extern "C" fn(&mut Handle) -> Status,
        current_device = c"cuCtxGetDevice": extern "C" fn(&mut Device) -> Status,
        context_id = c"cuCtxGetId": extern "C" fn(Handle, &mut ContextId) -> Status,
        push = c"cuCtxPushCurrent_v2": extern "C" fn(Handle) -> Status,
        pop = c"cuCtxPopCurrent_v2": extern "C" fn(&mut Handle) -> Status,
        synchronize = c"cuCtxSynchronize": extern "C" fn() -> Status,
        get_limit = c"cuCtxGetLimit": extern "C" fn(&mut usize, c_int) -> Status,
        set_limit = c"cuCtxSetLimit": extern "C" fn(c_int, usize) -> Status,
        memory = c"cuMemGetInfo_v2": extern "C" fn(&mut usize, &mut usize) -> Status,
        exchange_capture_mode = c"cuThreadExchangeStreamCaptureMode":
            extern "C" fn(&mut c_int) -> Status,
        module_global = c"cuModuleGetGlobal_v2": GetGlobal,
        library_global = c"cuLibraryGetGlobal": GetGlobal,
        stream_create = c"cuStreamCreate": extern "C" fn(&mut Handle, c_uint) -> Status,
        stream_synchronize = c"cuStreamSynchronize": extern "C" fn(Handle) -> Status,
        stream_destroy = c"cuStreamDestroy_v2": extern "C" fn(Handle) -> Status,
        copy = c"cuMemcpyDtoHAsync_v2":
            unsafe extern "C" fn(*mut c_void, u64, usize, Handle) -> Status,
        fill = c"cuMemsetD8Async": extern "C" fn(u64, u8, usize, Handle) -> Status,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{name} ({status})")]
pub struct Failure {
    status: Status,
    name: String,
}

impl Failure {
    pub fn is_absence(&self) -> bool {
        [ERROR_NOT_FOUND, ERROR_NO_BINARY_FOR_GPU].contains(&self.status)
    }
}

impl Api {
    pub fn loaded() -> Option<Self> {
        let _unhooked = Bypass::enter();
        let api = Self::of(&Library::find(LIBRARY)?);
        if api.is_none() {
            error!("not gathering from NVIDIA GPUs: their driver is older than CUDA 12.0");
        }
        api
    }

    /// It is 0 before the driver starts and after it shuts down.
    pub fn device_count(&self) -> c_int {
        let mut count = 0;
        let status = (self.device_count)(&mut count);
        if status == SUCCESS { count } else { 0 }
    }

    /// The device's primary context, which this never creates.
    pub fn active_primary(&self, device: Device) -> Result<Option<Primary<'_>>, Failure> {
        let (mut active, mut handle) = (0, 0);
        if (self.primary_state)(device, &mut 0, &mut active) != SUCCESS || active == 0 {
            return Ok(None);
        }
        self.check((self.primary_retain)(&mut handle, device))?;
        Ok(Some(Primary {
            api: self,
            device,
            handle,
        }))
    }

    pub fn primary_id(&self, device: Device) -> Option<ContextId> {
        self.id(self.active_primary(device).ok()??.handle).ok()
    }

    /// The calling thread's context, and its device.
    pub fn current(&self) -> Option<(Handle, Device)> {
        let (mut handle, mut device) = (0, 0);
        ((self.current)(&mut handle) == SUCCESS && (self.current_device)(&mut device) == SUCCESS)
            .then_some((handle, device))
    }

    pub fn id(&self, context: Handle) -> Result<ContextId, Failure> {
        let mut id = 0;
        self.check((self.context_id)(context, &mut id))?;
        Ok(id)
    }

    pub fn enter(&self, context: Handle) -> Result<Current<'_>, Failure> {
        let id = self.id(context)?;
        self.check((self.push)(context))?;
        // In any other mode, some of our calls would spoil a capture on another thread.
        let mut capture_mode = CAPTURE_MODE_RELAXED;
        (self.exchange_capture_mode)(&mut capture_mode);
        Ok(Current {
            api: self,
            id,
            capture_mode,
        })
    }

    pub fn stack_limit(&self) -> Result<usize, Failure> {
        let mut bytes = 0;
        self.check((self.get_limit)(&mut bytes, LIMIT_KIND))?;
        Ok(bytes)
    }

    pub fn set_stack_limit(&self, bytes: usize) -> Result<(), Failure> {
        self.check((self.set_limit)(LIMIT_KIND, bytes))
    }

    /// The free memory of the thread's GPU, over the threads that this can hold at once.
    pub fn free_bytes_per_thread(&self) -> Option<usize> {
        let mut free = 0;
        self.check((self.memory)(&mut free, &mut 0)).ok()?;
        let [units, threads] = self.attributes(RESIDENT_THREADS);
        free.checked_div(usize::try_from(units * threads).ok()?)
    }

    /// Those of the thread's GPU.
    fn attributes(&self, attributes: [c_int; 2]) -> [c_int; 2] {
        let (_, device) = self.current().unwrap_or_default();
        attributes.map(|attribute| {
            let mut value = 0;
            (self.device_attribute)(&mut value, attribute, device);
            value
        })
    }

    fn check(&self, status: Status) -> Result<(), Failure> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut name = std::ptr::null();
        if (self.error_name)(status, &mut name) != SUCCESS {
            name = c"an unknown error".as_ptr();
        }
        // SAFETY: the driver's names are static C strings.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into();
        Err(Failure { status, name })
    }
}

/// A primary context, which stays until this is dropped.
pub struct Primary<'a> {
    api: &'a Api,
    device: Device,
    pub handle: Handle,
}

impl Drop for Primary<'_> {
    fn drop(&mut self) {
        (self.api.primary_release)(self.device);
    }
}

/// This thread's context, until it is dropped and the thread is as it was.
pub struct Current<'a> {
    api: &'a Api,
    id: ContextId,
    capture_mode: c_int,
}

impl Current<'_> {
    pub fn id(&self) -> ContextId {
        self.id
    }

    /// Waits for running kernels.
    pub fn wait(&self) -> Result<(), Failure> {
        self.api.check((self.api.synchronize)())
    }

    /// The address and size of a variable.
    pub fn global(&self, code: Code, name: &str) -> Result<(u64, usize), Failure> {
        let (get, handle) = match code {
            Code::Module(handle) => (self.api.module_global, handle),
            Code::Library(handle) => (self.api.library_global, handle),
        };
        let name = CString::new(name).unwrap_or_default();
        let (mut address, mut size) = (0, 0);
        // SAFETY: the name is a C string.
        let status = unsafe { get(&mut address, &mut size, handle, name.as_ptr()) };
        self.api.check(status).map(|()| (address, size))
    }

    /// The GPU's own processor.
    pub fn processor(&self) -> String {
        let [major, minor] = self.api.attributes(COMPUTE_CAPABILITY);
        format!("sm_{major}{minor}")
    }

    /// A stream that neither waits for the program's nor holds them up.
    pub fn stream(&self) -> Result<Stream<'_>, Failure> {
        let (api, mut handle) = (self.api, 0);
        api.check((api.stream_create)(&mut handle, STREAM_NON_BLOCKING))?;
        Ok(Stream { api, handle })
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        (self.api.exchange_capture_mode)(&mut self.capture_mode);
        (self.api.pop)(&mut 0);
    }
}

pub struct Stream<'a> {
    api: &'a Api,
    handle: Handle,
}

impl Stream<'_> {
    pub fn wait(&self) -> Result<(), Failure> {
        self.api.check((self.api.stream_synchronize)(self.handle))
    }

    pub fn zero(&self, address: u64, size: usize) -> Result<(), Failure> {
        let status = (self.api.fill)(address, 0, size, self.handle);
        self.api.check(status).and(self.wait())
    }

    /// The driver refuses a range that is not its own.
    pub fn copy(&self, address: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        let (to, size) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the buffer is valid for its length, and is borrowed until the copy has ended.
        let status = unsafe { (self.api.copy)(to, address, size, self.handle) };
        self.api.check(status).and(self.wait())
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        (self.api.stream_destroy)(self.handle);
    }
}
