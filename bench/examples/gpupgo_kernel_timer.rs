//! A library that CUDA's driver loads into a program, to sum each kernel's time through CUPTI.
//!
//! At exit it appends a line `NANOSECONDS NAME` for each kernel to the file in `GPUPGO_KERNEL_TIMES`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::{Mutex, OnceLock};
use std::{env, ptr};

use anyhow::{Context, Result, ensure};
use libloading::Library;

const CONCURRENT_KERNEL: u32 = 10;
const FLUSH_FORCED: u32 = 1;
const BUFFER_BYTES: usize = 8 << 20;

/// What every version of `CUpti_ActivityKernel` since CUDA 9 starts with.
#[repr(C)]
struct Kernel {
    kind: u32,
    _configuration: [u32; 3],
    start: u64,
    end: u64,
    _launch: [u64; 9],
    name: *const c_char,
}

type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

struct Cupti {
    next: unsafe extern "C" fn(*mut u8, usize, *mut *const Kernel) -> c_int,
    flush: unsafe extern "C" fn(u32) -> c_int,
    _library: Library,
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static TIMES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

#[unsafe(export_name = "InitializeInjection")]
extern "C" fn initialize() -> c_int {
    let started = start().inspect_err(|error| eprintln!("cannot time kernels: {error:#}"));
    started.is_ok().into()
}

fn start() -> Result<()> {
    let path = env::var_os("GPUPGO_CUPTI").context("GPUPGO_CUPTI is not set")?;
    // SAFETY: the library is CUPTI, and these are its functions' types.
    unsafe {
        let library = Library::new(path)?;
        let register: unsafe extern "C" fn(Request, Complete) -> c_int =
            *library.get(b"cuptiActivityRegisterCallbacks")?;
        let enable: unsafe extern "C" fn(u32) -> c_int = *library.get(b"cuptiActivityEnable")?;
        let cupti = Cupti {
            next: *library.get(b"cuptiActivityGetNextRecord")?,
            flush: *library.get(b"cuptiActivityFlushAll")?,
            _library: library,
        };
        CUPTI.get_or_init(|| cupti);
        let errors = [register(request, complete), enable(CONCURRENT_KERNEL)];
        ensure!(errors == [0, 0], "CUPTI answers {errors:?}");
        libc::atexit(finish);
    }
    Ok(())
}

unsafe extern "C" fn request(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI passes places to fill.
    unsafe {
        (*buffer, *size, *most_records) = (libc::malloc(BUFFER_BYTES).cast(), BUFFER_BYTES, 0)
    }
}

unsafe extern "C" fn complete(_: *mut c_void, _: u32, buffer: *mut u8, _: usize, filled: usize) {
    let cupti = CUPTI.get().expect("it is set before the callbacks");
    let mut times = TIMES.lock().expect("no holder panics");
    let mut record = ptr::null();
    // SAFETY: the buffer is one of `request`, and holds records of the one kind that is enabled.
    unsafe {
        while (cupti.next)(buffer, filled, &mut record) == 0 {
            if (*record).kind == CONCURRENT_KERNEL {
                let name = CStr::from_ptr((*record).name).to_string_lossy();
                *times.entry(name.into()).or_default() += (*record).end - (*record).start;
            }
        }
        libc::free(buffer.cast());
    }
}

extern "C" fn finish() {
    let cupti = CUPTI.get().expect("it is set before this is registered");
    // SAFETY: CUPTI has started.
    unsafe { (cupti.flush)(FLUSH_FORCED) };
    if let Err(error) = write() {
        eprintln!("cannot write the kernels' times: {error:#}");
    }
}

fn write() -> Result<()> {
    let path = env::var_os("GPUPGO_KERNEL_TIMES").context("GPUPGO_KERNEL_TIMES is not set")?;
    let times = TIMES.lock().expect("no holder panics");
    let lines = times.iter().map(|(name, time)| format!("{time} {name}\n"));
    let mut options = fs_err::OpenOptions::new();
    let mut file = options.create(true).append(true).open(path)?;
    Ok(file.write_all(String::from_iter(lines).as_bytes())?)
}
