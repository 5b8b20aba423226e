//! Tables that cannot be read are named, and the other modules are still written.

use std::fs;

use gpupgo_tests::Build;

use crate::programs::*;

#[test]
fn each_bad_table_gets_one_line() {
    let module = Build::new(["runtime/foreign_tables.hip"])
        .bare()
        .code_object(&path("foreign.co"));
    let outcome = run_with(
        &SCRIPT,
        "load {} launch first write write unload",
        &[&module],
    )
    .succeed();
    assert_eq!(outcome.stdout, "write -1\nwrite -1\n");
    assert_counts(&outcome, "first", launches(1));
    let lines = complaints(&outcome);
    let starts = [
        "not gathering code with LLVM's own GPU scheme",
        "skipping __llvm_offload_prf_huge for gfx1100: record_count: 18446744073709551615 is over",
        "skipping __llvm_offload_prf_newer for gfx1100: version: table format 3 is newer",
        "skipping __llvm_offload_prf_pointers for gfx1100: magic: not a gpupgo table; LLVM's own",
        "skipping __llvm_offload_prf_wild for gfx1100: records: cannot read 32 bytes at 0x8: outside",
    ];
    assert_eq!(lines.len(), starts.len(), "{lines:#?}");
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn a_bad_setting_is_named_and_ignored() {
    let outcome = run("launch first").env("GPUPGO_TIMEOUT", "soon").succeed();
    assert_eq!(
        complaints(&outcome),
        ["ignoring GPUPGO_TIMEOUT=soon: expected a positive number of seconds"]
    );
    assert_counts(&outcome, "first", launches(1));
}

#[test]
fn a_code_object_that_hip_refuses_costs_no_other_modules_counts() {
    let mut bytes = fs::read(&*MODULE).unwrap();
    // No program headers, so nothing to load.
    bytes[56..58].fill(0);
    let damaged = path("damaged.co");
    fs::write(&damaged, bytes).unwrap();
    let words = "launch first try-load {} load {} run loaded";
    for run in each_way(words, &[&damaged, &MODULE]) {
        let outcome = quietly(run);
        assert_eq!(outcome.stdout, "load failed\n");
        assert_counts(&outcome, "first", launches(1));
        assert_counts(&outcome, "loaded", launches(1));
    }
}
