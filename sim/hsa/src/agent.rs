//! The CPU and the GPUs, and what they say about themselves.

use std::sync::Arc;

use gpupgo_isa::Processor;

use crate::attribute::{Answer, UNKNOWN, text, value};
use crate::signal::{self, Signal};
use crate::target::Target;

pub const MAX_WORKGROUP_SIZE: u32 = 1024;
pub const MIN_QUEUE_SIZE: u32 = 64;
pub const MAX_QUEUE_SIZE: u32 = 1 << 17;
/// Few, because programs size their grids by it and the interpreter is one core.
pub const COMPUTE_UNITS: u32 = 4;
pub const WAVES_PER_COMPUTE_UNIT: u32 = 32;
pub const COPY_ENGINES: u32 = 2;
pub const LOADER_EXTENSION: u16 = 0x201;

/// `hsa_agent_t`. It also serves as the handle of the agent's ISA and of that ISA's wavefront.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct AgentId(u64);

impl AgentId {
    const FIRST: u64 = 0xa6e0_0000;
    pub const CPU: Self = Self(Self::FIRST);

    pub fn of_node(node: usize) -> Self {
        Self(Self::FIRST + node as u64)
    }

    /// The CPU is node 0, and the GPUs follow.
    pub fn node(self) -> usize {
        self.0.wrapping_sub(Self::FIRST) as usize
    }

    pub fn handle(self) -> u64 {
        self.0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgentSet(u64);

impl AgentSet {
    pub fn contains(self, agent: AgentId) -> bool {
        self.0 >> agent.node() & 1 != 0
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<AgentId> for AgentSet {
    fn from_iter<I: IntoIterator<Item = AgentId>>(agents: I) -> Self {
        Self(
            agents
                .into_iter()
                .fold(0, |set, agent| set | 1 << agent.node()),
        )
    }
}

#[derive(Clone)]
pub struct Gpu {
    pub id: AgentId,
    pub target: Target,
    pub processor: Processor,
    /// How many running kernels each have enough waves to fill it.
    pub filling_kernels: Arc<Signal>,
}

impl Gpu {
    pub fn is_filled_by(grid: [u32; 3]) -> bool {
        let lanes: u128 = grid.into_iter().map(u128::from).product();
        lanes >= u128::from(COMPUTE_UNITS * WAVES_PER_COMPUTE_UNIT * 64)
    }

    pub fn wait_for_room(&self) {
        signal::wait([&*self.filling_kernels], || {
            self.filling_kernels.load() == 0
        });
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GPU {} ({})", self.id.node() - 1, self.target.processor)
    }
}

/// The mask of supported extensions. Images are listed, with limits of zero, because HIP otherwise
/// has no alignment for `hipMallocPitch`.
pub fn extensions() -> Answer {
    const IMAGES: u8 = 1 << 1;
    let mut mask = [0u8; 128];
    mask[0] = IMAGES;
    mask[usize::from(LOADER_EXTENSION / 8)] = 1 << (LOADER_EXTENSION % 8);
    value(mask)
}

/// `hsa_agent_get_info`, for the CPU if there is no `gpu`.
pub fn info(gpu: Option<&Gpu>, attribute: u32, free_memory: u64) -> Answer {
    let node = gpu.map_or(0, |gpu| gpu.id.node() as u32);
    let name = gpu.map_or("CPU", |gpu| &gpu.target.processor);
    let if_gpu = |number: u32| value(if gpu.is_some() { number } else { 0 });
    match attribute {
        0 => text(name, 64),                                        // NAME
        1 => text(if gpu.is_some() { "AMD" } else { "CPU" }, 64),   // VENDOR_NAME
        2 | 17 => if_gpu(1),                                        // FEATURE, DEVICE
        3 => value(1u32),                                           // MACHINE_MODEL: large
        4 => value(u32::from(gpu.is_none())),                       // PROFILE: base or full
        5 => value(2u32),                                           // DEFAULT_FLOAT_ROUNDING_MODE
        6 => value(gpu.map_or(0, |gpu| gpu.processor.wave_size())), // WAVEFRONT_SIZE
        7 => value([MAX_WORKGROUP_SIZE as u16; 3]),                 // WORKGROUP_MAX_DIM
        8 => if_gpu(MAX_WORKGROUP_SIZE),                            // WORKGROUP_MAX_SIZE
        9 => value([u32::MAX; 3]),                                  // GRID_MAX_DIM
        10 => if_gpu(u32::MAX),                                     // GRID_MAX_SIZE
        11 => if_gpu(32),                                           // FBARRIER_MAX_SIZE
        12 => if_gpu(128),                                          // QUEUES_MAX
        13 => if_gpu(MIN_QUEUE_SIZE),                               // QUEUE_MIN_SIZE
        14 => if_gpu(MAX_QUEUE_SIZE),                               // QUEUE_MAX_SIZE
        15 => value(0u32),                                          // QUEUE_TYPE: multi
        16 => value(node),                                          // NODE
        18 => value([32u32 << 10, 4 << 20, 0, 0]),                  // CACHE_SIZE
        19 => value(gpu.map_or(0, |gpu| gpu.id.handle())),          // ISA
        20 => extensions(),                                         // EXTENSIONS
        21 | 22 => value(1u16),                                     // VERSION_MAJOR, _MINOR
        23 => value(1u32 << 2),                                     // BASE_PROFILE_..._MODES
        24 => value(gpu.is_some()),                                 // FAST_F16_OPERATION
        // The limits of images.
        0x3000..=0x3002 | 0x3008..=0x300c => value(0u32),
        0x3003..=0x3006 => value([0u32; 2]),
        0x3007 => value([0u32; 3]),
        0xa000 | 0xa004 | 0xa112 => value(node), // CHIP_ID, DRIVER_NODE_ID, DRIVER_UID
        0xa001 | 0xa007 => value(64u32),         // CACHELINE_SIZE, MEMORY_WIDTH
        0xa002 | 0xa014 => value(COMPUTE_UNITS), // COMPUTE_UNIT_COUNT, COOPERATIVE_...
        0xa003 | 0xa008 => value(1000u32),       // MAX_CLOCK_FREQUENCY, MEMORY_MAX_FREQUENCY
        0xa005 => value(4u32),                   // MAX_ADDRESS_WATCH_POINTS
        0xa006 => value(node << 8),              // BDFID
        0xa009 => text(&format!("simulated {name}"), 64), // PRODUCT_NAME
        0xa00a => if_gpu(WAVES_PER_COMPUTE_UNIT), // MAX_WAVES_PER_CU
        0xa00b => value(gpu.map_or(0, |gpu| gpu.processor.simds_per_compute_unit())), // SIMDS
        0xa00c | 0xa00d | 0xa111 => if_gpu(1),   // NUM_SHADER_ENGINES, ..._ARRAYS_PER_SE, NUM_XCC
        0xa00e => value([0u64; 2]),              // HDP_FLUSH
        0xa010 => value(gpu.is_some()),          // COOPERATIVE_QUEUES
        0xa013 => value(false),                  // SVM_DIRECT_HOST_ACCESS
        0xa011 if gpu.is_none() => text("CPU-XX", 7), // UUID
        0xa011 => text(&format!("GPU-{node:016x}"), 21),
        0xa015 => value(free_memory),           // MEMORY_AVAIL
        0xa016 => value(100_000_000u64),        // TIMESTAMP_FREQUENCY
        0xa10a => if_gpu(COPY_ENGINES),         // NUM_SDMA_ENG
        0xa113 => value(AgentId::CPU.handle()), // NEAREST_CPU
        0xa114 | 0xa115 => value(0u64),         // MEMORY_PROPERTIES, AQL_EXTENSIONS
        0xa116 | 0xa117 => value(1u64 << 30),   // SCRATCH_LIMIT_MAX, _CURRENT
        // DOMAIN, revisions and firmware versions, XGMI engines, IOMMU_SUPPORT
        0xa00f | 0xa012 | 0xa107..=0xa109 | 0xa10b | 0xa110 => value(0u32),
        _ => UNKNOWN,
    }
}

/// `hsa_isa_get_info_alt`.
pub fn isa_info(gpu: &Gpu, attribute: u32) -> Answer {
    let name = gpu.target.isa_name();
    match attribute {
        0 => value(name.len() as u32 + 1),           // NAME_LENGTH
        1 => text(&name, name.len() + 1),            // NAME
        5 => value([false, true]),                   // MACHINE_MODELS
        6 => value([true, false]),                   // PROFILES
        7 | 8 => value([false, false, true]),        // ..._FLOAT_ROUNDING_MODES
        9 => value(true),                            // FAST_F16_OPERATION
        12 => value([MAX_WORKGROUP_SIZE as u16; 3]), // WORKGROUP_MAX_DIM
        13 => value(MAX_WORKGROUP_SIZE),             // WORKGROUP_MAX_SIZE
        14 => value([u32::MAX; 3]),                  // GRID_MAX_DIM
        16 => value(u64::MAX),                       // GRID_MAX_SIZE
        17 => value(32u32),                          // FBARRIER_MAX_SIZE
        _ => UNKNOWN,
    }
}
