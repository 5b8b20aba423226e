//! What the plugin refuses to compile, and what it leaves alone.

use std::fs;

use gpupgo_tests::Mode::{Coverage, Generate};
use gpupgo_tests::{Build, Invocation, Mode, Scratch, tools};

fn plugin_flag() -> String {
    format!("-fpass-plugin={}", tools::product("libgpupgo.so").display())
}

fn waves() -> Build {
    Build::new(["counts/waves.hip"]).bare()
}

/// Compiles, which must fail and leave no object, and returns the compiler's messages.
fn refusal(name: &str, recipe: Build) -> String {
    let scratch = Scratch::new(&format!("compiling-{name}"));
    let object = scratch.path("waves.o");
    let output = recipe.compiler().args(["-c", "-o"]).arg(&object).fail();
    assert!(output.stderr.contains("error"), "{output}");
    assert!(!object.exists(), "{output}");
    output.stderr
}

/// Asserts that `flag`, with or without a mode, is an error that names it.
fn assert_unsupported(name: &str, mode: Option<Mode>, flag: &str) {
    let named = flag.trim_start_matches("-mllvm=").split('=').next();
    for level in [0, 2] {
        let recipe = waves().opt(level).flag(plugin_flag()).flag(flag);
        let messages = refusal(name, recipe.flags(mode.map_or(&[][..], Mode::flags)));
        assert!(
            messages.contains("gpupgo") && named.is_some_and(|flag| messages.contains(flag)),
            "at -O{level} the error does not name {flag}:\n{messages}"
        );
    }
}

macro_rules! unsupported {
    ($($name:ident: $mode:expr, $flag:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_unsupported(stringify!($name), $mode, $flag);
        }
    )*};
}

unsupported! {
    refuses_context_sensitive_profiles: None, "-fcs-profile-generate";
    refuses_cold_function_coverage: None, "-fprofile-generate-cold-function-coverage";
    refuses_mcdc: Some(Coverage), "-fcoverage-mcdc";
    refuses_temporal_profiles: Some(Generate), "-ftemporal-profile";
    refuses_single_byte_coverage: Some(Coverage), "-mllvm=-enable-single-byte-coverage";
    refuses_block_coverage: Some(Generate), "-mllvm=-pgo-block-coverage";
    refuses_entry_coverage: Some(Generate), "-mllvm=-pgo-function-entry-coverage";
}

#[test]
fn an_unknown_option_is_named_with_the_known_ones() {
    let recipe = waves().ours(Generate).options("slots=4,frobnicate");
    let messages = refusal("unknown-option", recipe);
    for word in ["frobnicate", "slots", "no-promote"] {
        assert!(messages.contains(word), "no {word} in:\n{messages}");
    }
}

#[test]
fn a_bad_number_of_slots_is_an_error() {
    for option in ["slots=0", "slots=many", "slots=-1", "slots"] {
        let messages = refusal("bad-slots", waves().ours(Coverage).options(option));
        assert!(messages.contains("slots"), "for {option}:\n{messages}");
    }
}

fn assert_plugin_changes_nothing(scratch: &Scratch, compiler: &Invocation) {
    let compile = |name: &str, flags: &[String]| {
        let path = scratch.path(name);
        let compiler = compiler.clone().args(flags);
        compiler.args(["-c", "-o"]).arg(&path).succeed();
        fs::read(path).unwrap()
    };
    assert!(
        compile("with", &[plugin_flag()]) == compile("without", &[]),
        "the plugin changes the output of {compiler}"
    );
}

#[test]
fn device_code_without_counters_is_unchanged() {
    let scratch = Scratch::new("compiling-unchanged-device");
    for level in [0, 2] {
        let recipe = waves().opt(level);
        let flags = ["--offload-device-only", "-cuid=fixed"];
        assert_plugin_changes_nothing(&scratch, &recipe.flags(flags).compiler());
    }
}

#[test]
fn host_code_without_kernels_is_unchanged() {
    let scratch = Scratch::new("compiling-unchanged-host");
    let source = scratch.write(
        "host.cpp",
        "int main(int n, char **) { return n > 1 && n < 5; }",
    );
    for flags in [&[][..], Generate.flags(), Coverage.flags()] {
        let clang = Invocation::new(tools::llvm("clang++")).arg("-O2");
        assert_plugin_changes_nothing(&scratch, &clang.args(flags).arg(&source));
    }
}
