//! Moves bytes between the host and a loaded code object.
//!
//! `hsa_memory_copy` runs a kernel, which sees all that earlier kernels wrote but needs room on the
//! GPU. A copy engine needs none, so it serves while other kernels run or hang.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use zerocopy::IntoBytes;

use super::api::{Handle, SUCCESS, Status};
use crate::os::objects::{Library, functions};

const ENGINE_LIMIT: Duration = Duration::from_secs(1);
const ENGINE_POLL: Duration = Duration::from_micros(20);

/// From 6.4 on, ROCr takes another path if the two ends differ in alignment. That path reads a
/// static string, which the exit may have destroyed.
const WORD: usize = size_of::<u64>();

pub struct Copier {
    by_kernel: unsafe extern "C" fn(u64, u64, usize) -> Status,
    engine: Option<Engine>,
}

functions! {
    struct Engine {
        lock = c"hsa_amd_memory_lock":
            unsafe extern "C" fn(*mut c_void, usize, *mut Handle, i32, &mut u64) -> Status,
        unlock = c"hsa_amd_memory_unlock": unsafe extern "C" fn(*mut c_void) -> Status,
        create_signal = c"hsa_signal_create":
            unsafe extern "C" fn(i64, u32, *const Handle, &mut Handle) -> Status,
        load_signal = c"hsa_signal_load_scacquire": unsafe extern "C" fn(Handle) -> i64,
        destroy_signal = c"hsa_signal_destroy": unsafe extern "C" fn(Handle) -> Status,
        copy = c"hsa_amd_memory_async_copy":
            unsafe extern "C" fn(u64, Handle, u64, Handle, usize, u32, usize, Handle) -> Status,
    }
}

/// The agents between which an engine copies.
#[derive(Clone, Copy)]
pub struct Route {
    pub gpu: Handle,
    pub cpu: Handle,
}

impl Copier {
    pub fn of(library: &Library) -> Option<Self> {
        Some(Self {
            // SAFETY: that is its type in `hsa.h`.
            by_kernel: unsafe { library.function(c"hsa_memory_copy")? },
            engine: Engine::of(library),
        })
    }

    /// Tries an engine first if it has a route.
    ///
    /// # Safety
    /// The source lies in a loaded code object. HSA reads any other address as host memory.
    pub unsafe fn read(
        &self,
        address: u64,
        buffer: &mut [u8],
        route: Option<Route>,
    ) -> io::Result<()> {
        // A code object starts on a page, so these bytes are in it too.
        let before = address as usize % WORD;
        let (from, size) = (address - before as u64, before + buffer.len());
        // SAFETY: the caller vouches for the source, and the words have room for it.
        let words = unsafe {
            let engine = self.engine.as_ref().zip(route);
            match engine.and_then(|(engine, route)| engine.read(from, size, route)) {
                Some(words) => words,
                None => {
                    let mut words = vec![0u64; size.div_ceil(WORD)];
                    self.copy(words.as_mut_ptr().expose_provenance() as u64, from, size)?;
                    words
                }
            }
        };
        buffer.copy_from_slice(&words.as_bytes()[before..size]);
        Ok(())
    }

    /// # Safety
    /// The bytes lie in a loaded code object, and may be zeroed.
    pub unsafe fn zero(&self, address: u64, size: usize) -> io::Result<()> {
        let zeros = vec![0u64; size / WORD + 2];
        let from = zeros.as_ptr().expose_provenance() as u64 + address % WORD as u64;
        // SAFETY: there are enough zeros, and the caller vouches for the rest.
        unsafe { self.copy(address, from, size) }
    }

    /// # Safety
    /// Both ranges are valid.
    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> io::Result<()> {
        // SAFETY: the caller vouches for them.
        match unsafe { (self.by_kernel)(to, from, size) } {
            SUCCESS => Ok(()),
            status => Err(io::Error::other(format!(
                "hsa_memory_copy returned {status:#x}"
            ))),
        }
    }
}

impl Engine {
    /// # Safety
    /// The source lies in a code object that is loaded on the route's GPU.
    unsafe fn read(&self, from: u64, size: usize, Route { gpu, cpu }: Route) -> Option<Vec<u64>> {
        static IS_STUCK: AtomicBool = AtomicBool::new(false);
        if IS_STUCK.load(Ordering::Relaxed) {
            return None;
        }
        let mut words = vec![0u64; size.div_ceil(WORD)];
        let (host, mut to, mut signal) = (words.as_mut_ptr().cast(), 0, 0);
        // SAFETY: the words stay allocated and locked, and the signal alive, until the copy ends.
        unsafe {
            if (self.lock)(host, size, null_mut(), 0, &mut to) != SUCCESS {
                return None;
            }
            let mut copied = false;
            if (self.create_signal)(1, 0, null(), &mut signal) == SUCCESS {
                let started = (self.copy)(to, cpu, from, gpu, size, 0, 0, signal) == SUCCESS;
                let start = Instant::now();
                while started && (self.load_signal)(signal) > 0 {
                    if start.elapsed() > ENGINE_LIMIT {
                        IS_STUCK.store(true, Ordering::Relaxed);
                        words.leak();
                        return None;
                    }
                    std::thread::sleep(ENGINE_POLL);
                }
                // A failed copy leaves a negative value.
                copied = started && (self.load_signal)(signal) == 0;
                (self.destroy_signal)(signal);
            }
            (self.unlock)(host);
            copied.then_some(words)
        }
    }
}
