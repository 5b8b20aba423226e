//! How many registers a function can take on without costing its GPU waves.

/// Below this a budget would send hot counts to memory, which costs more than any register.
const FEWEST_SPARE: u32 = 6;

/// One SIMD's registers, as a lane sees them.
#[derive(Clone, Copy, Debug)]
pub struct RegisterFile {
    pub registers: u32,
    /// The unit in which a wave gets them.
    pub granule: u32,
    pub most_waves: u32,
    /// What an instruction can address.
    pub most_for_lane: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Registers that cost no wave.
    pub spare: u32,
    /// Registers that cost one step of occupancy, and no spill.
    pub one_step: u32,
    /// Registers that cost no spill.
    pub most: u32,
}

impl RegisterFile {
    /// How many waves fit, if each lane needs so many registers.
    pub fn waves(self, needed: u32) -> u32 {
        let taken = needed.max(1).next_multiple_of(self.granule);
        (self.registers / taken).clamp(1, self.most_waves)
    }

    /// The most registers with which so many waves fit.
    pub fn most_for(self, waves: u32) -> u32 {
        let share = self.registers / waves.clamp(1, self.most_waves);
        (share - share % self.granule).min(self.most_for_lane)
    }

    /// For a function that needs so many by itself, and must leave room for `waves`.
    pub fn budget(self, needed: u32, waves: u32) -> Budget {
        let limit = self.most_for(waves);
        let step = self.most_for(self.waves(needed));
        let next = self.most_for(self.waves(step + 1));
        let room = |top: u32| top.min(limit).saturating_sub(needed).max(FEWEST_SPARE);
        Budget {
            spare: room(step),
            one_step: room(next),
            most: room(limit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOPPER: RegisterFile = RegisterFile {
        registers: 512,
        granule: 8,
        most_waves: 16,
        most_for_lane: 255,
    };

    #[test]
    fn a_class_ends_where_a_wave_is_lost() {
        let tops = [20, 33, 64, 65, 81, 97, 129, 169].map(|it| HOPPER.most_for(HOPPER.waves(it)));
        assert_eq!(tops, [32, 40, 64, 72, 96, 128, 168, 255]);
    }

    #[test]
    fn a_budget_ends_at_the_next_step_or_the_launch() {
        let budget = |needed, waves| {
            let Budget {
                spare,
                one_step,
                most,
            } = HOPPER.budget(needed, waves);
            [spare, one_step, most]
        };
        assert_eq!(budget(20, 8), [12, 20, 44]);
        assert_eq!(budget(110, 2), [18, 58, 145]);
        assert_eq!(budget(110, 4), [18, 18, 18]);
        assert_eq!(budget(300, 4), [FEWEST_SPARE; 3]);
    }
}
