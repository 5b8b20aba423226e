//! Exact counts for the programs of `programs/counts`, across the ways of building them.
//!
//! [`Comparison::check`] says what each case asserts. The cases of `language` pair each mode with
//! each level, driver and wave, with rdc and without; the others take the builds that matter to them.

use gpupgo_tests::Mode::{Coverage, FrontEnd, Generate};
use gpupgo_tests::{ARCHES, Build, Comparison, Scratch, tools};

macro_rules! cases {
    ($($name:ident: $mode:expr, $recipe:expr;)*) => {$(
        #[test]
        fn $name() {
            Comparison::new($mode, $recipe).verify(concat!("counts-", stringify!($name)));
        }
    )*};
}

const OLD_DRIVER: &str = "--no-offload-new-driver";
const NEW_DRIVER: &str = "--offload-new-driver";
const OTHER_ARCHES: [&str; 2] = ["gfx1201", "gfx90a"];
const WAVE64: &str = "-mwavefrontsize64";

fn with_headers(names: &[&str]) -> Build {
    Build::new(names.iter().map(|name| format!("counts/{name}.hip")))
}

fn program(name: &str) -> Build {
    with_headers(&[name]).bare()
}

fn language(level: u8, driver: &str) -> Build {
    let recipe = with_headers(&["language", "language_other"]);
    recipe.bare().opt(level).flag(driver)
}

fn exits_in_other_file() -> Build {
    let recipe = with_headers(&["exits", "exits_other"]);
    recipe.bare().rdc().flag("-DEXIT_IN_OTHER_FILE")
}

cases! {
    language_generate_o0: Generate, language(0, OLD_DRIVER);
    language_generate_o1: Generate, language(1, NEW_DRIVER).rdc().arch("gfx942");
    language_generate_o2: Generate, language(2, OLD_DRIVER).rdc().flag(WAVE64);
    language_generate_o3: Generate, language(3, NEW_DRIVER).arches(&ARCHES);
    language_coverage_o0: Coverage, language(0, NEW_DRIVER).rdc().arch("gfx942");
    language_coverage_o1: Coverage, language(1, OLD_DRIVER).flag(WAVE64);
    language_coverage_o2: Coverage, language(2, NEW_DRIVER).arches(&ARCHES);
    language_coverage_o3: Coverage, language(3, OLD_DRIVER).rdc().arches(&ARCHES);
    language_front_end_o0: FrontEnd, language(0, OLD_DRIVER).flag(WAVE64);
    language_front_end_o1: FrontEnd, language(1, NEW_DRIVER).rdc();
    language_front_end_o2: FrontEnd, language(2, OLD_DRIVER).arch("gfx942");
    language_front_end_o3: FrontEnd, language(3, NEW_DRIVER).flag(WAVE64);
    language_generate_with_hip_headers: Generate, with_headers(&["language", "language_other"])
        .options("count-library");

    library_calls_generate: Generate, with_headers(&["library_calls"]).opt(3).arch("gfx942").options("count-library");
    library_calls_coverage: Coverage, with_headers(&["library_calls"]);

    free_generate: Generate, program("free").opt(3).arch("gfx942");
    free_coverage: Coverage, program("free").opt(3);
    free_in_few_registers: Coverage, program("free").arch("gfx942").options("registers=3");

    waves_generate: Generate, program("waves").arches(&ARCHES);
    waves_coverage: Coverage, program("waves").arches(&ARCHES);
    waves_generate_wave64_on_rdna: Generate, program("waves").opt(3).flag(WAVE64);
    waves_coverage_wave64_on_rdna: Coverage, program("waves").opt(1).flag(WAVE64);
    waves_on_newer_and_older: Coverage, program("waves").arches(&OTHER_ARCHES);
    waves_generate_o0: Generate, program("waves").opt(0).arch("gfx942");
    waves_coverage_o0: Coverage, program("waves").opt(0);
    waves_small_with_debug_info: Coverage, program("waves").opt('s').flag("-g");
    waves_with_target_features: Generate, program("waves").arch("gfx942:xnack-");
    waves_without_promotion: Generate, program("waves").options("no-promote").arches(&ARCHES);
    waves_in_one_slot: Coverage, program("waves").options("slots=1");
    waves_in_64_slots: Generate, program("waves").options("slots=64").arch("gfx942");
    waves_with_two_options: Coverage, program("waves").options("slots=1,no-promote").flag(WAVE64);

    loops_generate: Generate, program("loops").opt(3).arches(&ARCHES);
    loops_coverage: Coverage, program("loops").arches(&ARCHES);
    loops_on_newer_and_older: Generate, program("loops").arches(&OTHER_ARCHES);
    loops_coverage_o1: Coverage, program("loops").opt(1);
    loops_with_atomic_update: Generate, program("loops").flag("-fprofile-update=atomic");
    loops_with_entry_counters: Generate, program("loops")
        .flags(["-mllvm=-pgo-instrument-entry", "-DSTOCK_VERSION_FLAGS=1ull<<58"]);

    strips_generate: Generate, program("strips").opt(3).options("registers=2").arch("gfx942");
    strips_coverage: Coverage, program("strips").options("registers=2");
    strips_with_all_registers: Coverage, program("strips").arch("gfx942");

    exits_generate: Generate, program("exits").arches(&ARCHES);
    exits_coverage: Coverage, program("exits").opt(3).arches(&ARCHES);
    exits_coverage_o0: Coverage, program("exits").opt(0);
    exits_in_other_file_generate: Generate, exits_in_other_file().flag(NEW_DRIVER);
    exits_in_other_file_coverage: Coverage, exits_in_other_file().flag(OLD_DRIVER).arch("gfx942");
    divergent_exits_coverage: Coverage, program("divergent_exits").arches(&ARCHES);

    gaps_generate: Generate, program("gaps").opt(3).arch("gfx942");
    gaps_coverage: Coverage, program("gaps");

    regrouping_coverage: Coverage, program("regrouping").arch("gfx942");

    resources_generate: Generate, program("resources").opt(3).arch("gfx942");
    resources_coverage: Coverage, program("resources");
}

/// Whether the compiler has a flag that came with LLVM `since`. An older one must refuse it.
fn compiler_has(flag: &str, since: u32) -> bool {
    let has = tools::llvm_major() >= since;
    if !has {
        let compile = program("loops").flag(flag).compiler();
        let refusal = compile.args(["-c", "-o", "/dev/null"]).fail();
        assert!(refusal.stderr.contains("nknown"), "{refusal}");
    }
    has
}

#[test]
fn loops_with_loop_entry_counters() {
    let flags = [
        "-mllvm=-pgo-instrument-loop-entries",
        "-DSTOCK_VERSION_FLAGS=1ull<<55",
    ];
    if compiler_has(flags[0], 20) {
        Comparison::new(Generate, program("loops").flags(flags)).verify("counts-loop-entries");
    }
}

/// These flags change how the host counts or stores, and stock clang is no oracle under them.
#[test]
fn the_device_is_exact_whatever_the_host_does() {
    let scratch = Scratch::new("counts-host-schemes");
    for (flag, since) in [
        ("-fprofile-continuous", 21),
        ("-mllvm=-sampled-instrumentation", 19),
        ("-mllvm=-conditional-counter-update", 20),
        ("-mllvm=-profile-correlate=binary", 18),
    ] {
        if !compiler_has(flag, since) {
            continue;
        }
        let recipe = program("loops").ours(Coverage).flag(flag);
        let ours = recipe.link(&scratch.path("ours"));
        let outcome = ours.run().env("LLVM_PROFILE_FILE", "a.profraw").succeed();
        gpupgo_tests::Coverage::read(&ours.code_objects("gfx1100"), &outcome.profile("gfx1100"))
            .assert_matches_comments(recipe.sources());
    }
}
