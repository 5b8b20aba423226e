//! Endings with no exit handlers: `_exit`, `exec`, signals and faults.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use gpupgo_format::unfinished;
use gpupgo_tests::{Invocation, Outcome, Run, tools};

use crate::host::{HOST, assert_calls, each_pattern};
use crate::programs::*;

/// The words of `endings.h`, each with its signal, or 0 for the status 7.
const ENDINGS: [(&str, i32); 25] = [
    ("_exit", 0),
    ("_Exit", 0),
    ("quick_exit", 0),
    ("execv", 0),
    ("execvp", 0),
    ("fexecve", 0),
    ("execl", 0),
    ("execlp", 0),
    ("execle", 0),
    ("abort", 6),
    ("assert", 6),
    ("term", 15),
    ("int", 2),
    ("segv", 11),
    ("sys", 31),
    ("overflow", 11),
    ("overflow-aborts", 6),
    ("term-in-malloc", 15),
    ("term-in-timed-wait", 15),
    ("term-with-lock", 15),
    ("term-in-pselect", 15),
    ("handled-abort", 6),
    ("handler-exits", 0),
    ("handler-raises", 15),
    ("handler-runs-once", 15),
];

#[track_caller]
fn assert_ends(outcome: &Outcome, signal: i32) {
    let expected = ExitStatus::from_raw(if signal == 0 { 7 << 8 } else { signal });
    let parts = |status: ExitStatus| (status.code(), status.signal());
    assert_eq!(parts(outcome.status), parts(expected), "{}", outcome.output);
}

/// The causes in the records that the run has left.
fn losses(dir: &Path) -> Vec<Option<String>> {
    let processes = unfinished::read_all(dir).unwrap();
    processes.into_iter().map(|it| it.cause).collect()
}

#[test]
fn each_ending_keeps_both_sides_counts_and_looks_as_without_the_runtime() {
    for (turn, (how, signal)) in ENDINGS.into_iter().enumerate() {
        let words = format!("launch first write launch first sync end-by {how}");
        let outcome = each_way(&words, &[])[turn % 3].output();
        assert_ends(&outcome, signal);
        assert_eq!(complaints(&outcome), [""; 0], "{}", outcome.output);
        assert_counts(&outcome, "first", launches(2));
        assert_eq!(outcome.host_profile().counts("launch_first"), [2]);
        assert_eq!(losses(&outcome.dir), [], "{how}");

        let plain = run(&format!("end-by {how}")).without_launcher().output();
        assert_ends(&plain, signal);
        assert_eq!(outcome.stdout, format!("write 0\n{}", plain.stdout));
    }
}

#[test]
fn each_ending_keeps_the_counts_of_a_program_and_library_with_no_gpu_code() {
    for (how, signal) in ENDINGS {
        let words = format!("work 2 write work 20 open {{}} library work 4 end end-by {how}");
        for run in each_pattern(&HOST, &words) {
            let outcome = run.output();
            assert_ends(&outcome, signal);
            assert_calls(&outcome, "work", 22);
            assert_calls(&outcome, "plug", 4);
        }
    }
}

#[test]
fn a_runtime_that_comes_with_a_late_library_sees_endings_too() {
    for (how, signal) in [("_exit", 0), ("execl", 0), ("handler-raises", 15)] {
        let words = format!("launch first open {{}} launch second sync end-by {how}");
        let run = run_with(&SCRIPT, &words, &[&LIBRARY]);
        let outcome = run.without_launcher().output();
        assert_ends(&outcome, signal);
        assert_counts(&outcome, "second", launches(1));
        assert_eq!(outcome.host_profile().counts("launch_second"), [1]);
    }
}

#[test]
fn pythons_workers_all_count() {
    let python = std::env::var("PYTHON").unwrap_or_else(|_| "python3".to_owned());
    let run = Run::new(Path::new(&python))
        .arg(tools::program("runtime/workers.py"))
        .args([&tools::rocm().join("lib/libamdhip64.so"), &LIBRARY]);
    let linked = run.clone().without_launcher().in_dir(&new_dir("workers"));
    let linked = linked.env("LLVM_PROFILE_FILE", "%m.profraw");
    for run in [linked, run.in_dir(&new_dir("workers-out"))] {
        assert_counts(&quietly(run), "second", launches(3));
    }
}

#[test]
fn a_family_shares_a_plain_name_and_the_next_run_replaces_it() {
    let dir = new_dir("family");
    let words = "fork launch first exit 0 parent fork launch first sync _exit 0 parent \
                 launch first sync failed-exec launch first sync exec launch first";
    for _ in 0..2 {
        let outcome = quietly(run(words).in_dir(&dir));
        assert_file(&outcome, "gfx1100.default.profraw", 5);
        assert_eq!(outcome.host_profile().counts("launch_first"), [5]);
        assert_eq!(losses(&dir), []);
    }
}

#[test]
fn children_that_leave_by_exec_or_exit_add_only_their_own() {
    let words = "work 2 fork work 20 true parent wait vfork fork work 200 _exit parent wait \
                 work 2000 daemon";
    for run in each_pattern(&HOST, words) {
        // The daemon keeps the run's output open until it ends.
        assert_calls(&run.succeed(), "work", 2222);
    }
}

#[test]
fn a_fault_keeps_earlier_kernels_counts_and_its_status() {
    let words = "launch first sync open {} wild launch second sync";
    let plain = run("wild launch first sync").without_launcher().output();
    for run in each_way(words, &[&LIBRARY]) {
        let outcome = run.output();
        assert_eq!(outcome.status, plain.status, "{}", outcome.output);
        // HIP 7 returns the fault as an error, at which the program exits.
        match tools::hip_major() {
            ..7 => assert_eq!(outcome.status.signal(), Some(6)),
            _ => assert_eq!(outcome.status.code(), Some(99)),
        }
        assert_counts(&outcome, "first", launches(1));
    }
}

#[test]
fn a_signal_in_a_loop_of_launches_and_copies_leaves_whole_counts_and_no_note() {
    const ROUNDS: u64 = 2000;
    // Another thread may still be inside a launch when the counters are read.
    for (how, unread) in [("keep-launching", 0), ("launch-in-background", 1)] {
        for run in each_way(&format!("rounds {ROUNDS} {how} first"), &[]) {
            let outcome = run.output();
            assert_ends(&outcome, 15);
            assert_eq!(losses(&outcome.dir), []);
            // The signal may come between a launch and its dot.
            let seen = outcome.stdout.len() as u64;
            let counted = outcome.profile("gfx1100").counts("first").to_vec();
            let is_right = |launches| counted == counts(launches, ROUNDS);
            assert!(
                (seen - unread..=seen + 1).any(is_right),
                "{counted:?}, {seen}"
            );
        }
    }
}

#[test]
fn a_kernel_that_a_signal_cuts_short_is_recorded() {
    let words = format!("open {{}} launch second sync rounds {FOR_EVER} launch first end-by term");
    let outcome = run_with(&SCRIPT, &words, &[&LIBRARY]).output();
    assert_ends(&outcome, 15);
    let cause =
        "the process ended before it saw its last kernel finish, so its counts may be incomplete";
    assert_eq!(losses(&outcome.dir), [Some(cause.to_owned())]);
    assert_counts(&outcome, "second", launches(1));
}

#[test]
fn a_death_inside_dlopen_keeps_the_counts() {
    let library = small_library("ABORTS");
    let outcome = run_with(&SCRIPT, "launch first sync open {}", &[&library]).output();
    assert_ends(&outcome, 6);
    assert_counts(&outcome, "first", launches(1));
}

#[test]
fn a_lock_that_the_dying_thread_holds_costs_a_bounded_wait_and_is_recorded() {
    let run = run("launch first sync end-by abort-with-lock");
    let outcome = run.env("GPUPGO_TIMEOUT", "0.5").output();
    assert_ends(&outcome, 6);
    let cause = "it got signal 6, and its GPUs could not be read in time";
    assert_eq!(losses(&outcome.dir), [Some(cause.to_owned())]);
    assert_eq!(outcome.host_profile().counts("launch_first"), [1]);
}

#[test]
fn a_killed_process_leaves_its_record_until_the_next_run() {
    let dir = new_dir("killed");
    let outcome = run("pid launch first sync kill").in_dir(&dir).output();
    let [process] = &unfinished::read_all(&dir).unwrap()[..] else {
        panic!("{:?}", fs::read_dir(&dir).map(Vec::from_iter))
    };
    assert_eq!(process.pid.to_string(), outcome.stdout.trim());
    assert!(
        process
            .command
            .ends_with("script pid launch first sync kill")
    );
    quietly(run("launch first").in_dir(&dir));
    assert_eq!(losses(&dir), []);
}

#[test]
fn a_report_names_a_killed_process_and_never_blames_the_build() {
    let object = kernel("first").ours(gpupgo_tests::Mode::Coverage);
    let program = script("mapped", &[text(&object.object(&path("mapped.o"))), HIP]);
    let dir = new_dir("reported");
    let run = |words| {
        let run = run_with(&program, words, &[]).with_launcher(&["--out", "out"]);
        run.in_dir(&dir).output()
    };
    let gpupgo = || Invocation::new(tools::product("gpupgo"));
    let [raw, merged, clean] = ["out", "merged", "clean"].map(|name| dir.join(name));
    let report = |of| gpupgo().args(["report", "--side", "device"]).arg(of);
    let merge = |of| gpupgo().arg("merge").arg(of).arg("-o").arg(&merged);
    let pid = run("pid launch first sync kill").output.stdout;
    let alone = [report(&raw).fail(), merge(&raw).fail()];
    run("launch first");
    let later = [report(&raw), merge(&raw), merge(&merged), report(&merged)];
    for output in alone.into_iter().chain(later.map(|it| it.succeed())) {
        let start = format!("gpupgo: note: process {} on ", pid.trim());
        let mut lines = output.stderr.lines();
        let line = lines.find(|line| line.starts_with(&start));
        assert!(
            line.is_some_and(|line| line.contains("SIGKILL")),
            "{output}"
        );
        assert!(!output.stderr.contains("gpupgo cc"), "{output}");
    }
    assert_eq!(losses(&merged), [None]);

    let whole = run_with(&program, "launch first", &[]).with_launcher(&["--out", "clean"]);
    whole.in_dir(&dir).succeed();
    merge(&clean).succeed();
    assert_eq!(losses(&merged), []);
}
