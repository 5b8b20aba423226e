//! `gpupgo run` says why a program left no counts.

use std::path::Path;

use gpupgo_tests::{Run, tools};

use crate::programs::*;

#[track_caller]
fn assert_explains(run: Run, reason: &str) {
    let outcome = run.succeed();
    let [line] = complaints(&outcome)[..] else {
        panic!("{}", outcome.output)
    };
    assert!(line.starts_with("nothing was measured in /"), "{line}");
    assert!(line.contains(reason), "{line}");
}

#[test]
fn each_cause_is_named() {
    let loading = |words, module: &Path| run_with(&LOADER, words, &[module]);
    assert_explains(run("pid"), "never started a GPU");
    assert_explains(run("count-devices"), "launched none");
    assert_explains(run("count-devices").gpus(&["gfx90a"]), "another GPU");
    assert_explains(loading("load {} unload", &MODULE), "none of it ran");

    let plain = kernel("loaded").plain();
    let module = plain.code_object(&path("plain.co"));
    assert_explains(loading("load {} run loaded", &module), "without counters");
    let stock = match tools::llvm_major() {
        ..23 => plain.flag("-Xclang=-fprofile-instrument=clang"),
        // Only these link without LLVM's device library.
        _ => plain.flags([
            "-Xclang=-fprofile-instrument=llvm",
            "-mllvm=-offload-pgo-sampling=0",
            "-includestock_helper.h",
        ]),
    };
    let module = stock.code_object(&path("stock.co"));
    if tools::llvm_major() >= 23 {
        let outcome = loading("load {} run loaded", &module).succeed();
        let is_named = |line: &&str| line.contains("LLVM's own GPU scheme");
        assert!(
            complaints(&outcome).iter().any(is_named),
            "{}",
            outcome.output
        );
        return;
    }
    // LLVM 19's counters have no symbol that HSA shows.
    let reason = if tools::llvm_major() < 20 {
        "without counters"
    } else {
        "but no plugin"
    };
    assert_explains(loading("load {} run loaded", &module), reason);
}

#[test]
fn only_a_scripts_children_that_use_a_gpu_explain() {
    let script = |line: &str| {
        let python = format!("import os; os.system('{line}')");
        let run = Run::new(Path::new("python3")).args(["-c", &python]);
        let run = run.env("APP", &*SCRIPT).env("PATH", tools::setting("PATH"));
        run.in_dir(&new_dir(&format!("script-{}", line.len())))
    };
    quietly(script("$APP pid; $APP launch first"));
    assert_explains(script("$APP pid; $APP count-devices"), "launched none");
}

#[test]
fn nothing_is_said_without_the_command_or_with_the_log_off() {
    quietly(run_with(&LINKED, "count-devices", &[]).without_launcher());
    quietly(run("count-devices").env("GPUPGO_LOG", "off"));
}
