//! The targets of indirect calls reach stock `llvm-profdata`, and the optimiser.

use std::collections::BTreeMap;
use std::path::Path;

use gpupgo_tests::{ARCHES, Build, Invocation, Mode, Scratch, Trained, tools};

type Site = BTreeMap<String, u64>;

const SQUARE: &str = "_ZNK6Square4areaEj";
const CUBE: &str = "_ZNK4Cube4areaEj";

fn recipe(targets: u32) -> Build {
    let sources = ["use/calls.hip", "use/calls_other.hip"];
    Build::new(sources)
        .bare()
        .flag(format!("-DTARGETS={targets}"))
}

/// As `llvm-profdata` shows them, without the file's name before a local function's.
fn sites(profile: &Path, function: &str) -> Vec<Site> {
    let show = Invocation::new(tools::llvm("llvm-profdata")).args(["show", "--ic-targets"]);
    let shown = show
        .arg(format!("--function={function}"))
        .arg(profile)
        .succeed();
    let mut sites = BTreeMap::<u32, Site>::new();
    for line in shown.stdout.lines() {
        if let Some((entry, _)) = line
            .trim()
            .strip_prefix('[')
            .and_then(|it| it.split_once(']'))
        {
            let [site, name, calls] = Vec::from_iter(entry.split(',').map(str::trim))[..] else {
                panic!("{shown}");
            };
            let site = sites.entry(site.parse().unwrap()).or_default();
            site.insert(
                name.rsplit(';').next().unwrap().into(),
                calls.parse().unwrap(),
            );
        }
    }
    sites.into_values().collect()
}

fn numbered(number: u32) -> String {
    format!("_Z8numberedILj{number}EEjj")
}

/// 700 lanes make three calls each.
fn shapes(runs: u64, more_cubes: u64) -> [Site; 1] {
    let calls = [(SQUARE, 1890 * runs), (CUBE, 210 * runs + more_cubes)];
    [calls.map(|(name, calls)| (name.into(), calls)).into()]
}

#[test]
fn each_target_is_counted_exactly() {
    for (level, is_rdc) in [(0, false), (3, false), (2, true)] {
        let scratch = Scratch::new(&format!("call-targets-O{level}"));
        let recipe = recipe(20)
            .arches(&ARCHES)
            .opt(level)
            .flags(is_rdc.then_some("-fgpu-rdc"));
        let program = recipe.ours(Mode::Generate).link(&scratch.path("app"));
        for arch in ARCHES {
            let run = program.run().gpus(&[arch]).succeed();
            let profile = run.profile(arch).path;
            assert_eq!(sites(&profile, "virtual_call"), shapes(1, 0));
            let each = Site::from_iter((0..20).map(|it| (numbered(it), 33)));
            assert_eq!(sites(&profile, "many_targets"), [each]);
            let second = if is_rdc {
                "_ZL6hiddenj".into()
            } else {
                numbered(4)
            };
            let both = [(numbered(2), 40), (second, 7)].map(|it| Site::from([it]));
            assert_eq!(sites(&profile, "two_sites"), both);
        }
    }
}

/// LLVM has room for 255 in a site, of which one then stands for the rest.
#[test]
fn targets_that_do_not_fit_still_count() {
    let scratch = Scratch::new("call-targets-full");
    let program = recipe(300).ours(Mode::Generate).link(&scratch.path("app"));
    let profile = program.run().succeed().profile("gfx1100").path;
    let [site] = &sites(&profile, "many_targets")[..] else {
        panic!("one site");
    };
    assert_eq!((site.len(), site.values().sum()), (255, 300 * 33));
    assert_eq!(site[""], 46 * 33);
}

#[test]
fn targets_are_summed_over_gpus_and_runs_and_dropped_by_a_reset() {
    let scratch = Scratch::new("call-targets-sums");
    let counting = recipe(2).ours(Mode::Generate).link_runtime();
    let program = counting.link(&scratch.path("app"));
    let shared = scratch.path("%m.profraw");
    let run = || {
        program
            .run()
            .env("LLVM_PROFILE_FILE", &shared)
            .in_dir(scratch.dir())
    };
    run().gpus(&["gfx1100"; 2]).succeed();
    run().arg("reset").succeed();
    let last = run().arg("keep").succeed();
    let merged = scratch.path("merged");
    let merge = Invocation::new(tools::product("gpupgo")).args(["merge", "-o"]);
    merge.args([&merged, &last.dir]).succeed();
    let profile = merged.join("gfx1100.profdata");
    assert_eq!(sites(&profile, "virtual_call"), shapes(4, 50));
}

#[test]
fn the_usual_target_is_inlined_and_the_others_still_work() {
    let (scratch, recipe) = (Scratch::new("call-targets-use"), recipe(2).opt(3));
    let plain = recipe.link(&scratch.path("plain"));
    let trained = Trained::new(scratch, &recipe, "--generate");
    let optimised = trained.assert_same_results();
    // In that launch every lane has a cube.
    let [plain, optimised] = [plain, optimised].map(|it| it.run().arg("keep").succeed());
    optimised.assert_prints_as(&plain);

    let built = trained.device_ir("gfx1100", "-Rpass=gpupgo|inline");
    let explained = format!("of 2100 indirect calls here, the profile has 90% to {SQUARE}");
    let inlined = format!("'{SQUARE}' inlined into 'virtual_call'");
    assert!(
        built.stderr.contains(&explained) && built.stderr.contains(&inlined),
        "{built}"
    );

    // A local function's name in the profile holds the path of its source, as it was typed.
    let words = "-xhip use/calls.hip -Rpass=inline --offload-device-only -S -o -";
    let respelled = Build::new([""; 0]).bare().opt(3).flag("-DTARGETS=2");
    let respelled = respelled.through_cc(["--use".as_ref(), trained.merged.as_os_str()]);
    let compile = respelled.compiler().args(words.split(' '));
    let built = compile.current_dir(&tools::program("")).succeed();
    assert!(built.stderr.contains(&inlined), "{built}");
}
