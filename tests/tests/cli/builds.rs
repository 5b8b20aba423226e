//! Command lines as builds have them.

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compile::{assert_counts_by_itself, hip_library};
use crate::hosts::script;
use crate::{assert_says, gpupgo, hip_flags, quietly};

fn cover(scratch: &Scratch) -> Invocation {
    let cc = gpupgo(scratch, "cc --coverage --").arg(tools::llvm("clang++"));
    cc.args(hip_flags())
}

#[test]
fn save_temps_builds_and_counts() {
    let scratch = Scratch::new("cli-save-temps");
    let sources = ["cli/main.hip", "cli/other.hip"].map(tools::program);
    let build = cover(&scratch).arg("-save-temps").args(sources);
    build.args(hip_library()).args(["-o", "app"]).succeed();
    assert_counts_by_itself(&scratch);
}

#[test]
fn the_user_can_keep_counters_off_the_gpu() {
    let scratch = Scratch::new("cli-device-off");
    let to_ir = cover(&scratch).args("--offload-device-only -S -emit-llvm -o -".split(' '));
    let to_ir = to_ir.arg(tools::program("cli/other.hip"));
    let has_table = |compile| quietly(compile).stdout.contains("__llvm_offload_prf_");
    assert!(has_table(to_ir.clone()));
    let off = ["-fno-profile-instr-generate", "-fno-coverage-mapping"];
    let off = off.iter().flat_map(|flag| ["-Xarch_device", flag]);
    assert!(!has_table(to_ir.args(off)));
}

#[test]
fn a_target_that_would_abort_at_run_time_is_refused() {
    let scratch = Scratch::new("cli-spirv");
    let compile = cover(&scratch).args(["--offload-arch=gfx942,amdgcnspirv", "-c"]);
    let refusal = compile.arg(tools::program("cli/other.hip")).fail();
    assert_says(&refusal, &["cannot count on amdgcnspirv"]);
}

#[test]
fn a_compiler_cache_sees_the_options_and_keeps_out_of_profile_use() {
    let scratch = Scratch::new("cli-compiler-cache");
    let cache = script(&scratch, "ccache", "echo \"$@\" \"off=$CCACHE_DISABLE\"");
    let sees = |mode: &str, options: &str| {
        let cc = gpupgo(&scratch, &format!("cc {mode} --")).arg(&cache);
        let cc = cc.args(["clang++", "-c", "a.hip"]);
        cc.env("GPUPGO_OPTIONS", options).succeed().stdout
    };
    let usual = sees("--coverage", "");
    assert!(usual.ends_with("off=\n"), "{usual}");
    assert_ne!(sees("--coverage", "slots=1"), usual);
    assert_ne!(sees("--coverage", "slots=1"), sees("--coverage", "slots=2"));

    std::fs::create_dir(scratch.path("merged")).unwrap();
    let text = scratch.write("text", ":ir\nf\n0\n1\n1\n");
    gpupgo_tests::Profile::merge(&[text], &scratch.path("merged/host.profdata"));
    assert!(sees("--use merged", "").ends_with("off=1\n"));
}
