//! Finding the `llvm-profdata` that matches the compiler.

use std::env;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gpupgo_format::llvm;

use crate::toolchain::process;

/// The LLVM that the plugin was built for.
const BUILT_FOR: u32 = llvm::Version::NEWEST.major;

pub const NAME: &str = "llvm-profdata";
const VARIABLE: &str = "LLVM_PROFDATA";

/// The LLVM versions that read a raw format, or, given none, a merged profile.
fn readers(raw_version: Option<u32>) -> RangeInclusive<u32> {
    (raw_version.and_then(llvm::readers)).unwrap_or(*llvm::SUPPORTED.start()..=u32::MAX)
}

pub fn profdata(raw_version: Option<u32>) -> Result<PathBuf> {
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let wanted = readers(raw_version);
    let preferred = BUILT_FOR.clamp(*wanted.start(), *wanted.end());
    let mut others = String::new();
    for candidate in candidates(*wanted.start()..=preferred) {
        match process::major_version(&candidate, "LLVM version") {
            Ok(Some(major)) if wanted.contains(&major) => return Ok(candidate),
            Ok(Some(major)) => others += &format!("\n  {} is LLVM {major}", candidate.display()),
            _ => {}
        }
    }
    bail!(
        "no {NAME} of LLVM {preferred} was found; install one, or set {VARIABLE} to its path{others}"
    )
}

/// The places to look, best first.
fn candidates(majors: RangeInclusive<u32>) -> impl Iterator<Item = PathBuf> {
    let beside =
        move |program: &str| Some(on_path(program)?.canonicalize().ok()?.with_file_name(NAME));
    let versioned = move |major| {
        let compiler = format!("clang++-{major}");
        [on_path(&format!("{NAME}-{major}")), beside(&compiler)]
    };
    let rocm = env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
    let in_rocm = Path::new(&rocm).join("llvm/bin").join(NAME);
    let unversioned = [
        beside("clang++"),
        beside("amdclang++"),
        on_path(NAME),
        Some(in_rocm),
    ];
    std::iter::once(option_env!("LLVM_CONFIG").and_then(beside))
        .chain(majors.rev().flat_map(versioned))
        .chain(unversioned)
        .flatten()
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}
