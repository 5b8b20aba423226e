//! The first GPU of either vendor, behind a safe interface. All work is on the default stream.

mod driver;

use std::ffi::{CStr, CString};
use std::time::Duration;
use std::{io, ptr, thread};

use anyhow::{Context, Result, anyhow};
use gpupgo_format::module::Memory;

use self::driver::{Driver, Handle, Status};
use crate::toolchain::{self, Vendor};
use crate::workload::Shape;

const STREAM: Handle = ptr::null_mut();

type HsaCopy = unsafe extern "C" fn(*mut u8, u64, usize) -> Status;

pub struct Gpu {
    pub name: String,
    pub architecture: String,
    driver: Driver,
    /// HIP copies from a module's memory only by exported symbol; HSA does by address.
    hsa_copy: Option<HsaCopy>,
}

/// It stays loaded until the process ends.
#[derive(Clone, Copy)]
pub struct Module(Handle);

#[derive(Clone, Copy)]
pub struct Function(Handle);

pub struct Buffer<'a> {
    gpu: &'a Gpu,
    pub address: u64,
    pub size: usize,
}

pub struct Event<'a> {
    gpu: &'a Gpu,
    handle: Handle,
}

/// Calls the driver and checks the status.
macro_rules! call {
    ($gpu:expr, $function:ident($($argument:expr),*)) => {{
        let driver = &$gpu.driver;
        // SAFETY: handles come from this driver, and host pointers from references whose lengths
        // go with them. The driver checks device addresses.
        let status = unsafe { (driver.$function)($($argument),*) };
        driver.check(stringify!($function), status)
    }};
}

impl Gpu {
    /// Prefers AMD's, so that the simulator is chosen wherever it is loaded.
    pub fn open() -> Result<Self> {
        Self::open_by(Vendor::Amd).or_else(|hip| {
            Self::open_by(Vendor::Nvidia)
                .map_err(|cuda| anyhow!("There is no GPU. HIP: {hip:#}. CUDA: {cuda:#}."))
        })
    }

    fn open_by(vendor: Vendor) -> Result<Self> {
        let library = match (vendor, toolchain::setting("ROCM_PATH")) {
            (Vendor::Nvidia, _) => driver::open("libcuda.so.1")?,
            (Vendor::Amd, Ok(rocm)) => driver::open(rocm.join("lib/libamdhip64.so"))
                .or_else(|_| driver::open("libamdhip64.so"))?,
            (Vendor::Amd, Err(_)) => driver::open("libamdhip64.so")?,
        };
        let mut gpu = Self {
            name: String::new(),
            architecture: String::new(),
            driver: Driver::new(library, vendor)?,
            hsa_copy: None,
        };
        call!(gpu, init(0))?;
        if vendor == Vendor::Nvidia {
            gpu.architecture = gpu.driver.start_cuda(library)?;
        } else {
            gpu.architecture = gpu.driver.hip_architecture(library)?;
            // SAFETY: the type is that of hsa.h. The search takes in HIP's dependencies.
            gpu.hsa_copy = Some(unsafe { driver::function(library, "hsa_memory_copy") }?);
        }
        let mut name = [0; 256];
        call!(gpu, device_name(name.as_mut_ptr(), 255, 0))?;
        gpu.name = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into();
        Ok(gpu)
    }

    pub fn load(&self, image: Vec<u8>) -> Result<Module> {
        // A driver may load lazily, and so read the image later.
        let (mut module, image) = (ptr::null_mut(), image.leak());
        call!(self, load(&mut module, image.as_ptr()))?;
        Ok(Module(module))
    }

    pub fn function(&self, module: Module, name: &str) -> Result<Function> {
        let (mut function, symbol) = (ptr::null_mut(), CString::new(name)?);
        call!(self, kernel(&mut function, module.0, symbol.as_ptr()))
            .with_context(|| format!("cannot find {name}"))?;
        Ok(Function(function))
    }

    /// A variable's address and size.
    pub fn global(&self, module: Module, name: &str) -> Result<(u64, usize)> {
        let (mut address, mut size, symbol) = (0, 0, CString::new(name)?);
        call!(
            self,
            global(&mut address, &mut size, module.0, symbol.as_ptr())
        )
        .with_context(|| format!("cannot find {name}"))?;
        Ok((address, size))
    }

    pub fn allocate(&self, size: usize) -> Result<Buffer<'_>> {
        let mut address = 0;
        call!(self, allocate(&mut address, size))?;
        Ok(Buffer {
            gpu: self,
            address,
            size,
        })
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer<'_>> {
        let buffer = self.allocate(bytes.len())?;
        call!(self, upload(buffer.address, bytes.as_ptr(), bytes.len()))?;
        Ok(buffer)
    }

    /// Starts a kernel, which must have a parameter for each of `arguments`, and no more. One of
    /// 32 bits is the low half of its word.
    pub fn launch(&self, function: Function, shape: Shape, arguments: &[u64]) -> Result<()> {
        let pointer = |word: &u64| ptr::from_ref(word).cast_mut().cast();
        let mut pointers: Vec<Handle> = arguments.iter().map(pointer).collect();
        let ([columns, rows], [width, height]) = (shape.grid(), shape.block);
        let (kernel, list, extra) = (function.0, pointers.as_mut_ptr(), ptr::null_mut());
        call!(
            self,
            launch(
                kernel, columns, rows, 1, width, height, 1, 0, STREAM, list, extra
            )
        )
    }

    /// Holds the stream for a moment, so that the launches that follow are all queued before the
    /// first starts, and the host's speed is not what is timed.
    pub fn pause(&self) -> Result<()> {
        extern "C" fn sleep(_: Handle) {
            thread::sleep(Duration::from_millis(2));
        }
        call!(self, call_host(STREAM, sleep, ptr::null_mut()))
    }

    pub fn synchronize(&self) -> Result<()> {
        call!(self, synchronize(STREAM))
    }

    pub fn event(&self) -> Result<Event<'_>> {
        let mut handle = ptr::null_mut();
        call!(self, create_event(&mut handle, 0))?;
        Ok(Event { gpu: self, handle })
    }
}

impl Memory for Gpu {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (start, size) = (buffer.as_mut_ptr(), buffer.len());
        let Some(copy) = self.hsa_copy else {
            return call!(self, download(start, address, size)).map_err(io::Error::other);
        };
        // SAFETY: the buffer has that size, and the address is from a table that we compiled.
        match unsafe { copy(start, address, size) } {
            0 => Ok(()),
            status => Err(io::Error::other(format!("HSA error {status:#x}"))),
        }
    }
}

impl Buffer<'_> {
    pub fn fill(&self, byte: u8) -> Result<()> {
        call!(self.gpu, fill(self.address, byte, self.size))?;
        self.gpu.synchronize()
    }

    pub fn download(&self, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.resize(self.size, 0);
        call!(
            self.gpu,
            download(bytes.as_mut_ptr(), self.address, self.size)
        )
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // This fails only after an earlier fault, which is the one to report.
        let _ = call!(self.gpu, free(self.address));
    }
}

impl Event<'_> {
    pub fn record(&self) -> Result<()> {
        call!(self.gpu, record(self.handle, STREAM))
    }

    pub fn microseconds_since(&self, earlier: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        call!(
            self.gpu,
            elapsed(&mut milliseconds, earlier.handle, self.handle)
        )?;
        Ok(f64::from(milliseconds) * 1000.0)
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        let _ = call!(self.gpu, destroy_event(self.handle));
    }
}
