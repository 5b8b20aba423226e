//! Every way that a program ends.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use gpupgo_tests::{Invocation, Run, tools};

use crate::programs::*;

const SIGKILL: i32 = 9;

#[test]
fn exit_from_any_thread_keeps_its_status() {
    for words in ["launch first exit 7", "launch first exit-from-thread 7"] {
        for run in each_way(words, &[]) {
            let outcome = run.output();
            assert_eq!(
                (outcome.status.code(), &*outcome.stderr),
                (Some(7), ""),
                "{}",
                outcome.output
            );
            assert_counts(&outcome, "first", launches(1));
        }
    }
}

#[test]
fn kernels_still_run_on_a_gpu_that_is_not_the_current_one() {
    for run in each_way(
        &format!("rounds {SLOW} device 1 stream 1 launch first device 0"),
        &[],
    ) {
        assert_counts(
            &quietly(run.gpus(&["gfx1100"; 2])),
            "first",
            counts(1, SLOW),
        );
    }
}

#[test]
fn a_modules_kernel_still_runs_where_hip_waits_for_nothing() {
    let words = format!("rounds {SLOW} load {{}} stream 1 run loaded");
    let linked = script("static-loader", &[ARCHIVE, HIP]);
    let linked = run_with(&linked, &words, &[&MODULE]).without_launcher();
    for run in [run_with(&LOADER, &words, &[&MODULE]), linked] {
        assert_counts(&quietly(run), "loaded", counts(1, SLOW));
    }
}

#[test]
fn counts_survive_a_device_reset() {
    assert_counts(
        &quietly(run("launch first sync reset-device launch first")),
        "first",
        launches(2),
    );
}

#[test]
fn a_static_destructor_launches() {
    let words = format!("rounds {SLOW} launch first destructor launch first");
    for run in each_way(&words, &[]) {
        let outcome = quietly(run.env("LLVM_PROFILE_FILE", "%m.profraw"));
        assert_counts(&outcome, "first", counts(2, SLOW));
    }
}

#[test]
fn a_child_does_not_write_its_parents_counts() {
    // HIP's own destructor would hang the child in `exit`.
    for run in each_way(
        "launch first reset launch first sync fork write _exit 0 parent launch first",
        &[],
    ) {
        let outcome = quietly(run.env("LLVM_PROFILE_FILE", "%p.profraw"));
        assert_eq!(device_files(&outcome).len(), 1);
        assert_counts(&outcome, "first", launches(2));
    }
}

#[test]
fn a_child_forked_before_the_gpu_started_has_its_own_counts() {
    let words = "fork pid launch first exit 0 parent pid launch first launch first";
    for run in each_way(words, &[]) {
        let outcome = quietly(run.env("LLVM_PROFILE_FILE", "%p.profraw"));
        let pids: Vec<&str> = outcome.stdout.lines().collect();
        assert_file(&outcome, &format!("gfx1100.{}.profraw", pids[0]), 1);
        assert_file(&outcome, &format!("gfx1100.{}.profraw", pids[1]), 2);
    }
}

#[test]
fn a_hung_kernel_does_not_hang_the_exit() {
    // HIP's own exit hangs in a program that has kernels of its own, so these are in modules.
    let hung = kernel("hung").code_object(&path("hung.co"));
    let words =
        format!("load {{}} run loaded sync stream 1 load {{}} rounds {FOR_EVER} run hung exit 5");
    let run = run_with(&LOADER, &words, &[&MODULE, &hung]);
    let outcome = run.env("GPUPGO_TIMEOUT", "2").output();
    assert_eq!(outcome.status.code(), Some(5), "{}", outcome.output);
    let expected = "a kernel still runs after 2s (GPUPGO_TIMEOUT), so its counts may be incomplete";
    assert_eq!(complaints(&outcome), [expected]);
    assert_counts(&outcome, "loaded", launches(1));
}

#[test]
fn a_killed_worker_leaves_its_last_period() {
    // The first file that appears may be from the middle of a kernel, but the third is not.
    let file = "gfx1100.default.profraw";
    let period = format!("move {file} taken launch second sync");
    let words =
        format!("launch first launch first sync open {{}} {period} {period} await {file} kill");
    let run = run_with(&LINKED, &words, &[&LIBRARY]).without_launcher();
    let outcome = run.env("GPUPGO_PERIOD", "0.05").output();
    assert_eq!(outcome.status.signal(), Some(SIGKILL), "{}", outcome.output);
    assert_file(&outcome, file, 2);
}

#[test]
fn address_sanitizer_does_not_object_and_its_exit_keeps_the_counts() {
    let preloaded = script("asan", &["-fsanitize=address", text(&FIRST), HIP]);
    let linked = script(
        "asan-linked",
        &["-fsanitize=address", text(&FIRST), HIP, RUNTIME],
    );
    for (ending, status) in [("", 0), ("sync end-by segv", 1)] {
        let words = format!("launch first write launch first {ending}");
        for run in [
            run_with(&preloaded, &words, &[]),
            run_with(&linked, &words, &[]).without_launcher(),
        ] {
            let outcome = run.output();
            assert_eq!(outcome.status.code(), Some(status), "{}", outcome.output);
            assert_eq!(complaints(&outcome), [""; 0], "{}", outcome.output);
            assert_counts(&outcome, "first", launches(2));
            assert_eq!(outcome.host_profile().counts("launch_first"), [2]);
        }
    }
}

#[test]
fn a_shared_address_sanitizer_starts_whatever_its_options() {
    let library = Invocation::new(tools::llvm("clang"));
    let library = library.arg("-print-runtime-dir").succeed().stdout;
    // Some builds name a folder for the target, and keep the libraries in the one for Linux.
    let folder = Path::new(library.trim());
    let search = format!(
        "-Wl,-rpath,{}:{}",
        text(folder),
        text(&folder.with_file_name("linux"))
    );
    let flags = [
        "-fsanitize=address",
        "-shared-libasan",
        &search,
        text(&FIRST),
        HIP,
    ];
    let program = script("asan-shared", &flags);
    let replaced = Run::new(Path::new("env"))
        .args(["ASAN_OPTIONS=detect_leaks=0", text(&program)])
        .args(["launch", "first", "sync", "_exit", "0"]);
    let replaced = replaced.in_dir(&new_dir("asan-replaced"));
    for run in [run_with(&program, "launch first", &[]), replaced] {
        assert_counts(&quietly(run), "first", launches(1));
    }
}
