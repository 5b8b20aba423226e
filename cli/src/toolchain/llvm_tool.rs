//! Finding the `llvm-profdata` that matches the compiler.

use std::env;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use gpupgo_format::kind::Kind;
use gpupgo_format::llvm::{self, Version};
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::profraw;

use crate::toolchain::process;

/// The LLVM that the plugin was built for.
const BUILT_FOR: u32 = Version::BUILT_FOR.major;

pub const NAME: &str = "llvm-profdata";
const VARIABLE: &str = "LLVM_PROFDATA";

/// The newest formats among some profiles.
#[derive(Clone, Copy, Default)]
pub struct Formats {
    pub raw: Option<u32>,
    pub indexed: Option<u32>,
}

impl Formats {
    /// The releases that read them.
    fn readers(self) -> RangeInclusive<u32> {
        let (oldest, newest) = llvm::SUPPORTED.into_inner();
        let oldest = self.indexed.map_or(oldest, llvm::first_reader_of_indexed);
        (self.raw.and_then(llvm::readers)).unwrap_or(oldest..=newest)
    }

    fn are_read_by(self, tool: &Path, version: Version) -> bool {
        match self.raw.filter(|_| version.is_snapshot()) {
            Some(raw) => reads_raw(tool, raw).is_ok(),
            None => self.readers().contains(&version.major),
        }
    }
}

/// Tries a small profile on it. A snapshot's number does not tell: ROCm's 23 reads what 22 writes.
fn reads_raw(tool: &Path, raw_version: u32) -> Result<()> {
    let mut sample = Profile::new(Kind::new(raw_version.into(), "Version")?);
    sample.add(Function {
        name: b"f",
        counters: &[1],
        ..Function::default()
    })?;
    let file = tempfile::NamedTempFile::new()?;
    fs_err::write(file.path(), profraw::write(&sample))?;
    process::capture(Command::new(tool).arg("show").arg(file.path())).map(drop)
}

pub fn profdata(formats: Formats) -> Result<PathBuf> {
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let (oldest, newest) = formats.readers().into_inner();
    let preferred = BUILT_FOR.clamp(oldest, newest);
    let majors = (oldest..=preferred).rev().chain(preferred + 1..=newest);
    let mut others = String::new();
    for candidate in candidates(majors) {
        match version_of(&candidate) {
            Some(version) if formats.are_read_by(&candidate, version) => return Ok(candidate),
            Some(Version { major, .. }) => {
                others += &format!("\n  {} is LLVM {major}", candidate.display());
            }
            None => {}
        }
    }
    bail!(
        "no {NAME} of LLVM {preferred} was found; install one, or set {VARIABLE} to its path{others}"
    )
}

fn version_of(tool: &Path) -> Option<Version> {
    let printed = process::capture(Command::new(tool).arg("--version")).ok()?;
    let text = String::from_utf8_lossy(&printed.output);
    Version::parse(text.split_once("LLVM version")?.1)
}

/// The places to look, best first.
fn candidates(majors: impl Iterator<Item = u32>) -> impl Iterator<Item = PathBuf> {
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
        .chain(majors.flat_map(versioned))
        .chain(unversioned)
        .flatten()
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}
