//! What the plugin refuses to compile, and what it leaves alone.

use std::fs;

use gpupgo_tests::Mode::{Coverage, Generate};
use gpupgo_tests::{Build, Invocation, Profile, Scratch, tools};

fn plugin_flag() -> String {
    format!("-fpass-plugin={}", tools::product("libgpupgo.so").display())
}

/// It has value sites as well as counters.
fn program() -> Build {
    Build::new(["counts/language.hip"]).bare()
}

/// Compiles, which must fail and leave no object, and returns the compiler's messages.
fn refusal(name: &str, recipe: Build) -> String {
    let scratch = Scratch::new(&format!("compiling-{name}"));
    let object = scratch.path("program.o");
    let output = recipe.compiler().args(["-c", "-o"]).arg(&object).fail();
    assert!(output.stderr.contains("error"), "{output}");
    assert!(!object.exists(), "{output}");
    output.stderr
}

/// Asserts that the last of `flags` is an error that names it.
fn assert_unsupported(name: &str, flags: &str) {
    let flags: Vec<&str> = flags.split(' ').collect();
    let named = flags[flags.len() - 1];
    let mut recipe = program().flag(plugin_flag()).flags(&flags);
    if tools::llvm_major() < 21 && !flags.contains(&"-mllvm") {
        // The driver keeps its own flag from the GPU. This is what it gives the host.
        recipe = program()
            .flag(plugin_flag())
            .flags(&flags[..flags.len() - 1]);
        recipe = recipe.flags(match named {
            "-fcs-profile-generate" => &["-Xclang=-fprofile-instrument=csllvm"][..],
            "-ftemporal-profile" => &["-mllvm=-pgo-temporal-instrumentation"],
            _ => &["-Xclang=-coverage-data-file=a.gcda"],
        });
    }
    let messages = refusal(name, recipe);
    assert!(
        messages.contains("gpupgo") && messages.contains(named),
        "the error does not name {named}:\n{messages}"
    );
}

macro_rules! unsupported {
    ($($name:ident: $flags:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_unsupported(stringify!($name), $flags);
        }
    )*};
}

unsupported! {
    refuses_context_sensitive_profiles: "-fcs-profile-generate";
    refuses_temporal_profiles: "-fprofile-generate -ftemporal-profile";
    refuses_temporal_profiles_at_o0: "-O0 -fprofile-generate -ftemporal-profile";
    refuses_single_byte_coverage:
        "-fprofile-instr-generate -fcoverage-mapping -mllvm -enable-single-byte-coverage";
    refuses_block_coverage: "-fprofile-generate -mllvm -pgo-block-coverage";
    refuses_entry_coverage: "-fprofile-generate -mllvm -pgo-function-entry-coverage";
    refuses_debug_info_correlation: "-g -fprofile-generate -mllvm -profile-correlate=debug-info";
    refuses_gcov: "--coverage";
}

#[test]
fn an_unknown_option_is_named_with_the_known_ones() {
    let recipe = program().ours(Generate).options("slots=4,frobnicate");
    let messages = refusal("unknown-option", recipe);
    for word in ["frobnicate", "slots", "no-promote"] {
        assert!(messages.contains(word), "no {word} in:\n{messages}");
    }
}

#[test]
fn a_bad_number_of_slots_is_an_error() {
    for option in ["slots=0", "slots=many", "slots=-1", "slots"] {
        let messages = refusal("bad-slots", program().ours(Coverage).options(option));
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
        let recipe = program().opt(level);
        let flags = ["--offload-device-only", "-cuid=fixed"];
        assert_plugin_changes_nothing(&scratch, &recipe.flags(flags).compiler());
    }
}

#[test]
fn host_code_is_unchanged_without_counters_and_counts_as_stock_with_them() {
    let scratch = Scratch::new("compiling-unchanged-host");
    let source = scratch.write(
        "host.cpp",
        "int main(int n, char **) { return n > 1 && n < 5; }",
    );
    let clang = Invocation::new(tools::llvm("clang++"))
        .arg("-O2")
        .arg(&source);
    assert_plugin_changes_nothing(&scratch, &clang);

    // Neither program has our runtime.
    for mode in [Generate, Coverage] {
        let [ours, stock] =
            [("ours", Some(plugin_flag())), ("stock", None)].map(|(name, plugin)| {
                let [program, raw] =
                    ["", ".profraw"].map(|end| scratch.path(&format!("{name}{end}")));
                let compiler = clang.clone().args(mode.flags()).args(plugin);
                compiler.arg("-o").arg(&program).succeed();
                Invocation::new(program)
                    .env("LLVM_PROFILE_FILE", &raw)
                    .succeed();
                Profile::read(&raw)
            });
        ours.assert_matches(&stock, |_| true);
    }
}
