//! `gpupgo report` on IREE's modules.

use std::fs;
use std::path::Path;

use gpupgo_tests::{Invocation, Scratch, tools};
use serde_json::{Value, json};

use crate::release::{NEW, OLD, releases};
use crate::{programs, work};

fn report(profiles: &Path, module: &Path) -> Invocation {
    (Invocation::new(tools::product("gpupgo"))
        .arg("report")
        .arg(profiles))
    .arg("--object")
    .arg(module)
}

fn as_json(report: Invocation) -> Value {
    let output = report.arg("--format=json").succeed();
    assert_eq!(output.stderr, "", "{output}");
    serde_json::from_str(&output.stdout).unwrap()
}

fn line_with(source: &Path, text: &str) -> usize {
    1 + fs::read_to_string(source)
        .unwrap()
        .lines()
        .position(|line| line.contains(text))
        .unwrap()
}

fn count_of_line(report: &Value, line: usize) -> &Value {
    let mut lines = report["files"][0]["lines"].as_array().unwrap().iter();
    &lines
        .find(|entry| entry["line"] == line)
        .unwrap_or_else(|| panic!("no line {line} in {report}"))["count"]
}

#[test]
fn dispatches_are_listed_by_heat_with_their_source() {
    let scratch = Scratch::new("iree-report");
    let program = programs::mlp();
    for release in releases() {
        let module = scratch.path(&format!("{release}-mlp.vmfb"));
        release
            .with_plugin(&program.source, "gfx942", &module)
            .succeed();
        let outcome = release.run(&module, "gfx942", &program);
        let found = as_json(report(&outcome.dir, &module));
        // The first layer has 16 times the products of the second.
        assert_eq!(found["counters"].as_array().unwrap().len(), 2);
        let layers = [
            ("32x64x256", &["%sums =", "%hidden ="][..]),
            ("32x16x64", &["%scores ="]),
        ];
        for (index, (shape, operations)) in layers.into_iter().enumerate() {
            let dispatch = &found["counters"][index];
            let name = dispatch["function"].as_str().unwrap();
            assert!(name.contains(shape), "{found}");
            // Releases differ in which of a dispatch's operations gives it its place.
            let mut lines = operations
                .iter()
                .map(|text| line_with(&program.source, text));
            let line = lines.find(|&line| dispatch["line"] == line);
            let line = line.unwrap_or_else(|| panic!("IREE {release}: {found}"));
            let lanes = outcome.stats().kernel(name).waves * 64;
            let seen = json!([dispatch["lanes"], dispatch["file"], dispatch["line"]]);
            assert_eq!(seen, json!([lanes, program.source, line]));
            assert_eq!(count_of_line(&found, line), lanes);
        }
    }
}

#[test]
fn the_demo_finds_the_module_that_ran() {
    let output = Invocation::new(tools::root().join("examples/demo-iree.sh"))
        .env("IREE_3_14", tools::setting("IREE_3_14"))
        .env("ROCM_PATH", tools::rocm())
        .succeed();
    assert_eq!(output.stderr, "", "{output}");
    let parts = [
        &format!("32x16xf32=[{}", 256 * 64),
        "|   %sums = linalg.matmul",
        "2 of 2 dispatches ran",
        "main_dispatch_0",
        "main_dispatch_1",
    ];
    let places = parts.map(|part| output.stdout.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{output}");
}

#[test]
fn heat_is_lanes_times_instructions() {
    let scratch = Scratch::new("iree-heat");
    let (module, program) = (scratch.path("module.vmfb"), programs::elementwise(77));
    OLD.with_plugin(&program.source, "gfx942", &module)
        .succeed();
    let found = as_json(report(&OLD.run(&module, "gfx942", &program).dir, &module));
    // Two bounds on the length, the id and its widening, three addresses, two loads, a product, a
    // sum, a store and the return.
    assert_eq!(found["counters"][0]["instructions"], 77 * 13);
    // By default, a dispatch is at its function.
    assert_eq!(count_of_line(&found, 1), 77);
}

#[test]
fn irees_own_kernels_have_no_place() {
    let scratch = Scratch::new("iree-builtin");
    let source = scratch.write(
        "splat.mlir",
        "func.func @main() -> tensor<9xi64> {
           %value = arith.constant 0x123456789 : i64
           %values = flow.tensor.splat %value : tensor<9xi64>
           return %values : tensor<9xi64>
         }",
    );
    let module = scratch.path("module.vmfb");
    NEW.with_plugin(&source, "gfx942", &module).succeed();
    let profiles = NEW.compute(&module, "gfx942", &[]).0.dir;
    let found = &as_json(report(&profiles, &module))["counters"][0];
    let seen = json!([found["function"], found["file"]]);
    assert_eq!(seen, json!(["__builtin_splat_i64", null]));
}

/// IREE compiles the four executables on as many threads.
#[test]
fn one_module_may_have_several_executables_and_processors() {
    const TARGET: &str = "#hal.executable.target<";
    let scratch = Scratch::new("iree-targets");
    let program = programs::mlp();
    for (release, arches) in [(OLD, ["gfx942", "gfx1100"]), (NEW, ["gfx1100", "gfx942"])] {
        let [first, second] = arches.map(|arch| {
            let compile = release.plain(&program.source, arch, Path::new("-"));
            let flags = ["--compile-to=preprocessing", "--mlir-print-local-scope"];
            compile.args(flags).succeed().stdout
        });
        let (_, target) = second.split_once(TARGET).unwrap();
        let (target, _) = target.split_once("]> : !hal.device").unwrap();
        let both = format!(", {TARGET}{target}]> : !hal.device");
        let source = scratch.write("both.mlir", first.replacen("]> : !hal.device", &both, 1));
        let module = scratch.path(&format!("{release}-both.vmfb"));
        (release.with_plugin(&source, arches[0], &module))
            .args([
                "--compile-from=preprocessing",
                "--iree-hal-link-executables=false",
            ])
            .succeed();
        assert_eq!(work::block_maps(&module).len(), 4);

        let outcome = release.run(&module, arches[0], &program);
        let output = report(&outcome.dir, &module).arg("--format=json").succeed();
        let found: Value = serde_json::from_str(&output.stdout).unwrap();
        let dispatches = found["counters"].as_array().unwrap();
        assert_eq!(dispatches.len(), 2, "{output}");
        let wave_size = if arches[0] == "gfx942" { 64 } else { 32 };
        for dispatch in dispatches {
            let kernel = outcome
                .stats()
                .kernel(dispatch["function"].as_str().unwrap());
            let seen = json!([dispatch["side"], dispatch["lanes"]]);
            assert_eq!(seen, json!([arches[0], kernel.waves * wave_size]));
        }
    }
}

#[test]
fn debug_scopes_give_each_operation_its_count() {
    let scratch = Scratch::new("iree-lines");
    let mut program = programs::elementwise(100);
    program.source = tools::program("iree/debug_scopes.mlir");
    let module = scratch.path("module.vmfb");
    NEW.with_plugin(Path::new("debug_scopes.mlir"), "gfx942", &module)
        .current_dir(&tools::program("iree"))
        .arg("--iree-rocm-emit-debug-info")
        .succeed();
    let profiles = NEW.run(&module, "gfx942", &program).dir;
    let found = as_json(report(&profiles, &module).current_dir(&tools::program("iree")));
    assert_eq!(
        count_of_line(&found, line_with(&program.source, "arith.mulf")),
        100
    );
}

#[test]
fn the_wrong_module_is_refused() {
    let scratch = Scratch::new("iree-report-wrong");
    let (module, program) = (scratch.path("module.vmfb"), programs::elementwise(10));
    OLD.with_plugin(&program.source, "gfx942", &module)
        .succeed();
    let profiles = OLD.run(&module, "gfx942", &program).dir;
    let refusal = || report(&profiles, &module).fail().stderr;

    let bytes = fs::read(&module).unwrap();
    let code = bytes
        .windows(4)
        .position(|four| four == b"\x7fELF")
        .unwrap();
    fs::write(&module, &bytes[..code + 500]).unwrap();
    assert!(refusal().contains("a code object is cut short"));
    NEW.with_plugin(&program.source, "gfx942", &module)
        .succeed();
    assert!(refusal().contains("is from another build"));
    OLD.plain(&program.source, "gfx942", &module).succeed();
    assert!(refusal().contains("built without the plugin"));
}
