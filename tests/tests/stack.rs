//! A recursion that fits the stack without counters fits it with them. `cuda.rs` has CUDA's side.

use gpupgo_tests::gpu::nvidia;
use gpupgo_tests::gpu::stack::assert_counts_calls;
use gpupgo_tests::{Build, Invocation, Mode, Outcome, Program, Run, Scratch, tools};

const ARCH: &str = "gfx942";

fn recipe() -> Build {
    Build::new(["counts/deep.hip"]).bare().arch(ARCH)
}

fn run(program: &Program, steps: &str) -> Run {
    program.run().gpus(&[ARCH; 2]).args(steps.split(' '))
}

/// The deepest recursion that fits the default stack. Frames differ between compilers.
fn deepest(plain: &Program) -> u32 {
    let fits = |depth: &u32| (run(plain, &format!("sum {depth}")).output().status).success();
    let depth = Vec::from_iter(1..64).partition_point(fits) as u32;
    assert!((8..63).contains(&depth), "{depth}");
    depth
}

fn assert_as_plain(counted: Run, plain: &Outcome, steps: &str) {
    let counted = counted.succeed();
    counted.assert_prints_as(plain);
    assert_counts_calls(&counted, ARCH, steps);
}

#[test]
fn the_default_stack_is_enough_even_without_the_runtime() {
    let scratch = Scratch::new("stack-default");
    let plain = recipe().link(&scratch.path("plain"));
    let steps = format!("sum {}", deepest(&plain));
    let plain = run(&plain, &steps).succeed();
    for (name, recipe) in [
        ("generate", recipe().ours(Mode::Generate)),
        ("coverage", recipe().ours(Mode::Coverage)),
        // The linker then optimises the counted code again.
        ("rdc", recipe().rdc().ours(Mode::Generate)),
    ] {
        let counted = run(&recipe.link(&scratch.path(name)), &steps);
        counted
            .without_launcher()
            .succeed()
            .assert_prints_as(&plain);
    }
}

#[test]
fn a_limit_of_the_programs_own_is_enough_however_it_meets_the_runtime() {
    let scratch = Scratch::new("stack-own");
    let plain = recipe().link(&scratch.path("plain"));
    // HIP 6 gives a lane 16 KiB at most, whatever the limit.
    let depth = 8 * deepest(&plain);
    let ours = recipe().ours(Mode::Coverage);
    let link = |name, recipe: Build| recipe.link(&scratch.path(name));
    let unlinked = link("unlinked", ours.clone());
    let rdc = link("rdc", ours.clone().rdc());
    let before_hip = link("before-hip", ours.clone().link_runtime());
    let after_hip = link(
        "after-hip",
        ours.clone().link_arg("-lamdhip64").link_runtime(),
    );
    let archive = ours.link_arg("-Wl,-u,gpupgo_write");
    let archive = link(
        "archive",
        archive.link_arg(tools::product("libgpupgo_rt.a")),
    );

    // Before the code is loaded, after that, and on a device that has yet to load it.
    let steps = format!(
        "limit 8192 sum {depth} limit 1024 limit 8192 sum {depth} device 1 limit 8192 sum {depth}"
    );
    let expected = run(&plain, &steps).succeed();
    for program in [&unlinked, &rdc, &archive] {
        assert_as_plain(run(program, &steps), &expected, &steps);
    }
    for program in [&before_hip, &after_hip, &archive] {
        assert_as_plain(run(program, &steps).without_launcher(), &expected, &steps);
    }
    let uncured = run(&unlinked, &steps).without_launcher().output();
    // Under LLVM 24, counting leaves this frame small enough.
    let fits = tools::llvm_major() >= 24;
    assert_eq!(uncured.status.success(), fits, "{}", uncured.output);

    // HIP refuses four times the first two limits, and the third itself.
    let steps = format!("limit 65536 sum {depth} limit 100000 sum 1 limit 1000000");
    let counted = run(&unlinked, &steps).succeed();
    assert_eq!(counted.stdout, run(&plain, &steps).succeed().stdout);
    assert_counts_calls(&counted, ARCH, &steps);
    assert_eq!(counted.stderr.matches("may overflow its stack").count(), 2);
}

/// The back end cannot see this one, so only the runtime helps. A fault shows what a lane has.
#[test]
fn a_recursion_through_a_pointer_gets_more_stack_too() {
    let scratch = Scratch::new("stack-pointer");
    let recipe = recipe().flag("-DTHROUGH_POINTER").ours(Mode::Coverage);
    let endless = run(&recipe.link(&scratch.path("ours")), "sum 1000");
    for (run, bytes) in [(endless.clone().without_launcher(), 1024), (endless, 4096)] {
        let output = run.output().output;
        let fault = format!("a lane has {bytes} bytes");
        assert!(output.stderr.contains(&fault), "{output}");
    }
}

/// The frames of the recursive functions of `frames.cu`, and what the runtime is asked for.
fn frames(scratch: &Scratch, mode: &[&str]) -> (Vec<u32>, Option<u32>) {
    let clang = tools::llvm("clang++");
    let counting = Invocation::new(tools::product("gpupgo"))
        .arg("cc")
        .args(mode);
    let compiler = match mode {
        [] => Invocation::new(clang),
        _ => counting.arg("--").arg(clang),
    };
    let cubin = scratch.path("frames.cubin");
    let log = (compiler.args(nvidia::flags("sm_90")))
        .args("-O2 -nocudainc -nocudalib --cuda-device-only -c -Xcuda-ptxas -v -o".split(' '))
        .args([&cubin, &tools::program("cuda/frames.cu")])
        .succeed()
        .stderr;
    let frame = |name| {
        let (_, rest) = log.split_once(&format!("properties for {name}\n"))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    let frames = ["fibonacci", "short_loop", "long_loop"].map(|name| frame(name).expect(&log));
    let symbols = Invocation::new(tools::llvm("llvm-objdump")).arg("--syms");
    let symbols = symbols.arg(cubin).succeed().stdout;
    let factor = |word: &str| word.strip_prefix("__gpupgo_stack_times_")?.parse().ok();
    (frames.into(), symbols.split_whitespace().find_map(factor))
}

#[test]
fn cudas_frames_grow_no_more_than_the_limit() {
    let scratch = Scratch::new("stack-frames");
    let (plain, _) = frames(&scratch, &[]);
    for mode in ["--coverage", "--generate", "--divergence"] {
        let (counted, factor) = frames(&scratch, &[mode]);
        let factor = factor.expect("the module asks for stack");
        let fits = (plain.iter().zip(&counted)).all(|(plain, &counted)| counted <= plain * factor);
        assert!(fits, "{mode}: {plain:?} became {counted:?}");
    }
}
