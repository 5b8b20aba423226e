//! A profile caps a kernel's registers where the spills would be cold.

use std::fs;
use std::path::PathBuf;

use gpupgo_format::blocks::Launches;
use gpupgo_format::waves::{self, Waves};
use gpupgo_tests::gpu::nvidia;
use gpupgo_tests::{Build, Invocation, Output, Scratch, Trained, tools};

const SOURCE: &str = "use/occupancy.hip";

/// The kernel's, in the IR that was printed.
fn attributes<'a>(built: &'a Output, kernel: &str) -> &'a str {
    let mut lines = built.stdout.lines();
    let head = lines.find(|it| it.starts_with("define") && it.contains(kernel));
    let group = head
        .unwrap()
        .split(' ')
        .find(|it| it.starts_with('#'))
        .unwrap();
    let start = format!("attributes {group} ");
    lines.find(|it| it.starts_with(&start)).unwrap()
}

#[test]
fn amdgpu_gets_more_waves_only_if_no_spill_runs() {
    for flag in ["-fno-gpu-rdc", "-fgpu-rdc", "-g"] {
        let recipe = Build::new([SOURCE]).bare().opt(3).arch("gfx942").flag(flag);
        let trained = Trained::new(Scratch::new("occupancy-amdgpu"), &recipe, "--generate");
        let optimised = trained.assert_same_results();
        let accesses = |run: gpupgo_tests::Run| {
            let stats = run.succeed().stats();
            ["seldom_wide", "always_wide"].map(|it| stats.kernel(it).scratch_accesses > 0)
        };
        assert_eq!(
            accesses(optimised.run().env("OTHER_INPUT", "1")),
            [false, false]
        );
        // Other input runs the spills, and gets the plain build's results all the same.
        assert_eq!(accesses(optimised.run()), [true, false], "{flag}");
        let plain = recipe.link(&trained.scratch.path("plain")).run().succeed();
        optimised.run().succeed().assert_prints_as(&plain);

        let explaining = trained.recipe.clone().flag("-Rpass=gpupgo");
        let said = explaining.linker(&trained.scratch.path("again")).succeed();
        let has = |text| said.stderr.contains(text) || said.stdout.contains(text);
        assert!(
            has("seldom_wide is capped at ") && has("always_wide keeps its "),
            "{said}"
        );
    }
}

/// These kernels have the same branches for either vendor, so the simulator can do the training.
fn profile_for_nvidia(trained: &Trained, blocks: u64) -> PathBuf {
    let folder = trained.scratch.path(&format!("{blocks}-blocks"));
    fs::create_dir(&folder).unwrap();
    let profile = folder.join("sm_90.profdata");
    fs::copy(trained.merged.join("gfx1100.profdata"), &profile).unwrap();
    let mut data = Waves::default();
    for kernel in ["seldom_wide", "always_wide"] {
        // One launch: a block's lanes, the blocks, the multiprocessors and the shared memory.
        let counters = [1, 256, blocks, 100, 0];
        data.add_tally(Launches::key_of_sizes(kernel.as_bytes()), &counters);
    }
    fs::write(waves::path_beside(&profile), waves::write(&data)).unwrap();
    folder
}

#[test]
fn ptxas_says_where_nvidias_spills_would_run() {
    let recipe = Build::new([SOURCE]).bare().opt(3);
    let trained = Trained::new(Scratch::new("occupancy-nvptx"), &recipe, "--generate");
    let compile = |blocks| {
        let cc = Invocation::new(tools::product("gpupgo")).args(["cc", "--use"]);
        let clang = cc
            .arg(profile_for_nvidia(&trained, blocks))
            .arg("--")
            .arg(tools::llvm("clang++"));
        let words = "-xcuda -O3 -g --cuda-device-only -Rpass=gpupgo -S -emit-llvm -o- -I";
        let clang = clang.args(nvidia::flags("sm_90")).args(words.split(' '));
        clang
            .args([tools::program("include"), tools::program(SOURCE)])
            .succeed()
    };
    let full = compile(10_000);
    assert!(
        full.stderr.contains("seldom_wide is capped at 64 "),
        "{full}"
    );
    assert!(full.stderr.contains("always_wide keeps its "), "{full}");
    assert!(attributes(&full, "seldom_wide").contains(r#""nvvm.maxnreg"="64""#));
    assert!(!attributes(&full, "always_wide").contains("nvvm.maxnreg"));

    // With one block for each multiprocessor, no cap could bring more waves.
    let sparse = compile(100);
    assert!(!sparse.stdout.contains("nvvm.maxnreg"), "{sparse}");
}
