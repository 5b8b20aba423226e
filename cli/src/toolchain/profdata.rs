//! Runs an `llvm-profdata` that can read the profiles at hand.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::Result;
use gpupgo_format::kind::Kind;
use gpupgo_format::llvm::{self, Version};
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::profraw;
use gpupgo_toolchain::profdata;
use gpupgo_toolchain::tools::PROFDATA;

use crate::toolchain::process;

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

pub fn find(formats: Formats) -> Result<PathBuf> {
    let fits = |tool: &Path, version| formats.are_read_by(tool, version);
    PROFDATA.find(option_env!("LLVM_CONFIG"), formats.readers(), fits)
}

/// Merges `inputs` into the file `output`, and passes on any warnings.
pub fn merge(tool: &Path, inputs: &[&Path], output: &Path) -> Result<()> {
    /// Each thread holds a whole sum in memory, and by default there is one for every core.
    const MOST_THREADS: usize = 16;
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.min(MOST_THREADS).min(inputs.len().div_ceil(2));
    let list = profdata::input_list(inputs)?;
    let mut command = Command::new(tool);
    command.args(["merge", &format!("--num-threads={threads}"), "-o"]);
    command.arg(output).arg("--input-files").arg(list.path());
    let printed = process::capture(&mut command)?;
    if !printed.warnings.is_empty() {
        eprintln!("{}", printed.warnings);
    }
    Ok(())
}
