//! Checks one program of generated functions against stock clang.

use std::fmt;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::build::{Build, Mode, Program};
use crate::generator::{self, is_function, is_steps};
use crate::process::Invocation;
use crate::run::Outcome;
use crate::scratch::{Scratch, recreate_dir};
use crate::tools;
use crate::trained::{OTHER_INPUT, Trained};

/// For the front end's mode alone, where increments in the source are no surprise.
pub(crate) const WITH_STEPS: &str = "-DWITH_STEPS";

/// A GPU and a wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Gfx1100,
    Gfx942,
    Gfx1100Wave64,
}

impl Target {
    pub const ALL: [Self; 3] = [Self::Gfx1100, Self::Gfx942, Self::Gfx1100Wave64];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx1100 => "gfx1100",
            Self::Gfx942 => "gfx942",
            Self::Gfx1100Wave64 => "gfx1100-wave64",
        }
    }

    fn arch(self) -> &'static str {
        self.name().trim_end_matches("-wave64")
    }
}

/// Seeds that share a program, and how it is compiled. It displays as the arguments that make
/// `check-generated` repeat it.
#[derive(Clone, Debug)]
pub struct Batch {
    pub seeds: Range<u64>,
    pub level: u8,
    pub target: Target,
    /// Whether to check with promotion off too.
    pub unpromoted: bool,
}

/// The builds of a batch.
#[derive(Clone, Debug)]
pub struct Builds<Cpu, Gpu> {
    /// The oracle for results, and for the front end's counts.
    pub cpu: Cpu,
    /// The oracle for IR counts.
    pub stock: Gpu,
    pub ours: Vec<(Mode, Gpu)>,
}

/// How much was compared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Distinct generated functions.
    pub functions: usize,
    /// Counters, over all builds.
    pub counters: usize,
    pub nonzero_counters: usize,
}

impl Batch {
    /// Builds, runs and checks.
    pub fn verify(&self) -> Tally {
        let scratch = self.scratch("generated");
        self.build(scratch.dir()).run().check(self.target.arch())
    }

    /// Trains in this `mode` of `gpupgo cc`, and builds with the profile. That build must print what
    /// the CPU does, on the training's input and on another.
    pub fn verify_use(&self, mode: &str, flags: &[&str]) {
        let scratch = self.scratch("generated-use");
        let (cpu, recipe) = self.prepare(scratch.dir(), "#define INDIRECT_CALLS true\n");
        let on_cpu = Invocation::new(cpu).current_dir(scratch.dir());
        let trained = Trained::new(scratch, &recipe.flags(flags), mode);
        trained.runs[0].assert_prints_as(&on_cpu.clone().env(OTHER_INPUT, "1").succeed());
        let optimised = trained.assert_same_results();
        (optimised.run().succeed()).assert_prints_as(&on_cpu.succeed());
    }

    fn scratch(&self, purpose: &str) -> Scratch {
        let Range { start, end } = self.seeds;
        let target = self.target.name();
        Scratch::new(&format!("{purpose}-{start}-{end}-O{}-{target}", self.level))
    }

    /// The CPU's build, and the recipe of a plain one for the GPU.
    fn prepare(&self, dir: &Path, preamble: &str) -> (PathBuf, Build) {
        let source = dir.join("subjects.hip");
        let text = preamble.to_owned() + &generator::program(self.seeds.clone());
        fs::write(&source, text).expect("writable directory");
        let cpu = dir.join("cpu");
        build_for_cpu(&source, &cpu);

        let wave64 = (self.target == Target::Gfx1100Wave64).then_some("-mwavefrontsize64");
        let recipe = Build::new([source]).bare().opt(self.level);
        (cpu, recipe.arch(self.target.arch()).flags(wave64))
    }

    pub fn build(&self, dir: &Path) -> Builds<PathBuf, Program> {
        let (cpu, recipe) = self.prepare(dir, "");
        let stock = recipe.clone().stock(Mode::Generate);
        let stock = stock.link(&dir.join("stock"));
        let mut ours = Vec::new();
        for mode in [Mode::FrontEnd, Mode::Generate] {
            let steps = (mode == Mode::FrontEnd).then_some(WITH_STEPS);
            let recipe = recipe.clone().ours(mode).flags(steps);
            ours.push((mode, recipe.link(&dir.join(format!("{mode:?}")))));
            if self.unpromoted {
                let path = dir.join(format!("{mode:?}-unpromoted"));
                ours.push((mode, recipe.clone().options("no-promote").link(&path)));
            }
            // With so few registers, counts share them or stay in memory.
            if mode == Mode::FrontEnd && self.level > 0 {
                let path = dir.join("few-registers");
                ours.push((mode, recipe.options("registers=3").link(&path)));
            }
        }
        Builds { cpu, stock, ours }
    }
}

/// The oracle for results, and for the front end's counts.
pub(crate) fn build_for_cpu(source: &Path, output: &Path) {
    Invocation::new(tools::llvm("clang++"))
        .args(Mode::FrontEnd.flags())
        .arg(WITH_STEPS)
        // A function with undefined behaviour would be no oracle.
        .args(["-fsanitize=undefined", "-fsanitize-trap=all", "-I"])
        .arg(tools::program("include"))
        .args(["-xc++", "-o"])
        .args([output, source])
        .succeed();
}

impl Builds<Outcome, Outcome> {
    pub fn check(&self, arch: &str) -> Tally {
        // If this fails, the fault is the simulator's or LLVM's.
        self.stock.assert_prints_as(&self.cpu);
        let (on_cpu, by_stock) = (self.cpu.host_profile(), self.stock.profile(arch));
        let mut tally = Tally::default();
        for (mode, outcome) in &self.ours {
            outcome.assert_prints_as(&self.cpu);
            let profile = outcome.profile(arch);
            let records = if *mode == Mode::Generate {
                profile.assert_matches(&by_stock, |_| true)
            } else {
                let records = profile.assert_matches(&on_cpu, |n| is_function(n) || is_steps(n));
                tally.functions = records.iter().filter(|r| is_function(&r.name)).count();
                records
            };
            let counts = || records.iter().flat_map(|record| &record.counts);
            tally.counters += counts().count();
            tally.nonzero_counters += counts().filter(|&&count| count > 0).count();
        }
        tally
    }
}

impl Builds<PathBuf, Program> {
    pub fn run(&self) -> Builds<Outcome, Outcome> {
        let dir = self.cpu.with_added_extension("run");
        recreate_dir(&dir);
        let output = Invocation::new(&self.cpu).current_dir(&dir).succeed();
        let run = |(mode, program): &(Mode, Program)| (*mode, program.run().succeed());
        Builds {
            cpu: Outcome { output, dir },
            stock: self.stock.run().succeed(),
            ours: self.ours.iter().map(run).collect(),
        }
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seeds, target) = (&self.seeds, self.target.name());
        let size = seeds.end - seeds.start;
        write!(f, "{seeds:?} --batch {size} ")?;
        write!(f, "--opt {} --target {target}", self.level)?;
        if !self.unpromoted {
            write!(f, " --promoted-only")?;
        }
        Ok(())
    }
}
