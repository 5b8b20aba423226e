//! The list of kernels: launches and lanes by arithmetic, and costs against the simulator.

use gpupgo_tests::speed::{LANES, SLOW, Speed, line_of, number};
use gpupgo_tests::{Build, Invocation, tools};

use crate::Ran;

fn verify_costs(name: &str, arch: &str, mode: &str) {
    let ran = Ran::slow(name, arch, mode);
    let speed = ran.speed();
    speed.assert_launches_of_slow();
    let costs = Vec::from_iter(speed.list("kernels").iter().map(|it| number(&it["cost"])));
    assert!(costs.is_sorted_by(|a, b| a >= b), "{costs:?}");
    assert_eq!(speed.kernel("selects")["line"], line_of("starts selects"));

    let plain = Build::new([SLOW])
        .arch(arch)
        .link(&ran.scratch.path("plain"));
    let plain = plain.run().succeed();
    ran.outcome.assert_prints_as(&plain);
    let whole = plain.stats().kernel("selects");
    assert_eq!(
        whole.lane_instructions,
        whole.instructions * (3 * LANES / whole.waves)
    );
    for symbol in ["selects", "one_lane", "ragged", "calls_once", "calls_often"] {
        let executed = plain.stats().kernel(symbol).lane_instructions;
        let ratio = number(&speed.kernel(symbol)["cost"]) as f64 / executed as f64;
        assert!((0.75..1.25).contains(&ratio), "{symbol}: {ratio}");
    }

    // An inlined helper has its own lines, in each kernel for that kernel's calls.
    assert_eq!(speed.cost_of_line("one_lane", "vanishes"), 0);
    assert_eq!(
        speed.kernel("one_lane")["lines"][0]["line"],
        line_of("mixes")
    );
    for (symbol, calls) in [
        ("one_lane", LANES / 32 * 500),
        ("bounded", 448),
        ("ragged", LANES / 32 * (32 * 33 / 2)),
    ] {
        let cost = speed.cost_of_line(symbol, "mixes");
        assert!(
            cost.is_multiple_of(calls) && (3..=6).contains(&(cost / calls)),
            "{symbol}: {cost}"
        );
    }
    // One that stays a call is shared by its calls: half the lanes make one, and all make two.
    let [once, often] = ["calls_once", "calls_often"].map(|it| speed.cost_of_line(it, "churns"));
    assert!(once >= LANES / 2 * 20);
    assert_eq!(often, 4 * once);
}

#[test]
fn costs_under_coverage() {
    verify_costs("coverage", "gfx942", "--coverage");
}

#[test]
fn costs_under_generate() {
    verify_costs("generate", "gfx1100", "--generate");
}

#[test]
fn launches_and_lanes_do_not_depend_on_the_build() {
    let recipe = || Build::new([SLOW]).arch("gfx942");
    for (name, recipe) in [
        ("o0", recipe().opt(0)),
        ("rdc", recipe().rdc()),
        ("simple", recipe().options("no-promote")),
    ] {
        Ran::new(name, recipe, "--coverage")
            .speed()
            .assert_launches_of_slow();
    }
}

#[test]
fn resources_are_the_code_objects() {
    let ran = Ran::slow("resources", "gfx942", "--coverage");
    let speed = ran.speed();
    let notes = Invocation::new(tools::llvm("llvm-readelf")).arg("--notes");
    let notes = notes
        .arg(&ran.program.code_objects("gfx942")[0])
        .succeed()
        .stdout;
    let own = notes
        .split("\n  - .")
        .find(|it| it.contains(" indexed.kd"))
        .unwrap();
    for (key, field) in [
        ("registers", ".vgpr_count:"),
        ("scratch_bytes", ".private_segment_fixed_size:"),
    ] {
        let stated = own
            .split_once(field)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap();
        assert_eq!(speed.kernel("indexed")[key].to_string(), stated);
    }
    // 64 KiB hold eight workgroups of one wave each, over four SIMDs.
    let figures = ["shared_bytes", "spills", "occupancy", "full_occupancy"];
    assert_eq!(
        figures.map(|key| number(&speed.kernel("one_bank")[key])),
        [8192, 0, 2, 8]
    );

    let text = ran.report().arg("--kernels").succeed().stdout;
    for part in [
        "gfx942: 10 of 11 kernels ran",
        "work, not time",
        "8192 bytes shared, occupancy 2 of 8 waves",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let page = ran.html("kernels.html");
    let link = format!("#L{}", line_of("mixes"));
    assert!(
        page.contains("<summary>one_lane</summary>") && page.contains(&link),
        "{page}"
    );
}

#[test]
fn runs_are_summed_by_merge_and_a_missing_file_is_named() {
    let ran = Ran::slow("merged", "gfx1100", "--memory");
    let (once, again, merged) = (
        ran.speed(),
        ran.program.run().succeed(),
        ran.scratch.path("merged"),
    );
    let merge = Invocation::new(tools::product("gpupgo")).arg("merge");
    merge
        .args([&ran.outcome.dir, &again.dir])
        .arg("-o")
        .arg(&merged)
        .succeed();
    let twice = Speed::of(&merged, &ran.program.path);
    for (list, key) in [
        ("kernels", "launches"),
        ("kernels", "cost"),
        ("memory", "transactions"),
    ] {
        let sum = |speed: &Speed| {
            speed
                .list(list)
                .iter()
                .map(|it| number(&it[key]))
                .sum::<u64>()
        };
        assert!(sum(&once) > 0);
        assert_eq!(sum(&twice), 2 * sum(&once), "{key}");
    }

    for profile in ran.outcome.raw_profiles() {
        std::fs::remove_file(profile.with_added_extension("waves")).ok();
    }
    let without = ran.report().succeed();
    assert!(without.stdout.contains("Coverage of gfx1100"), "{without}");
    let refused = ran.report().arg("--kernels").fail();
    assert!(refused.stderr.contains(".waves file"), "{refused}");
}

#[test]
fn an_edited_kernel_starts_again_and_one_that_moved_keeps_its_cost() {
    let scratch = gpupgo_tests::Scratch::new("speed-edited-source");
    let text = std::fs::read_to_string(tools::program(SLOW)).unwrap();
    let recipe = Build::new([scratch.write("slow.hip", &text)]);
    let ran = Ran::new("edited", recipe.clone(), "--coverage");
    let before = ran.speed();
    scratch.write(
        "slow.hip",
        format!("\n\n{}", text.replace("x + 3", "x + 4")),
    );
    recipe.through_cc(["--coverage"]).link(&ran.program.path);
    let after = ran.speed();
    assert_eq!(after.kernel("selects")["cost"], 0);
    assert_eq!(
        after.kernel("ragged")["cost"],
        before.kernel("ragged")["cost"]
    );
    let first_line = |speed: &Speed| number(&speed.kernel("ragged")["lines"][0]["line"]);
    assert_eq!(first_line(&after), first_line(&before) + 2);
}
