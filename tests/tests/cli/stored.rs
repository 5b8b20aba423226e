//! What the release 78ae13a built and wrote from `stored/78ae13a/stored.hip`, with `--divergence`
//! and MC/DC: a program, its code object, and one run's raw and merged profiles.

use std::path::PathBuf;

use gpupgo_tests::{Build, Coverage, Invocation, Scratch, tools};
use serde_json::json;

use crate::{gpupgo, json_of, quietly};

fn stored(name: &str) -> PathBuf {
    tools::root().join("tests/stored/78ae13a").join(name)
}

/// Clang 22 built it, and older tools cannot read its merged profiles.
fn profdata() -> PathBuf {
    tools::newest_llvm("llvm-profdata")
}

/// Its source was in `/stored`.
fn report(scratch: &Scratch, profiles: PathBuf, object: PathBuf) -> Invocation {
    gpupgo(scratch, "report --ignore-filename-regex \\.h$ --object")
        .env("LLVM_PROFDATA", profdata())
        .args([object, profiles])
        .arg(format!(
            "--path-equivalence=/stored,{}",
            stored("").display()
        ))
}

/// A checkout may give the source a later time than the program.
#[track_caller]
fn assert_has_one_run(report: Invocation) {
    let output = report.clone().arg("--format=lcov").succeed();
    let mut notes = output.stderr.lines();
    assert!(
        notes.all(|it| it.contains("changed after the build")),
        "{output}"
    );
    Coverage::from_lcov(&output.stdout).assert_matches_comments(&[stored("stored.hip")]);

    let report = json_of(report.arg("--format=json").succeed());
    assert_eq!(
        report["files"][0]["mcdc"][0]["conditions"],
        json!([true, true])
    );
    let branches = report["divergence"].as_array().unwrap().iter();
    let mut branches =
        Vec::from_iter(branches.map(|it| ["line", "lanes"].map(|key| it[key].as_u64().unwrap())));
    branches.sort();
    assert_eq!(branches, [[4, 40 - 4], [4, 40]]);
}

#[test]
fn its_profiles_are_reported_and_merged() {
    let scratch = Scratch::new("cli-stored-profiles");
    for profiles in ["raw", "merged"] {
        assert_has_one_run(report(&scratch, stored(profiles), stored("app")));
        gpupgo(&scratch, "merge -o again")
            .arg(stored(profiles))
            .env("LLVM_PROFDATA", profdata())
            .succeed();
        assert_has_one_run(report(&scratch, scratch.path("again"), stored("app")));
    }
    let device = report(&scratch, stored("raw"), stored("gfx1100.co"));
    let lcov = device
        .args(["--side=device", "--format=lcov"])
        .succeed()
        .stdout;
    let counts = [5, 10, 14].map(|line| Coverage::from_lcov(&lcov).line("stored.hip", line));
    assert_eq!(counts, [5, 40, 0].map(Some));
}

#[test]
fn its_program_still_counts() {
    let scratch = Scratch::new("cli-stored-program");
    gpupgo(&scratch, "run --sim gfx1100 --out raw --")
        .arg(stored("app"))
        // It was linked with HIP 6, whichever ROCm is under test.
        .env("LD_LIBRARY_PATH", tools::installed("ROCM_PATH") + "/lib")
        .succeed();
    assert_has_one_run(report(&scratch, scratch.path("raw"), stored("app")));
}

#[test]
fn its_profiles_fit_a_new_build_of_the_same_source() {
    let scratch = Scratch::new("cli-stored-rebuilt");
    let build = Build::new([stored("stored.hip")]).bare().opt(1);
    let build = build.through_cc(["--coverage"]).flag("-fcoverage-mcdc");
    build.link(&scratch.path("app"));
    let report = report(&scratch, stored("merged"), scratch.path("app"));
    let lcov = quietly(report.arg("--format=lcov")).stdout;
    Coverage::from_lcov(&lcov).assert_matches_comments(&[stored("stored.hip")]);
}

#[test]
fn its_program_takes_no_counts_from_a_new_build_that_was_merged_with_it() {
    let scratch = Scratch::new("cli-stored-mixed");
    let build = Build::new([stored("stored.hip")]).bare().opt(1);
    let build = build.through_cc(["--coverage"]).flag("-fcoverage-mcdc");
    build.link(&scratch.path("app"));
    gpupgo(&scratch, "run --sim gfx1100 --out new -- ./app").succeed();
    let profdata = match tools::llvm_major() {
        ..22 => profdata(),
        _ => tools::llvm("llvm-profdata"),
    };
    gpupgo(&scratch, "merge new -o both")
        .arg(stored("merged"))
        .env("LLVM_PROFDATA", &profdata)
        .succeed();
    let report =
        report(&scratch, scratch.path("both"), stored("app")).env("LLVM_PROFDATA", &profdata);
    let lcov = report.arg("--format=lcov").succeed().stdout;
    Coverage::from_lcov(&lcov).assert_matches_comments(&[stored("stored.hip")]);
}
