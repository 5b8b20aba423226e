//! The calls that choose what a profile covers: ours, and LLVM's as the plugin forwards them.

use gpupgo_tests::{Profile, Run, tools};

use crate::programs::*;

const FILE: &str = "gfx1100.default.profraw";

/// Asserts the launches that `words` leave, both in a file that is replaced and in one that is
/// merged into.
#[track_caller]
fn assert_leaves(words: &str, expected: u64) {
    for pattern in ["plain.profraw", "%m.profraw"] {
        let outcome = quietly(run(words).env("LLVM_PROFILE_FILE", pattern));
        assert_counts(&outcome, "first", launches(expected));
    }
}

#[test]
fn a_write_waits_for_kernels_and_needs_no_exit() {
    for call in ["write", "collect", "llvm-write", "llvm-dump"] {
        let outcome = run(&format!("rounds {SLOW} stream 1 launch first {call} kill")).output();
        assert_eq!(complaints(&outcome), [""; 0]);
        assert!(!outcome.stdout.contains("-1"), "{}", outcome.output);
        assert_counts(&outcome, "first", counts(1, SLOW));
    }
}

#[test]
fn writing_twice_counts_nothing_twice() {
    assert_leaves(
        "launch first write write llvm-write launch first collect launch first",
        3,
    );
}

#[test]
fn a_reset_drops_running_kernels_and_unloaded_modules() {
    for call in ["reset", "llvm-reset"] {
        let words = format!(
            "load {{}} run loaded sync unload rounds {SLOW} launch first {call} rounds 3 launch first"
        );
        let outcome = quietly(run_with(&SCRIPT, &words, &[&MODULE]));
        assert_counts(&outcome, "first", launches(1));
        assert_counts(&outcome, "loaded", launches(0));
    }
}

#[test]
fn a_reset_keeps_what_was_written() {
    assert_leaves(
        "launch first llvm-write llvm-reset launch first reset launch first launch first",
        3,
    );
}

#[test]
fn a_dump_is_the_last_write_until_a_reset() {
    assert_leaves("launch first llvm-dump launch first llvm-write", 1);
    assert_leaves(
        "launch first llvm-dump launch first llvm-reset launch first launch first",
        3,
    );
}

/// The host's own profile, as LLVM writes it, shows what each file should hold.
#[test]
fn a_new_name_gets_all_since_the_last_reset_as_on_the_host() {
    let words = "llvm-name a.profraw launch first llvm-write \
                 llvm-name b/b.profraw launch first llvm-write llvm-reset \
                 llvm-name c.profraw launch first llvm-write llvm-no-name launch first launch first";
    let outcome = quietly(run(words).env("LLVM_PROFILE_FILE", "ignored.profraw"));
    assert_eq!(device_files(&outcome).len(), 4);
    for (host, device, expected) in [
        ("a.profraw", "gfx1100.a.profraw", 1),
        ("b/b.profraw", "b/gfx1100.b.profraw", 2),
        ("c.profraw", "gfx1100.c.profraw", 1),
        ("default.profraw", FILE, 3),
    ] {
        assert_file(&outcome, device, expected);
        assert_eq!(
            Profile::read(&outcome.dir.join(host)).counts("launch_first"),
            [expected]
        );
    }
}

#[test]
fn logs_say_what_was_found_and_written() {
    for (variable, value, dumps) in [
        ("GPUPGO_LOG", "info", false),
        ("LLVM_PROFILE_VERBOSE", "1", false),
        ("GPUPGO_LOG", "dump", true),
    ] {
        let outcome = run("launch first").env(variable, value).succeed();
        // The kernel, and one counter each for `thread_index` and the constructor of `dim3`.
        let lines = complaints(&outcome);
        let says = |start: &str, part: &str| {
            lines
                .iter()
                .any(|line| line.starts_with(start) && line.contains(part))
        };
        assert!(
            says(
                "found __llvm_offload_prf_",
                "for gfx1100: 3 functions, 5 counters"
            ),
            "{lines:?}"
        );
        assert!(says("wrote 3 functions to ", FILE), "{lines:?}");
        assert_eq!(says("  first ", "[100, 25, 300]"), dumps, "{lines:?}");
    }
}

#[test]
fn a_program_with_its_own_loader_writes_from_its_buffers() {
    let program = path("own_loader");
    let example = tools::root().join("examples/own_loader.c");
    let compiler = compiler("clang", text(&example)).args(["-std=c99", "-pedantic"]);
    compiler
        .args(library_flags())
        .args([RUNTIME, "-o", text(&program)])
        .succeed();
    let outcome = Run::new(&program)
        .without_launcher()
        .arg(tools::root().join("format/tests/fixtures/table-v1.bin"))
        .args([
            "0x7f0000001000",
            "0x7f0000001000",
            "gfx942:xnack-",
            "sm_90",
            "gfx942",
            "../up",
        ])
        .output();
    assert_eq!(outcome.status.code(), Some(1), "{}", outcome.output);
    assert_eq!(complaints(&outcome).len(), 1, "{}", outcome.output);
    assert_eq!(outcome.profile("sm_90").counts("kernel"), [111, 222, 777]);
    assert_eq!(outcome.profile("gfx942").counts("kernel"), [222, 444, 1554]);
}

#[test]
fn a_write_spares_a_capture_and_still_waits_on_every_gpu() {
    for flags in [0, 1] {
        let words = format!(
            "device 1 rounds {SLOW} stream 1 launch first device 0 stream {flags} \
             capture launch first write end-capture kill"
        );
        let outcome = run(&words).gpus(&["gfx1100"; 2]).output();
        assert_eq!(outcome.status.code(), None, "{}", outcome.output);
        assert_counts(&outcome, "first", counts(1, SLOW));
    }
}

#[test]
fn a_period_serves_a_program_with_its_own_loader() {
    let table = tools::root().join("format/tests/fixtures/table-v1.bin");
    let words = "add-table {} await gfx942.default.profraw kill";
    let outcome = run_with(&LOADER, words, &[&table]).env("GPUPGO_PERIOD", "0.01");
    let profile = outcome.output().profile("gfx942");
    assert_eq!(profile.counts("kernel"), [111, 222, 777]);
}
