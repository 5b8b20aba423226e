//! A queue: a ring of packets, and the thread that works through them one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};

use gpupgo_isa::{PRIVATE_APERTURE, SHARED_APERTURE};

use crate::agent::{COMPUTE_UNITS, Gpu, WAVES_PER_COMPUTE_UNIT};
use crate::os;
use crate::packet::{INVALID, Packet, QueueError, Work};
use crate::signal::{self, Signal};
use crate::status::Error;
use crate::system::System;
use crate::system::launch;

/// The last of the kinds of queue.
pub const COOPERATIVE: u32 = 2;

/// `amd_queue_t`, which the program and its kernels use directly. Its address is its handle.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Descriptor {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: u64,
    size: u64,
    id: u64,
    reserved1: [u64; 2],
    pub write_index: AtomicU64,
    shared_aperture_high: u32,
    private_aperture_high: u32,
    max_compute_unit: u32,
    max_wave: u32,
    reserved2: [u64; 6],
    pub read_index: AtomicU64,
    reserved3: [u64; 15],
}

#[derive(Default)]
#[repr(C, align(64))]
struct Slot([AtomicU32; 16]);

/// Told the status and the queue's handle when a queue halts.
pub type ErrorCallback = Box<dyn Fn(Error, u64) + Send + Sync>;

pub struct Queue {
    pub descriptor: Descriptor,
    pub gpu: Gpu,
    /// Once set, the running kernel is killed and no packet follows.
    pub stopped: AtomicBool,
    ring: Box<[Slot]>,
    doorbell: Arc<Signal>,
    on_error: Option<ErrorCallback>,
    /// Becomes 1 when the thread has ended.
    finished: Signal,
}

impl Queue {
    pub fn start(
        system: Arc<System>,
        gpu: Gpu,
        kind: u32,
        size: u32,
        on_error: Option<ErrorCallback>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        const KERNEL_DISPATCH: u32 = 1;
        let ring: Box<[Slot]> = (0..size).map(|_| Slot::default()).collect();
        ring.iter()
            .for_each(|slot| slot.0[0].store(INVALID.into(), SeqCst));
        let doorbell = Signal::create_doorbell();
        let queue = Arc::new(Self {
            descriptor: Descriptor {
                kind,
                features: KERNEL_DISPATCH,
                ring: ring.as_ptr() as u64,
                doorbell: doorbell.handle(),
                size: size.into(),
                id: NEXT_ID.fetch_add(1, SeqCst),
                shared_aperture_high: (SHARED_APERTURE >> 32) as u32,
                private_aperture_high: (PRIVATE_APERTURE >> 32) as u32,
                max_compute_unit: COMPUTE_UNITS - 1,
                max_wave: WAVES_PER_COMPUTE_UNIT - 1,
                ..Descriptor::default()
            },
            gpu,
            stopped: AtomicBool::new(false),
            ring,
            doorbell,
            on_error,
            finished: Signal::default(),
        });
        let served = Arc::clone(&queue);
        os::spawn(move || {
            let result = served.serve(&system);
            served.finished.store(1);
            if let Err(error) = result {
                served.halt(&system, &error);
            }
        });
        queue
    }

    pub fn handle(&self) -> u64 {
        &raw const self.descriptor as u64
    }

    pub fn is_cooperative(&self) -> bool {
        self.descriptor.kind == COOPERATIVE
    }

    /// Kills what is running and drops what is queued, as ROCr does.
    pub fn stop(&self, system: &System) {
        self.stopped.store(true, SeqCst);
        self.doorbell.add(0);
        if !system.is_forked_copy() {
            signal::wait([&self.finished], || self.finished.load() == 1);
        }
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    fn serve(&self, system: &System) -> Result<(), QueueError> {
        for index in 0u64.. {
            let slot = &self.ring[index as usize % self.ring.len()].0;
            self.wait(&[], || {
                self.doorbell.load() >= index as i64 && slot[0].load(SeqCst) as u8 != INVALID
            });
            if self.is_stopped() {
                break;
            }
            let packet = Packet::parse(slot.each_ref().map(|word| word.load(SeqCst)))?;
            // A slot may be released as soon as its packet is launched, so the read index never
            // shows that work has finished.
            slot[0].store(INVALID.into(), SeqCst);
            self.descriptor.read_index.store(index + 1, SeqCst);

            let completion = Some(packet.completion_signal).filter(|&handle| handle != 0);
            let completion = completion.map(named_signal).transpose()?;
            let start_time = os::now();
            self.perform(system, &packet.work, index)?;
            if let Some(completion) = completion.filter(|_| !self.is_stopped()) {
                completion.complete(start_time);
            }
        }
        Ok(())
    }

    fn perform(&self, system: &System, work: &Work, index: u64) -> Result<(), QueueError> {
        match work {
            Work::Dispatch(dispatch) => launch::run(system, self, dispatch, index)?,
            Work::BarrierAnd(handles) => {
                for &handle in handles {
                    let signal = named_signal(handle)?;
                    self.wait(&[&signal], || signal.load() == 0);
                }
            }
            Work::BarrierOr(handles) => {
                let signals = handles.iter().copied().map(named_signal);
                let signals = signals.collect::<Result<Vec<_>, _>>()?;
                let signals: Vec<&Signal> = signals.iter().map(Arc::as_ref).collect();
                self.wait(&signals, || signals.iter().any(|signal| signal.load() == 0));
            }
            Work::BarrierValue {
                signal,
                mask,
                condition,
            } => {
                let signal = named_signal(*signal)?;
                self.wait(&[&signal], || condition.holds(signal.load() & mask));
            }
        }
        Ok(())
    }

    fn wait(&self, signals: &[&Signal], ready: impl Fn() -> bool) {
        let signals = signals.iter().copied().chain([&*self.doorbell]);
        signal::wait(signals, || self.is_stopped() || ready());
    }

    /// Aborts the process, unless the program has a callback that chooses otherwise.
    fn halt(&self, system: &System, error: &QueueError) {
        os::report(format_args!("{}: {}", self.gpu, error.message));
        match (error.page_fault, &self.on_error) {
            (Some(address), _) => system.page_fault(self.gpu.id, address),
            (None, Some(callback)) => callback(error.status, self.handle()),
            (None, None) => std::process::abort(),
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = Signal::destroy(self.doorbell.handle());
    }
}

fn named_signal(handle: u64) -> Result<Arc<Signal>, QueueError> {
    Signal::find(handle).map_err(|status| QueueError {
        status,
        message: format!("a packet names {handle:#x}, which is not a live signal"),
        page_fault: Some(handle),
    })
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn the_layout_is_amd_queue_t() {
        assert_eq!(size_of::<Descriptor>(), 256);
        assert_eq!(offset_of!(Descriptor, id), 32);
        assert_eq!(offset_of!(Descriptor, write_index), 56);
        assert_eq!(offset_of!(Descriptor, shared_aperture_high), 64);
        assert_eq!(offset_of!(Descriptor, read_index), 128);
    }
}
