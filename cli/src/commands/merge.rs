//! `gpupgo merge`: makes one indexed profile for each side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpupgo_format::{binaries, waves};

use super::losses;
use crate::message::{counted, note};
use crate::profiles::history::{self, History};
use crate::profiles::{self, Profile, merging};
use crate::side::Side;

/// Where an earlier merge is kept, in the output, when another takes its place.
const REPLACED: &str = ".replaced";

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories of raw or merged profiles
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// Where to write the merged profiles
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn write(
    Arguments {
        directories,
        output,
    }: &Arguments,
) -> Result<()> {
    let sides = losses::note_before(directories, || profiles::find(directories))?;
    fs_err::create_dir_all(output)?;
    let is_output = |directory: &Path| directory.canonicalize().ok() == output.canonicalize().ok();
    for [merged, raw] in sides.values().flat_map(|side| &side.doubtful) {
        if merged.parent().is_some_and(is_output) {
            bail!(
                "{0} would be replaced, and may hold counts that {1} has too, or no longer has. \
                 Remove {0} if the raw profiles hold every run, or else move it to a directory of \
                 its own and give both",
                merged.display(),
                raw.display(),
            );
        }
    }
    profiles::note_doubtful(&sides);
    if sides.keys().eq([&Side::Host]) && losses::recorded_in(directories).is_empty() {
        note(profiles::NO_DEVICE_PROFILE);
    }

    // Nothing is replaced until every side has merged.
    let staging = tempfile::tempdir_in(output)?;
    let mut histories = Vec::new();
    for (side, own) in &sides {
        let staged = staging.path().join(side.merged_name());
        let mut inputs = merging::merge(side, &own.profiles, &staged)?;
        inputs.extend(own.merged_inputs.iter().cloned());
        histories.push(History::write(&staged, inputs)?);
        let wave_data = profiles::wave_data(&own.profiles)?;
        if !wave_data.is_empty() {
            fs_err::write(waves::path_beside(&staged), waves::write(&wave_data))?;
        }
    }
    let used = binaries::List::read(directories)?;
    if !directories.iter().any(|directory| is_output(directory)) {
        set_aside(output, |side| sides.contains_key(side))?;
    }

    losses::copy(directories, output)?;
    (used.copy_to(output))
        .with_context(|| format!("cannot list the binaries in {}", output.display()))?;
    let kept = output.join(history::DIRECTORY);
    fs_err::create_dir_all(&kept)?;
    let mut outdated = files_in(&kept)?;
    for history in histories {
        let path = kept.join(history.file_name().unwrap_or_default());
        fs_err::rename(history, &path)?;
        outdated.retain(|old| *old != path);
    }
    for (side, own) in &sides {
        let path = output.join(side.merged_name());
        replace(&path, &staging.path().join(side.merged_name()))?;
        let count = counted(own.profiles.len(), "profile");
        eprintln!("gpupgo: wrote {} from {count}", path.display());
    }
    Ok(outdated.iter().try_for_each(fs_err::remove_file)?)
}

/// Moves an earlier merge out of `output`, with all that belongs to it.
fn set_aside(output: &Path, is_written: impl Fn(&Side) -> bool) -> Result<()> {
    let files = files_in(output)?;
    let side = |path: &Path| Side::of_merged(&path.file_name()?.to_string_lossy());
    let earlier = Vec::from_iter(files.iter().filter_map(|path| Some((path, side(path)?))));
    if earlier.is_empty() {
        return Ok(());
    }
    let aside = output.join(REPLACED);
    if aside.exists() {
        fs_err::remove_dir_all(&aside)?;
    }
    fs_err::create_dir(&aside)?;
    let mut paths = vec![output.join(history::DIRECTORY)];
    let is_raw =
        |path: &PathBuf| matches!(Profile::open(path), Ok(Some(it)) if it.raw_version.is_some());
    if !files.iter().any(is_raw) {
        paths.push(output.join(binaries::DIRECTORY));
    }
    for (path, side) in earlier {
        paths.extend([path.clone(), waves::path_beside(path)]);
        if !is_written(&side) {
            let (path, aside) = (path.display(), aside.display());
            note(format!(
                "{path} was from an earlier merge, which is now in {aside}"
            ));
        }
    }
    for path in paths.iter().filter(|path| path.exists()) {
        fs_err::rename(path, aside.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs_err::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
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
