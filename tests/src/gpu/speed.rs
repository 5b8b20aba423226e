//! Launches and memory transactions, by the arithmetic of `programs/speed/slow.hip`.

use super::{Case, Kit, Recipe, Results, alone, nvidia, with_runtime};
use crate::build::Instrumentation::{Ours, Plain};
use crate::build::Mode::Coverage;
use crate::speed::{SLOW, Speed};

pub struct Slow;

pub fn instrumented() -> Recipe {
    let recipe = Recipe::new([SLOW], '3').with(Ours(Coverage));
    recipe
        .options("memory,divergence")
        .flag("-Rpass-missed=gpupgo")
}

impl Case for Slow {
    fn name(&self) -> String {
        "speed".into()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        instrumented().with(Plain).link(kit, "speed.plain");
        instrumented().link(kit, "speed");
        vec![alone("speed.plain"), with_runtime("speed")]
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let outcome = results.of("speed");
        outcome.assert_prints_as(&results.of("speed.plain"));
        let (wave_size, segment_bytes) = match &*kit.arch {
            arch if nvidia::is_processor(arch) => (32, 32),
            arch if arch.starts_with("gfx90") => (64, 64),
            arch if arch.starts_with("gfx9") => (64, 128),
            _ => (32, 128),
        };
        let speed = Speed::of(&outcome.dir, &kit.path("speed"));
        speed.assert_launches_of_slow();
        speed.assert_memory_of_slow(wave_size, segment_bytes);
        "results, launches and transactions by arithmetic".into()
    }
}
