//! The figures follow what the plain build does at the end of the optimiser and in its back end.

use gpupgo_tests::Build;
use gpupgo_tests::speed::number;

use crate::Ran;

fn recipe() -> Build {
    Build::new(["speed/late.hip"]).opt(3).arch("gfx942")
}

#[test]
fn a_removed_loop_costs_nothing_and_a_reduced_atomic_costs_its_loop() {
    for mode in ["--coverage", "--generate", "--divergence"] {
        let ran = Ran::new(&format!("late{mode}"), recipe(), mode);
        let plain = recipe().link(&ran.scratch.path("plain")).run().succeed();
        ran.outcome.assert_prints_as(&plain);
        for symbol in ["folded", "summed", "summed_by_one"] {
            let executed = plain.stats().kernel(symbol).lane_instructions;
            let cost = number(&ran.speed().kernel(symbol)["cost"]);
            // The loops would run hundreds of instructions in each of the 64 lanes.
            let allowed = executed / 4 + 64 * 15;
            assert!(
                cost.abs_diff(executed) <= allowed,
                "{mode} {symbol}: {cost}, not {executed}"
            );
        }
    }
}

#[test]
fn a_reduced_atomic_has_no_conflict_and_a_sunk_load_has_only_its_lanes() {
    let speed = Ran::new("late-memory", recipe(), "--memory").speed();
    for (function, access, transactions) in [("summed", "atomic", 1), ("sunk", "load", 16)] {
        let rows = speed.list("memory").iter();
        let rows = rows.filter(|it| it["function"] == function && it["access"] == access);
        let sum = |key| rows.clone().map(|it| number(&it[key])).sum::<u64>();
        assert_eq!(
            [sum("transactions"), sum("ideal")],
            [transactions; 2],
            "{function}"
        );
    }
}
