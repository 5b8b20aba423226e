//! The counted build is the plain build, plus counters.

use std::fs;
use std::iter::zip;

use gpupgo_tests::generator::{self, floats};
use gpupgo_tests::gpu::nvidia;
use gpupgo_tests::{Build, Invocation, Mode, Scratch, Trained, tools};

const MODES: [Mode; 2] = [Mode::Generate, Mode::Coverage];

fn assembly(recipe: &Build) -> String {
    let words = ["--offload-device-only", "-S", "-o", "-"];
    recipe.compiler().args(words).succeed().stdout
}

/// The instructions of a function that begin so.
fn instructions(assembly: &str, function: &str, start: &str) -> usize {
    let (_, body) = assembly.split_once(&format!("\n{function}:")).unwrap();
    let lines = body
        .lines()
        .take_while(|line| !line.starts_with(".Lfunc_end"));
    lines.filter(|line| line.trim().starts_with(start)).count()
}

#[test]
fn loops_that_a_plain_build_removes_are_removed() {
    let recipe = Build::new(["counts/free.hip"]).bare().opt(3).arch("gfx942");
    for recipe in [
        recipe.clone(),
        recipe.clone().ours(MODES[0]),
        recipe.ours(MODES[1]),
    ] {
        let text = assembly(&recipe);
        for kernel in ["idle_loops", "folded"] {
            let (_, body) = text.split_once(&format!("\n{kernel}:")).unwrap();
            let (body, _) = body.split_once(".Lfunc_end").unwrap();
            assert!(!body.contains("Loop Header"), "{body}");
            assert_eq!(instructions(&text, kernel, "scratch_"), 0, "{body}");
        }
    }
}

#[test]
fn tangled_control_flow_spills_nothing() {
    let scratch = Scratch::new("as-plain-spills");
    let source = scratch.path("tangled.hip");
    fs::write(&source, generator::program(10..11)).unwrap();
    let recipe = Build::new([source]).bare().arch("gfx942");
    let spills = |recipe: &Build| assembly(recipe).matches("\tscratch_").count();
    let counted = recipe.clone().ours(Mode::Generate);
    // Up to LLVM 20, one callee saves and restores a register that holds scalars.
    let saves = if tools::llvm_major() < 21 { 2 } else { 0 };
    assert_eq!(spills(&counted), spills(&recipe) + saves);
}

/// docs/reference/overhead.md says why some are left.
#[test]
fn few_floating_point_results_change_and_none_without_fusing_across_statements() {
    const KERNELS: u64 = 120;
    let scratch = Scratch::new("as-plain-floats");
    let source = scratch.path("floats.hip");
    fs::write(&source, floats::program(KERNELS)).unwrap();
    for (contraction, most) in [("fast", KERNELS as usize / 20), ("on", 0)] {
        let recipe = Build::new([&source]).bare().arch("gfx942");
        let recipe = recipe.flags([
            format!("-ffp-contract={contraction}"),
            "-Xarch_host".into(),
            "-O0".into(),
        ]);
        let results = |recipe: &Build| {
            recipe
                .link(&scratch.path("app"))
                .run()
                .succeed()
                .output
                .stdout
        };
        let plain = results(&recipe);
        assert_eq!(plain.lines().count() as u64, KERNELS);
        for mode in MODES {
            let counted = results(&recipe.clone().ours(mode));
            let changed = zip(plain.lines(), counted.lines()).filter(|(a, b)| a != b);
            let changed = Vec::from_iter(changed.map(|(line, _)| line));
            println!("{contraction} {mode:?}: {} differ", changed.len());
            assert!(changed.len() <= most, "{contraction} {mode:?}: {changed:?}");
        }
    }
}

#[test]
fn the_device_library_is_not_counted_and_the_profile_still_fits() {
    let recipe = Build::new(["counts/powers.hip"]).opt(3);
    let train = |name, recipe: &Build| Trained::new(Scratch::new(name), recipe, "--generate");
    let counts = |trained: &Trained| {
        let mut counts = trained.runs[0].profile("gfx1100").counts("powers").to_vec();
        counts.sort_unstable();
        counts
    };
    let trained = train("as-plain-library", &recipe);
    let without = train("as-plain-no-library", &recipe.clone().flag("-DNO_LIBRARY"));
    assert_eq!(counts(&trained), counts(&without));
    assert!(counts(&trained).contains(&(64 * 8 / 4)));
    assert_fits(&trained);
    let report = Invocation::new(tools::product("gpupgo")).arg("report");
    let report = report.arg(&trained.merged).succeed().stdout;
    assert!(
        report.contains("powers") && !report.contains("__gpupgo"),
        "{report}"
    );
    train("as-plain-dead-library", &recipe.clone().flag("-DNEVER")).assert_same_results();

    // Profiles of earlier releases, and of stock clang, are of this kind.
    let whole = train(
        "as-plain-whole-library",
        &recipe.clone().options("count-library"),
    );
    assert!(counts(&whole).len() > 2 * counts(&trained).len());
    let recipe = recipe.through_cc(["--use".as_ref(), whole.merged.as_os_str()]);
    assert_fits(&Trained { recipe, ..whole });
}

fn assert_fits(trained: &Trained) {
    let compiled = trained.device_ir("gfx1100", "-Werror");
    assert_eq!(compiled.stderr, "");
    assert!(
        compiled
            .stdout
            .contains("\"function_entry_count\", i64 64}")
    );
}

/// The most threads that a block can have with so many registers each.
fn largest_block(registers: u32) -> u32 {
    (16384 / (32 * registers.next_multiple_of(8)) * 4 * 32).min(1024)
}

/// The registers and the bytes spilled of a kernel of `heavy.cu`, built plainly and with counters.
fn resources(scratch: &Scratch, kernel: &str, flags: &[&str]) -> [(u32, u32); 2] {
    let counting = Invocation::new(tools::product("gpupgo")).args(["cc", "--coverage", "--"]);
    let clang = tools::llvm("clang++");
    [Invocation::new(&clang), counting.arg(&clang)].map(|clang| {
        let log = (clang.args(nvidia::flags("sm_90")).args(flags))
            .args("-O2 -nocudainc -nocudalib --cuda-device-only -c -Xcuda-ptxas -v -o".split(' '))
            .args([scratch.path("heavy.o"), tools::program("cuda/heavy.cu")])
            .succeed()
            .stderr;
        let (_, log) = log.split_once(&format!("function '{kernel}'")).unwrap();
        let before = |text| log.split(text).next()?.rsplit(' ').next()?.parse().ok();
        let [registers, spilled] = [" registers", " bytes spill stores"].map(before);
        (registers.unwrap(), spilled.unwrap())
    })
}

#[test]
fn a_cuda_kernel_can_be_launched_as_before_and_spills_nothing() {
    let scratch = Scratch::new("as-plain-cuda");
    let commands = scratch.path("commands.json");
    // The second and third fill their class, so that counting must not take what it would like.
    for (words, has_room) in [
        (20, true),
        (56, false),
        (120, false),
        (100, true),
        (180, true),
    ] {
        let size = format!("-DWORDS={words}");
        let flags = [&size, "-MJ", commands.to_str().unwrap(), "-I", ""];
        let [(plain, _), (counted, spilled)] = resources(&scratch, "heavy", &flags);
        let figures = format!("{words} words: {plain} registers became {counted}");
        assert!(largest_block(counted) >= largest_block(plain), "{figures}");
        assert!(!has_room || spilled == 0, "{figures}");
        assert!(fs::read_to_string(&commands).unwrap().contains("heavy.cu"));
    }
}

/// LLVM 19 and 20 have launch bounds in another form than later versions.
#[test]
fn a_cuda_kernels_bound_reaches_the_ptx_and_its_own_stays() {
    for (flags, bound) in [
        ("-O2 -DWORDS=4", ".maxntid 1024"),
        ("-O0 -g -DWORDS=4", ".maxntid 1024"),
        ("-O2 -DWORDS=100", ".maxnreg 128"),
        ("-O2 -DWORDS=100 -DTHREADS=96", ".maxntid 96"),
    ] {
        for mode in ["--coverage", "--generate"] {
            let ptx = (Invocation::new(tools::product("gpupgo")).args(["cc", mode, "--"]))
                .arg(tools::llvm("clang++"))
                .args(nvidia::flags("sm_90"))
                .args(flags.split(' '))
                .args("-nocudainc -nocudalib --cuda-device-only -S -o-".split(' '))
                .arg(tools::program("cuda/heavy.cu"))
                .succeed()
                .stdout;
            let bounds = ptx.lines().filter(|line| line.starts_with(".maxn"));
            let bounds = Vec::from_iter(bounds.map(|line| line.trim_end_matches(", 1")));
            assert_eq!(bounds, [bound], "{mode} {flags}");
            assert!(ptx.contains(".entry heavy("), "{ptx}");
        }
    }
}

#[test]
fn a_relocatable_cuda_kernel_that_takes_no_bound_still_fits_the_largest_block() {
    let scratch = Scratch::new("as-plain-cuda-rdc");
    let flags = ["-DWORDS=4", "-DCALLS", "-fgpu-rdc"];
    let blocks = resources(&scratch, "calling", &flags).map(|it| largest_block(it.0));
    assert_eq!(blocks, [1024; 2]);
}
