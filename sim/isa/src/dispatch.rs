//! One kernel launch: what it is given and what it reports.

use std::ops::AddAssign;
use std::sync::atomic::AtomicBool;

use crate::Space;

/// One kernel launch. Every address is a device address.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// The kernel descriptor: the packet's `kernel_object`.
    pub descriptor: u64,
    pub kernarg: u64,
    /// The dispatch packet, which kernels may read.
    pub packet: u64,
    /// The `amd_queue_t`, which kernels may read.
    pub queue: u64,
    pub id: u64,
    /// The grid in work-items. The last workgroup of a dimension may be partial.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// Bytes of LDS for each workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Bytes of scratch memory for each lane, with any dynamic stack.
    pub private_segment_size: u32,
    /// It comes from a cooperative queue, and so may use global wave sync.
    pub cooperative: bool,
    /// Once set, the run ends soon with [`FaultKind::Cancelled`](crate::FaultKind::Cancelled).
    pub cancel: &'a AtomicBool,
}

/// What a launch executed. An instruction counts once for a wave, however many lanes are active.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub waves: u64,
    pub instructions: u64,
    /// The same, each times the lanes that were active.
    pub lane_instructions: u64,
    /// Atomic instructions of which at least one lane reached global memory.
    pub global_atomics: u64,
    /// Memory instructions of which at least one lane reached scratch memory.
    pub scratch_accesses: u64,
}

/// What one vector instruction of one wave reached, in one kind of memory.
pub struct MemoryAccess<'a> {
    /// An address inside the instruction.
    pub pc: u64,
    pub space: Space,
    /// "load", "store" or "atomic".
    pub kind: &'static str,
    /// For each lane.
    pub bytes: usize,
    pub active: u64,
    pub addresses: &'a [u64; 64],
}

/// Is shown each access of a launch.
pub type Tracer<'a> = &'a dyn Fn(&MemoryAccess);

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.waves += other.waves;
        self.instructions += other.instructions;
        self.lane_instructions += other.lane_instructions;
        self.global_atomics += other.global_atomics;
        self.scratch_accesses += other.scratch_accesses;
    }
}
