//! Chooses between trial builds of a kernel, under ever lower caps on its registers.

use crate::launch_sums::Shape;
use crate::processor::{Demand, Family, Processor, SIMDS};

/// With so many waves on a multiprocessor, a kernel spends half of its time waiting.
const HALF_IDLE_WAVES: f64 = 8.0;

/// On NVIDIA's GPUs, waves beyond these gained as often as they lost.
const ENOUGH_WAVES: f64 = 32.0;

/// In instructions. More waves also share the cache that the spills go to.
const SCRATCH_COST: f64 = 8.0;

/// The other instructions that a cap adds mostly fill slots that were idle.
const INSTRUCTION_COST: f64 = 0.5;

/// A kernel with this share of stores to global memory is bound by bandwidth, which no wave adds to.
const MOSTLY_STORES: f64 = 0.01;

/// The estimate is rough, so a cap must promise this much.
const WORTH_A_CAP: f64 = 0.92;

/// No AMD GPU has measured the figures above. There a cap may add only these shares of the
/// instructions, of which the first is what a block that never ran seems to run.
const NO_SCRATCH: f64 = 1e-7;
const NO_INSTRUCTIONS: f64 = 0.003;

/// A kernel's machine code, with its instructions weighted by how often they would run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    pub registers: u32,
    pub scalar_registers: u32,
    pub shared_bytes: u32,
    pub instructions: f64,
    /// These two are among the instructions.
    pub scratch_accesses: f64,
    pub global_stores: f64,
}

pub struct Search {
    processor: Processor,
    shape: Option<Shape>,
    uncapped: Trial,
    /// The waves on a SIMD that the latest cap left room for, and whether a lower one could pay.
    waves: u32,
    goes_on: bool,
    /// The trials that fit more waves, each with its cap.
    capped: Vec<(u32, Trial)>,
}

impl Search {
    pub fn new(processor: Processor, shape: Option<Shape>, uncapped: Trial) -> Self {
        let mut search = Self {
            processor,
            shape,
            uncapped,
            waves: processor.file.waves(uncapped.registers),
            goes_on: uncapped.instructions > 0.0,
            capped: Vec::new(),
        };
        search.goes_on &= !search.is_timed() || shape.is_some() && !search.is_bound_by_stores();
        search
    }

    /// The waves on a SIMD to leave room for in the next trial.
    pub fn next_cap(&mut self) -> Option<u32> {
        let file = self.processor.file;
        let under = |waves| Trial {
            registers: file.most_for(waves),
            ..self.uncapped
        };
        let now = self.useful(&under(self.waves));
        let mut lower = (self.waves + 1..=file.most_waves).filter(|_| self.goes_on);
        let next = lower.find(|&waves| self.useful(&under(waves)) > now);
        // Until a trial is recorded, it has failed.
        self.goes_on = false;
        self.waves = file.waves(file.most_for(next?));
        Some(self.waves)
    }

    pub fn record(&mut self, trial: Trial) {
        let fullest = Trial {
            registers: 1,
            ..trial
        };
        self.goes_on = self.time(&fullest) < self.best().map_or(WORTH_A_CAP, |it| self.time(&it.1));
        if self.resident(&trial) > self.resident(&self.uncapped) {
            self.capped.push((self.waves, trial));
        }
    }

    /// The waves on a SIMD to leave room for.
    pub fn choice(&self) -> Option<u32> {
        self.best().map(|it| it.0)
    }

    /// To follow the kernel's name. There is none if no cap could fit more waves.
    pub fn explanation(&self) -> Option<String> {
        let (registers, before) = (self.uncapped.registers, self.resident(&self.uncapped));
        let Some((_, trial)) = self.best().or(self.capped.first()) else {
            let has_room = self.useful(&Trial {
                registers: 1,
                ..self.uncapped
            }) > before;
            return (has_room && self.is_timed() && self.is_bound_by_stores()).then(|| {
                format!("keeps its {registers} registers: more waves would not speed up its stores")
            });
        };
        let [scratch, instructions] = self.added(trial).map(|share| 100.0 * share);
        let effect = format!(
            "{:.1} waves on a SIMD, not {:.1}, for {instructions:.1}% more instructions and \
             {scratch:.2} more scratch accesses in 100",
            self.resident(trial) / f64::from(SIMDS),
            before / f64::from(SIMDS),
        );
        let capped = trial.registers;
        Some(match self.best() {
            Some(_) => {
                format!("is capped at {capped} of its {registers} registers: that fits {effect}")
            }
            None => format!("keeps its {registers} registers: {capped} would fit {effect}"),
        })
    }

    fn is_timed(&self) -> bool {
        self.processor.family == Family::Nvidia
    }

    fn is_bound_by_stores(&self) -> bool {
        self.uncapped.global_stores > MOSTLY_STORES * self.uncapped.instructions
    }

    fn best(&self) -> Option<&(u32, Trial)> {
        let worthwhile = self
            .capped
            .iter()
            .filter(|it| self.time(&it.1) < WORTH_A_CAP);
        worthwhile.min_by(|a, b| self.time(&a.1).total_cmp(&self.time(&b.1)))
    }

    /// The waves on a multiprocessor. Only whole blocks fit, and only those that a launch has.
    fn resident(&self, trial: &Trial) -> f64 {
        let shared_bytes = trial.shared_bytes + self.shape.map_or(0, |it| it.shared_bytes);
        let waves = SIMDS
            * self.processor.waves(Demand {
                registers: trial.registers,
                scalar_registers: trial.scalar_registers,
                shared_bytes,
                workgroup_lanes: self.shape.map_or(0, |it| it.block_lanes),
            });
        self.shape.map_or(waves.into(), |shape| {
            let in_block = shape.block_lanes.div_ceil(self.processor.wave_size).max(1);
            // A multiprocessor holds half as many blocks as waves, or fewer.
            let blocks = (waves / in_block).min(SIMDS * self.processor.file.most_waves / 2);
            f64::from(blocks).min(shape.blocks_per_multiprocessor) * f64::from(in_block)
        })
    }

    fn useful(&self, trial: &Trial) -> f64 {
        let most = if self.is_timed() {
            ENOUGH_WAVES
        } else {
            f64::INFINITY
        };
        self.resident(trial).min(most)
    }

    /// Scratch accesses and instructions, as shares of the uncapped instructions.
    fn added(&self, trial: &Trial) -> [f64; 2] {
        let scratch = trial.scratch_accesses - self.uncapped.scratch_accesses;
        let instructions = trial.instructions - self.uncapped.instructions;
        [scratch, instructions].map(|more| (more / self.uncapped.instructions).max(0.0))
    }

    /// An estimate, over the uncapped kernel's.
    fn time(&self, trial: &Trial) -> f64 {
        let [scratch, instructions] = self.added(trial);
        if !self.is_timed() && (scratch > NO_SCRATCH || instructions > NO_INSTRUCTIONS) {
            return f64::INFINITY;
        }
        let waiting = |trial| 1.0 + HALF_IDLE_WAVES / self.useful(trial);
        let work = 1.0 + SCRATCH_COST * scratch + INSTRUCTION_COST * instructions;
        work * waiting(trial) / waiting(&self.uncapped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: Shape = Shape {
        block_lanes: 256,
        blocks_per_multiprocessor: 100.0,
        shared_bytes: 0,
    };

    const HEAVY: Trial = Trial {
        registers: 120,
        scalar_registers: 0,
        shared_bytes: 0,
        instructions: 1000.0,
        scratch_accesses: 0.0,
        global_stores: 1.0,
    };

    /// The registers that are chosen, and those that were tried. `spills` says what a cap adds.
    fn search(
        name: &str,
        shape: Option<Shape>,
        uncapped: Trial,
        spills: fn(u32) -> f64,
    ) -> (Option<u32>, Vec<u32>) {
        let processor = Processor::named(name, if name == "gfx942" { 64 } else { 32 });
        let (mut search, mut tried) = (Search::new(processor, shape, uncapped), Vec::new());
        while let Some(waves) = search.next_cap() {
            let registers = processor.file.most_for(waves);
            tried.push(registers);
            search.record(Trial {
                registers,
                instructions: uncapped.instructions + spills(registers),
                scratch_accesses: spills(registers),
                ..uncapped
            });
        }
        (
            search.choice().map(|waves| processor.file.most_for(waves)),
            tried,
        )
    }

    fn hot_below_64(registers: u32) -> f64 {
        if registers < 64 { 100.0 } else { 0.0 }
    }

    #[test]
    fn the_cap_is_the_lowest_whose_spills_are_cold() {
        // With blocks of eight waves, 96 and 72 registers would each fit no block more.
        assert_eq!(
            search("sm_90", Some(FULL), HEAVY, hot_below_64),
            (Some(64), vec![80, 64])
        );
        let hot_below_80 = |registers| if registers < 80 { 100.0 } else { 0.0 };
        assert_eq!(
            search("sm_90", Some(FULL), HEAVY, hot_below_80),
            (Some(80), vec![80, 64])
        );
        assert_eq!(
            search("sm_90", Some(FULL), HEAVY, |_| 100.0),
            (None, vec![80])
        );
    }

    #[test]
    fn a_cap_must_promise_eight_percent() {
        // From 16 waves to 24, waiting falls from 1 + 8/16 to 1 + 8/24, by a ninth. A spill adds 8.5
        // thousandths, so four leave a gain of 8.1% and five one of 7.3%.
        let four = |registers| if registers < 80 { 100.0 } else { 4.0 };
        let five = |registers| if registers < 80 { 100.0 } else { 5.0 };
        assert_eq!(search("sm_90", Some(FULL), HEAVY, four).0, Some(80));
        assert_eq!(search("sm_90", Some(FULL), HEAVY, five).0, None);
    }

    #[test]
    fn nothing_is_tried_where_more_waves_cannot_come_or_help() {
        let few_blocks = Shape {
            blocks_per_multiprocessor: 2.0,
            ..FULL
        };
        let much_shared = Shape {
            shared_bytes: 100 << 10,
            ..FULL
        };
        let storing = Trial {
            global_stores: 30.0,
            ..HEAVY
        };
        let never_run = Trial {
            instructions: 0.0,
            ..HEAVY
        };
        for (shape, trial) in [
            (Some(few_blocks), HEAVY),
            (Some(much_shared), HEAVY),
            (None, HEAVY),
            (Some(FULL), storing),
            (Some(FULL), never_run),
        ] {
            assert_eq!(search("sm_90", shape, trial, |_| 0.0), (None, vec![]));
        }
    }

    #[test]
    fn on_amdgpu_no_spill_may_run() {
        assert_eq!(search("gfx942", None, HEAVY, hot_below_64).0, Some(64));
        assert_eq!(search("gfx942", None, HEAVY, |_| 0.01), (None, vec![96]));
    }
}
