//! What the real ROCr does not forgive, and so neither does the simulator.

use gpupgo_tests::{Build, Invocation, Run, tools};

use crate::programs::*;

#[test]
fn a_gather_waits_for_another_threads_hsa_init() {
    for run in each_way("keep-writing launch first", &[]) {
        assert_counts(&quietly(run), "first", launches(1));
    }
    let periodic = run("launch first").env("GPUPGO_PERIOD", "0.001");
    assert_counts(&quietly(periodic), "first", launches(1));
}

#[test]
fn a_copy_at_exit_is_aligned() {
    let build = Build::new(["runtime/preset_table.hip"]).bare();
    let module = build.flag("-DMISALIGNED").code_object(&path("odd.co"));
    let outcome = quietly(run_with(
        &LOADER,
        "load {} write load {}",
        &[&module, &module],
    ));
    assert_eq!(outcome.profile("gfx1100").counts("preset"), [2 * 5]);
}

#[test]
fn beside_rocprofiler_a_module_from_memory_keeps_its_mapping() {
    let module = kernel("loaded").ours(gpupgo_tests::Mode::Coverage);
    let module = module.code_object(&path("profiled.co"));
    let words = "load-data {} remove {} run loaded sync unload";
    let program = script("profiled", &[text(&small_library("ROCPROFILER")), HIP]);
    let copy = path("profiled-copy.co");
    let run = || {
        std::fs::copy(&module, &copy).unwrap();
        run_with(&program, words, &[&copy, &copy]).with_launcher(&["--out", "out"])
    };
    let report = Invocation::new(tools::product("gpupgo"))
        .args(["report", "--side", "device", "--format", "lcov"])
        .arg(quietly(run()).dir.join("out"));
    assert!(report.succeed().stdout.contains("kernel.hip\n"));
    // With no tool, the counts are still kept.
    let outcome = quietly(run().env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "0"));
    assert_counts(&outcome, "loaded", launches(1));
}

#[test]
fn a_kernel_that_hangs_and_fills_the_gpu_costs_no_other_modules_counts() {
    let hung = kernel("hung").code_object(&path("filling.co"));
    for (ending, limit) in [("exit 5", "1"), ("end-by term", "30")] {
        let words = format!(
            "load {{}} run loaded sync stream 1 load {{}} rounds {} blocks 1000 run hung {ending}",
            u32::MAX
        );
        let run = run_with(&LOADER, &words, &[&MODULE, &hung]);
        let outcome = run.env("GPUPGO_TIMEOUT", limit).output();
        let [line] = complaints(&outcome)[..] else {
            panic!("{}", outcome.output)
        };
        assert!(line.ends_with("its counts may be incomplete"), "{line}");
        assert_counts(&outcome, "loaded", launches(1));
    }
}

#[test]
fn a_shutdown_that_only_drops_a_reference_leaves_the_wait_at_exit() {
    let words = format!("rounds {SLOW} load {{}} use-hsa stream 1 run loaded");
    let run: Run = run_with(&LOADER, &words, &[&MODULE]);
    assert_counts(&quietly(run), "loaded", counts(1, SLOW));
}

#[test]
fn a_listing_that_fails_once_counts_nothing_twice() {
    let dir = new_dir("unlistable");
    std::fs::write(dir.join("spare"), "").unwrap();
    let words = "launch first write move spare unlistable write remove unlistable launch first";
    let run = run(words).env("HSA_TOOLS_LIB", small_library("UNLISTABLE"));
    let outcome = run.in_dir(&dir).succeed();
    assert_eq!(outcome.stdout, "write 0\nwrite -1\n");
    assert_counts(&outcome, "first", launches(2));
}
