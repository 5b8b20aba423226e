//! CUDA, as far as it can be checked with no GPU. `make test-gpu` checks the rest.

use std::path::Path;

use gpupgo_tests::gpu::scenarios::{Driver, assert_reports_tally, cudart_builds};
use gpupgo_tests::gpu::{self, Case, Kit, Results, nvidia};
use gpupgo_tests::{Invocation, Outcome, Output, Scratch, tools};

/// The mock's GPUs are of another kind, so a profile's name must come from the code.
const ARCH: &str = "sm_90a";

fn gpupgo(scratch: &Scratch) -> Invocation {
    Invocation::new(tools::product("gpupgo")).current_dir(scratch.dir())
}

fn quietly(command: Invocation) -> Output {
    let output = command.succeed();
    assert_eq!(output.stderr, "", "{output}");
    output
}

fn compile_module(scratch: &Scratch, mode: &[&str]) -> Invocation {
    compile(scratch, mode, "cuda/module.cu")
}

/// Compiles for the device, through `gpupgo cc`.
fn compile(scratch: &Scratch, mode: &[&str], source: &str) -> Invocation {
    (gpupgo(scratch).arg("cc").args(mode).arg("--"))
        .arg(tools::llvm("clang++"))
        .args(nvidia::flags(ARCH))
        .args(["-O2", "-nocudainc", "--cuda-device-only", "-S"])
        .arg(tools::program(source))
}

fn mock_kit(scratch: &Scratch) -> (Kit, Vec<String>) {
    let kit = Kit::create(scratch.dir(), ARCH);
    let jobs = Driver.build(&kit);
    Driver::install_mock(&kit);
    (kit, jobs)
}

fn run_job(kit: &Kit, command: &str) -> Outcome {
    kit.set_jobs(&[format!("job {command}")]);
    kit.run().of("job")
}

fn report(scratch: &Scratch, outcome: &Outcome, object: &Path) -> Invocation {
    let report = gpupgo(scratch).arg("report").arg(&outcome.dir);
    report.args(["--side", "device", "--object"]).arg(object)
}

#[test]
fn ptxas_accepts_the_test_programs_and_generated_functions() {
    let scratch = Scratch::new("cuda-ptxas");
    let kit = Kit::create(scratch.dir(), ARCH);
    // The oldest processor has no `redux`, so it gets other code.
    let arches = ["sm_90", "sm_75"].into_iter().cycle();
    for (recipe, arch) in gpu::instrumented_recipes(&kit, 0..10).iter().zip(arches) {
        let cubin = scratch.path("code.cubin");
        nvidia::instrumenting_compiler(recipe, arch)
            .args(["-xcuda", "--cuda-device-only", "-c", "-o"])
            .args([&cubin, &recipe.sources[0]])
            .succeed();
        let symbols = Invocation::new(tools::llvm("llvm-objdump")).arg("--syms");
        let symbols = symbols.arg(&cubin).succeed();
        assert!(symbols.stdout.contains("__llvm_offload_prf_"), "{recipe:?}");
    }
}

#[test]
fn the_back_end_counts_every_scenario_on_the_mock_driver() {
    let scratch = Scratch::new("cuda-scenarios");
    let (kit, jobs) = mock_kit(&scratch);
    kit.set_jobs(&jobs);
    let results: Results = kit.run();
    Driver.check(&kit, &results);

    let files = results.of("driver.linked.devices").raw_profiles();
    let names: Vec<_> = files.iter().filter_map(|file| file.file_name()).collect();
    assert_eq!(names, ["sm_90a.default.profraw"]);
}

#[test]
fn a_kernel_that_hangs_costs_one_line_and_its_own_counts() {
    let scratch = Scratch::new("cuda-hang");
    let (kit, _) = mock_kit(&scratch);
    let outcome = run_job(&kit, "env GPUPGO_TIMEOUT=1 gpupgo run -- driver hang");
    assert_eq!(outcome.profile(ARCH).counts("tally"), [100]);
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.output);
    assert!(outcome.stderr.contains("GPUPGO_TIMEOUT"));
}

#[test]
fn counts_outlast_sudden_endings_and_a_period_outlasts_a_kill() {
    let scratch = Scratch::new("cuda-sudden");
    let (kit, _) = mock_kit(&scratch);
    let endings = ["quick_exit", "execl", "abort", "term", "handler-raises"];
    let settings = endings.map(|how| format!("ENDING={how}"));
    let mut jobs = Vec::new();
    for setting in settings
        .iter()
        .map(String::as_str)
        .chain(["GPUPGO_PERIOD=0.01"])
    {
        for way in [
            "gpupgo run -- driver",
            "driver-runtime-last",
            "driver-in-library",
        ] {
            let line = format!("{setting} {way} sudden || true");
            jobs.push(format!("job{} sh -c '{line}'", jobs.len()));
        }
    }
    kit.set_jobs(&jobs);
    let results = kit.run();
    for (index, job) in jobs.iter().enumerate() {
        let outcome = results.of(&format!("job{index}"));
        assert_eq!(outcome.profile(ARCH).counts("tally"), [130], "{job}");
    }
}

#[test]
fn the_stack_limit_is_scaled_where_a_counted_recursion_is_loaded() {
    let scratch = Scratch::new("cuda-stack");
    let (kit, _) = mock_kit(&scratch);
    let [ptx, cubin, fatbin] =
        ["ptx", "cubin", "fatbin"].map(|ending| kit.path(&format!("module.deep.{ending}")));
    let compile = compile(&scratch, &["--coverage"], "cuda/frames.cu");
    quietly(compile.arg("-o").arg(&ptx));
    nvidia::assemble(&ptx, ARCH, &cubin);
    nvidia::pack(&cubin, ARCH, &["--compress-all"], &fatbin);
    // The mock has 64 KiB of memory for each thread, and a quarter of what is free may be added:
    // 8192 + (65536 - 8192) / 4, and then 32768 + (65536 - 22528) / 4.
    let expected = "expect 100
set: 2048, really 2048
module: 2048, really 8192
second module: 2048, really 8192
set: 8192, really 22528
set: 32768, really 43520
refused: 32768, really 43520
set: 1024, really 4096
other device: 1024, really 1024
library in a capture: 1024, really 4096
reset: 1024, really 4096
new context: 1024, really 4096
";
    for way in [
        "gpupgo run -- driver",
        "gpupgo run -- driver-look-up",
        "gpupgo run -- driver-archive",
        "driver-runtime-last",
    ] {
        let outcome = run_job(&kit, &format!("{way} stack"));
        assert_eq!(outcome.stdout, expected, "{way}");
        let warnings = outcome.stderr.matches("may overflow its stack").count();
        assert_eq!(
            (warnings, outcome.stderr.lines().count()),
            (2, 2),
            "{}",
            outcome.output
        );
    }
}

#[test]
fn the_runtime_leaves_lookups_as_they_were_and_loads_no_driver() {
    let scratch = Scratch::new("cuda-lookups");
    let (kit, _) = mock_kit(&scratch);
    Invocation::new(tools::llvm("clang++"))
        .arg("-o")
        .args([kit.path("lookups"), tools::program("cuda/lookups.cpp")])
        .succeed();
    let plain = run_job(&kit, "lookups");
    let mut ours = run_job(&kit, "gpupgo run -- lookups");
    // Its one line of its own says why there is no profile.
    let (line, rest) = ours.output.stderr.split_once('\n').expect("a line");
    assert!(line.contains("nothing was measured") && line.contains("never started a GPU"));
    ours.output.stderr = rest.to_owned();
    ours.assert_prints_as(&plain);
}

#[test]
fn a_report_finds_the_source_in_every_kind_of_file() {
    let scratch = Scratch::new("cuda-report");
    let (kit, _) = mock_kit(&scratch);
    let outcome = run_job(&kit, "gpupgo run -- driver reset");
    let modules = ["ptx", "cubin", "fatbin", "lz4.fatbin", "zstd.fatbin"];
    let mut objects = Vec::from(modules.map(|ending| format!("module.{ending}")));
    // These hold the same kernel, and are compiled by a relative path in another directory.
    for build in cudart_builds() {
        if build.has_coverage() && build.arch(&kit) == ARCH {
            build.build(&kit);
            objects.push(build.name());
        }
    }
    for object in objects {
        let report = quietly(report(&scratch, &outcome, &kit.path(&object)));
        assert_reports_tally(&report, &outcome);
    }

    let plain = report(&scratch, &outcome, &kit.path("cudart-static.plain")).fail();
    assert!(plain.stderr.contains("without the plugin"), "{plain}");
}

#[test]
fn a_report_needs_no_object_however_the_driver_got_the_code() {
    let scratch = Scratch::new("cuda-report-loads");
    let (kit, _) = mock_kit(&scratch);
    let outcome = run_job(&kit, "gpupgo run --out raw -- driver images");
    let report = gpupgo(&scratch).arg("report").arg(outcome.dir.join("raw"));
    assert_reports_tally(&quietly(report), &outcome);
}

#[test]
fn printed_flags_instrument_the_device() {
    let scratch = Scratch::new("cuda-flags");
    for mode in ["--coverage", "--generate"] {
        let flags = quietly(gpupgo(&scratch).args(["flags", mode])).stdout;
        let clang = Invocation::new(tools::llvm("clang++"))
            .args(flags.split_whitespace())
            .args(nvidia::flags(ARCH))
            .args(["-nocudainc", "--cuda-device-only", "-S", "-o-"])
            .arg(tools::program("cuda/module.cu"));
        let ptx = clang.succeed().stdout;
        assert!(ptx.contains("__llvm_offload_prf_"), "{flags}");
        assert_eq!(ptx.contains("__gpupgo_covmap_"), mode == "--coverage");
    }
    let off = compile_module(&scratch, &["--generate"]).args(["-fno-profile-generate", "-o-"]);
    assert!(!off.succeed().stdout.contains("__llvm_offload_prf_"));
}

#[test]
fn lanes_compare_addresses_once_for_accesses_that_differ_by_uniform_amounts() {
    let scratch = Scratch::new("cuda-planes");
    let [one, many] = ["-DPLANES=1", "-DPLANES=4"].map(|planes| {
        let clang = compile(&scratch, &["--memory"], "cuda/planes.cu").args([planes, "-o-"]);
        clang.succeed().stdout.matches("shfl.sync").count()
    });
    assert!(one > 0);
    assert_eq!(many, one);
}

#[test]
fn a_merged_profile_reaches_the_optimiser_in_both_modes() {
    let scratch = Scratch::new("cuda-use");
    let (kit, _) = mock_kit(&scratch);
    for mode in ["--coverage", "--generate"] {
        let compile = compile_module(&scratch, &[mode]).env("GPUPGO_OPTIONS", "no-promote");
        quietly(compile.arg("-o").arg(kit.path("module.ptx")));
        nvidia::assemble(&kit.path("module.ptx"), ARCH, &kit.path("module.cubin"));
        let outcome = run_job(&kit, "gpupgo run -- driver forks");
        let merge = gpupgo(&scratch).arg("merge").arg(&outcome.dir);
        merge.args(["-o", "merged"]).succeed();

        let compile = compile_module(&scratch, &["--use", "merged"]);
        let ir = compile.args(["-Werror", "-emit-llvm", "-o-"]).succeed();
        let entry_count = "!\"function_entry_count\", i64 100}";
        assert!(ir.stdout.contains(entry_count), "{ir}");
    }
}
