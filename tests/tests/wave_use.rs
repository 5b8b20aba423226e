//! The whole loop through the command: `--generate --divergence`, `run`, `merge` and `--use`.

use std::ops::Range;

use gpupgo_tests::{Batch, Build, Output, Program, Scratch, Target, Trained, tools};

const WITH_WAVES: &str = "--generate --divergence";

/// The lists of numbers in brackets, each sorted, since the optimiser may swap a branch's ways.
fn lists(text: &str) -> Vec<Vec<u64>> {
    let list = |rest: &str| {
        let numbers = rest
            .split_once(']')?
            .0
            .split(", ")
            .map(|it| it.parse().ok());
        let mut numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        numbers.sort_unstable();
        Some(numbers)
    };
    text.split('[').skip(1).filter_map(list).collect()
}

#[test]
fn weights_count_waves_and_damaged_data_is_named() {
    let recipe = Build::new(["use/weighed.hip"]).bare();
    let trained = Trained::new(Scratch::new("wave-use"), &recipe, WITH_WAVES);
    trained.assert_same_results();

    let built = trained.device_ir("gfx1100", "-Rpass=gpupgo");
    let remarks = |line: u32| {
        let mut lines = Vec::from_iter(built.stderr.lines());
        lines.retain(|it| it.contains(&format!("weighed.hip:{line}:")) && it.contains("remark"));
        lines.concat()
    };
    // One lane of each wave, on each of 100 trips.
    assert_eq!(lists(&remarks(9)), [[200, 200], [200, 6200]], "{built}");
    assert!(built.stdout.contains("i32 200, i32 200}"), "{built}");
    // Each wave makes three trips and leaves once. A lane makes one and a half.
    assert_eq!(lists(&remarks(10)), [[2, 6], [64, 96]], "{built}");
    // Uniform branches keep the lanes' weights, and entries count lanes too.
    assert_eq!(remarks(8) + &remarks(11), "", "{built}");
    let has = |text| built.stdout.contains(text);
    assert!(has("i32 0, i32 64}") || has("i32 64, i32 0}"), "{built}");
    assert!(has("\"function_entry_count\", i64 64}"), "{built}");
    assert!(remarks(13).contains("tested first"), "{built}");

    std::fs::write(
        trained.merged.join("gfx1100.profdata.waves"),
        "damaged data",
    )
    .unwrap();
    let refused = trained.device_ir("gfx1100", "-w");
    let error = "gfx1100.profdata.waves: magic";
    assert!(
        !refused.status.success() && refused.stderr.contains(error),
        "{refused}"
    );
}

/// They have one name and one number of branches, but not one hash.
#[test]
fn static_kernels_of_one_name_keep_their_own_wave_data() {
    let recipe = Build::new(["use/namesake.hip", "use/other_namesake.hip"]).bare();
    let trained = Trained::new(Scratch::new("wave-use-namesakes"), &recipe, WITH_WAVES);
    let built = trained.device_ir("gfx1100", "-Rpass=gpupgo");
    // One lane of the first of two waves.
    assert_eq!(lists(&built.stderr)[..2], [[1, 2], [1, 63]], "{built}");
}

/// The linker runs LLVM's pass again, on branches that the optimiser has changed.
#[test]
fn weights_are_corrected_once_under_rdc() {
    let recipe = Build::new(["use/weighed.hip"]).bare().rdc();
    let trained = Trained::new(Scratch::new("wave-use-once"), &recipe, WITH_WAVES);
    let remarks = |output: Output| output.stderr.matches("waves diverged here").count();
    let compiled = remarks(trained.device_ir("gfx1100", "-Rpass=gpupgo"));
    let whole = trained.recipe.flag("-Rpass=gpupgo");
    let linked = remarks(whole.linker(&trained.scratch.path("again")).succeed());
    assert!(compiled > 0 && linked == compiled, "{compiled} {linked}");
}

/// A lane in thirty-two takes the way that needs many registers, and so does every wave.
#[test]
fn spills_stay_out_of_a_way_that_few_lanes_but_all_waves_take() {
    let recipe = Build::new(["use/spills.hip"]).bare().opt(3).arch("gfx942");
    let trained = Trained::new(Scratch::new("wave-use-spills"), &recipe, WITH_WAVES);
    let accesses = |program: Program| {
        let run = program.run().succeed();
        run.assert_prints_as(&trained.runs[0]);
        run.stats().kernel("spills").scratch_accesses
    };
    let plain = accesses(recipe.link(&trained.scratch.path("plain")));
    let stock = recipe.stock_use(&trained.merged.join("gfx942.profdata"));
    let stock = accesses(stock.link(&trained.scratch.path("stock")));
    let ours = accesses(trained.assert_same_results());
    assert!(ours <= plain, "{plain} {ours}");
    // Under 19, no profile moves this kernel's spills.
    if tools::llvm_major() < 20 {
        assert_eq!(stock, plain);
    } else {
        assert!(stock > plain * 3 / 2, "{plain} {stock}");
    }
}

#[test]
fn a_large_loop_is_not_vectorised_into_spills() {
    let recipe = Build::new(["use/large_loop.hip"])
        .bare()
        .opt(3)
        .arch("gfx942");
    let recipe = recipe.flag("-ffp-contract=off");
    let trained = Trained::new(Scratch::new("wave-use-large-loop"), &recipe, WITH_WAVES);
    let [plain, ours] = [
        recipe.link(&trained.scratch.path("plain")),
        trained.assert_same_results(),
    ]
    .map(|program| program.run().succeed().stats().kernel("marches"));
    assert!(
        ours.scratch_accesses <= plain.scratch_accesses,
        "{ours:?} {plain:?}"
    );
    assert!(
        ours.instructions <= plain.instructions,
        "{ours:?} {plain:?}"
    );
}

fn batch(seeds: Range<u64>, level: u8, target: Target) -> Batch {
    Batch {
        seeds,
        level,
        target,
        unpromoted: false,
    }
}

#[test]
fn generated_functions_keep_their_results_at_o3() {
    batch(55..65, 3, Target::Gfx942).verify_use(WITH_WAVES, &[]);
}

#[test]
fn generated_functions_keep_their_results_under_rdc() {
    batch(65..73, 2, Target::Gfx1100).verify_use(WITH_WAVES, &["-fgpu-rdc"]);
}

#[test]
fn generated_functions_keep_their_results_with_a_front_end_profile() {
    batch(73..81, 3, Target::Gfx1100Wave64).verify_use("--coverage", &[]);
}
