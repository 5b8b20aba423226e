//! The simulator as a stand-in for ROCr: under the real HIP runtime, and called directly.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gpupgo_tests::{ARCHES, Build, Invocation, Outcome, Run, Scratch, tools};

const SIGABRT: i32 = 6;
const SIGKILL: i32 = 9;
const SIGSEGV: i32 = 11;

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| Scratch::new("simulator"));

fn hip(scenario: &str) -> Run {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let recipe =
            Build::new(["simulator/hip_scenarios.hip"]).arches(&[ARCHES[0], ARCHES[1], "gfx90a"]);
        recipe.link(&SCRATCH.path("hip_scenarios")).path
    });
    Run::new(&PROGRAM).without_launcher().arg(scenario)
}

fn hsa(scenario: &str) -> Run {
    static KERNELS: LazyLock<PathBuf> = LazyLock::new(|| kernels("gfx1100", "kernels.co"));
    hsa_with(&KERNELS, scenario)
}

fn kernels(arch: &str, output: &str) -> PathBuf {
    let recipe = Build::new(["simulator/kernels.hip"]).bare().arch(arch);
    recipe.code_object(&SCRATCH.path(output))
}

fn hsa_with(kernels: &Path, scenario: &str) -> Run {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let libraries = tools::rocm().join("lib").display().to_string();
        let flags = [
            &format!("-L{libraries}"),
            &format!("-Wl,-rpath,{libraries}"),
            "-lhsa-runtime64",
            "-rdynamic",
        ];
        compile_for_host("hsa_scenarios.cpp", "hsa_scenarios", &flags)
    });
    Run::new(&PROGRAM)
        .without_launcher()
        .arg(scenario)
        .arg(kernels)
}

fn compile_for_host(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    let (headers, output) = (tools::rocm().join("include"), SCRATCH.path(output));
    Invocation::new(tools::llvm("clang++"))
        .arg(tools::program("simulator").join(source))
        .args([&headers, &headers.join("hsa")].map(|dir| format!("-I{}", dir.display())))
        .args(flags)
        .arg("-o")
        .arg(&output)
        .succeed();
    output
}

#[track_caller]
fn passes(run: &Run) {
    let outcome = run.succeed();
    assert_eq!(
        (&*outcome.stdout, &*outcome.stderr),
        ("passed\n", ""),
        "{}",
        outcome.output
    );
}

/// The run must end by `signal`, having said each of `phrases`.
#[track_caller]
fn dies(run: &Run, signal: i32, phrases: &[&str]) -> Outcome {
    let outcome = run.output();
    let ended_by = outcome
        .status
        .signal()
        .or(outcome.status.code().map(|code| code - 128));
    assert_eq!(ended_by, Some(signal), "{}", outcome.output);
    for phrase in phrases {
        assert!(
            outcome.stderr.contains(phrase),
            "no `{phrase}`\n{}",
            outcome.output
        );
    }
    outcome
}

macro_rules! hip_scenarios {
    ($($test:ident = $scenario:literal,)*) => {$(
        #[test]
        fn $test() {
            for arch in ARCHES {
                passes(&hip($scenario).gpus(&[arch]));
            }
        }
    )*};
}

hip_scenarios! {
    kernels_reach_pinned_managed_and_registered_memory = "host_memory",
    managed_memory_is_reported_and_takes_advice = "managed",
    large_and_pitched_copies_arrive = "copies",
    globals_are_initialised_and_relocated = "globals",
    streams_wait_for_events_and_call_back = "streams",
    graphs_replay = "graphs",
    queues_wrap_around_under_many_threads = "many_launches",
    a_device_works_after_a_reset = "reset",
    kernels_allocate_and_free = "heap",
    fresh_device_memory_is_not_zero = "dirty_memory",
    hip_refuses_oversized_launches = "oversized_launches",
}

#[test]
fn a_cooperative_grid_synchronises_if_it_fits() {
    // gfx90a has barriers in hardware for it, and the others use atomics.
    for arch in ARCHES.into_iter().chain(["gfx90a"]) {
        passes(&hip("cooperative").gpus(&[arch]));
    }
}

#[test]
fn static_and_dynamic_lds_must_fit_together() {
    for arch in ARCHES {
        let cause = "kernel share: a workgroup needs 65540 bytes of LDS; the limit is 65536";
        dies(&hip("lds_in_sum").gpus(&[arch]), SIGABRT, &[cause]);
    }
}

#[test]
fn each_processor_has_its_own_limit_of_lds() {
    for (arch, limit) in [("gfx950", 160 * 1024), ("gfx1151", 64 * 1024)] {
        let kernels = kernels(arch, &format!("{arch}.co"));
        let launch = |bytes: u32| {
            hsa_with(&kernels, "given_lds")
                .gpus(&[arch])
                .env("LDS", bytes.to_string())
        };
        passes(&launch(limit));
        let cause = format!("needs {} bytes of LDS; the limit is {limit}", limit + 4);
        dies(&launch(limit + 4), SIGABRT, &[&cause]);
    }
}

#[test]
fn gfx950_refuses_a_hip_that_does_not_know_it() {
    let with_hip = |version: &str| {
        let flags = ["-shared", "-fPIC", "-DNAME=\"hip\""];
        let hip = compile_for_host("tool.cpp", &format!("libamdhip64.so.{version}"), &flags);
        let simulator = tools::product("libgpupgo_sim_preload.so");
        let libraries = format!("{}:{}", simulator.display(), hip.display());
        hsa("other_processor")
            .gpus(&["gfx950"])
            .env("LD_PRELOAD", libraries)
            .output()
    };
    let (old, new) = (with_hip("6.3.42134"), with_hip("7.2.0"));
    assert_eq!(
        (old.status.code(), new.status.code()),
        (Some(2), Some(0)),
        "{}",
        new.output
    );
    assert!(
        old.stderr
            .contains("gfx950 needs HIP 6.4 or later, but the program uses HIP 6.3"),
        "{}",
        old.output
    );
}

#[test]
fn kernels_print() {
    for arch in ARCHES {
        let outcome = hip("print").gpus(&[arch]).succeed();
        assert_eq!(outcome.stdout, "lane 0 of two\nlane 1 of two\npassed\n");
    }
}

#[test]
fn each_name_is_one_gpu() {
    let described = |gpus| hip("describe").gpus(gpus).succeed().stdout.clone();
    assert_eq!(
        described(&["gfx942", "gfx1100", "gfx942"]),
        "gfx942:sramecc+:xnack- 64\ngfx1100 32\ngfx942:sramecc+:xnack- 64\npassed\n"
    );
    assert_eq!(
        described(&["gfx942:xnack+"]),
        "gfx942:sramecc+:xnack+ 64\npassed\n"
    );
    passes(&hsa("no_gpu").gpus(&[]));
}

#[test]
fn an_unknown_processor_ends_the_program_with_the_known_ones() {
    let outcome = hip("describe").gpus(&["gfx1"]).output();
    assert_eq!(outcome.status.code(), Some(2), "{}", outcome.output);
    for phrase in ["GPUPGO_SIM_GPUS", "`gfx1`", "gfx942"] {
        assert!(outcome.stderr.contains(phrase), "{}", outcome.output);
    }
}

#[test]
fn peers_of_one_kind_or_two_share_memory() {
    passes(&hip("peers").gpus(&["gfx1100", "gfx1100"]));
    passes(&hip("peers").gpus(&ARCHES));
}

#[test]
fn a_stray_access_names_its_kernel_instruction_and_address() {
    for (scenario, nearest) in [
        (
            "past_the_end",
            "0 bytes past the end of the 1024 bytes of GPU 0's memory",
        ),
        ("unpinned", "the address is "),
        (
            "after_free",
            "0 bytes into the freed 1024 bytes of GPU 0's memory",
        ),
        (
            "managed_after_free",
            "0 bytes into the freed 1024 bytes of managed memory",
        ),
        (
            "peer_without_access",
            "0 bytes into the 1024 bytes of GPU 0's memory",
        ),
    ] {
        let outcome = dies(
            &hip(scenario).gpus(&ARCHES),
            SIGABRT,
            &[
                "kernel add ",
                "`global_load_",
                "in add; build with -g",
                nearest,
            ],
        );
        let address = format!("access to {},", outcome.stdout.trim());
        assert!(outcome.stderr.contains(&address), "{}", outcome.output);
    }
}

#[test]
fn a_fault_names_its_source_lines_and_thread() {
    let recipe = Build::new(["simulator/overrun.hip"]).opt(2).flag("-g");
    let program = recipe.link(&SCRATCH.path("overrun")).path;
    let source = tools::program("simulator/overrun.hip")
        .display()
        .to_string();
    dies(
        &Run::new(&program).without_launcher(),
        SIGABRT,
        &[
            &format!("in put(int*, int) at {source}:5:"),
            &format!("inlined into fill(int*) at {source}:9:"),
            "by workgroup (2, 0, 0), wave 1, lane 5, which is thread (37, 0, 0)",
            "0 bytes past the end of the 768 bytes",
        ],
    );
}

#[test]
fn the_host_cannot_read_device_memory() {
    dies(&hip("host_reads_allocation"), SIGSEGV, &[]);
    dies(&hip("host_reads_global"), SIGSEGV, &[]);
}

#[test]
fn traps_and_failed_assertions_abort() {
    for arch in ARCHES {
        dies(
            &hip("trapping").gpus(&[arch]),
            SIGABRT,
            &["kernel trap ", "`s_trap 2`"],
        );
        dies(
            &hip("asserting").gpus(&[arch]),
            SIGABRT,
            &["value == 1", "kernel insist "],
        );
    }
}

#[test]
fn statistics_sum_over_processes_that_are_killed() {
    let scratch = Scratch::new("simulator-statistics");
    let run = |arch| {
        dies(
            &hip("count_then_die").gpus(&[arch]).in_dir(scratch.dir()),
            SIGKILL,
            &[],
        )
    };
    // Three launches of 640 lanes, and one atomic for each wave.
    assert_eq!(run("gfx1100").stats().kernel("count").waves, 3 * 640 / 32);
    let total = run("gfx942").stats().kernel("count");
    assert_eq!(total.waves, 3 * 640 / 32 + 3 * 640 / 64);
    assert_eq!(
        (total.global_atomics, total.scratch_accesses),
        (total.waves, 0)
    );
}

#[test]
fn init_and_shut_down_count_references() {
    passes(&hsa("references"));
}

#[test]
fn dlopen_finds_the_simulator() {
    passes(&hsa("opened_by_name"));
}

#[test]
fn the_simulators_libllvm_does_not_take_the_name() {
    passes(&hsa("other_libllvm"));
}

#[test]
fn an_executables_memory_lasts_from_freeze_to_destroy() {
    passes(&hsa("executables"));
}

#[test]
fn neither_a_copy_nor_the_read_index_waits_for_a_kernel() {
    passes(&hsa("running_kernel"));
}

#[test]
fn destroying_a_queue_kills_its_kernel() {
    passes(&hsa("hung_kernel"));
}

#[test]
fn no_thread_needs_the_dynamic_loaders_lock() {
    let library = compile_for_host("constructor.cpp", "constructor.so", &["-shared", "-fPIC"]);
    let outcome = hsa("inside_dlopen").env("LIBRARY", library).succeed();
    assert_eq!(outcome.stdout, "loaded\npassed\n");
}

#[test]
fn the_last_exit_handler_can_still_launch() {
    assert_eq!(hsa("at_exit").succeed().stdout, "passed\nexited\n");
}

#[test]
fn exit_waits_for_a_signal_handler_that_is_due() {
    passes(&hsa("late_handler"));
}

#[test]
fn code_for_another_processor_is_refused() {
    let outcome = hsa("other_processor").gpus(&["gfx942"]).succeed();
    assert!(
        outcome
            .stderr
            .contains("kernels.co: it is not built for gfx942"),
        "{}",
        outcome.output
    );
}

#[test]
fn misuse_of_hsa_aborts_with_its_cause() {
    for (scenario, cause) in [
        ("too_many_lanes", "kernel await: a workgroup has 1025 lanes"),
        ("destroyed_kernel", "no kernel is loaded"),
        ("illegal_instruction", "kernel nonsense stopped at 0x"),
        ("destroy_while_iterating", "deadlock"),
        ("copy_to_unpinned", "a copy cannot reach the 4 bytes"),
    ] {
        dies(&hsa(scenario), SIGABRT, &[cause]);
    }
}

#[test]
fn tools_load_in_rocrs_order_and_wrap_exported_functions() {
    let tool = |name: &str, priority: &str| {
        let flags = ["-shared", "-fPIC", &format!("-DNAME=\"{name}\""), priority];
        compile_for_host("tool.cpp", &format!("{name}.so"), &flags)
            .display()
            .to_string()
    };
    let (named, early, late) = (
        tool("named", "-UPRIORITY"),
        tool("early", "-DPRIORITY=1"),
        tool("late", "-DPRIORITY=2"),
    );
    let simulator = tools::product("libgpupgo_sim_preload.so");
    let outcome = hsa("destroy_twice")
        .env(
            "LD_PRELOAD",
            format!("{}:{late}:{early}", simulator.display()),
        )
        .env("HSA_TOOLS_LIB", format!("\"{named}\" \"{named}\""))
        .succeed();
    let round = "named: load\nearly: load\nlate: load\n\
                 late: destroy\nearly: destroy\nnamed: destroy\n\
                 late: unload\nearly: unload\nnamed: unload\n";
    assert_eq!(outcome.stdout, round.repeat(2) + "passed\n");
}

#[test]
fn the_libraries_work_from_any_directory() {
    let scratch = Scratch::new("simulator-moved");
    for name in ["libgpupgo_sim.so", "libgpupgo_sim_preload.so"] {
        fs::copy(tools::product(name), scratch.path(name)).unwrap();
    }
    let run = hsa("references").env("LD_PRELOAD", scratch.path("libgpupgo_sim_preload.so"));
    passes(&run);
    let trace = run.env("LD_TRACE_LOADED_OBJECTS", "1").succeed();
    let moved = scratch.path("libgpupgo_sim.so").display().to_string();
    assert!(trace.stdout.contains(&moved), "{}", trace.output);
}

#[test]
fn every_function_that_hip_imports_is_exported_with_its_version() {
    let symbols = |which: &str, library: &Path| -> BTreeSet<String> {
        let listing = Invocation::new(tools::llvm("llvm-nm"))
            .args(["-Dj", which])
            .arg(library)
            .succeed();
        let names = listing
            .stdout
            .lines()
            .filter(|name| name.starts_with("hsa_"));
        names.map(|name| name.replace("@@", "@")).collect()
    };
    let imported = symbols(
        "--undefined-only",
        &tools::rocm().join("lib/libamdhip64.so"),
    );
    let exported = symbols("--defined-only", &tools::product("libgpupgo_sim.so"));
    assert!(exported.contains("hsa_init@ROCR_1"));
    assert_eq!(imported.difference(&exported).next(), None);
}
