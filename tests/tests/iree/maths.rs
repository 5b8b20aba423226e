//! Code that rounds, and has the selects of inlined maths functions.

use std::path::Path;

use gpupgo_tests::{Scratch, tools};

use crate::feedback::{optimised_code, options};
use crate::programs::Input;
use crate::release::{OLD, Release, releases};

const LENGTH: u16 = 256;

pub fn inputs() -> [Input; 2] {
    [77.0, 100.0].map(|divisor| {
        let values = (0..LENGTH).map(|index| f32::from(index + 1) / divisor);
        Input {
            ty: format!("{LENGTH}xf32"),
            bytes: values.flat_map(f32::to_le_bytes).collect(),
        }
    })
}

/// The LLVM IR of the program once it has the weights of a profile, which must fit.
fn tuned(scratch: &Scratch, release: Release, profiles: &Path) -> String {
    let code = scratch.path(&format!("{release}-code"));
    let (source, module) = (
        tools::program("iree/maths.mlir"),
        scratch.path("tuned.vmfb"),
    );
    let dump = format!(
        "--iree-hal-dump-executable-intermediates-to={}",
        code.display()
    );
    let compile = release.with_plugin(&source, "gfx942", &module).arg(dump);
    let output = compile.env("GPUPGO_OPTIONS", options(profiles)).succeed();
    assert_eq!(output.stderr, "");
    optimised_code(&code)
}

fn weighs_a_select(code: &str) -> bool {
    (code.lines()).any(|line| line.contains(" = select ") && line.contains("!prof"))
}

#[test]
fn results_are_the_plain_builds_to_the_last_bit() {
    let scratch = Scratch::new("iree-maths");
    let source = tools::program("iree/maths.mlir");
    for release in releases() {
        let [plain, counting, simple] = ["plain", "counting", "simple"]
            .map(|build| scratch.path(&format!("{release}-{build}.vmfb")));
        release.plain(&source, "gfx942", &plain).succeed();
        release.with_plugin(&source, "gfx942", &counting).succeed();
        // A count in memory splits its block, and a product is fused only with a sum in its own.
        (release.with_plugin(&source, "gfx942", &simple))
            .env("GPUPGO_OPTIONS", "no-promote")
            .succeed();
        let (_, right) = release.compute(&plain, "gfx942", &inputs());
        let [outcome, other] = [counting, simple].map(|module| {
            let (outcome, result) = release.compute(&module, "gfx942", &inputs());
            assert_eq!(result, right, "{}", module.display());
            outcome
        });
        (outcome.profile("gfx942")).assert_matches(&other.profile("gfx942"), |_| true);

        let code = tuned(&scratch, release, &outcome.dir);
        assert!(
            code.contains(" = select ") && !weighs_a_select(&code),
            "{code}"
        );
        // Some releases have workgroups of one lane.
        let stats = outcome.stats();
        let waves: u64 = stats.kernels.values().map(|kernel| kernel.waves).sum();
        let entries = |lanes| code.contains(&format!(r#""function_entry_count", i64 {lanes}}}"#));
        assert!(entries(waves) || entries(waves * 64), "{code}");
        // tanh has one way below 0.625, and another from there on. Older releases approximate it.
        if code.contains("__ocml_tanh_f32") {
            let weights = format!(r#""branch_weights", i32 62, i32 {}}}"#, LENGTH - 62);
            assert!(code.contains(&weights), "{code}");
        } else {
            assert!(release < OLD, "{code}");
        }
    }
}
