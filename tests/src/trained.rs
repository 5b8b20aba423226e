//! The whole loop through the command: `cc`, `run`, `merge` and `cc --use`.

use std::path::PathBuf;

use crate::build::{Build, Program};
use crate::process::{Invocation, Output};
use crate::run::{Outcome, Run};
use crate::scratch::Scratch;
use crate::tools;

/// Set in a training run. Generated programs then take other input.
pub const OTHER_INPUT: &str = "OTHER_INPUT";

pub struct Trained {
    pub scratch: Scratch,
    /// One for each of the recipe's processors.
    pub runs: Vec<Outcome>,
    pub merged: PathBuf,
    /// With `--use`.
    pub recipe: Build,
}

impl Trained {
    /// `mode` is that of `gpupgo cc`.
    pub fn new(scratch: Scratch, recipe: &Build, mode: &str) -> Self {
        let training = recipe.clone().through_cc(mode.split(' '));
        let runs = run_on_each(&link(&training, &scratch, "training"), |run| {
            run.with_launcher(&[])
        });
        let merged = scratch.path("merged");
        let merge = Invocation::new(tools::product("gpupgo")).args(["merge", "-o"]);
        let folders = runs.iter().map(|run| &run.dir);
        // Before 22, a compiler reads only its own version's merge of a front end's profile.
        let merge = merge.env("LLVM_PROFDATA", tools::llvm("llvm-profdata"));
        merge.arg(&merged).args(folders).succeed();
        let recipe = (recipe.clone()).through_cc(["--use".as_ref(), merged.as_os_str()]);
        Self {
            scratch,
            runs,
            merged,
            recipe,
        }
    }

    /// Builds with no warning, and gets the training runs' results.
    pub fn assert_same_results(&self) -> Program {
        let optimised = link(&self.recipe, &self.scratch, "optimised");
        for (rerun, run) in run_on_each(&optimised, |run| run).iter().zip(&self.runs) {
            rerun.assert_prints_as(run);
        }
        optimised
    }

    /// Compiles the first source for one processor with one more flag, whatever the status.
    pub fn device_ir(&self, arch: &str, flag: &str) -> Output {
        let words = ["--offload-device-only", "-emit-llvm", "-S", "-o", "-", flag];
        let recipe = self.recipe.only(&self.recipe.sources()[0]).arch(arch);
        recipe.compiler().args(words).output()
    }
}

fn link(recipe: &Build, scratch: &Scratch, name: &str) -> Program {
    let recipe = recipe.clone().quiet().flag("-Wprofile-instr-missing");
    if recipe.is_rdc() {
        recipe.link_from_objects(&scratch.path(name))
    } else {
        recipe.link(&scratch.path(name))
    }
}

fn run_on_each(program: &Program, launched: fn(Run) -> Run) -> Vec<Outcome> {
    let on = |arch| {
        let run = launched(program.run().gpus(&[arch]));
        run.env(OTHER_INPUT, "1").succeed()
    };
    program.processors().into_iter().map(on).collect()
}
