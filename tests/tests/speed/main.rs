//! Why a kernel is slow: its cost, its idle lanes and its memory accesses.

mod idle;
mod kernels;
mod late;
mod memory;
mod trace;

use std::path::PathBuf;

use gpupgo_tests::speed::{SLOW, Speed};
use gpupgo_tests::{Build, Invocation, Outcome, Program, Scratch, tools};

/// A program that was built through `gpupgo cc`, and has run.
struct Ran {
    scratch: Scratch,
    program: Program,
    outcome: Outcome,
}

impl Ran {
    fn new(name: &str, recipe: Build, modes: &str) -> Self {
        let scratch = Scratch::new(&format!("speed-{name}"));
        let program = recipe
            .through_cc(modes.split(' '))
            .link(&scratch.path("counted"));
        let outcome = program.run().succeed();
        Self {
            scratch,
            program,
            outcome,
        }
    }

    fn slow(name: &str, arch: &str, modes: &str) -> Self {
        Self::new(name, Build::new([SLOW]).arch(arch), modes)
    }

    fn speed(&self) -> Speed {
        Speed::of(&self.outcome.dir, &self.program.path)
    }

    fn report(&self) -> Invocation {
        let report = Invocation::new(tools::product("gpupgo"))
            .arg("report")
            .arg(&self.outcome.dir);
        report
            .args(["--side", "device", "--object"])
            .arg(&self.program.path)
    }

    fn html(&self, page: &str) -> String {
        let folder: PathBuf = self.scratch.path("html");
        self.report()
            .args(["--format", "html", "-o"])
            .arg(&folder)
            .succeed();
        std::fs::read_to_string(folder.join(page)).unwrap()
    }
}
