//! How many waves of a kernel fit on one SIMD, from its registers and shared memory.

use std::collections::BTreeSet;

use gpupgo_plan::processor::{Demand, Processor};

use crate::resources::Resources;

pub struct Limits(Processor);

impl Limits {
    /// At the wave size that clang chooses by default.
    pub fn of(architecture: &str) -> Self {
        let wave_size = if architecture.starts_with("gfx9") {
            64
        } else {
            32
        };
        Self(Processor::named(architecture, wave_size))
    }

    pub fn waves(&self, resources: &Resources, block_threads: u32) -> u32 {
        self.0.waves(Demand {
            registers: resources.registers,
            scalar_registers: resources.scalar_registers,
            shared_bytes: resources.shared_bytes,
            workgroup_lanes: block_threads,
        })
    }

    /// How many of the levels that registers allow lie between two occupancies.
    pub fn steps_lost(&self, before: u32, after: u32) -> usize {
        let levels = (1..=self.0.file.registers).map(|registers| self.0.file.waves(registers));
        let lost = BTreeSet::from_iter(levels.filter(|level| (after..before).contains(level)));
        lost.len().max((after < before).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_a_level_and_not_a_wave() {
        let limits = Limits::of("gfx1100");
        let steps = [16, 12, 10, 9].map(|after| limits.steps_lost(16, after));
        assert_eq!(steps, [0, 1, 2, 3]);
        assert_eq!(limits.steps_lost(12, 16), 0);
    }
}
