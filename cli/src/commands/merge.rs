//! `gpupgo merge`: makes one indexed profile for each side.

mod batches;

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpupgo_format::{binaries, waves};

use crate::message::{counted, note};
use crate::profiles::{self, Instrumentation, Profile};
use crate::side::Side;
use crate::toolchain::llvm_tool;

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories of raw or merged profiles
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// Where to write the merged profiles
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

/// Why a program may leave only the host's profile.
pub const NO_DEVICE_PROFILE: &str = "there is no GPU profile, only the host's. Either no kernel \
    was launched, or the kernels were built without the plugin (use `gpupgo cc`), or the \
    runtime was not loaded (use `gpupgo run`)";

pub fn write(
    Arguments {
        directories,
        output,
    }: &Arguments,
) -> Result<()> {
    let sides = profiles::find(directories)?;
    if sides.keys().eq([&Side::Host]) {
        note(NO_DEVICE_PROFILE);
    }

    // Nothing is replaced until every side has merged.
    fs_err::create_dir_all(output)?;
    let staging = tempfile::tempdir_in(output)?;
    for (side, profiles) in &sides {
        let staged = staging.path().join(side.merged_name());
        merge_side(side, profiles, &staged)?;
        let wave_data = profiles::wave_data(profiles)?;
        if !wave_data.is_empty() {
            fs_err::write(waves::path_beside(&staged), waves::write(&wave_data))?;
        }
    }
    for (side, profiles) in &sides {
        let path = output.join(side.merged_name());
        replace(&path, &staging.path().join(side.merged_name()))?;
        eprintln!(
            "gpupgo: wrote {} from {}",
            path.display(),
            counted(profiles.len(), "profile")
        );
    }
    (binaries::List::read(directories)?.copy_to(output))
        .with_context(|| format!("cannot list the binaries in {}", output.display()))?;

    for entry in fs_err::read_dir(output)? {
        let entry = entry?;
        let side = Side::of_merged(&entry.file_name().to_string_lossy());
        if side.is_some_and(|side| !sides.contains_key(&side)) {
            note(format!(
                "{} is left from an earlier merge",
                entry.path().display()
            ));
        }
    }
    Ok(())
}

/// Moves a profile with its wave data, and leaves none from an earlier merge.
fn replace(old: &Path, new: &Path) -> Result<()> {
    let [old_waves, new_waves] = [old, new].map(waves::path_beside);
    if new_waves.exists() {
        fs_err::rename(new_waves, old_waves)?;
    } else if old_waves.exists() {
        fs_err::remove_file(old_waves)?;
    }
    Ok(fs_err::rename(new, old)?)
}

/// Merges one side's profiles into the file `output`.
pub fn merge_side(side: &Side, profiles: &[Profile], output: &Path) -> Result<()> {
    let tool = llvm_tool::PROFDATA.find(raw_version(profiles)?)?;
    let inputs: Vec<_> = profiles.iter().map(|profile| &*profile.path).collect();
    batches::merge(&tool, side.to_string(), &inputs, output).with_context(|| {
        format!("cannot merge the {side} profiles; remove any damaged file that is named below")
    })?;
    open_to_older_compilers(output)
}

/// LLVM 22 writes indexed format 13, which older versions refuse. It differs from 12 only in the
/// hashes that the front end makes, and an IR profile has none of those.
fn open_to_older_compilers(path: &Path) -> Result<()> {
    const VERSION_OFFSET: u64 = 8;
    let is_ir = |profile: &Profile| profile.instrumentation == Instrumentation::Ir;
    if Profile::open(path)?.is_some_and(|it| is_ir(&it) && it.indexed_version == Some(13)) {
        let file = fs_err::OpenOptions::new().write(true).open(path)?;
        file.file().write_all_at(&[12], VERSION_OFFSET)?;
    }
    Ok(())
}

/// The one version of the raw profiles, since `llvm-profdata` reads only its own.
fn raw_version(profiles: &[Profile]) -> Result<Option<u32>> {
    let versions: BTreeMap<_, _> = profiles
        .iter()
        .filter_map(|profile| Some((profile.raw_version?, profile.path.display())))
        .collect();
    let mut versions = versions.into_iter();
    match (versions.next(), versions.next()) {
        (Some((old, old_path)), Some((new, new_path))) => bail!(
            "{old_path} has raw format {old} and {new_path} has {new}, so two versions of LLVM \
             wrote them; merge each kind by itself, then merge the results",
        ),
        (only, _) => Ok(only.map(|(version, _)| version)),
    }
}
