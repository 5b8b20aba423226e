//! The programs of `programs/counts`, judged as in the simulator.

use super::{Case, Kit, Recipe, Results, alone, expectations, nvidia, with_runtime};
use crate::build::Instrumentation::{Ours, Plain, Stock};
use crate::build::Mode::{self, Coverage, FrontEnd, Generate};
use crate::coverage;

struct Counts {
    name: &'static str,
    mode: Mode,
    recipe: Recipe,
}

/// Steps that differ between lanes or overflow 32 bits, which the program also adds up on the CPU.
struct Steps {
    name: &'static str,
    recipe: Recipe,
}

fn program(names: &[&str], level: char) -> Recipe {
    Recipe::new(names.iter().map(|name| format!("counts/{name}.hip")), level)
}

fn counts() -> Vec<Counts> {
    let one = |name, level| program(&[name], level);
    let language = |level| program(&["language", "language_other"], level);
    let strips = |level| one("strips", level).options("registers=2");
    let exits_in_other_file = program(&["exits", "exits_other"], '2').flag("-DEXIT_IN_OTHER_FILE");
    let table = [
        ("language-generate", Generate, language('3')),
        ("language-generate-O0", Generate, language('0')),
        ("language-coverage", Coverage, language('2')),
        ("language-rdc", Coverage, language('2').flag("-fgpu-rdc")),
        (
            "library-calls-generate",
            Generate,
            one("library_calls", '3').options("count-library"),
        ),
        (
            "library-calls-coverage",
            Coverage,
            one("library_calls", '2'),
        ),
        ("waves-generate", Generate, one("waves", '2')),
        ("waves-coverage", Coverage, one("waves", '2')),
        ("waves-coverage-O0", Coverage, one("waves", '0')),
        ("waves-debug", Coverage, one("waves", 's').flag("-g")),
        (
            "waves-unpromoted",
            Generate,
            one("waves", '2').options("no-promote"),
        ),
        (
            "waves-one-slot",
            Coverage,
            one("waves", '1').options("slots=1"),
        ),
        ("loops-generate", Generate, one("loops", '3')),
        ("loops-coverage", Coverage, one("loops", '2')),
        ("strips-generate", Generate, strips('3')),
        ("strips-coverage", Coverage, strips('2')),
        ("free-generate", Generate, one("free", '3')),
        ("free-coverage", Coverage, one("free", '3')),
        (
            "free-few-registers",
            Coverage,
            one("free", '2').options("registers=3"),
        ),
        ("gaps", Coverage, one("gaps", '2')),
        ("regrouping-generate", Generate, one("regrouping", '3')),
        ("regrouping-coverage", Coverage, one("regrouping", '3')),
        ("exits-generate", Generate, one("exits", '2')),
        ("exits-coverage", Coverage, one("exits", '3')),
        ("exits-rdc", Coverage, exits_in_other_file.flag("-fgpu-rdc")),
        ("divergent-exits", Coverage, one("divergent_exits", '2')),
        ("resources-generate", Generate, one("resources", '3')),
        ("resources-coverage", Coverage, one("resources", '2')),
    ];
    Vec::from(table.map(|(name, mode, recipe)| Counts { name, mode, recipe }))
}

fn steps() -> [Steps; 2] {
    let recipe = program(&["steps"], '2').flag("-DSTEPS_AS_INTRINSICS");
    [("steps", ""), ("steps-unpromoted", "no-promote")].map(|(name, options)| Steps {
        name,
        recipe: recipe.with(Ours(FrontEnd)).options(options),
    })
}

pub fn cases() -> impl Iterator<Item = Box<dyn Case>> {
    let counts = counts().into_iter().map(|case| Box::new(case) as _);
    counts.chain(steps().map(|case| Box::new(case) as _))
}

pub fn instrumented() -> Vec<Recipe> {
    let counts = counts().into_iter().map(|case| case.ours());
    counts.chain(steps().map(|case| case.recipe)).collect()
}

impl Counts {
    fn ours(&self) -> Recipe {
        self.recipe.with(Ours(self.mode))
    }

    /// The oracle for NVPTX handles one file at a time.
    fn has_stock(&self, kit: &Kit) -> bool {
        !(self.recipe.is_rdc() && nvidia::is_processor(&kit.arch))
    }

    fn program(&self, build: &str) -> String {
        format!("{}.{build}", self.name)
    }
}

impl Case for Counts {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        let [plain, stock, ours] = ["plain", "stock", "ours"].map(|build| self.program(build));
        self.recipe.with(Plain).link(kit, &plain);
        self.ours().link(kit, &ours);
        let mut jobs = vec![alone(&plain), with_runtime(&ours)];
        if self.has_stock(kit) {
            self.recipe.with(Stock(self.mode)).link(kit, &stock);
            jobs.push(alone(&stock));
        }
        jobs
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let [plain, ours] = ["plain", "ours"].map(|build| results.of(&self.program(build)));
        ours.assert_prints_as(&plain);
        // These come first, as llvm-cov warns of an object that is newer than the profile.
        let mapped = || self.ours().mapped_objects(kit, &self.program("ours"));
        let objects = (self.mode == Coverage).then(mapped);
        let profile = ours.profile(&kit.arch);
        let mut compared = vec!["results".to_owned()];
        if let Some(objects) = objects {
            let lines = coverage::Coverage::read(&objects, &profile);
            lines.assert_matches_comments(&self.recipe.sources);
            compared.push("lines by arithmetic".to_owned());
        }
        if self.has_stock(kit) {
            let stock = results.of(&self.program("stock"));
            stock.assert_prints_as(&plain);
            let records = profile.assert_matches(&stock.profile(&kit.arch), |_| true);
            let counters: usize = records.iter().map(|record| record.counts.len()).sum();
            compared.push(format!("{counters} counters by stock clang"));
        }
        compared.join(", ")
    }
}

impl Case for Steps {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        self.recipe.link(kit, self.name);
        vec![with_runtime(self.name)]
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        let outcome = results.of(self.name);
        let expected = expectations(&outcome);
        assert_eq!(outcome.profile(&kit.arch).counts("steps"), expected);
        format!("{} counters by the CPU", expected.len())
    }
}
