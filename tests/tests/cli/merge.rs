//! `merge`.

use std::fs;

use gpupgo_format::kind::Kind;
use gpupgo_format::profile::{self, Function};
use gpupgo_format::profraw;
use gpupgo_tests::{Invocation, Mode, Profile, Scratch, tools};

use crate::report::marked;
use crate::{assert_says, file_names, gpupgo, json_of, quietly, sample};

fn run_as(scratch: &Scratch, arch: &str, profile: &str) {
    let run = gpupgo(scratch, &format!("run --sim {arch} -- ./app"));
    run.env("LLVM_PROFILE_FILE", profile).succeed();
}

#[test]
fn each_side_gets_the_sum_of_its_own_files() {
    let scratch = Scratch::new("cli-merge");
    sample()
        .ours(Mode::Coverage)
        .arches(&["gfx1100", "gfx942:xnack-"])
        .link(&scratch.path("app"));
    // The host's files are named as a device's might be.
    run_as(&scratch, "gfx1100", "a/gfx942.first.profraw");
    run_as(&scratch, "gfx942", "a/gfx942.profraw");
    run_as(&scratch, "gfx1100", "b,c/no-ending");
    fs::copy(
        scratch.path("b,c/gfx1100.no-ending"),
        scratch.path("b,c/gfx1100.1.no-ending"),
    )
    .unwrap();
    scratch.write("a/notes.txt", "not a profile");
    scratch.write("a/killed.profraw", "");

    let assert_sums = |directory: &str, times: u64| {
        let read =
            |side: &str| Profile::read(&scratch.path(&format!("{directory}/{side}.profdata")));
        assert_eq!(read("gfx1100").counts("long_loop")[0], times * 3 * 7);
        assert_eq!(read("gfx942").counts("long_loop")[0], times * 7);
        assert_eq!(read("host").counts("main")[0], times * 3);
        assert!(read("gfx942").find("launch_other").is_empty());
    };
    assert_says(
        &gpupgo(&scratch, "merge a b,c ./a -o out").succeed(),
        &["killed.profraw is empty"],
    );
    assert_sums("out", 1);
    let names = file_names(&scratch.path("out"));
    assert_eq!(
        names,
        [
            "gfx1100.profdata",
            "gfx1100.profdata.waves",
            "gfx942.profdata",
            "gfx942.profdata.waves",
            "host.profdata"
        ]
    );

    // Those runs are in `out` already.
    gpupgo(&scratch, "merge out a b,c -o again").succeed();
    assert_sums("again", 1);
    for _ in 0..2 {
        gpupgo(&scratch, "merge a b,c -o a").succeed();
        assert_sums("a", 1);
    }
    assert_says(
        &gpupgo(&scratch, "merge b,c -o out").succeed(),
        &["gfx942.profdata was from an earlier merge", "out/.replaced"],
    );
    let names = file_names(&scratch.path("out"));
    assert_eq!(
        names,
        [
            "gfx1100.profdata",
            "gfx1100.profdata.waves",
            "host.profdata"
        ]
    );
    assert_sums("out/.replaced", 1);
}

fn remove_raw_profiles(scratch: &Scratch, directory: &str) {
    for name in file_names(&scratch.path(directory)) {
        if name.contains(".profraw") {
            fs::remove_file(scratch.path(directory).join(name)).unwrap();
        }
    }
}

#[test]
fn a_directory_that_is_merged_into_itself_holds_every_run_once() {
    let scratch = Scratch::new("cli-merge-in-place");
    let build = sample().through_cc(["--divergence"]);
    build.link(&scratch.path("app"));
    let run = || gpupgo(&scratch, "run --sim gfx1100 --out all -- ./app").succeed();
    let merge = || gpupgo(&scratch, "merge all -o all").succeed();
    let assert_runs = |directories: &str, runs: u64| {
        let report = quietly(gpupgo(
            &scratch,
            &format!("report {directories} --format json"),
        ));
        let report = json_of(report);
        let branches = report["divergence"].as_array().unwrap().iter();
        let lanes = branches.map(|branch| branch["lanes"].as_u64().unwrap());
        assert_eq!(lanes.max(), Some(runs * 7 * 1002));
        let text = quietly(gpupgo(&scratch, &format!("report {directories}"))).stdout;
        assert!(marked(&text).contains(&("loop", runs * 7 * 1001)), "{text}");
    };
    for runs in 1..=4 {
        run();
        assert_runs("all", runs);
        merge();
        assert_runs("all", runs);
        if runs % 2 == 0 {
            remove_raw_profiles(&scratch, "all");
        }
    }
    // What a compiler reads is the same sum.
    let merged = Profile::read(&scratch.path("all/gfx1100.profdata"));
    let own = merged
        .records
        .iter()
        .filter(|it| it.name.contains("long_loop"));
    assert_eq!(Vec::from_iter(own.map(|it| it.counts[0])), [4 * 7; 2]);

    run();
    Invocation::new("cp")
        .args(["-r", "all", "copy"])
        .current_dir(scratch.dir())
        .succeed();
    merge();
    assert_runs("copy", 5);
    assert_runs("copy all", 5);
    gpupgo(&scratch, "merge all -o elsewhere").succeed();
    assert_runs("all elsewhere", 5);

    // Without its history, a merged profile still cannot hold a run that started later.
    remove_raw_profiles(&scratch, "all");
    fs::remove_dir_all(scratch.path("all/.merged")).unwrap();
    run();
    merge();
    assert_runs("all", 6);
}

#[test]
fn a_merged_profile_is_not_replaced_while_it_may_hold_counts_of_its_own() {
    let scratch = Scratch::new("cli-merge-doubt");
    sample().ours(Mode::Coverage).link(&scratch.path("app"));
    let merge = gpupgo(&scratch, "merge all -o all");
    let calls = || Profile::read(&scratch.path("all/gfx1100.profdata")).counts("long_loop")[0];
    // Each run replaces this file, so a new one holds nothing that was merged.
    for runs in 1..=2 {
        run_as(&scratch, "gfx1100", "all/same.profraw");
        merge.succeed();
        assert_eq!(calls(), runs * 7);
    }
    // Each run adds to this one, unless it was removed in between.
    run_as(&scratch, "gfx1100", "all/%m.profraw");
    merge.succeed();
    run_as(&scratch, "gfx1100", "all/%m.profraw");
    assert_says(
        &merge.fail(),
        &["gfx1100.profdata would be replaced", "move it"],
    );
    assert_eq!(calls(), 3 * 7);
}

#[test]
fn a_failed_merge_names_its_cause_and_replaces_nothing() {
    let scratch = Scratch::new("cli-merge-errors");
    for (mode, name) in [(Mode::Coverage, "coverage"), (Mode::Generate, "generate")] {
        sample().ours(mode).link(&scratch.path("app"));
        run_as(&scratch, "gfx1100", &format!("{name}/x.profraw"));
    }
    gpupgo(&scratch, "merge coverage -o out").succeed();
    let before = fs::read(scratch.path("out/gfx1100.profdata")).unwrap();
    let refuse = |inputs: &str, phrases: &[&str]| {
        assert_says(
            &gpupgo(&scratch, &format!("merge {inputs} -o out")).fail(),
            phrases,
        );
        assert_eq!(
            file_names(&scratch.path("out")),
            [
                "gfx1100.profdata",
                "gfx1100.profdata.waves",
                "host.profdata"
            ]
        );
        assert_eq!(
            fs::read(scratch.path("out/gfx1100.profdata")).unwrap(),
            before
        );
    };

    refuse(
        "coverage generate",
        &["two modes", "coverage/gfx1100.x", "generate/gfx1100.x"],
    );
    refuse("absent", &["absent"]);
    refuse(".", &["no profiles", "gpupgo run --out"]);
    let host = fs::read(scratch.path("generate/x.profraw")).unwrap();
    scratch.write("generate/cut.profraw", &host[..host.len() / 2]);
    refuse("generate", &["cut.profraw"]);
    scratch.write("generate/cut.profraw", "something else");
    refuse("generate", &["cut.profraw is not an LLVM profile"]);

    let chosen = gpupgo(&scratch, "merge coverage -o out").env("LLVM_PROFDATA", "/absent/tool");
    assert_says(&chosen.fail(), &["/absent/tool"]);
}

#[test]
fn a_thousand_profiles_merge_with_a_sign_of_life_on_a_terminal() {
    let scratch = Scratch::new("cli-merge-many");
    fs::create_dir(scratch.path("raw")).unwrap();
    for rank in 1..=1000 {
        let mut counts = profile::Profile::new(Kind::new(tools::raw_version(), "test").unwrap());
        for name in ["all".to_owned(), format!("tenth{}", rank % 10)] {
            let function = Function {
                name: name.as_bytes(),
                counters: &[1, rank],
                ..Function::default()
            };
            counts.add(function).unwrap();
        }
        let name = format!("raw/gfx942.{rank}.profraw");
        scratch.write(&name, profraw::write(&counts));
    }
    let piped = gpupgo(&scratch, "merge raw -o out").succeed();
    let line = "gpupgo: wrote out/gfx942.profdata from 1000 profiles\n";
    assert_eq!(piped.stderr, line);
    assert_eq!(file_names(&scratch.path("out")), ["gfx942.profdata"]);
    let merged = Profile::read(&scratch.path("out/gfx942.profdata"));
    assert_eq!(merged.counts("all"), [1000, 1000 * 1001 / 2]);
    assert_eq!(merged.counts("tenth0"), [100, 10 * 100 * 101 / 2]);

    let on_terminal = Invocation::new("python3")
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(tools::product("gpupgo"))
        .args(["merge", "raw", "-o", "out"])
        .env("TERM", "xterm")
        .current_dir(scratch.dir())
        .succeed();
    for part in ["merging gfx942", "from 1000 profiles"] {
        assert!(on_terminal.stdout.contains(part), "{on_terminal}");
    }

    let whole = fs::read(scratch.path("raw/gfx942.500.profraw")).unwrap();
    scratch.write("raw/gfx942.500.profraw", &whole[..200]);
    let refused = gpupgo(&scratch, "merge raw -o out").fail();
    assert_says(&refused, &["gfx942.500.profraw"]);
    assert_eq!(file_names(&scratch.path("out")), ["gfx942.profdata"]);
}
