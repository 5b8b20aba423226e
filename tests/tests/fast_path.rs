//! What counting costs at -O2, by the simulator's count of instructions and memory operations.

use std::path::Path;

use gpupgo_tests::{Build, Comparison, Invocation, Mode, Scratch, tools};

const KERNELS: [&str; 3] = ["straight", "divergent", "nest"];

fn verify_cost(mode: Mode, arch: &str) {
    let scratch = Scratch::new(&format!("fast-path-{mode:?}-{arch}"));
    let recipe = Build::new(["counts/fast_path.hip"]).bare().arch(arch);
    let comparison = Comparison::new(mode, recipe);
    let programs = comparison.build(scratch.dir());
    let outcomes = programs.run(arch);
    comparison.check(&programs.ours, &outcomes, arch);

    for kernel in KERNELS {
        let plain = outcomes.plain.stats().kernel(kernel);
        let ours = outcomes.ours.stats().kernel(kernel);
        let ratio = ours.instructions as f64 / plain.instructions as f64;
        let figures = format!("{mode:?} {arch} {kernel}: {ratio:.3}, {ours:?} against {plain:?}");
        println!("{figures}");
        let per_round = plain.instructions / plain.waves / 1000;
        assert!((12..=30).contains(&per_round), "not some twenty: {figures}");
        assert_eq!(ours.waves, plain.waves, "{figures}");
        assert!(
            ours.global_atomics <= plain.global_atomics + 4 * plain.waves,
            "{figures}"
        );
        assert!(ratio <= 1.3, "{figures}");
        assert!(ours.scratch_accesses <= plain.scratch_accesses, "{figures}");
    }
}

#[test]
fn generate_on_wave32() {
    verify_cost(Mode::Generate, "gfx1100");
}

#[test]
fn generate_on_wave64() {
    verify_cost(Mode::Generate, "gfx942");
}

#[test]
fn coverage_on_wave32() {
    verify_cost(Mode::Coverage, "gfx1100");
}

#[test]
fn coverage_on_wave64() {
    verify_cost(Mode::Coverage, "gfx942");
}

/// Shows too that the limits above can fail, and that the option reaches the passes.
#[test]
fn without_promotion_every_round_makes_an_atomic() {
    let scratch = Scratch::new("fast-path-no-promote");
    let recipe = Build::new(["counts/fast_path.hip"]).bare();
    let recipe = recipe.ours(Mode::Coverage).options("no-promote");
    let outcome = recipe.link(&scratch.path("ours")).run().succeed();
    let straight = outcome.stats().kernel("straight");
    assert!(
        straight.global_atomics >= 1000 * straight.waves,
        "{straight:?}"
    );
}

/// One lane adds up each argument and its square, which a short kernel has to wait for.
#[test]
fn recording_an_argument_takes_few_instructions_in_a_launch() {
    let scratch = Scratch::new("fast-path-arguments");
    let recipe = Build::new(["counts/arguments.hip"]).bare();
    let program = recipe.ours(Mode::Generate).link(&scratch.path("ours"));
    let stats = program.run().succeed().stats();
    let [one, five] = ["one", "five"].map(|kernel| stats.kernel(kernel).instructions);
    assert!((one + 1..=one + 4 * 20).contains(&five), "{one}, {five}");
}

/// The lines of a code object's metadata that limit a launch or ask the runtime for a service.
fn launch_demands(code_object: &Path) -> Vec<String> {
    const DEMANDS: [&str; 9] = [
        ".group_segment_fixed_size",
        ".max_flat_workgroup_size",
        ".uses_dynamic_stack",
        "hidden_completion_action",
        "hidden_default_queue",
        "hidden_heap",
        "hidden_hostcall_buffer",
        "hidden_multigrid_sync_arg",
        "hidden_queue_ptr",
    ];
    let readelf = Invocation::new(tools::llvm("llvm-readelf")).arg("--notes");
    let notes = readelf.arg(code_object).succeed().stdout;
    let is_demand = |line: &&str| DEMANDS.iter().any(|demand| line.contains(demand));
    notes.lines().filter(is_demand).map(str::to_owned).collect()
}

#[test]
fn kernels_demand_no_more_of_a_launch() {
    let scratch = Scratch::new("fast-path-demands");
    let recipe = Build::new(["counts/waves.hip"]).bare();
    let plain = launch_demands(&recipe.code_object(&scratch.path("plain")));
    assert!(!plain.is_empty());
    for mode in [Mode::Generate, Mode::Coverage] {
        let ours = recipe.clone().ours(mode).code_object(&scratch.path("ours"));
        assert_eq!(launch_demands(&ours), plain, "{mode:?}");
    }
}
