//! `run`.

use std::os::unix::process::ExitStatusExt;

use gpupgo_tests::{Invocation, Mode, Profile, Scratch, Stats};

use crate::{assert_says, file_names, gpupgo, install, quietly, sample};

#[test]
fn status_and_signals_are_the_programs_own() {
    let scratch = Scratch::new("cli-run-status");
    let shell = |script| gpupgo(&scratch, "run -- sh -c").arg(script).output().status;
    assert_eq!(shell("exit 42").code(), Some(42));
    assert_eq!(shell("kill -USR1 $$").signal(), Some(10));

    let absent = gpupgo(&scratch, "run -- app").fail();
    assert_eq!(absent.status.code(), Some(127));
    assert_says(&absent, &["./app"]);
    scratch.write("text", "");
    assert_eq!(
        gpupgo(&scratch, "run -- ./text").fail().status.code(),
        Some(126)
    );
}

#[test]
fn the_users_environment_is_kept() {
    let scratch = Scratch::new("cli-run-environment");
    let run = gpupgo(
        &scratch,
        "run -- printenv LLVM_PROFILE_FILE LD_PRELOAD HSA_TOOLS_LIB",
    )
    .env("LLVM_PROFILE_FILE", "mine-%p.profraw")
    .env("LD_PRELOAD", "libm.so.6")
    .env("HSA_TOOLS_LIB", "libtool.so");
    let printed = quietly(run).stdout;
    let [profile, preload, tools] = printed.lines().collect::<Vec<_>>()[..] else {
        panic!("{printed}");
    };
    assert_eq!(profile, "mine-%p.profraw");
    assert!(preload.starts_with("libm.so.6:") && preload.ends_with("libgpupgo_rt.so"));
    assert!(tools.starts_with("libtool.so /") && tools.ends_with("libgpupgo_rt.so"));
    assert_eq!(
        gpupgo(&scratch, "run -- printenv LLVM_PROFILE_FILE")
            .output()
            .stdout,
        ""
    );
}

#[test]
fn no_process_or_run_overwrites_anothers_profile() {
    let scratch = Scratch::new("cli-run-out");
    sample().ours(Mode::Coverage).link(&scratch.path("app"));
    let command = install(&scratch.path("a prefix"));
    for _ in 0..2 {
        let run = Invocation::new(&command)
            .args([
                "run",
                "--sim",
                "gfx1100",
                "--out",
                "all runs",
                "--sim-stats",
                "my stats.json",
            ])
            .args([
                "--",
                "sh",
                "-c",
                "./app & mkdir -p sub && cd sub && ../app; wait",
            ]);
        quietly(run.current_dir(scratch.dir()));
    }

    let out = scratch.path("all runs");
    let (device, host): (Vec<_>, Vec<_>) = file_names(&out)
        .into_iter()
        .filter(|name| name.ends_with(".profraw"))
        .partition(|name| name.starts_with("gfx1100."));
    let sum = |names: Vec<String>| {
        let paths: Vec<_> = names.iter().map(|name| out.join(name)).collect();
        Profile::merge(&paths, &scratch.path("sum"))
    };
    assert_eq!(sum(device).counts("long_loop"), [4 * 7, 4 * 7 * 1001]);
    assert_eq!(sum(host).counts("main")[0], 4);
    // The statistics are of the last run alone: two processes, each with one wave.
    let stats = Stats::read(&scratch.path("my stats.json"));
    assert_eq!(stats.kernel("_Z9long_loopPjj").waves, 2);
}

#[test]
fn statistics_are_valid_when_no_kernel_runs() {
    let scratch = Scratch::new("cli-run-stats");
    let stats = scratch.write("stats.json", "left over");
    gpupgo(
        &scratch,
        "run --sim gfx942,gfx1100 --sim-stats stats.json -- false",
    )
    .fail();
    assert!(Stats::read(&stats).kernels.is_empty());
}

#[test]
fn bad_options_stop_it_before_the_program_starts() {
    let scratch = Scratch::new("cli-run-errors");
    let refuse = |options: &str, phrases: &[&str]| {
        assert_says(
            &gpupgo(&scratch, &format!("run {options} -- touch ran")).fail(),
            phrases,
        );
        assert!(!scratch.path("ran").exists());
    };
    refuse("--sim gfx942,gfx9000", &["gfx9000", "gfx1100"]);
    refuse("--sim-stats stats.json", &["--sim "]);
    refuse("--out 100%p", &["100%p", "pattern"]);
    scratch.write("file", "");
    refuse("--out file/profiles", &["file/profiles"]);
}
