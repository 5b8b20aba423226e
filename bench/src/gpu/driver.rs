//! The calls that CUDA's driver and HIP share, found by name in whichever library is there.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use anyhow::{Context, Result, bail};
use libloading::Library;

use crate::toolchain::Vendor;

pub type Handle = *mut c_void;
pub type Status = c_int;

/// Opens a library for good: neither vendor's can be unloaded safely.
pub fn open(name: impl AsRef<std::ffi::OsStr>) -> Result<&'static Library> {
    // SAFETY: only the vendors' runtimes are opened, whose initialisers ask nothing of us.
    Ok(Box::leak(Box::new(unsafe { Library::new(name) }?)))
}

/// # Safety
/// `T` must be the function's type.
pub unsafe fn function<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type, and the library is never closed.
    Ok(*unsafe { library.get::<T>(name.as_bytes()) }?)
}

macro_rules! driver {
    ($($field:ident = $cuda:literal | $hip:literal ($($parameter:ty),*);)+) => {
        pub struct Driver {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)+
        }

        impl Driver {
            pub fn new(library: &'static Library, vendor: Vendor) -> Result<Self> {
                let name = |cuda, hip| if vendor == Vendor::Nvidia { cuda } else { hip };
                // SAFETY: the types below are those of cuda.h and hip_runtime_api.h.
                Ok(unsafe { Self { $($field: function(library, name($cuda, $hip))?,)+ } })
            }
        }
    };
}

driver! {
    init = "cuInit" | "hipInit" (c_uint);
    error_name = "cuGetErrorName" | "hipDrvGetErrorName" (Status, *mut *const c_char);
    device_name = "cuDeviceGetName" | "hipDeviceGetName" (*mut u8, c_int, c_int);
    synchronize = "cuStreamSynchronize" | "hipStreamSynchronize" (Handle);
    allocate = "cuMemAlloc_v2" | "hipMalloc" (*mut u64, usize);
    free = "cuMemFree_v2" | "hipFree" (u64);
    fill = "cuMemsetD8_v2" | "hipMemsetD8" (u64, u8, usize);
    upload = "cuMemcpyHtoD_v2" | "hipMemcpyHtoD" (u64, *const u8, usize);
    download = "cuMemcpyDtoH_v2" | "hipMemcpyDtoH" (*mut u8, u64, usize);
    load = "cuModuleLoadData" | "hipModuleLoadData" (*mut Handle, *const u8);
    kernel = "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Handle, Handle, *const c_char);
    global = "cuModuleGetGlobal_v2" | "hipModuleGetGlobal"
        (*mut u64, *mut usize, Handle, *const c_char);
    launch = "cuLaunchKernel" | "hipModuleLaunchKernel"
        (Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, *mut Handle);
    call_host = "cuLaunchHostFunc" | "hipLaunchHostFunc" (Handle, extern "C" fn(Handle), Handle);
    create_event = "cuEventCreate" | "hipEventCreateWithFlags" (*mut Handle, c_uint);
    destroy_event = "cuEventDestroy_v2" | "hipEventDestroy" (Handle);
    record = "cuEventRecord" | "hipEventRecord" (Handle, Handle);
    elapsed = "cuEventElapsedTime" | "hipEventElapsedTime" (*mut f32, Handle, Handle);
}

impl Driver {
    pub fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the call leaves the pointer null, or points it at a static string.
        let name = unsafe {
            (self.error_name)(status, &mut name);
            if name.is_null() {
                c""
            } else {
                CStr::from_ptr(name)
            }
        };
        bail!("{action} failed: error {status} {}", name.to_string_lossy())
    }

    /// Makes the first NVIDIA GPU current, and returns its architecture.
    pub fn start_cuda(&self, library: &'static Library) -> Result<String> {
        const CAPABILITY_MAJOR: c_int = 75;
        const CAPABILITY_MINOR: c_int = 76;
        type Retain = unsafe extern "C" fn(*mut Handle, c_int) -> Status;
        type SetCurrent = unsafe extern "C" fn(Handle) -> Status;
        type Attribute = unsafe extern "C" fn(*mut c_int, c_int, c_int) -> Status;
        let (mut context, mut major, mut minor) = (ptr::null_mut(), 0, 0);
        // SAFETY: the types are those of cuda.h, and each call writes to one local.
        unsafe {
            let retain: Retain = function(library, "cuDevicePrimaryCtxRetain")?;
            let set_current: SetCurrent = function(library, "cuCtxSetCurrent")?;
            let attribute: Attribute = function(library, "cuDeviceGetAttribute")?;
            self.check("making a context", retain(&mut context, 0))?;
            self.check("using the context", set_current(context))?;
            for (value, which) in [
                (&mut major, CAPABILITY_MAJOR),
                (&mut minor, CAPABILITY_MINOR),
            ] {
                self.check("asking for the architecture", attribute(value, which, 0))?;
            }
        }
        Ok(format!("sm_{major}{minor}"))
    }

    /// The first AMD GPU's processor.
    pub fn hip_architecture(&self, library: &'static Library) -> Result<String> {
        /// Of `gcnArchName` in `hipDeviceProp_tR0600`, which has 1,472 bytes.
        const NAME_OFFSET: usize = 1160;
        type Properties = unsafe extern "C" fn(*mut u64, c_int) -> Status;
        let mut properties = [0u64; 256];
        // SAFETY: the type is that of hip_runtime_api.h, and the buffer exceeds the structure.
        let status = unsafe {
            let query: Properties = function(library, "hipGetDevicePropertiesR0600")?;
            query(properties.as_mut_ptr(), 0)
        };
        self.check("asking for the architecture", status)?;
        let name = &zerocopy::IntoBytes::as_bytes(&properties)[NAME_OFFSET..];
        let name = name.split(|byte| b":\0".contains(byte)).next();
        Ok(String::from_utf8_lossy(name.context("the GPU has no architecture")?).into())
    }
}
