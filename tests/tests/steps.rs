//! Steps that differ between lanes or overflow 32 bits, and counters whose address differs between
//! lanes. Most pass through `opt`, and are loaded with `hipModuleLoad`.

use std::fs;
use std::path::{Path, PathBuf};

use gpupgo_tests::{Build, Invocation, Mode, Outcome, Scratch, tools};

/// Leaves loops in the shape that the late passes meet in a compiler.
const TIDY: &str = "always-inline,function(sroa,simplifycfg,instcombine<no-verify-fixpoint>,\
                    loop(loop-rotate),simplifycfg)";

struct Steps {
    scratch: Scratch,
    recipe: Build,
    arch: &'static str,
}

impl Steps {
    fn new(name: &str, arch: &'static str) -> Self {
        Self {
            scratch: Scratch::new(&format!("steps-{name}-{arch}")),
            recipe: Build::new(["counts/steps.hip"]).bare().arch(arch),
            arch,
        }
    }

    /// The device module as the front end leaves it, with the intrinsics.
    fn module(&self) -> PathBuf {
        let path = self.scratch.path("steps.ll");
        self.recipe
            .compiler()
            .args(["-DSTEPS_AS_INTRINSICS", "--offload-device-only"])
            .args(["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S", "-o"])
            .arg(&path)
            .succeed();
        path
    }

    fn opt(&self, input: &Path, passes: &str) -> PathBuf {
        let output = input.with_extension("next.ll");
        Invocation::new(tools::llvm("opt"))
            .arg("-load-pass-plugin")
            .arg(tools::product("libgpupgo.so"))
            .args(["-verify-each", "-S", "-passes", passes, "-o"])
            .args([&output, input])
            .succeed();
        output
    }

    /// Compiles a lowered module, loads it and checks its run.
    fn verify(&self, module: &Path) {
        let code_object = self.scratch.path("steps.hsaco");
        Invocation::new(tools::llvm("clang"))
            .args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2"])
            .arg(format!("-mcpu={}", self.arch))
            .arg("-o")
            .args([&code_object, module])
            .succeed();
        let loader = self.recipe.link(&self.scratch.path("loader"));
        self.check(&loader.run().with_launcher(&[]).arg(code_object).succeed());
    }

    /// Compares a run with the uninstrumented program's results and the CPU's counts.
    fn check(&self, ours: &Outcome) {
        let plain = self
            .recipe
            .link(&self.scratch.path("plain"))
            .run()
            .succeed();
        ours.assert_prints_as(&plain);
        let lines = plain.stdout.lines();
        let expected: Vec<u64> = lines
            .filter_map(|line| line.strip_prefix("expect ")?.parse().ok())
            .collect();
        assert!(!expected.contains(&0), "a counter is unused: {expected:?}");
        assert_eq!(ours.profile(self.arch).counts("steps"), expected);
    }
}

fn verify_pipeline(name: &str, arch: &'static str, passes: &str) {
    let steps = Steps::new(name, arch);
    steps.verify(&steps.opt(&steps.module(), &format!("{TIDY},{passes}")));
}

#[test]
fn promoted_on_wave32() {
    verify_pipeline("promoted", "gfx1100", "gpupgo");
}

#[test]
fn promoted_on_wave64() {
    verify_pipeline("promoted", "gfx942", "gpupgo");
}

#[test]
fn unpromoted_on_wave32() {
    verify_pipeline("unpromoted", "gfx1100", "gpupgo-lower,gpupgo-define");
}

#[test]
fn unpromoted_on_wave64() {
    verify_pipeline("unpromoted", "gfx942", "gpupgo<slots=64;no-promote>");
}

fn verify_in_clang(arch: &'static str, level: u8) {
    let steps = Steps::new("clang", arch);
    let recipe = steps.recipe.clone().ours(Mode::FrontEnd).opt(level);
    let program = recipe
        .flag("-DSTEPS_AS_INTRINSICS")
        .link(&steps.scratch.path("ours"));
    steps.check(&program.run().succeed());
}

#[test]
fn through_clang_on_wave32() {
    verify_in_clang("gfx1100", 3);
}

#[test]
fn through_clang_on_wave64() {
    verify_in_clang("gfx942", 2);
}

/// Lets the optimiser merge calls, as it would if it lost or ignored `nomerge`.
fn verify_merged_calls(arch: &'static str) {
    let steps = Steps::new("merged", arch);
    let lowered = steps.opt(&steps.module(), &format!("{TIDY},gpupgo-lower"));
    let text = fs::read_to_string(lowered).unwrap().replace(" nomerge", "");
    let merged = steps.opt(
        &steps.scratch.write("mergeable.ll", text),
        "simplifycfg<sink-common-insts>",
    );
    let text = fs::read_to_string(&merged).unwrap();
    assert!(
        text.contains("call void @__llvm_profile_instrument_gpu(ptr %"),
        "no call in {} takes a variable counter",
        merged.display()
    );
    steps.verify(&steps.opt(&merged, "gpupgo-promote,gpupgo-define"));
}

#[test]
fn counter_address_differs_between_lanes_on_wave32() {
    verify_merged_calls("gfx1100");
}

#[test]
fn counter_address_differs_between_lanes_on_wave64() {
    verify_merged_calls("gfx942");
}
