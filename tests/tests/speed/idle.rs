//! What each branch wastes, by the arithmetic of `programs/speed/slow.hip`.

use gpupgo_tests::speed::{SLOW, line_of, number};
use gpupgo_tests::{Build, Invocation, tools};

use crate::Ran;

fn verify(name: &str, arch: &str, modes: &str) {
    let ran = Ran::slow(name, arch, modes);
    let speed = ran.speed();
    let wasted = |comment| {
        let own = speed
            .list("divergence")
            .iter()
            .filter(|it| it["line"] == line_of(comment));
        own.map(|it| number(&it["wasted"])).sum::<u64>() as f64
    };
    assert_eq!(speed.list("divergence")[0]["line"], line_of("idles 31"));
    assert_eq!([wasted("selects"), wasted("stays together")], [0.0; 2]);
    // Of the ragged loop's 32 iterations, lane n sits out 31 - n: 496 in all, while 528 run.
    for (symbol, branch, idle_for_each_active) in [
        ("one_lane", "idles 31", 31.0),
        ("ragged", "idles some", 496.0 / 528.0),
        ("calls_once", "idles half", 1.0),
    ] {
        // Nearly all of each kernel's cost is under its branch.
        let most = number(&speed.kernel(symbol)["cost"]) as f64 * idle_for_each_active;
        let share = wasted(branch) / most;
        assert!((0.8..1.0).contains(&share), "{branch}: {share}");
    }
    let text = ran.report().succeed().stdout;
    let first = text
        .split_once("Lanes active")
        .unwrap()
        .1
        .lines()
        .nth(1)
        .unwrap();
    assert!(
        first.contains(&format!("slow.hip:{}:", line_of("idles 31"))),
        "{text}"
    );
}

#[test]
fn in_the_source() {
    verify("idle", "gfx942", "--divergence");
}

#[test]
fn in_the_optimisers_branches_and_beside_memory() {
    verify(
        "idle-generate",
        "gfx1100",
        "--divergence --generate --memory",
    );
}

#[test]
fn a_binary_that_was_rebuilt_without_counters_is_missed() {
    let ran = Ran::slow("rebuilt", "gfx942", "--generate --divergence");
    Build::new([SLOW]).arch("gfx942").link(&ran.program.path);
    let report = Invocation::new(tools::product("gpupgo")).arg("report");
    let report = report.arg(&ran.outcome.dir).succeed();
    assert!(report.stderr.contains("their cost is left out"), "{report}");
}
