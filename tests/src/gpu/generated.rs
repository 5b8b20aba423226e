//! Generated functions, judged as in the simulator.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use super::{Case, Kit, Recipe, Results, alone, with_runtime};
use crate::batch::{Builds, WITH_STEPS, build_for_cpu};
use crate::build::Instrumentation::{Ours, Stock};
use crate::build::Mode;
use crate::generator::{self, FIRST_LARGE_SEED};

const BATCH_SIZE: u64 = 25;
/// A large subject comes with every so many others, and as many fewer share a program.
const SEEDS_PER_LARGE: u64 = 5;
/// Large subjects run in so many times their blocks, which keeps a GPU busy.
const LARGE_GRID_FACTOR: u32 = 200;
const LEVELS: [char; 6] = ['2', '3', '1', '2', '0', '3'];

/// Our builds: a program's name, its mode and its options.
const BUILDS: [(&str, Mode, &str); 3] = [
    ("front-end", Mode::FrontEnd, ""),
    ("generate", Mode::Generate, ""),
    ("unpromoted", Mode::FrontEnd, "no-promote"),
];

struct Generated {
    seeds: Range<u64>,
    level: char,
}

fn batches(seeds: Range<u64>, size: u64) -> impl Iterator<Item = Generated> {
    (seeds.clone().step_by(size as usize)).map(move |start| Generated {
        seeds: start..seeds.end.min(start.saturating_add(size)),
        level: LEVELS[(start / size) as usize % LEVELS.len()],
    })
}

fn small_and_large(seeds: Range<u64>) -> impl Iterator<Item = Generated> {
    let large = |seed| FIRST_LARGE_SEED + seed / SEEDS_PER_LARGE;
    let large = large(seeds.start)..large(seeds.end);
    batches(seeds, BATCH_SIZE).chain(batches(large, BATCH_SIZE / SEEDS_PER_LARGE))
}

pub fn cases(seeds: Range<u64>) -> Vec<Box<dyn Case>> {
    Vec::from_iter(small_and_large(seeds).map(|batch| Box::new(batch) as _))
}

pub fn instrumented(kit: &Kit, seeds: Range<u64>) -> impl Iterator<Item = Recipe> {
    small_and_large(seeds).flat_map(|batch| batch.ours(batch.write_source(kit)))
}

impl Generated {
    fn program(&self, build: &str) -> String {
        format!("{}.{build}", self.name())
    }

    fn write_source(&self, kit: &Kit) -> PathBuf {
        let path = kit.work(&self.program("hip"));
        let mut source = generator::program(self.seeds.clone());
        if self.seeds.start >= FIRST_LARGE_SEED {
            source.insert_str(0, &format!("#define GRID_FACTOR {LARGE_GRID_FACTOR}\n"));
        }
        fs::write(&path, source).expect("writable directory");
        path
    }

    fn ours(&self, source: PathBuf) -> [Recipe; 3] {
        let plain = Recipe::new([source], self.level);
        BUILDS.map(
            |(_, mode, options)| match plain.with(Ours(mode)).options(options) {
                recipe if mode == Mode::FrontEnd => recipe.flag(WITH_STEPS),
                recipe => recipe,
            },
        )
    }
}

impl Case for Generated {
    fn name(&self) -> String {
        let Range { start, end } = self.seeds;
        format!("generated-{start}-{end}-O{}", self.level)
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        let (source, cpu, stock) = (
            self.write_source(kit),
            self.program("cpu"),
            self.program("stock"),
        );
        build_for_cpu(&source, &kit.path(&cpu));
        let plain = Recipe::new([&source], self.level);
        plain.with(Stock(Mode::Generate)).link(kit, &stock);
        let mut jobs = vec![alone(&cpu), alone(&stock)];
        for (recipe, (build, ..)) in self.ours(source).iter().zip(BUILDS) {
            recipe.link(kit, &self.program(build));
            jobs.push(with_runtime(&self.program(build)));
        }
        jobs
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let outcome = |build| results.of(&self.program(build));
        let builds = Builds {
            cpu: outcome("cpu"),
            stock: outcome("stock"),
            ours: Vec::from(BUILDS.map(|(build, mode, _)| (mode, outcome(build)))),
        };
        let tally = builds.check(&kit.arch);
        assert!(tally.functions >= self.seeds.clone().count(), "{tally:?}");
        format!(
            "{} functions, {} counters of which {} are not zero",
            tally.functions, tally.counters, tally.nonzero_counters
        )
    }
}
