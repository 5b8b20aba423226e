//! Wave data, by the arithmetic of `programs/counts/branches.hip`.

use super::{Case, Kit, Recipe, Results, alone, nvidia, with_runtime};
use crate::build::Instrumentation::{Ours, Plain};
use crate::build::Mode::{Coverage, Generate};
use crate::waves::WaveData;

struct Waves {
    name: String,
    recipe: Recipe,
}

fn all() -> [Waves; 5] {
    let builds = [
        (Coverage, '0'),
        (Coverage, '1'),
        (Coverage, '2'),
        (Coverage, '3'),
        (Generate, '3'),
    ];
    builds.map(|(mode, level)| {
        let recipe = Recipe::new(["counts/branches.hip"], level).with(Ours(mode));
        Waves {
            name: format!("divergence-{mode:?}-O{level}").to_lowercase(),
            recipe: recipe.options("divergence").flag("-Rpass-missed=gpupgo"),
        }
    })
}

pub fn cases() -> impl Iterator<Item = Box<dyn Case>> {
    all().into_iter().map(|case| Box::new(case) as _)
}

pub fn instrumented() -> impl Iterator<Item = Recipe> {
    all().into_iter().map(|case| case.recipe)
}

impl Case for Waves {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        let plain = format!("{}.plain", self.name);
        self.recipe.with(Plain).link(kit, &plain);
        self.recipe.link(kit, &self.name);
        vec![alone(&plain), with_runtime(&self.name)]
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let outcome = results.of(&self.name);
        outcome.assert_prints_as(&results.of(&format!("{}.plain", self.name)));
        let mut profiles = outcome.raw_profiles();
        profiles.retain(|path| path.with_added_extension("waves").exists());
        let data = WaveData::beside(profiles.first().expect("a profile has wave data"));
        let wave_size = if kit.arch.starts_with("gfx9") { 64 } else { 32 };
        let source = &self.recipe.sources[0];
        // Unoptimised, ptxas seldom has threads meet again.
        if self.recipe.level == '0' && nvidia::is_processor(&kit.arch) {
            let checked = data.assert_lanes_match_comments(source, wave_size);
            return format!("results, the lanes of {checked} branches by arithmetic");
        }
        let checked = data.assert_matches_comments(source, wave_size);
        format!("results, {checked} branches by arithmetic")
    }
}
