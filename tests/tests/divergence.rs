//! `--divergence`: exact wave data for `programs/counts/branches.hip`, however it is built.

use gpupgo_format::profraw;
use gpupgo_tests::Mode::{Coverage, Generate};
use gpupgo_tests::{Build, Invocation, Mode, Scratch, WaveData, tools};

const SOURCE: &str = "counts/branches.hip";

/// What the command adds to the flags of `mode`.
fn flags(mode: Mode) -> Vec<String> {
    let printed = Invocation::new(tools::product("gpupgo"))
        .args(["flags", "--divergence"])
        .args((mode == Generate).then_some("--generate"))
        .succeed();
    let words = printed.stdout.split_whitespace();
    words.map(String::from).collect()
}

/// Results and LLVM's counters must be as without wave data, which `counts.rs` vouches for.
fn verify(name: &str, mode: Mode, recipe: Build, wave_size: u64) {
    let scratch = Scratch::new(&format!("divergence-{name}"));
    let usual = recipe.clone().ours(mode).link(&scratch.path("usual"));
    let (recipe, path) = (recipe.ours(mode).flags(flags(mode)), scratch.path("waves"));
    let linked = recipe.linker(&path).succeed();
    assert!(linked.stderr.is_empty(), "{linked}");

    let arch = usual.processors()[0];
    let (before, after) = (
        usual.run().succeed(),
        recipe.program_at(&path).run().succeed(),
    );
    after.assert_prints_as(&before);
    (after.profile(arch)).assert_matches(&before.profile(arch), |_| true);
    let mut profiles = after.raw_profiles();
    profiles.retain(|path| path.with_added_extension("waves").exists());
    assert_eq!(profiles.len(), 1, "{profiles:?}");
    WaveData::beside(&profiles[0]).assert_matches_comments(&tools::program(SOURCE), wave_size);
}

macro_rules! cases {
    ($($name:ident: $mode:expr, $recipe:expr, $wave_size:expr;)*) => {$(
        #[test]
        fn $name() {
            verify(stringify!($name), $mode, $recipe, $wave_size);
        }
    )*};
}

fn at(level: u8) -> Build {
    Build::new([SOURCE]).bare().opt(level)
}

cases! {
    o0_wave32: Coverage, at(0), 32;
    o0_wave64: Coverage, at(0).arch("gfx942"), 64;
    o1_wave64_debug: Coverage, at(1).arch("gfx942").flag("-g"), 64;
    o2_wave32_real_headers: Coverage, Build::new([SOURCE]), 32;
    o2_wave64_unpromoted: Coverage, at(2).arch("gfx942").options("no-promote"), 64;
    o2_wave64_rdc: Coverage, at(2).arch("gfx942").rdc().flag("-cuid=one"), 64;
    o3_wave32: Coverage, at(3), 32;
    o3_wave64_by_flag: Coverage, at(3).flag("-mwavefrontsize64"), 64;
    generate_o2_wave32: Generate, at(2), 32;
    generate_o3_wave64: Generate, at(3).arch("gfx942"), 64;
}

#[test]
fn the_option_alone_says_that_it_needs_locations() {
    let recipe = at(0).ours(Coverage).options("divergence");
    let compiler = recipe
        .compiler()
        .args(["--offload-device-only", "-S", "-o", "-"]);
    let output = compiler.output();
    assert!(!output.status.success(), "{output}");
    assert!(output.stderr.contains("-gline-tables-only"), "{output}");
}

/// Of 330 lanes, 320 are in full waves of either size. LLVM calls a block uniform from 90% on.
#[test]
fn stock_llvm_prints_which_blocks_are_uniform() {
    let scratch = Scratch::new("divergence-uniform");
    for (level, arch, of_hundred) in [(0, "gfx942", 64), (2, "gfx1100", 96)] {
        let recipe = Build::new(["counts/uniform.hip"])
            .bare()
            .opt(level)
            .arch(arch);
        let recipe = recipe.ours(Coverage).flags(flags(Coverage));
        let outcome = recipe.link(&scratch.path(arch)).run().succeed();
        let mut files = outcome.raw_profiles().into_iter();
        let raw = files.find(|path| path.with_added_extension("waves").exists());
        let raw = profraw::read(&std::fs::read(raw.unwrap()).unwrap()).unwrap();
        let find = |name: &str| {
            raw.functions()
                .find(|it| it.name == name.as_bytes())
                .unwrap()
        };
        let trips = (0..330).map(|lane| 2 + lane % 4).sum();
        assert_eq!(find("waves").counters, [330, 64, 70, 165, 330 * 7, trips]);
        if tools::llvm_major() < 23 {
            assert!(find("waves").uniform.is_empty());
            continue;
        }
        assert_eq!(find("waves").uniform, [320, 64, 64, 0, 320 * 7, 320 * 2]);
        assert_eq!(find("straight").uniform, [of_hundred]);
        let show = Invocation::new(tools::llvm("llvm-profdata"))
            .args(["show", "--counts", "--function=waves"])
            .arg(outcome.profile(arch).path);
        let shown = show.succeed();
        let expected = "Block uniformity: [U, U, D, U, D]";
        assert!(shown.stdout.contains(expected), "{shown}");
    }
}
