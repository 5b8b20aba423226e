//! Command lines as builds have them.

use std::fs;

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::compile::{assert_counts_by_itself, hip_library};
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
    let build = build.args(hip_library()).args(["-o", "app"]);
    // Before any plugin runs, clang 19 and 20 write bitcode with counters that they cannot read back.
    if tools::llvm_major() < 21 {
        let refused = build.fail();
        assert!(refused.stderr.contains("(Producer: 'LLVM"), "{refused}");
        return;
    }
    build.succeed();
    assert_counts_by_itself(&scratch);
}

#[test]
fn the_user_can_keep_counters_off_either_half() {
    let scratch = Scratch::new("cli-half-off");
    let counted_halves = |flags: &str| {
        ["host", "device"].map(|half| {
            let to_ir = format!(
                "--start-no-unused-arguments {flags} --end-no-unused-arguments \
                 --offload-{half}-only -S -emit-llvm -o -"
            );
            let to_ir = cover(&scratch).args(to_ir.split_whitespace());
            let ir = quietly(to_ir.arg(tools::program("cli/other.hip"))).stdout;
            ir.contains("__llvm_prf_cnts") || ir.contains("__llvm_offload_prf_")
        })
    };
    for (flags, counted) in [
        ("-fno-profile-generate", [true, true]),
        ("-fno-profile-instr-generate", [false, false]),
        ("-Xarch_host -fno-profile-instr-generate", [false, true]),
        ("-Xarch_device -fno-profile-instr-generate", [true, false]),
        (
            "-fno-profile-instr-generate -fprofile-instr-generate",
            [true, true],
        ),
    ] {
        assert_eq!(counted_halves(flags), counted, "{flags}");
    }
}

#[test]
fn a_target_that_would_abort_at_run_time_is_refused() {
    let scratch = Scratch::new("cli-spirv");
    let compile = cover(&scratch).args(["--offload-arch=gfx942,amdgcnspirv", "-c"]);
    let refusal = compile.arg(tools::program("cli/other.hip")).fail();
    assert_says(&refusal, &["cannot count on amdgcnspirv"]);
}

/// As under CMake and hipcc's variables, where `cc` does not see the line.
#[test]
fn the_plugin_refuses_that_target_too() {
    let scratch = Scratch::new("cli-spirv-flags");
    scratch.write("a.hip", "__attribute__((global)) void k() {}\n");
    let flags = quietly(gpupgo(&scratch, "flags --coverage")).stdout;
    let compile = Invocation::new("sh").args(["-c", &format!("\"$@\" {flags}"), "sh"]);
    let line = "--offload-arch=amdgcnspirv -nogpuinc -nogpulib --offload-device-only -c a.hip";
    let compile = compile.arg(tools::llvm("clang++")).args(line.split(' '));
    let refusal = compile.current_dir(scratch.dir()).fail();
    assert_says(&refusal, &["cannot count on the target spirv64"]);
}

#[test]
fn a_header_is_precompiled_and_not_linked() {
    let scratch = Scratch::new("cli-header");
    scratch.write("a.h", "int f();\n");
    let cc = gpupgo(&scratch, "cc --coverage --").arg(tools::llvm("clang++"));
    // conda's configuration adds inputs for the linker.
    let cc = cc.arg("--no-default-config");
    quietly(cc.args(["-Werror", "-x", "c++-header", "a.h", "-o", "a.pch"]));
    assert!(
        fs::read(scratch.path("a.pch"))
            .unwrap()
            .starts_with(b"CPCH")
    );
}
