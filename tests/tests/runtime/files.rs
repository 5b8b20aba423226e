//! Where profiles go, and what happens when they cannot.

use std::fs;
use std::path::Path;

use gpupgo_tests::{Outcome, Run, tools};

use crate::programs::*;

fn with_pattern(words: &str, pattern: &str) -> Run {
    run(words).env("LLVM_PROFILE_FILE", pattern)
}

/// Asserts that the run left just the host's profile, and the GPU's beside it.
#[track_caller]
fn assert_beside_host(outcome: &Outcome) -> String {
    let [device] = &device_files(outcome)[..] else {
        panic!("{:?}", outcome.raw_profiles())
    };
    let host = device.replacen("gfx1100.", "", 1);
    assert!(
        outcome.dir.join(&host).exists(),
        "{:?}",
        outcome.raw_profiles()
    );
    assert_file(outcome, device, 1);
    host
}

#[test]
fn patterns_expand_as_on_the_host() {
    let run = with_pattern("pid launch first", "%tnew dir/größe-%h/%p 名.profraw");
    let outcome = quietly(run.env("TMPDIR", "tmp"));
    let host = assert_beside_host(&outcome);
    assert!(host.starts_with("tmp/new dir/größe-"), "{host}");
    assert!(
        host.ends_with(&format!("/{} 名.profraw", outcome.stdout.trim())),
        "{host}"
    );

    let program = script(
        "build-id",
        &["-Wl,--build-id=0x00c0ffee00", text(&FIRST), HIP],
    );
    let run = run_with(&program, "launch first", &[]).env("LLVM_PROFILE_FILE", "%b.profraw");
    let outcome = quietly(run);
    assert_file(&outcome, "gfx1100.00c0ffee00.profraw", 1);
    // Before 21, LLVM's runtime does not know this pattern, and leaves it in the host's name.
    let host = if tools::llvm_major() < 21 {
        "%b"
    } else {
        "00c0ffee00"
    };
    assert!(outcome.dir.join(format!("{host}.profraw")).exists());
}

#[test]
fn continuous_mode_is_dropped_from_the_name() {
    let outcome = quietly(with_pattern("launch first", "a%c.profraw"));
    assert_file(&outcome, "gfx1100.a.profraw", 1);
}

#[test]
fn a_bad_pattern_falls_back_as_on_the_host() {
    let outcome = with_pattern("launch first", "%m%m.profraw").succeed();
    assert_eq!(complaints(&outcome).len(), 1, "{}", outcome.output);
    assert_eq!(assert_beside_host(&outcome), "default.profraw");
}

#[test]
fn the_command_lines_path_yields_to_the_environment() {
    let object = kernel("first").flag("-fprofile-instr-generate=given/name.profraw");
    let object = object.object(&path("named.o"));
    let run = run_with(&script("named", &[text(&object), HIP]), "launch first", &[]);
    assert_eq!(
        assert_beside_host(&quietly(run.clone())),
        "given/name.profraw"
    );
    let outcome = quietly(run.env("LLVM_PROFILE_FILE", "chosen.profraw"));
    assert_eq!(assert_beside_host(&outcome), "chosen.profraw");
}

#[test]
fn generate_with_a_directory_merges_there() {
    let object = kernel("first")
        .ours(gpupgo_tests::Mode::Generate)
        .flag("-fprofile-generate=out");
    let program = script(
        "directory",
        &[text(&object.object(&path("directory.o"))), HIP],
    );
    let run = run_with(&program, "launch first", &[]).in_dir(&new_dir("directory.run"));
    let once = quietly(run.clone())
        .profile("gfx1100")
        .counts("first")
        .to_vec();
    assert!(once.iter().any(|&count| count >= 100), "{once:?}");
    let outcome = quietly(run);
    let [file] = &device_files(&outcome)[..] else {
        panic!("{:?}", outcome.raw_profiles())
    };
    assert!(file.starts_with("out/gfx1100.default_"), "{file}");
    let twice: Vec<u64> = once.iter().map(|count| count * 2).collect();
    assert_eq!(outcome.profile("gfx1100").counts("first"), twice);
}

#[test]
fn a_second_run_replaces_a_plain_name() {
    let dir = new_dir("replaced");
    quietly(run("launch first launch first").in_dir(&dir));
    assert_counts(
        &quietly(run("launch first").in_dir(&dir)),
        "first",
        launches(1),
    );
}

#[test]
fn the_null_device_asks_for_no_profile() {
    let outcome = with_pattern("launch first", "/dev/null")
        .env("GPUPGO_LOG", "info")
        .succeed();
    assert!(
        !outcome.stderr.contains("wrote") && !outcome.stderr.contains("cannot"),
        "{}",
        outcome.output
    );
    assert!(!Path::new("/dev/gfx1100.null").exists());
}

#[test]
fn an_impossible_directory_gets_one_line_and_loses_nothing() {
    let dir = new_dir("blocked");
    fs::write(dir.join("out"), "a file").unwrap();
    let run = with_pattern(
        "launch first write write remove out launch first",
        "out/%m.profraw",
    );
    let outcome = run.in_dir(&dir).succeed();
    assert_eq!(outcome.stdout, "write -1\nwrite -1\n");
    let [line] = complaints(&outcome)[..] else {
        panic!("{}", outcome.output)
    };
    assert!(
        line.starts_with("cannot write out/gfx1100.") && line.contains("File exists"),
        "{line}"
    );
    assert_counts(&outcome, "first", launches(2));
}

/// A limit on the size of files stands in for a full disk, which takes privileges to make.
#[test]
fn a_file_that_does_not_fit_leaves_the_old_one() {
    let dir = new_dir("full");
    quietly(run("launch first").in_dir(&dir));
    let words = "launch first launch first sync limit-files 100 write _exit 4";
    let run = run_with(&LINKED, words, &[]).without_launcher();
    let outcome = run.in_dir(&dir).output();
    assert_eq!(outcome.status.code(), Some(4), "{}", outcome.output);
    let expected = "cannot write gfx1100.default.profraw: File too large (os error 27)";
    let host =
        "the process has lost counts: it called _exit, and the host's profile could not be written";
    assert_eq!(complaints(&outcome), [expected, host]);
    assert_counts(&outcome, "first", launches(1));
    assert!(!outcome.dir.join(".gfx1100.default.profraw.tmp").exists());
}
