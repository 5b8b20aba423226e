//! Kernels that a program compiles while it runs.

use std::{env, fs};

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compile::hip_library;
use crate::{assert_says, gpupgo, quietly};

/// What the program's four kernels store for thread 3.
const RESULTS: &str = "10\n14\n4\n3\n";

fn build(scratch: &Scratch, compiler: Invocation) {
    let compile = compiler
        .arg(tools::program("hiprtc/main.cpp"))
        .arg("-lhiprtc");
    let compile = compile.args(hip_library()).args(["-o", "app"]);
    compile.current_dir(scratch.dir()).succeed();
}

fn run(scratch: &Scratch, options: &str) -> Invocation {
    // The comgr of set-up's ROCm has LLVM 19, whose headers the plugin then needs.
    let path = format!(
        "{}:{}",
        tools::setting("LLVM19_BIN"),
        env::var("PATH").unwrap()
    );
    gpupgo(scratch, &format!("run --sim gfx942 {options}-- ./app")).env("PATH", path)
}

#[test]
fn they_are_reported_by_the_names_and_with_the_text_that_the_program_gave() {
    let scratch = Scratch::new("cli-hiprtc");
    build(&scratch, Invocation::new(tools::llvm("clang++")));
    let ran = quietly(run(&scratch, "--out raw --hiprtc divergence "));
    assert_eq!(ran.stdout, RESULTS);
    // The profile's format is that of comgr's LLVM, not of the one under test.
    let gpupgo = |words| gpupgo(&scratch, words).env("LLVM_PROFDATA", "");
    gpupgo("merge raw -o merged").succeed();
    fs::remove_dir_all(scratch.path("raw")).unwrap();

    let report = quietly(gpupgo("report merged")).stdout;
    let iterations = 16 * (1 + 2 + 3);
    for (mark, count) in [
        ("// first", 5 + 7),
        ("// second", iterations),
        ("// twice", 5 + 7 + iterations),
        ("// third", 64),
    ] {
        let row = report.lines().find(|row| row.ends_with(mark));
        let found = row.and_then(|row| row.split('|').nth(1)?.trim().parse().ok());
        assert_eq!(found, Some(count), "{mark}\n{report}");
    }
    let headings = report.lines().filter(|row| row.ends_with("lines ran"));
    let mut names = Vec::from_iter(headings.filter_map(|row| Some(row.split_once(": ")?.0)));
    // Two sources have this name, so each also has its hash.
    let namesakes = names.extract_if(.., |name| name.ends_with("/my kernel.cu"));
    assert_eq!(namesakes.count(), 2, "{report}");
    assert_eq!(names, ["first.hip", "lib/twice.h"]);
    let divergence = quietly(gpupgo("report merged --divergence")).stdout;
    assert!(divergence.contains("first.hip:3"), "{divergence}");

    let lcov = quietly(gpupgo("report merged --format lcov")).stdout;
    let mut files = lcov.lines().filter_map(|row| row.strip_prefix("SF:"));
    let first = files.find(|file| file.ends_with("/first.hip")).unwrap();
    assert!(
        fs::read_to_string(first)
            .unwrap()
            .ends_with("// first\n}\n")
    );
}

#[test]
fn their_memory_accesses_can_be_counted() {
    let scratch = Scratch::new("cli-hiprtc-memory");
    build(&scratch, Invocation::new(tools::llvm("clang++")));
    let ran = quietly(run(&scratch, "--out raw --hiprtc memory "));
    assert_eq!(ran.stdout, RESULTS);
    let report = gpupgo(&scratch, "report raw --format json").env("LLVM_PROFDATA", "");
    let report: serde_json::Value = serde_json::from_str(&report.succeed().stdout).unwrap();
    let accesses = report["memory"].as_array().unwrap().iter();
    let stores = accesses.filter(|it| it["file"].as_str().unwrap().ends_with("first.hip"));
    let lanes = stores.map(|it| it["lanes"].as_u64().unwrap());
    assert_eq!(lanes.sum::<u64>(), 5 + 7);
}

#[test]
fn where_they_cannot_be_counted_they_run_and_one_line_says_why() {
    let scratch = Scratch::new("cli-hiprtc-uncounted");
    let cc = gpupgo(&scratch, "cc --generate --").arg(tools::llvm("clang++"));
    build(&scratch, cc);
    let ran = run(&scratch, "--out raw ").succeed();
    assert_eq!((&*ran.stdout, ran.stderr.lines().count()), (RESULTS, 1));
    assert_says(&ran, &["kernels from hiprtc are not counted", "--generate"]);
}

#[test]
fn a_source_that_is_at_fault_gets_the_compilers_own_log() {
    let scratch = Scratch::new("cli-hiprtc-error");
    build(&scratch, Invocation::new(tools::llvm("clang++")));
    let ran = run(&scratch, "--out raw ").arg("-DN=").fail();
    assert!(ran.stdout.contains("input/first.hip:3:"), "{ran}");
    assert!(!ran.stdout.contains(".binaries"), "{ran}");
    assert!(!ran.stderr.contains("not counted"), "{ran}");
}
