//! Finds LLVM's programs. `docs/reference/command.md` gives the order of the search.

use std::env;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use gpupgo_format::llvm::Version;

use crate::headers::output;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The environment variable with which a user names it.
    variable: &'static str,
}

pub const OPT: Tool = Tool {
    name: "opt",
    variable: "LLVM_OPT",
};

pub const PROFDATA: Tool = Tool {
    name: "llvm-profdata",
    variable: "LLVM_PROFDATA",
};

impl Tool {
    /// The one that the user names, or else the first that `fits`. Those of `majors` are likely to.
    ///
    /// `built_with` is the `llvm-config` of gpupgo's own build, which under `cargo install` only
    /// the calling crate knows.
    pub fn find(
        self,
        built_with: Option<&str>,
        majors: RangeInclusive<u32>,
        fits: impl Fn(&Path, Version) -> bool,
    ) -> Result<PathBuf> {
        let Self { name, variable } = self;
        if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
            return Ok(path.into());
        }
        let (oldest, newest) = majors.into_inner();
        let preferred = Version::BUILT_FOR.major.clamp(oldest, newest);
        let majors = (oldest..=preferred).rev().chain(preferred + 1..=newest);
        let mut others = String::new();
        for candidate in candidates(name, built_with, majors) {
            match version_of(&candidate) {
                Some(version) if fits(&candidate, version) => return Ok(candidate),
                Some(Version { major, .. }) => {
                    others += &format!("\n  {} is LLVM {major}", candidate.display());
                }
                None => {}
            }
        }
        bail!(
            "no {name} of LLVM {preferred} was found; install one, or set {variable} to its path{others}"
        )
    }
}

fn version_of(tool: &Path) -> Option<Version> {
    let printed = output(Command::new(tool).arg("--version")).ok()?;
    Version::parse(printed.split_once("LLVM version")?.1)
}

/// The places to look, best first.
fn candidates(
    name: &'static str,
    built_with: Option<&str>,
    majors: impl Iterator<Item = u32>,
) -> impl Iterator<Item = PathBuf> {
    let beside =
        move |program: &str| Some(on_path(program)?.canonicalize().ok()?.with_file_name(name));
    let versioned = move |major| {
        [
            on_path(&format!("{name}-{major}")),
            beside(&format!("clang++-{major}")),
            Some(format!("/usr/lib/llvm-{major}/bin/{name}").into()),
        ]
    };
    let rocm = env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
    let unversioned = [
        beside("clang++"),
        beside("amdclang++"),
        on_path(name),
        Some(Path::new(&rocm).join("llvm/bin").join(name)),
    ];
    std::iter::once(built_with.and_then(beside))
        .chain(majors.flat_map(versioned))
        .chain(unversioned)
        .flatten()
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}
