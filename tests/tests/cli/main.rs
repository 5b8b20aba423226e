//! The `gpupgo` command, driven as a user drives it.
//!
//! The sample program is `cli/main.hip` and `cli/other.hip`. It launches `every_fourth` on 100
//! threads, and `long_loop` on 7 threads for 1,001 rounds. Both call `twice`.

mod builds;
mod caches;
mod cmake;
mod compile;
mod compilers;
mod hipcc;
mod hiprtc;
mod merge;
mod report;
mod report_builds;
mod report_change;
mod report_formats;
mod report_gate;
mod report_identity;
mod report_library;
mod report_mappings;
mod report_pages;
mod report_uncompiled;
mod run;
mod static_llvm;
mod stored;

use std::fs;
use std::path::{Path, PathBuf};

use gpupgo_tests::{Build, Invocation, Output, Scratch, tools};

/// `gpupgo` with these words, in the scratch directory.
fn gpupgo(scratch: &Scratch, words: &str) -> Invocation {
    Invocation::new(tools::product("gpupgo"))
        .args(words.split(' '))
        .current_dir(scratch.dir())
}

fn sample() -> Build {
    Build::new(["cli/main.hip", "cli/other.hip"]).bare()
}

/// What clang needs to compile the sample's files for gfx1100.
fn hip_flags() -> [String; 5] {
    [
        "--offload-arch=gfx1100".to_owned(),
        "-nogpuinc".to_owned(),
        "-DGPU_BARE".to_owned(),
        format!("--rocm-path={}", tools::rocm().display()),
        format!("-I{}", tools::program("include").display()),
    ]
}

/// Copies the build products into `bin` and `lib` under `prefix`, and returns the command.
fn install(prefix: &Path) -> PathBuf {
    for entry in fs::read_dir(tools::products_dir()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let directory = match name.as_str() {
            "gpupgo" => prefix.join("bin"),
            _ if name.ends_with(".so") => prefix.join("lib"),
            _ => continue,
        };
        // A copy made by this process could be open for writing in a child of another thread.
        fs::create_dir_all(&directory).unwrap();
        Invocation::new("cp")
            .arg(tools::product(&name))
            .arg(directory)
            .succeed();
    }
    prefix.join("bin/gpupgo")
}

/// Without the hidden list of binaries, and what `merge` keeps.
fn file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| ![".binaries", ".merged", ".replaced"].contains(&&**name));
    names.sort();
    names
}

fn json_of(output: Output) -> serde_json::Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}\n{output}"))
}

#[track_caller]
fn assert_says(output: &Output, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.stderr.contains(phrase), "no `{phrase}` in\n{output}");
    }
}

#[track_caller]
fn quietly(invocation: Invocation) -> Output {
    let output = invocation.succeed();
    assert_eq!(output.stderr, "", "{output}");
    output
}
