//! Each agent's memory pools, as on a discrete GPU whose memory the host cannot address.

use crate::agent::AgentId;
use crate::attribute::{Answer, UNKNOWN, value};
use crate::pages::PAGE;

/// The bytes that one agent can allocate, in all its pools together.
pub const CAPACITY: u64 = 16 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    Fine,
    Kernarg,
    Coarse,
    Lds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    pub owner: AgentId,
    pub kind: PoolKind,
}

impl Pool {
    pub fn all_of(owner: AgentId) -> [Self; 3] {
        let kinds = if owner == AgentId::CPU {
            [PoolKind::Fine, PoolKind::Kernarg, PoolKind::Coarse]
        } else {
            [PoolKind::Coarse, PoolKind::Fine, PoolKind::Lds]
        };
        kinds.map(|kind| Self { owner, kind })
    }

    /// `hsa_amd_memory_pool_t`, and `hsa_region_t` too.
    pub fn handle(self) -> u64 {
        self.owner.handle() << 8 | self.kind as u64
    }

    pub fn is_host(self) -> bool {
        self.owner == AgentId::CPU
    }

    pub fn global_flags(self) -> u32 {
        match self.kind {
            PoolKind::Fine => 2,
            PoolKind::Kernarg => 3,
            PoolKind::Coarse => 4,
            PoolKind::Lds => 0,
        }
    }

    /// `hsa_amd_memory_pool_get_info` and `hsa_region_get_info`, whose attributes agree.
    pub fn info(self, attribute: u32, lds_size: u32) -> Answer {
        let global = self.kind != PoolKind::Lds;
        let if_global = |number: u64| value(if global { number } else { 0 });
        match attribute {
            0 => value(if global { 0u32 } else { 3 }), // SEGMENT
            1 => value(self.global_flags()),           // GLOBAL_FLAGS
            2 => value(if global { CAPACITY } else { lds_size.into() }), // SIZE
            4 | 16 => if_global(CAPACITY),             // ALLOC_MAX_SIZE
            5 => value(global),                        // RUNTIME_ALLOC_ALLOWED
            6 | 7 | 18 => if_global(PAGE),             // ..._GRANULE, _ALIGNMENT, _REC_GRANULE
            15 | 0xa000 => value(self.is_host()),      // ACCESSIBLE_BY_ALL, HOST_ACCESSIBLE
            17 if global => value(u32::from(!self.is_host())), // LOCATION
            _ => UNKNOWN,
        }
    }

    /// `hsa_amd_agent_memory_pool_get_info`.
    pub fn info_for(self, agent: AgentId, attribute: u32) -> Answer {
        const NEVER: u32 = 0;
        const BY_DEFAULT: u32 = 1;
        const ON_REQUEST: u32 = 2;
        let access = if agent == self.owner {
            BY_DEFAULT
        } else if agent == AgentId::CPU || self.kind == PoolKind::Lds {
            NEVER
        } else {
            ON_REQUEST
        };
        match attribute {
            0 => value(access),                          // ACCESS
            1 => value(u32::from(access == ON_REQUEST)), // NUM_LINK_HOPS
            // LINK_INFO: no latencies or bandwidths; both sizes of atomic; PCIe; NUMA distance.
            2 if access == ON_REQUEST => value([0u32, 0, 0, 0, 0x0101, 2, 20]),
            2 => Ok(Vec::new()),
            _ => UNKNOWN,
        }
    }
}
