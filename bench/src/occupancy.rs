//! How many waves of a kernel fit on one SIMD, from its registers and shared memory.

use std::collections::BTreeSet;

use crate::resources::Resources;

/// SIMDs that share one pool of shared memory, on every GPU here.
const SIMDS: u32 = 4;

pub struct Limits {
    lanes: u32,
    waves: u32,
    /// A SIMD's registers for each lane, and the unit in which a wave gets them.
    registers: u32,
    granule: u32,
    /// A SIMD's scalar registers, where they can run out.
    scalar_registers: Option<u32>,
    shared_bytes: u32,
}

impl Limits {
    pub fn of(architecture: &str) -> Option<Self> {
        let (lanes, waves, registers, granule, scalar_registers, shared_kib) = match architecture {
            "gfx90a" | "gfx942" => (64, 8, 512, 8, Some(800), 64),
            "gfx1100" | "gfx1101" => (32, 16, 1536, 24, None, 128),
            "sm_80" => (32, 16, 512, 8, None, 164),
            "sm_90" => (32, 16, 512, 8, None, 228),
            _ => return None,
        };
        Some(Self {
            lanes,
            waves,
            registers,
            granule,
            scalar_registers,
            shared_bytes: shared_kib << 10,
        })
    }

    pub fn waves(&self, resources: &Resources, block_threads: u32) -> u32 {
        let by_scalars = (self.scalar_registers)
            .and_then(|all| all.checked_div(resources.scalar_registers))
            .unwrap_or(u32::MAX);
        let by_shared = (self.shared_bytes.checked_div(resources.shared_bytes))
            .map_or(u32::MAX, |blocks| {
                (blocks * block_threads.div_ceil(self.lanes)).div_ceil(SIMDS)
            });
        (self.by_registers(resources.registers).min(by_scalars)).min(by_shared)
    }

    /// How many of the levels that registers allow lie between two occupancies.
    pub fn steps_lost(&self, before: u32, after: u32) -> usize {
        let levels = (1..=self.registers).map(|registers| self.by_registers(registers));
        let lost = BTreeSet::from_iter(levels.filter(|level| (after..before).contains(level)));
        lost.len().max((after < before).into())
    }

    fn by_registers(&self, registers: u32) -> u32 {
        (self.registers / registers.max(1).next_multiple_of(self.granule)).min(self.waves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waves(architecture: &str, registers: u32, scalar_registers: u32, shared_bytes: u32) -> u32 {
        let resources = Resources {
            registers,
            scalar_registers,
            shared_bytes,
            ..Resources::default()
        };
        Limits::of(architecture).unwrap().waves(&resources, 256)
    }

    #[test]
    fn the_scarcest_resource_decides() {
        assert_eq!(waves("gfx942", 64, 100, 0), 8);
        assert_eq!(waves("gfx942", 65, 100, 0), 7);
        assert_eq!(waves("gfx942", 64, 101, 0), 7);
        assert_eq!(waves("gfx942", 8, 16, 32 << 10), 2);
        assert_eq!(waves("gfx1100", 96, 106, 0), 16);
        assert_eq!(waves("gfx1100", 97, 106, 0), 12);
        assert_eq!(waves("sm_90", 33, 0, 0), 12);
    }

    #[test]
    fn a_step_is_a_level_and_not_a_wave() {
        let limits = Limits::of("gfx1100").unwrap();
        let steps = [16, 12, 10, 9].map(|after| limits.steps_lost(16, after));
        assert_eq!(steps, [0, 1, 2, 3]);
        assert_eq!(limits.steps_lost(12, 16), 0);
    }
}
