//! Copies and fills. None of them waits for a running kernel that leaves room for another.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};

use super::arguments::{Array, Out, require, required};
use super::lifetime::system;
use crate::agent::{AgentId, COPY_ENGINES};
use crate::copy_engine::Transfer;
use crate::memory::Span;
use crate::os;
use crate::signal::Signal;
use crate::status::{Error, Status};
use crate::system::System;

/// The bytes at `address`, which are the host's unless they are in device memory.
///
/// # Safety
///
/// As for [`Span::of_host`], if they are the host's.
unsafe fn any_span(system: &System, address: u64, len: u64) -> Span {
    let Some(allocation) = system
        .memory
        .find(address)
        .filter(|found| !found.pool.is_host())
    else {
        // SAFETY: passed on to the caller.
        return unsafe { Span::of_host(address, len) };
    };
    if system.is_forked_copy() {
        os::abort("the child of a fork cannot use its parent's device memory");
    }
    allocation.span(address, len).unwrap_or_else(|| {
        os::abort(format_args!(
            "the {len} bytes at {address:#x} overrun their allocation"
        ))
    })
}

pub unsafe extern "C" fn copy(to: u64, from: u64, len: u64) -> Status {
    let system = system()?;
    require(to != 0 && from != 0)?;
    if len != 0 {
        // ROCr copies to and from a GPU with a kernel.
        let ends = [to, from]
            .into_iter()
            .filter_map(|end| system.memory.find(end));
        for gpu in ends.filter_map(|end| system.gpu(end.pool.owner).ok()) {
            if !system.is_forked_copy() {
                gpu.wait_for_room();
            }
            if to % 4 != from % 4 {
                use_static_string();
            }
        }
        // SAFETY: the caller passed valid buffers.
        unsafe { any_span(&system, to, len).copy_from(&any_span(&system, from, len)) };
    }
    Ok(())
}

/// From 6.4 on, ROCr's misaligned copy reads a function's static string, which `exit` destroys
/// before it calls the handlers that were registered earlier.
fn use_static_string() {
    static MADE: Once = Once::new();
    static IS_DESTROYED: AtomicBool = AtomicBool::new(false);
    extern "C" fn destroy() {
        IS_DESTROYED.store(true, SeqCst);
    }
    MADE.call_once(|| {
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(destroy) };
    });
    if IS_DESTROYED.load(SeqCst) {
        os::abort("a misaligned hsa_memory_copy during exit would read freed memory in ROCr");
    }
}

pub extern "C" fn fill(start: u64, word: u32, count: u64) -> Status {
    let system = system()?;
    require(start != 0 && start.is_multiple_of(4))?;
    let span = system
        .memory
        .find(start)
        .and_then(|found| found.span(start, count.checked_mul(4)?));
    span.ok_or(Error::INVALID_ALLOCATION)?.fill(word);
    Ok(())
}

/// One run of bytes: its destination, source and length.
type Row = (u64, u64, u64);

/// Copies rows once the dependencies allow. A GPU's engine reaches only what its kernels can.
///
/// # Safety
///
/// If both agents are the CPU, the rows must stay valid until the copy completes.
unsafe fn submit(
    (from, to): (AgentId, AgentId),
    rows: impl Iterator<Item = Row> + Send + 'static,
    dependencies: &[u64],
    completion: u64,
) -> Status {
    let system = system()?;
    let engine = system.agent(from)?.or(system.agent(to)?).cloned();
    let dependencies = dependencies
        .iter()
        .copied()
        .map(Signal::find)
        .collect::<Result<_, _>>()?;
    let shared = Arc::clone(&system);
    let span = move |address, len| {
        let Some(gpu) = &engine else {
            // SAFETY: passed on to the caller.
            return unsafe { any_span(&shared, address, len) };
        };
        let allocation = shared.memory.reachable(gpu.id, address, len);
        allocation
            .and_then(|allocation| allocation.span(address, len))
            .unwrap_or_else(|| {
                os::abort(format_args!(
                    "{gpu}: a copy cannot reach the {len} bytes at {address:#x}"
                ))
            })
    };
    let copy = Box::new(move || {
        for (to, from, len) in rows.filter(|&(.., len)| len != 0) {
            span(to, len).copy_from(&span(from, len));
        }
    });
    let transfer = Transfer {
        dependencies,
        completion: Signal::find(completion)?,
        copy,
    };
    system.copy_engines.submit(from, to, transfer);
    Ok(())
}

/// Also `hsa_amd_memory_async_copy_on_engine`, whose further arguments only choose an engine.
pub unsafe extern "C" fn async_copy(
    to: u64,
    to_agent: AgentId,
    from: u64,
    from_agent: AgentId,
    len: u64,
    count: u32,
    dependencies: Array<u64>,
    completion: u64,
) -> Status {
    require(to != 0 && from != 0)?;
    let rows = std::iter::once((to, from, len));
    // SAFETY: `count` is the length of `dependencies`, and the caller keeps its buffers.
    unsafe {
        submit(
            (from_agent, to_agent),
            rows,
            dependencies.get(count)?,
            completion,
        )
    }
}

/// `hsa_pitched_ptr_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pitched {
    base: u64,
    pitch: u64,
    slice: u64,
}

impl Pitched {
    fn row(self, [x0, y0, z0]: [u32; 3], y: u64, z: u64) -> u64 {
        self.base
            + u64::from(x0)
            + (u64::from(y0) + y) * self.pitch
            + (u64::from(z0) + z) * self.slice
    }
}

pub extern "C" fn async_copy_rect(
    to: Option<&Pitched>,
    to_origin: Option<&[u32; 3]>,
    from: Option<&Pitched>,
    from_origin: Option<&[u32; 3]>,
    size: Option<&[u32; 3]>,
    gpu: AgentId,
    direction: u32,
    count: u32,
    dependencies: Array<u64>,
    completion: u64,
) -> Status {
    system()?.gpu(gpu)?;
    let agents = match direction {
        1 => (AgentId::CPU, gpu),
        2 => (gpu, AgentId::CPU),
        3 => (gpu, gpu),
        _ => return Err(Error::INVALID_ARGUMENT),
    };
    let (to, to_origin) = (*required(to)?, *required(to_origin)?);
    let (from, from_origin) = (*required(from)?, *required(from_origin)?);
    let [width, height, depth] = required(size)?.map(u64::from);
    let rows = (0..depth).flat_map(move |z| {
        (0..height).map(move |y| (to.row(to_origin, y, z), from.row(from_origin, y, z), width))
    });
    // SAFETY: `count` is the length of `dependencies`, and one agent is a GPU.
    unsafe { submit(agents, rows, dependencies.get(count)?, completion) }
}

/// Every engine is free, and as good as any other.
pub extern "C" fn engines(to: AgentId, from: AgentId, out: Out<u32>) -> Status {
    let system = system()?;
    system.agent(to).and(system.agent(from))?;
    out.set((1 << COPY_ENGINES) - 1)
}
