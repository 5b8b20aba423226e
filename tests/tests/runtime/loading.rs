//! Every way that GPU code, and the runtime itself, get loaded.

use std::fs;
use std::path::Path;

use gpupgo_tests::{Build, Mode, Profile, Run, tools};

use crate::programs::*;

#[test]
fn static_kernels_are_gathered_at_exit() {
    let without_runtime = run("launch first print").without_launcher().succeed();
    assert_eq!(device_files(&without_runtime), [""; 0]);
    let mut host = without_runtime.host_profile().records;
    // LLVM alone writes before the script's one destructor runs.
    let destructor = host.iter_mut().find(|it| it.name.contains("LateD2"));
    destructor.unwrap().counts[0] = 1;
    assert_eq!(without_runtime.host_profile().counts("main"), [1]);

    let before_hip = script("before-hip", &[text(&FIRST), RUNTIME, HIP]);
    let before_hip = run_with(&before_hip, "launch first print", &[]).without_launcher();
    for run in each_way("launch first print", &[])
        .into_iter()
        .chain([before_hip])
    {
        let outcome = run.succeed();
        outcome.assert_prints_as(&without_runtime);
        assert_eq!(device_files(&outcome), ["gfx1100.default.profraw"]);
        assert_counts(&outcome, "first", launches(1));
        assert_eq!(outcome.host_profile().records, host);
    }
}

#[test]
fn a_library_brings_the_runtime_before_or_after_hip() {
    let library = text(&LIBRARY);
    for (name, order) in [
        ("library-first", [library, HIP]),
        ("library-last", [HIP, library]),
    ] {
        let program = script(name, &order);
        let run = run_with(&program, "launch second launch second", &[]);
        assert_counts(&quietly(run.without_launcher()), "second", launches(2));
    }
}

#[test]
fn a_library_is_opened_and_closed_twice() {
    let words =
        "callback sync open {} launch second close open {} launch second close launch first";
    let library: &Path = &LIBRARY;
    // In the last, the runtime comes with the library, after HSA has started.
    let late = run_with(&SCRIPT, words, &[library; 2]).without_launcher();
    for run in each_way(words, &[library; 2]).into_iter().chain([late]) {
        let outcome = quietly(run);
        assert_counts(&outcome, "second", launches(2));
        assert_counts(&outcome, "first", launches(1));
    }
}

#[test]
fn python_opens_a_library_after_hip_and_leaves_kernels_running() {
    let python = std::env::var("PYTHON").unwrap_or_else(|_| "python3".to_owned());
    for closes in [0, 2] {
        let run = Run::new(Path::new(&python))
            .in_dir(&new_dir(&format!("python-{closes}")))
            .without_launcher()
            .arg(tools::program("runtime/late_library.py"))
            .args([&tools::rocm().join("lib/libamdhip64.so"), &LIBRARY, &MODULE])
            .args([SLOW.to_string(), closes.to_string()]);
        let outcome = quietly(run);
        assert_counts(&outcome, "second", counts(closes + 1, SLOW));
        assert_counts(&outcome, "loaded", launches(1));
    }
}

#[test]
fn copies_of_the_runtime_act_as_one() {
    for visibility in ["-Wl,--exclude-libs=ALL", "-Wl,--gc-sections"] {
        let library = |name: &str, object: &Path| {
            let inputs = ["-shared", visibility, text(object), ARCHIVE, HIP];
            link(&format!("lib{name}{}.so", visibility.len()), &inputs)
        };
        let (first, second) = (library("first", &FIRST), library("second", &SECOND));
        let both = script(
            &format!("both{}", visibility.len()),
            &[text(&first), text(&second), HIP],
        );
        let linked = run_with(&both, "launch first launch second launch second", &[]);
        let words = "open {} launch first callback sync open {} launch second launch second close";
        let opened = run_with(&LOADER, words, &[&first, &second]);
        for run in [
            linked.clone().without_launcher(),
            linked,
            opened.without_launcher(),
        ] {
            // Copies that each wrote would double the counts in a file that is merged into.
            let outcome = quietly(run.env("LLVM_PROFILE_FILE", "%m.profraw"));
            assert_counts(&outcome, "first", launches(1));
            assert_counts(&outcome, "second", launches(2));
        }
    }
    let preloaded_too = run_with(&STATIC, "launch first write launch first", &[]);
    let outcome = quietly(preloaded_too.env("LLVM_PROFILE_FILE", "%m.profraw"));
    assert_counts(&outcome, "first", launches(2));
}

#[test]
fn a_module_is_unloaded_and_loaded_again() {
    let words = "load {} run loaded sync unload load {} run loaded unload \
                 load {} run loaded collect run loaded";
    for run in each_way(words, &[MODULE.as_path(); 3]) {
        assert_counts(&quietly(run), "loaded", launches(4));
    }
}

#[test]
fn a_runtime_that_comes_after_hsa_started_sees_modules_go() {
    let words = "load {} run loaded sync open {} run loaded unload load {} run loaded sync unload";
    for library in [LIBRARY.clone(), tools::product("libgpupgo_rt.so")] {
        let run = run_with(&LOADER, words, &[&MODULE, &library, &MODULE]);
        assert_counts(&quietly(run.without_launcher()), "loaded", launches(3));
    }
}

#[test]
fn a_plain_program_loads_a_file_that_is_then_deleted() {
    let file = path("deleted.co");
    fs::copy(&*MODULE, &file).unwrap();
    let run = run_with(
        &LOADER,
        "load {} remove {} run loaded sync",
        &[&file, &file],
    );
    assert_counts(&quietly(run), "loaded", launches(1));
}

#[test]
fn modules_come_from_memory_bare_or_bundled() {
    let bundle = path("loaded.bundle");
    let compiler = kernel("loaded").device_compiler();
    compiler.args(["-o", text(&bundle)]).succeed();
    let words = "load-data {} run loaded sync unload load-data-ex {} run loaded sync unload \
                 load {} run loaded";
    for image in [&bundle, &MODULE] {
        let run = run_with(&LOADER, words, &[image.as_path(); 3]);
        assert_counts(&quietly(run), "loaded", launches(3));
    }
}

#[test]
fn graphs_streams_and_threads() {
    // Eight threads launch twice each, and the graph's one launch is replayed three times.
    let words =
        "threads 8 first stream 0 capture launch first write end-capture replay replay replay";
    assert_counts(&quietly(run(words)), "first", launches(19));
}

#[test]
fn gpus_of_one_kind_are_summed_and_other_kinds_get_a_file_each() {
    let words = "launch first device 1 launch first launch first device 2 launch first";
    let outcome = quietly(run(words).gpus(&["gfx1100", "gfx1100", "gfx942"]));
    assert_eq!(
        device_files(&outcome),
        ["gfx1100.default.profraw", "gfx942.default.profraw"]
    );
    assert_file(&outcome, "gfx1100.default.profraw", 3);
    assert_file(&outcome, "gfx942.default.profraw", 1);
}

#[test]
fn five_kinds_of_processor_run_in_one_process() {
    let arches = ["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"];
    let object = kernel("first").arches(&arches).object(&path("five.o"));
    let words = (0..5).map(|gpu| format!("device {gpu} {}", "launch first ".repeat(gpu + 1)));
    let program = script("five", &[text(&object), HIP]);
    let outcome = quietly(run_with(&program, &words.collect::<String>(), &[]).gpus(&arches));
    for (times, arch) in (1..).zip(arches) {
        assert_file(&outcome, &format!("{arch}.default.profraw"), times);
    }
}

#[test]
fn a_file_is_named_for_the_processor_without_its_features() {
    let module = kernel("loaded")
        .arch("gfx942:xnack-")
        .code_object(&path("features.co"));
    let outcome = quietly(run_with(&LOADER, "load {} run loaded", &[&module]).gpus(&["gfx942"]));
    assert_eq!(device_files(&outcome), ["gfx942.default.profraw"]);
    assert_eq!(outcome.profile("gfx942").counts("loaded"), launches(1));
}

#[test]
fn a_module_of_another_mode_gets_its_own_file() {
    let module = kernel("loaded")
        .ours(Mode::Generate)
        .code_object(&path("ir.co"));
    let outcome = quietly(run_with(
        &SCRIPT,
        "launch first load {} run loaded",
        &[&module],
    ));
    assert_eq!(
        device_files(&outcome),
        ["gfx1100.1.default.profraw", "gfx1100.default.profraw"]
    );
    assert_file(&outcome, "gfx1100.default.profraw", 1);
    let other = Profile::read(&outcome.dir.join("gfx1100.1.default.profraw"));
    assert!(other.flags.contains(&"ir".to_owned()), "{other:?}");
    // The same three quantities, in the order that LLVM chooses.
    let mut found = other.counts("loaded").to_vec();
    found.sort_unstable();
    assert_eq!(found, [25, 100, 300]);
}

#[test]
fn one_code_object_holds_several_tables_one_with_only_names() {
    let unused = Build::new(["runtime/unused.hip"]).bare();
    let objects = [
        ("first", kernel("first")),
        ("second", kernel("second")),
        ("unused", unused),
    ]
    .map(|(name, build)| {
        build
            .ours(Mode::Coverage)
            .rdc()
            .object(&path(&format!("rdc-{name}.o")))
    });
    let [first, second, unused] = objects.each_ref().map(|object| text(object));
    let rocm = format!("--rocm-path={}", text(&tools::rocm()));
    let flags = ["-fgpu-rdc", "--hip-link", "--offload-arch=gfx1100", &rocm];
    let program = script("rdc", &[&flags[..], &[first, second, unused, HIP]].concat());
    let run = run_with(&program, "launch first launch second launch second", &[]);
    let outcome = run.env("GPUPGO_LOG", "info").succeed();
    assert_counts(&outcome, "first", launches(1));
    assert_counts(&outcome, "second", launches(2));
    let found = complaints(&outcome)
        .into_iter()
        .filter(|line| line.starts_with("found "));
    assert_eq!(found.count(), 3, "{}", outcome.output);
    let file = fs::read(outcome.dir.join("gfx1100.default.profraw")).unwrap();
    assert!(file.windows(10).any(|bytes| bytes == b"never_used"));
}

#[test]
fn hsa_is_opened_by_name_and_started_twice_with_unfrozen_executables() {
    let program = path("raw_hsa");
    compiler("clang++", "runtime/raw_hsa.cpp")
        .args([
            "-idirafter",
            text(&tools::rocm().join("include")),
            "-o",
            text(&program),
        ])
        .succeed();
    let outcome = quietly(Run::new(&program).arg(&*PRESET));
    assert_eq!(outcome.profile("gfx1100").counts("preset"), [4 * 5]);

    // HIP 6.3 loads no generic code, so this is the place to see that it names the file.
    let generic = Build::new(["runtime/preset_table.hip"])
        .bare()
        .arch("gfx11-generic")
        .flag("-mcode-object-version=6");
    let outcome = quietly(Run::new(&program).arg(generic.code_object(&path("generic.co"))));
    assert_eq!(device_files(&outcome), ["gfx11-generic.default.profraw"]);
    assert_eq!(outcome.profile("gfx11-generic").counts("preset"), [4 * 5]);
}
