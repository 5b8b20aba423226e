//! The whole loop through the command: `--generate --divergence`, `run`, `merge` and `--use`.

use std::ffi::OsStr;
use std::path::PathBuf;

use gpupgo_tests::{Build, Invocation, Outcome, Output, Scratch, generator, tools};

fn gpupgo(words: &str) -> Invocation {
    Invocation::new(tools::product("gpupgo")).args(words.split(' '))
}

fn with_flags(recipe: &Build, command: Invocation) -> Build {
    let compiler = command.arg("--compiler").arg(tools::llvm("clang++"));
    (recipe.clone()).flags(compiler.succeed().stdout.split_whitespace())
}

struct Trained {
    scratch: Scratch,
    run: Outcome,
    merged: PathBuf,
    /// With `--use`.
    recipe: Build,
}

impl Trained {
    fn new(scratch: Scratch, recipe: &Build) -> Self {
        let training = with_flags(recipe, gpupgo("flags --generate --divergence"));
        let program = training.link(&scratch.path("training"));
        let run = program.run().with_launcher(&[]).succeed();
        let merged = scratch.path("merged");
        gpupgo("merge -o").args([&merged, &run.dir]).succeed();
        let recipe = with_flags(recipe, gpupgo("flags --use").arg(&merged));
        Self {
            scratch,
            run,
            merged,
            recipe,
        }
    }

    /// Builds with no warning, and gets the training run's results.
    fn assert_same_results(&self) {
        let path = self.scratch.path("optimised");
        let linked = self.recipe.linker(&path).succeed();
        assert!(linked.stderr.is_empty(), "{linked}");
        let rerun = self.recipe.program_at(&path).run().succeed();
        rerun.assert_prints_as(&self.run);
    }

    fn device_ir(&self, flag: impl AsRef<OsStr>) -> Output {
        let words = ["--offload-device-only", "-emit-llvm", "-S", "-o", "-"];
        self.recipe.compiler().args(words).arg(flag).output()
    }
}

/// The lists of numbers in brackets, each sorted, since the optimiser may swap a branch's ways.
fn lists(text: &str) -> Vec<Vec<u64>> {
    let list = |rest: &str| {
        let numbers = rest
            .split_once(']')?
            .0
            .split(", ")
            .map(|it| it.parse().ok());
        let mut numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        numbers.sort_unstable();
        Some(numbers)
    };
    text.split('[').skip(1).filter_map(list).collect()
}

#[test]
fn weights_count_waves_and_faults_are_named() {
    let recipe = Build::new(["use/weighed.hip"]).bare();
    let trained = Trained::new(Scratch::new("wave-use"), &recipe);
    trained.assert_same_results();

    let built = trained.device_ir("-Rpass=gpupgo");
    let remarks = |line: u32| {
        let mut lines = Vec::from_iter(built.stderr.lines());
        lines.retain(|it| it.contains(&format!("weighed.hip:{line}:")) && it.contains("remark"));
        lines.concat()
    };
    // One lane of each wave, on each of 100 trips.
    assert_eq!(lists(&remarks(9)), [[200, 200], [200, 6200]], "{built}");
    assert!(built.stdout.contains("i32 200, i32 200}"), "{built}");
    // Each wave makes three trips and leaves once. A lane makes one and a half.
    assert_eq!(lists(&remarks(10)), [[2, 6], [64, 96]], "{built}");
    // Uniform branches keep the lanes' weights, and entries count lanes too.
    assert_eq!(remarks(8) + &remarks(11), "", "{built}");
    let has = |text| built.stdout.contains(text);
    assert!(has("i32 0, i32 64}") || has("i32 64, i32 0}"), "{built}");
    assert!(has("\"function_entry_count\", i64 64}"), "{built}");
    assert!(remarks(13).contains("tested first"), "{built}");

    let stale = trained.device_ir("-DEDITED");
    let warning =
        "gfx1100.profdata: the profile is stale: it no longer matches 1 of its 2 functions";
    assert!(
        stale.status.success() && stale.stderr.contains(warning),
        "{stale}"
    );

    std::fs::write(
        trained.merged.join("gfx1100.profdata.waves"),
        "damaged data",
    )
    .unwrap();
    let refused = trained.device_ir("-w");
    let error = "gfx1100.profdata.waves: magic";
    assert!(
        !refused.status.success() && refused.stderr.contains(error),
        "{refused}"
    );
}

fn verify_generated(name: &str, seeds: std::ops::Range<u64>, recipe: fn(Build) -> Build) {
    let scratch = Scratch::new(name);
    let source = scratch.write("subjects.hip", generator::program(seeds));
    let recipe = recipe(Build::new([source]).bare());
    let plain = recipe.link(&scratch.path("plain")).run().succeed();
    let trained = Trained::new(scratch, &recipe);
    trained.run.assert_prints_as(&plain);
    trained.assert_same_results();
}

#[test]
fn generated_functions_keep_their_results_at_o3() {
    verify_generated("wave-use-o3", 55..65, |it| it.opt(3).arch("gfx942"));
}

#[test]
fn generated_functions_keep_their_results_under_rdc() {
    verify_generated("wave-use-rdc", 65..73, |it| it.rdc().flag("-cuid=one"));
}
