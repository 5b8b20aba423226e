//! `use=DIR` turns a profile into branch weights.

use std::fs;
use std::path::Path;

use gpupgo_tests::speed::{Speed, number};
use gpupgo_tests::{Invocation, Scratch, tools};

use crate::programs::{self, Input};
use crate::release::{NEW, OLD, releases};

pub fn options(profiles: &Path) -> String {
    format!("use={}", profiles.display())
}

/// The LLVM IR among the intermediate files that IREE wrote.
pub fn optimised_code(directory: &Path) -> String {
    let files = (fs::read_dir(directory).unwrap()).map(|entry| entry.unwrap().path());
    let optimised = files.filter(|file| file.to_string_lossy().ends_with(".optimized.ll"));
    optimised
        .map(|file| fs::read_to_string(file).unwrap())
        .collect()
}

#[test]
fn counts_become_branch_weights() {
    let scratch = Scratch::new("iree-use");
    let (rows, program) = (5, programs::reduction(5, 2500));
    for release in releases() {
        let path = |name: &str| scratch.path(&format!("{release}-{name}"));
        release
            .with_plugin(&program.source, "gfx942", &path("counting.vmfb"))
            .succeed();
        let outcome = release.run(&path("counting.vmfb"), "gfx942", &program);
        let waves = outcome
            .stats()
            .kernels
            .values()
            .map(|kernel| kernel.waves)
            .sum::<u64>();
        // One release takes the raw profiles, and the others a merged one.
        let mut profiles = outcome.dir;
        if release != NEW {
            let merge = Invocation::new(tools::product("gpupgo"))
                .arg("merge")
                .arg(&profiles);
            profiles = path("merged");
            merge.arg("-o").arg(&profiles).succeed();
        }

        let compiled = (release.with_plugin(&program.source, "gfx942", &path("tuned.vmfb")))
            .env("GPUPGO_OPTIONS", options(&profiles))
            .arg(format!(
                "--iree-hal-dump-executable-intermediates-to={}",
                path("code").display()
            ))
            .succeed();
        assert_eq!(compiled.stderr, "");
        let code = optimised_code(&path("code"));
        assert!(!code.contains("__llvm_offload_prf"), "{code}");
        let lanes = waves * 64;
        assert!(
            code.contains(&format!(r#""function_entry_count", i64 {lanes}}}"#)),
            "{code}"
        );
        // One lane for each row stores its sum. Failing that, no lane goes on to a second row.
        let taken = if release.stores_sums_from_every_lane() {
            0
        } else {
            rows
        };
        let weights = |first, second| {
            code.contains(&format!(r#""branch_weights", i32 {first}, i32 {second}}}"#))
        };
        assert!(
            weights(taken, lanes - taken) || weights(lanes - taken, taken),
            "{code}"
        );
        let tuned = release.run(&path("tuned.vmfb"), "gfx942", &program);
        assert!(tuned.raw_profiles().is_empty());
    }
}

#[test]
fn a_profile_that_does_not_fit_is_named() {
    let scratch = Scratch::new("iree-use-other");
    let (module, program) = (scratch.path("module.vmfb"), programs::elementwise(10));
    OLD.with_plugin(&program.source, "gfx942", &module)
        .succeed();
    let profiles = OLD.run(&module, "gfx942", &program).dir;
    let compile = |arch| {
        let other = programs::reduction(1, 1).source;
        OLD.with_plugin(&other, arch, &module)
            .env("GPUPGO_OPTIONS", options(&profiles))
    };
    let warning = compile("gfx942").succeed().stderr;
    assert!(
        warning.contains("has no counts that fit main_dispatch_0"),
        "{warning}"
    );
    let error = compile("gfx1100").fail().stderr;
    assert!(error.contains("has no profile for gfx1100"), "{error}");
}

/// The microkernel calls a function of a device library that has no name, and is not inlined.
#[test]
fn an_unnamed_function_keeps_its_profile_and_is_no_dispatch() {
    let scratch = Scratch::new("iree-unnamed");
    let (source, module) = (tools::program("iree/argmax.mlir"), scratch.path("a.vmfb"));
    let compile =
        (OLD.with_plugin(&source, "gfx942", &module)).arg("--iree-hip-enable-ukernels=all");
    compile.succeed();
    let values = (0..300u16).map(|index| f32::from(index.min(123)));
    let input = Input {
        ty: "1x300xf32".to_owned(),
        bytes: values.flat_map(f32::to_le_bytes).collect(),
    };
    let (outcome, result) = OLD.compute(&module, "gfx942", &[input]);
    assert_eq!(result[0].to_bits(), 123);

    let report = Invocation::new(tools::product("gpupgo")).arg("report");
    let report = report
        .arg(&outcome.dir)
        .arg("--object")
        .arg(&module)
        .succeed();
    assert!(report.stdout.contains("1 of 1 dispatch ran"), "{report}");
    // The function's instructions are a part of the dispatch's cost.
    let speed = Speed::of(&outcome.dir, &module);
    let functions = speed
        .list("counters")
        .iter()
        .map(|it| number(&it["instructions"]));
    assert_eq!(functions.len(), 2);
    assert_eq!(speed.list("kernels")[0]["cost"], functions.sum::<u64>());

    let code = scratch.path("code");
    let dump = format!(
        "--iree-hal-dump-executable-intermediates-to={}",
        code.display()
    );
    let tuned = compile
        .env("GPUPGO_OPTIONS", options(&outcome.dir))
        .arg(dump);
    assert_eq!(tuned.succeed().stderr, "");
    let code = optimised_code(&code);
    let functions = code.lines().filter(|line| line.starts_with("define "));
    let has_profile = Vec::from_iter(functions.map(|line| line.contains(" !prof ")));
    assert_eq!(has_profile, [true, true], "{code}");
}
