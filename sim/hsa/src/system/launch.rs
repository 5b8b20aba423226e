//! Runs one dispatch packet on the interpreter.

use std::any::Any;
use std::sync::Arc;

use gpupgo_isa::{AddressSpace, Dispatch, FaultKind, MemoryAccess, Region};

use crate::agent::Gpu;
use crate::os;
use crate::packet::{KernelDispatch, QueueError};
use crate::signal::{self, Signal};
use crate::status::Error;
use crate::system::System;
use crate::system::fault::explain;
use crate::system::queue::Queue;

pub fn run(
    system: &System,
    queue: &Queue,
    packet: &KernelDispatch,
    id: u64,
) -> Result<(), QueueError> {
    let descriptor = packet.kernel_object;
    let object = system
        .loader
        .object_at(descriptor)
        .filter(|object| object.agent == queue.gpu.id);
    let kernel = object
        .as_ref()
        .and_then(|object| Some((object, object.kernel_name(descriptor)?)));
    let Some((object, name)) = kernel else {
        let message = format!("no kernel is loaded on this GPU at {descriptor:#x}");
        return Err(QueueError::new(Error::INVALID_CODE_OBJECT, message));
    };
    packet
        .check(queue.gpu.processor.lds_size())
        .map_err(|error| {
            QueueError::new(
                error.status,
                format!("cannot launch kernel {name}: {}", error.message),
            )
        })?;

    let dispatch = Dispatch {
        descriptor,
        kernarg: packet.kernarg_address,
        packet: std::ptr::from_ref(packet) as u64,
        queue: queue.handle(),
        id,
        grid: packet.grid_size,
        workgroup: packet.workgroup_size.map(u32::from),
        group_segment_size: packet.group_segment_size,
        private_segment_size: packet.private_segment_size,
        cooperative: queue.is_cooperative(),
        cancel: &queue.stopped,
    };
    let view = KernelView {
        system,
        queue,
        packet,
    };
    let fills = i64::from(Gpu::is_filled_by(packet.grid_size));
    queue.gpu.filling_kernels.add(fills);
    let tracer = system.trace.as_ref().map(|file| {
        move |access: &MemoryAccess| {
            if let Err(error) = file.add(name, object.load_delta, access) {
                system.file_warning.call_once(|| os::report(error));
            }
        }
    });
    let outcome = (object.code).run_traced(&view, &dispatch, tracer.as_ref().map(|it| it as _));
    queue.gpu.filling_kernels.add(-fills);
    match outcome {
        Ok(stats) => system.record(name, stats),
        Err(fault) if fault.kind == FaultKind::Cancelled => {}
        Err(fault) => return Err(explain(system, object, name, &fault)),
    }
    Ok(())
}

/// What one kernel can reach: its GPU's memory, its packet and queue, and every signal.
struct KernelView<'a> {
    system: &'a System,
    queue: &'a Queue,
    packet: &'a KernelDispatch,
}

// SAFETY: an allocation or signal is kept alive by its region, and the packet and the queue, which
// are read-only, outlive the dispatch. Device and host addresses are equal or both page-aligned.
unsafe impl AddressSpace for KernelView<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        if let Some(allocation) = self.system.memory.reachable(self.queue.gpu.id, address, 1) {
            let (reach, host) = allocation.mapping();
            return Some(Region {
                start: reach.start,
                len: reach.end - reach.start,
                host: host as *mut u8,
                writable: true,
                keep_alive: Some(allocation),
            });
        }
        if let Some(signal) = Signal::at(address) {
            let region = read_only(&*signal);
            let keep_alive: Arc<dyn Any + Send + Sync> = signal;
            return Some(Region {
                writable: true,
                keep_alive: Some(keep_alive),
                ..region
            });
        }
        [read_only(self.packet), read_only(&self.queue.descriptor)]
            .into_iter()
            .find(|region| (region.start..region.start + region.len).contains(&address))
    }

    fn interrupt(&self, _payload: u32) {
        signal::wake_all();
    }
}

fn read_only<T>(value: &T) -> Region {
    let host = std::ptr::from_ref(value).cast::<u8>().cast_mut();
    let len = size_of::<T>() as u64;
    Region {
        start: host as u64,
        len,
        host,
        writable: false,
        keep_alive: None,
    }
}
