//! The host's counts, in programs and libraries that `gpupgo cc` has built.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gpupgo_tests::{Invocation, Outcome, Profile, Run, tools};

use crate::programs::*;

fn build(name: &str, mode: &str, flags: &[&str]) -> PathBuf {
    let output = path(name);
    Invocation::new(tools::product("gpupgo"))
        .args(["cc", mode, "--"])
        .args([tools::llvm("clang++"), tools::program("runtime/host.cpp")])
        .args(["-O1", "-pthread", "-ldl", "-o", text(&output)])
        .args(flags)
        .succeed();
    output
}

fn library(name: &str, flags: &[&str]) -> PathBuf {
    let flags = [&["-shared", "-fPIC", "-DLIBRARY=plug"], flags].concat();
    build(name, "--coverage", &flags)
}

pub static HOST: LazyLock<PathBuf> = LazyLock::new(|| build("host", "--coverage", &[]));
pub static PLUG: LazyLock<PathBuf> = LazyLock::new(|| library("libplug.so", &[]));

/// Under `gpupgo run --out`, and linked alone with a file that is appended to or merged into.
pub fn each_pattern(program: &Path, words: &str) -> [Run; 3] {
    let run = run_with(program, words, &[PLUG.as_path(); 2]).env("GPUPGO_LOG", "off");
    let linked = run.clone().without_launcher();
    [
        run.with_launcher(&["--out", "out"]),
        linked.clone().env("LLVM_PROFILE_FILE", "a.profraw"),
        linked.env("LLVM_PROFILE_FILE", "new/%p-%2m.profraw"),
    ]
}

/// Every number of calls in these tests is even.
#[track_caller]
pub fn assert_calls(outcome: &Outcome, function: &str, calls: u64) {
    let profile = outcome.host_profile();
    let counts = profile.counts(function);
    assert_eq!(counts, [calls, calls / 2], "{}", outcome.output);
}

/// Asserts what `words` count in the program, and in a library that is closed or left open.
#[track_caller]
fn assert_counted(words: &str, calls: u64) {
    for (words, function) in [
        (words.to_owned(), "work"),
        (format!("open {{}} library {words}"), "plug"),
        (format!("open {{}} library {words} end close"), "plug"),
    ] {
        for run in each_pattern(&HOST, &words) {
            assert_calls(&run.succeed(), function, calls);
        }
    }
}

#[test]
fn threads_lose_nothing_even_while_the_profile_is_written() {
    let writes = "write ".repeat(100);
    assert_counted(&format!("threads 1000000 {writes} join"), 4_000_000);
}

#[test]
fn counts_that_a_loop_holds_are_exact_too() {
    let words = format!("sweepers 100000 {} join", "write ".repeat(20));
    let outcome = run_with(&HOST, &words, &[]).succeed();
    // Of two rows, one ends in its tenth column and the other has all 30.
    let pairs = 4 * 100_000 / 2;
    let expected = [4, 2 * pairs, 40 * pairs, pairs, (3 + 10) * pairs];
    assert_eq!(outcome.host_profile().counts("sweep"), expected);
}

#[test]
fn a_write_counts_nothing_twice() {
    assert_counted("work 2 write write work 20 write work 200", 222);
}

#[test]
fn a_reset_drops_only_what_was_not_written() {
    assert_counted(
        "work 2 write work 20 reset work 200 write reset work 2000",
        2202,
    );
}

#[test]
fn a_dump_is_the_last_write_until_a_reset() {
    assert_counted("work 2 write work 20 dump work 200 write last 2000", 22);
    assert_counted("work 2 dump work 20 reset work 200", 202);
}

#[test]
fn destructors_count() {
    assert_counted("work 2 destructor 20 last 200", 222);
}

#[test]
fn children_and_grandchildren_count_only_their_own() {
    let family = "work 2 write work 20 fork work 200 fork work 2000 write parent wait parent \
                  fork parent wait system true work 20000";
    assert_counted(family, 22222);
}

#[test]
fn children_that_end_together_leave_a_whole_file() {
    let words = format!("work 2 {} wait", "fork work 20 parent ".repeat(40));
    for run in each_pattern(&HOST, &words) {
        assert_calls(&run.succeed(), "work", 2 + 40 * 20);
    }
}

#[test]
fn a_library_that_is_opened_again_adds_to_its_counts() {
    let words = "open {} library work 2 write end close open {} library work 20 end close";
    for run in each_pattern(&HOST, words) {
        assert_calls(&run.succeed(), "plug", 22);
    }
}

#[test]
fn what_was_written_outlasts_a_kill() {
    for run in each_pattern(&HOST, "work 2 write work 20 write work 200 kill") {
        assert_calls(&run.output(), "work", 22);
    }
}

#[test]
fn a_file_of_the_programs_own_is_left_to_llvm() {
    let outcome = run_with(&HOST, "work 2 file mine.raw write kill", &[]).output();
    let profile = Profile::read(&outcome.dir.join("mine.raw"));
    assert_eq!(profile.counts("work"), [2, 1]);
}

#[test]
fn the_optimisers_counts_and_values_are_written_once() {
    let program = build("host-generate", "--generate", &[]);
    let words = "work 2 write work 20 write fork work 200 parent wait threads 500 join";
    for run in each_pattern(&program, words) {
        let profile = run.succeed().host_profile();
        assert_eq!(profile.counts("work").iter().max(), Some(&2222));
        let shown = Invocation::new(tools::llvm("llvm-profdata"))
            .args(["show", "--all-functions", "--ic-targets"])
            .arg(&profile.path)
            .succeed();
        let targets = shown
            .stdout
            .lines()
            .filter_map(|line| line.split_once("work,"));
        let count = |(_, rest): (&str, &str)| rest.split_whitespace().next()?.parse::<u64>().ok();
        // LLVM updates values without atomics, so the threads' share may fall short.
        let calls: u64 = targets.filter_map(count).sum();
        assert!((222..=2222).contains(&calls), "{shown}");
    }
}

#[test]
fn libraries_of_one_shape_do_not_displace_each_other() {
    let twin = library("libtwin.so", &["-DLOOP"]);
    let words = "open {} library work 2 end open {} library work 20";
    let run = run_with(&HOST, words, &[&PLUG, &twin]).with_launcher(&["--out", "out"]);
    let outcome = run.env("GPUPGO_LOG", "off").succeed();
    assert_eq!(outcome.stderr, "");
    let report = report(&outcome);
    assert!(report.contains(&line_count("void work(", 22)), "{report}");
}

#[test]
fn a_closed_library_with_no_gpu_code_is_reported() {
    let plain = path("host-plain");
    let compiler = compiler("clang++", "runtime/host.cpp").arg("-Wno-unused-value");
    let flags = [
        "-fprofile-instr-generate",
        "-pthread",
        "-ldl",
        "-o",
        text(&plain),
    ];
    compiler.args(flags).succeed();
    let run = run_with(&plain, "open {} library work 6 end close", &[&PLUG]);
    let report = report(&run.with_launcher(&["--out", "out"]).succeed());
    assert!(report.contains(&line_count("void work(", 6)), "{report}");
}

#[test]
fn the_lines_around_a_fork_count_each_process_that_ran_them() {
    let (source, program) = (tools::program("runtime/forks.cpp"), path("forks"));
    Invocation::new(tools::product("gpupgo"))
        .args(["cc", "--coverage", "--"])
        .args([tools::llvm("clang++"), source.clone()])
        .args(["-O1", "-o", text(&program)])
        .succeed();
    let run = Run::new(&program).with_launcher(&["--out", "out"]);
    let report = report(&run.succeed());
    for (line, text) in (1..).zip(std::fs::read_to_string(source).unwrap().lines()) {
        if let Some((_, count)) = text.split_once("// runs ") {
            assert!(
                report.contains(&format!("\nDA:{line},{count}\n")),
                "{line}\n{report}"
            );
        }
    }
}

fn report(outcome: &Outcome) -> String {
    let report = Invocation::new(tools::product("gpupgo"));
    let report = report.args(["report", "--side", "host", "--format", "lcov"]);
    report.arg(outcome.dir.join("out")).succeed().stdout
}

/// What lcov's format says of the line of `host.cpp` that has this text.
fn line_count(text: &str, count: u64) -> String {
    let source = std::fs::read_to_string(tools::program("runtime/host.cpp")).unwrap();
    let index = source.lines().position(|line| line.contains(text));
    format!("\nDA:{},{count}\n", index.unwrap() + 1)
}
