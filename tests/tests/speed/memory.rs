//! `--memory`, against arithmetic and against the addresses that the simulator sees in the plain build.

use std::collections::BTreeMap;

use gpupgo_tests::speed::{SLOW, number};
use gpupgo_tests::{Build, tools};

use crate::Ran;
use crate::trace::{self, Gpu};

const ACCESSES: &str = "speed/accesses.hip";

#[test]
fn each_fault_is_found_and_nothing_else() {
    for (arch, wave_size, modes) in [
        ("gfx1100", 32, "--memory --generate"),
        ("gfx942", 64, "--memory"),
    ] {
        let ran = Ran::slow(&format!("memory-{arch}"), arch, modes);
        ran.speed().assert_memory_of_slow(wave_size, 128);
        let text = ran.report().arg("--memory").succeed().stdout;
        let (page, ideal) = (ran.html("memory.html"), wave_size / 32);
        for finding in [
            &*format!("this load touches {wave_size} cache lines where {ideal} would do"),
            &*format!(
                "bank conflicts make this store take {wave_size} passes where {ideal} would do"
            ),
            "this load uses a private variable that is in scratch memory",
        ] {
            assert!(
                text.contains(finding) && page.contains(finding),
                "{finding}\n{text}"
            );
        }
    }
}

#[test]
fn the_option_of_the_report_needs_the_mode() {
    let refusal = Ran::slow("no-memory", "gfx1100", "--coverage")
        .report()
        .arg("--memory")
        .fail();
    assert!(refusal.stderr.contains("gpupgo cc --memory"), "{refusal}");
}

#[test]
fn unoptimised_code_keeps_its_results_and_its_strides() {
    let recipe = Build::new([SLOW]).opt(0);
    let ran = Ran::new("memory-o0", recipe.clone(), "--memory");
    ran.outcome
        .assert_prints_as(&recipe.link(&ran.scratch.path("plain")).run().succeed());
    let speed = ran.speed();
    let is_strided = |it: &&serde_json::Value| {
        it["function"] == "column" && it["space"] == "global" && it["access"] == "load"
    };
    let load = speed.list("memory").iter().find(is_strided).unwrap();
    assert_eq!([&load["transactions"], &load["ideal"]], [512, 16]);
    let report = ran.report().succeed();
    assert!(report.stderr.contains("built at -O0"), "{report}");
}

#[test]
fn counters_keep_no_load_in_a_loop_and_no_dead_store_alive() {
    let ran = Ran::new(
        "memory-hoisted",
        Build::new(["speed/hoisted.hip"]),
        "--memory",
    );
    let speed = ran.speed();
    for (kernel, kind) in [("hoisted", "load"), ("overwritten", "store")] {
        let all = speed.list("memory").iter();
        let own = all.filter(|it| it["function"] == kernel && it["access"] == kind);
        let lanes = Vec::from_iter(own.map(|it| number(&it["lanes"])));
        assert_eq!(lanes, [32], "{kernel}");
    }
}

fn verify(name: &str, recipe: Build, modes: &str, gpu: Gpu) {
    let ran = Ran::new(name, recipe.clone(), modes);
    let plain = recipe
        .flag("-gline-tables-only")
        .link(&ran.scratch.path("plain"));
    let file = ran.scratch.path("trace");
    ran.outcome
        .assert_prints_as(&plain.run().env("GPUPGO_SIM_TRACE", &file).succeed());
    let code = &plain.code_objects(plain.processors()[0])[0];
    let expected = trace::by_line(&file, code, &tools::program(ACCESSES), gpu);
    assert!(expected.len() >= 30, "{expected:?}");

    let mut found = BTreeMap::<_, [u64; 4]>::new();
    for access in ran.speed().list("memory") {
        let [space, kind] = ["space", "access"].map(|key| access[key].as_str().unwrap().to_owned());
        let sums = found
            .entry((number(&access["line"]), space, kind))
            .or_default();
        for (sum, key) in sums
            .iter_mut()
            .zip(["waves", "lanes", "transactions", "ideal"])
        {
            *sum += number(&access[key]);
        }
    }
    assert_eq!(found, expected);
}

fn for_arch(arch: &str) -> Build {
    Build::new([ACCESSES]).arch(arch)
}

#[test]
fn as_traced_on_gfx942() {
    verify(
        "traced-gfx942",
        for_arch("gfx942").opt(3),
        "--memory",
        Gpu { wave_size: 64 },
    );
}

#[test]
fn as_traced_on_gfx1100() {
    verify(
        "traced-gfx1100",
        for_arch("gfx1100"),
        "--memory --generate",
        Gpu { wave_size: 32 },
    );
}

#[test]
fn as_traced_with_wide_waves_and_no_promotion() {
    let recipe = for_arch("gfx1100")
        .flag("-mwavefrontsize64")
        .options("no-promote");
    verify(
        "traced-wave64",
        recipe,
        "--memory --divergence",
        Gpu { wave_size: 64 },
    );
}
