//! What goes wrong ends the compiler with a reason, and leaves no module.

use std::fs;

use gpupgo_tests::{Invocation, Scratch, tools};

use crate::programs;
use crate::release::{NEW, OLD};

#[test]
fn bad_settings_are_named() {
    let scratch = Scratch::new("iree-settings");
    let (source, module) = (programs::elementwise(1).source, scratch.path("module.vmfb"));
    let cases = [
        (
            "GPUPGO_OPTIONS",
            "slot=4",
            ["unknown option 'slot=4'", "use=DIR"],
        ),
        ("GPUPGO_OPTIONS", "slots=0", ["'slots=0'", "from 1 to 4096"]),
        ("GPUPGO_OPTIONS", "use=", ["'use'", "needs a directory"]),
        (
            "GPUPGO_OPTIONS",
            "use=absent",
            ["cannot read absent", "No such file"],
        ),
        (
            "GPUPGO_OPTIONS",
            "divergence",
            ["'divergence'", "not supported under IREE"],
        ),
        (
            "LLVM_OPT",
            "./absent",
            ["cannot run ./absent", "No such file"],
        ),
    ];
    for (release, (variable, value, parts)) in [OLD, NEW].into_iter().cycle().zip(cases) {
        let compile = release
            .with_plugin(&source, "gfx942", &module)
            .current_dir(scratch.dir());
        let output = compile.env(variable, value).fail();
        assert!(
            parts.iter().all(|part| output.stderr.contains(part)),
            "{output}"
        );
        assert!(!module.exists(), "{output}");
    }
}

#[test]
fn a_missing_bridge_is_named() {
    let scratch = Scratch::new("iree-alone");
    let (source, plugin) = (
        programs::elementwise(1).source,
        scratch.path("libgpupgo.so"),
    );
    fs::copy(tools::product("libgpupgo.so"), &plugin).unwrap();
    for release in [OLD, NEW] {
        let compile = release.plain(&source, "gfx942", &scratch.path("module.vmfb"));
        let output = compile.arg(release.plugin_flag(&plugin)).fail();
        assert!(
            output.stderr.contains("IREE needs libgpupgo_bridge.so"),
            "{output}"
        );
    }
}

#[test]
fn an_iree_that_lacks_a_function_is_refused_with_both_versions() {
    let scratch = Scratch::new("iree-unknown");
    let source = r#"
        const char *volatile version = "LLVM version 31.0.0git";
        void ireeCompilerGlobalInitialize(void) {}
        void *dlopen(const char *, int);
        int main(int count, char **words) { return !dlopen(words[1], 2); }"#;
    let mock = scratch.path("iree-compile");
    (Invocation::new(tools::llvm("clang")).arg(scratch.write("mock.c", source)))
        .args(["-rdynamic", "-fPIE", "-pie", "-ldl", "-o"])
        .arg(&mock)
        .succeed();
    let output = Invocation::new(mock)
        .arg(tools::product("libgpupgo.so"))
        .fail();
    for part in [
        "LLVM 31.0.0git",
        "symbol table lacks",
        "IREE 2.9 to 3.14",
        "pip install",
    ] {
        assert!(output.stderr.contains(part), "{output}");
    }
}

#[test]
fn a_compilation_with_nothing_to_count_says_so() {
    let scratch = Scratch::new("iree-idle");
    let compile = NEW.with_plugin(
        &programs::elementwise(1).source,
        "gfx942",
        &scratch.path("flow.mlir"),
    );
    let output = compile.arg("--compile-to=flow").succeed();
    assert!(output.stderr.contains("gpupgo did nothing"), "{output}");
}

#[test]
fn advice_is_for_iree_and_not_for_clang() {
    let scratch = Scratch::new("iree-advice");
    let program = programs::elementwise(10);
    let [plain, bare, empty] = ["plain.vmfb", "bare.vmfb", "empty.vmfb"].map(|n| scratch.path(n));
    OLD.plain(&program.source, "gfx942", &plain).succeed();
    (OLD.with_plugin(&program.source, "gfx942", &bare))
        .arg("--iree-preprocessing-pass-pipeline=builtin.module(strip-debuginfo)")
        .succeed();
    let nothing = scratch.write("empty.mlir", "func.func @main() { return }");
    OLD.plain(&nothing, "gfx942", &empty).succeed();

    let gpupgo = |command| Invocation::new(tools::product("gpupgo")).arg(command);
    let profiles = OLD.run(&bare, "gfx942", &program).dir;
    let report = |module| gpupgo("report").arg(&profiles).arg("--object").arg(module);
    let cases = [
        (OLD.run(&plain, "gfx942", &program).output, "--load="),
        (gpupgo("doctor").arg(&plain).fail(), "--load="),
        (report(&plain).fail(), "--load="),
        (report(&empty).fail(), "--iree-hal-target-device=hip"),
        (report(&bare).arg("--format=lcov").fail(), "locations"),
        (report(&bare).arg("--divergence").fail(), "under IREE"),
        (gpupgo("report").arg(&profiles).succeed(), "the .vmfb"),
    ];
    for (output, advice) in cases {
        let text = output.stdout.clone() + &output.stderr;
        assert!(text.contains(advice), "no {advice} in {output}");
        assert!(!text.contains("gpupgo cc"), "{output}");
    }
}
