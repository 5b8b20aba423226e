//! Judges one recipe, built with the plugin, by its plain and its stock build.

use std::path::Path;

use crate::build::{Build, Mode, Program};
use crate::coverage::Coverage;
use crate::run::Outcome;
use crate::scratch::Scratch;

/// Something of each of the three builds.
#[derive(Clone, Debug)]
pub struct Trio<T> {
    pub plain: T,
    pub stock: T,
    pub ours: T,
}

/// A recipe and a mode. Building, running and checking are steps of their own, since the machine
/// with the compiler need not be the one with the GPU.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub recipe: Build,
    pub mode: Mode,
}

impl Comparison {
    pub fn new(mode: Mode, recipe: Build) -> Self {
        Self { recipe, mode }
    }

    /// Takes all three steps, on each of the recipe's processors.
    pub fn verify(&self, name: &str) {
        let scratch = Scratch::new(name);
        let programs = self.build(scratch.dir());
        for arch in programs.ours.processors() {
            self.check(&programs.ours, &programs.run(arch), arch);
        }
    }

    pub fn build(&self, dir: &Path) -> Trio<Program> {
        let link = |recipe: Build, name: &str| {
            if recipe.is_rdc() {
                recipe.link_from_objects(&dir.join(name))
            } else {
                recipe.link(&dir.join(name))
            }
        };
        Trio {
            plain: link(self.recipe.clone().plain(), "plain"),
            stock: link(self.recipe.clone().stock(self.mode), "stock"),
            ours: link(self.recipe.clone().ours(self.mode), "ours"),
        }
    }

    /// Asserts that `ours` printed what the plain build did and counted what stock clang did, and,
    /// with a coverage mapping, that its lines ran as often as their comments say.
    pub fn check(&self, ours: &Program, outcomes: &Trio<Outcome>, arch: &str) {
        outcomes.stock.assert_prints_as(&outcomes.plain);
        outcomes.ours.assert_prints_as(&outcomes.plain);
        let profile = outcomes.ours.profile(arch);
        if self.mode == Mode::Coverage {
            Coverage::read(&ours.code_objects(arch), &profile)
                .assert_matches_comments(self.recipe.sources());
        }
        profile.assert_matches(&outcomes.stock.profile(arch), |_| true);
    }
}

impl Trio<Program> {
    pub fn run(&self, arch: &str) -> Trio<Outcome> {
        let run = |program: &Program| program.run().gpus(&[arch]).succeed();
        Trio {
            plain: run(&self.plain),
            stock: run(&self.stock),
            ours: run(&self.ours),
        }
    }
}
