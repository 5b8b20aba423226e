//! The raw profile's writer and reader, against LLVM's own.

use std::fs;

use gpupgo_format::kind::Kind;
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::profraw;
use gpupgo_tests::{Invocation, Run, tools};

use crate::programs::*;

const IR: u64 = 1 << 56;

fn as_text(name: &str, profile: &Profile) -> String {
    let file = path(name);
    fs::write(&file, profraw::write(profile)).unwrap();
    let profdata = Invocation::new(tools::llvm("llvm-profdata"));
    let output = profdata
        .args(["merge", "--text", "-o", "-", text(&file)])
        .succeed();
    assert_eq!(output.stderr, "");
    let lines = output.stdout.lines().filter(|line| !line.starts_with('#'));
    // LLVM 24 also prints the size of an empty bitmap.
    lines
        .flat_map(str::split_whitespace)
        .filter(|&word| word != "$0")
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn llvm_reads_counters_bitmaps_and_empty_value_sites() {
    let mut profile = Profile::new(Kind::new(tools::raw_version() | IR, "test").unwrap());
    for function in [
        Function {
            name: b"a.hip;bits",
            hash: 1,
            counters: &[1 << 40, 0],
            bitmap: &[1, 2, 0x80],
            ..Function::default()
        },
        Function {
            name: b"more",
            hash: 2,
            counters: &[3],
            bitmap: &[0x44],
            ..Function::default()
        },
        Function {
            name: b"sites",
            hash: 3,
            counters: &[4],
            value_sites: [2, 9, 0],
            ..Function::default()
        },
        Function {
            name: b"sites",
            hash: 4,
            counters: &[5, 6],
            value_sites: [0, 1, 0],
            ..Function::default()
        },
    ] {
        profile.add(function).unwrap();
    }
    let expected = [
        ":ir",
        "a.hip;bits 1 2 1099511627776 0 $3 0x1 0x2 0x80",
        "more 2 1 3 $1 0x44",
        // Two kinds: kind 0 with two sites, and kind 1 with nine, each of no values.
        "sites 3 1 4 2 0 2 0 0 1 9 0 0 0 0 0 0 0 0 0",
        "sites 4 2 5 6 1 1 1 0",
    ];
    assert_eq!(as_text("shapes.profraw", &profile), expected.join(" "));
}

#[test]
fn llvm_reads_a_profile_with_no_functions() {
    assert_eq!(
        as_text(
            "empty.profraw",
            &Profile::new(Kind::new(tools::raw_version(), "test").unwrap())
        ),
        ""
    );
}

#[test]
fn llvm_reads_the_stored_profile() {
    let stored = tools::root().join("format/tests/fixtures/profile-v1.profraw");
    assert_eq!(
        gpupgo_tests::Profile::read(&stored).counts("kernel"),
        [111, 222, 777]
    );
}

#[test]
fn we_read_what_llvms_runtime_writes() {
    let program = path("host-only");
    compiler("clang", "runtime/no_gpu.c")
        .args([
            "-fprofile-instr-generate",
            "-mllvm=-enable-name-compression=false",
        ])
        .args(["-Wl,--build-id", "-o", text(&program)])
        .succeed();
    let outcome = Run::new(&program).without_launcher().output();
    let ours = profraw::read(&fs::read(outcome.dir.join("default.profraw")).unwrap()).unwrap();
    let theirs = outcome.host_profile();
    assert_eq!((ours.functions().len(), theirs.records.len()), (2, 2));
    for function in ours.functions() {
        assert_eq!(
            theirs.counts(str::from_utf8(function.name).unwrap()),
            function.counters
        );
    }
}
