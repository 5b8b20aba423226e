//! The CUDA driver's functions that we call, in a driver that the program has loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fmt;

use crate::gpu::backend::Bypass;
use crate::os::log::error;
use crate::os::objects::Library;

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

/// What a load made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// It lives in one context.
    Module(Handle),
    /// It has a module in every context.
    Library(Handle),
}

type GetGlobal = unsafe extern "C" fn(&mut u64, &mut usize, Handle, *const c_char) -> Status;

/// Handles are checked by the registry, which hands out only live ones.
pub struct Api {
    error_name: extern "C" fn(Status, &mut *const c_char) -> Status,
    device_count: extern "C" fn(&mut c_int) -> Status,
    device_attribute: extern "C" fn(&mut c_int, c_int, Device) -> Status,
    primary_state: extern "C" fn(Device, &mut c_uint, &mut c_int) -> Status,
    primary_retain: extern "C" fn(&mut Handle, Device) -> Status,
    primary_release: extern "C" fn(Device) -> Status,
    current: extern "C" fn(&mut Handle) -> Status,
    current_device: extern "C" fn(&mut Device) -> Status,
    context_id: extern "C" fn(Handle, &mut ContextId) -> Status,
    push: extern "C" fn(Handle) -> Status,
    pop: extern "C" fn(&mut Handle) -> Status,
    synchronize: extern "C" fn() -> Status,
    exchange_capture_mode: extern "C" fn(&mut c_int) -> Status,
    module_global: GetGlobal,
    library_global: GetGlobal,
    stream_create: extern "C" fn(&mut Handle, c_uint) -> Status,
    stream_synchronize: extern "C" fn(Handle) -> Status,
    stream_destroy: extern "C" fn(Handle) -> Status,
    copy: unsafe extern "C" fn(*mut c_void, u64, usize, Handle) -> Status,
    fill: Option<extern "C" fn(u64, u8, usize, Handle) -> Status>,
}

#[derive(Debug)]
pub struct Failure {
    status: Status,
    name: String,
}

impl Failure {
    pub fn is_absence(&self) -> bool {
        [ERROR_NOT_FOUND, ERROR_NO_BINARY_FOR_GPU].contains(&self.status)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.name, self.status)
    }
}

impl std::error::Error for Failure {}

impl Api {
    pub fn loaded() -> Option<Self> {
        let _unhooked = Bypass::enter();
        let api = Self::of(&Library::find(LIBRARY)?);
        if api.is_none() {
            error!("not gathering from NVIDIA GPUs: their driver is older than CUDA 12.0");
        }
        api
    }

    fn of(library: &Library) -> Option<Self> {
        // SAFETY: the fields have the types of `cuda.h`.
        unsafe {
            Some(Self {
                error_name: library.function(c"cuGetErrorName")?,
                device_count: library.function(c"cuDeviceGetCount")?,
                device_attribute: library.function(c"cuDeviceGetAttribute")?,
                primary_state: library.function(c"cuDevicePrimaryCtxGetState")?,
                primary_retain: library.function(c"cuDevicePrimaryCtxRetain")?,
                primary_release: library.function(c"cuDevicePrimaryCtxRelease_v2")?,
                current: library.function(c"cuCtxGetCurrent")?,
                current_device: library.function(c"cuCtxGetDevice")?,
                context_id: library.function(c"cuCtxGetId")?,
                push: library.function(c"cuCtxPushCurrent_v2")?,
                pop: library.function(c"cuCtxPopCurrent_v2")?,
                synchronize: library.function(c"cuCtxSynchronize")?,
                exchange_capture_mode: library.function(c"cuThreadExchangeStreamCaptureMode")?,
                module_global: library.function(c"cuModuleGetGlobal_v2")?,
                library_global: library.function(c"cuLibraryGetGlobal")?,
                stream_create: library.function(c"cuStreamCreate")?,
                stream_synchronize: library.function(c"cuStreamSynchronize")?,
                stream_destroy: library.function(c"cuStreamDestroy_v2")?,
                copy: library.function(c"cuMemcpyDtoHAsync_v2")?,
                fill: library.function(c"cuMemsetD8Async"),
            })
        }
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
        let (_, device) = self.api.current().unwrap_or_default();
        let [major, minor] = COMPUTE_CAPABILITY.map(|attribute| {
            let mut value = 0;
            (self.api.device_attribute)(&mut value, attribute, device);
            value
        });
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
        let fill = self.api.fill;
        let status = fill.map_or(ERROR_NOT_FOUND, |fill| fill(address, 0, size, self.handle));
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
