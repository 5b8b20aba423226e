//! Wave data goes wherever its profile goes, and holds the same launches.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gpupgo_tests::{Invocation, Outcome, Profile, Run, WaveData, tools};

use crate::programs::*;

const DEFAULT: &str = "gfx1100.default.profraw";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let kernel = kernel("first").options("divergence");
    let object = kernel.flag("-gline-tables-only").object(&path("waves.o"));
    script("waves", &[text(&object), HIP])
});

fn counting(words: &str) -> Run {
    run_with(&PROGRAM, words, &[])
}

/// A launch is two blocks of 50 threads, so four waves. Each tests the loop four times.
#[track_caller]
fn assert_launches(profile: &Path, count: u64) {
    assert_eq!(Profile::read(profile).counts("first"), launches(count));
    let found = Vec::from_iter(WaveData::beside(profile).0.into_iter().map(|it| it.figures));
    let expected = [[4, 100, 4], [16, 400, 0]].map(|it| it.map(|figure| figure * count));
    assert_eq!(found, expected);
}

fn only_file(outcome: &Outcome) -> PathBuf {
    let files = device_files(outcome);
    assert_eq!(files.len(), 1, "{files:?}");
    outcome.dir.join(&files[0])
}

fn merge(from: &[&Path], to: &Path) -> Invocation {
    let command = Invocation::new(tools::product("gpupgo")).arg("merge");
    command.args(from).arg("-o").arg(to)
}

#[test]
fn writes_resets_and_gpus_add_up() {
    let words = "launch first reset launch first write device 1 launch first";
    let outcome = quietly(counting(words).gpus(&["gfx1100", "gfx1100"]));
    assert_launches(&outcome.dir.join(DEFAULT), 2);
}

#[test]
fn a_plain_name_is_replaced_even_by_a_build_without_branches() {
    let dir = new_dir("waves-replaced");
    quietly(counting("launch first launch first").in_dir(&dir));
    quietly(counting("launch first").in_dir(&dir));
    assert_launches(&dir.join(DEFAULT), 1);
    quietly(run("launch first").in_dir(&dir));
    assert!(WaveData::beside(&dir.join(DEFAULT)).0.is_empty());
}

#[test]
fn a_shared_file_sums_runs_and_is_kept_if_damaged() {
    let run = counting("launch first write launch first").in_dir(&new_dir("waves-shared"));
    let run = run.env("LLVM_PROFILE_FILE", "%m.profraw");
    quietly(run.clone());
    let profile = only_file(&quietly(run.clone()));
    assert_launches(&profile, 4);

    let damaged = profile.with_added_extension("waves");
    fs::write(&damaged, "something else").unwrap();
    let outcome = run.succeed();
    let complaint = complaints(&outcome)[0];
    assert!(
        complaint.contains("wave data beside it: magic"),
        "{complaint}"
    );
    assert_eq!(fs::read(&damaged).unwrap(), b"something else");
    let rescued = text(&profile).replace("/gfx1100.", "/gfx1100.rescued.");
    assert_launches(rescued.as_ref(), 2);
}

#[test]
fn the_command_merges_it() {
    let [one, two] = ["launch first", "launch first launch first"].map(|it| quietly(counting(it)));
    let (first, second) = (path("waves-merged"), path("waves-merged-again"));
    let figures = |dir: &Path| {
        WaveData::beside(&dir.join("gfx1100.profdata")).0[0]
            .figures
            .clone()
    };
    merge(&[&one.dir, &two.dir], &first).succeed();
    assert_eq!(figures(&first), [12, 300, 12]);
    // The first run is in that merge already, and counts once.
    let three = quietly(counting("launch first"));
    merge(&[&first, &one.dir, &three.dir], &second).succeed();
    assert_eq!(figures(&second), [16, 400, 16]);

    fs::write(one.dir.join(DEFAULT).with_added_extension("waves"), "?").unwrap();
    let refused = merge(&[&one.dir], &first).output();
    assert!(!refused.status.success(), "{refused}");
    assert!(refused.stderr.contains(".profraw.waves"), "{refused}");
    assert_eq!(figures(&first), [12, 300, 12]);

    merge(&[&quietly(run("launch first")).dir], &first).succeed();
    assert!(
        WaveData::beside(&first.join("gfx1100.profdata"))
            .0
            .is_empty()
    );
}
