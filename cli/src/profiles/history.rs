//! Which files a merged profile was made from, so that no run is counted twice and none is lost.
//!
//! That is kept as JSON in a hidden directory beside the profile, named by the profile's digest. So
//! it cannot be taken for the history of another profile that was put in that one's place.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use gpupgo_format::names::name_ref;
use serde::{Deserialize, Serialize};

use super::Profile;

pub const DIRECTORY: &str = ".merged";

/// A raw profile, or a merged one that has no history.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Input {
    name: String,
    digest: u64,
    /// Two runs may write the same bytes under one name. Those of `gpupgo run` cannot, and need none.
    written: Option<SystemTime>,
}

impl Input {
    pub fn of(path: &Path, contents: &[u8]) -> Result<Self> {
        let name = name_of(path);
        Ok(Self {
            digest: name_ref(contents),
            written: start_of_run(&name)
                .is_none()
                .then(|| written(path))
                .transpose()?,
            name,
        })
    }
}

#[derive(Deserialize, Serialize)]
pub struct History {
    /// When the profile was. If that has changed it was copied, and so may its inputs have been.
    written: SystemTime,
    pub inputs: BTreeSet<Input>,
}

impl History {
    fn path(profile: &Path, digest: u64) -> PathBuf {
        (profile.with_file_name(DIRECTORY)).join(format!("{}.{digest:016x}", name_of(profile)))
    }

    fn read(profile: &Path, digest: u64) -> Result<Option<Self>> {
        let path = Self::path(profile, digest);
        let read = || {
            serde_json::from_slice(&fs_err::read(&path)?)
                .with_context(|| format!("{} is damaged; remove it", path.display()))
        };
        path.exists().then(read).transpose()
    }

    /// Returns the file that it wrote.
    pub fn write(profile: &Path, inputs: BTreeSet<Input>) -> Result<PathBuf> {
        let path = Self::path(profile, name_ref(&fs_err::read(profile)?));
        let written = written(profile)?;
        fs_err::create_dir_all(profile.with_file_name(DIRECTORY))?;
        fs_err::write(&path, serde_json::to_vec(&Self { written, inputs })?)?;
        Ok(path)
    }
}

/// One side's profiles, of which no two hold the same run.
#[derive(Default)]
pub struct Distinct {
    pub profiles: Vec<Profile>,
    /// What the merged ones among them were made from.
    pub merged_inputs: BTreeSet<Input>,
    /// The merged profiles that were left out, each with a raw one beside it that it may hold.
    pub doubtful: Vec<[PathBuf; 2]>,
}

pub fn distinct(profiles: Vec<Profile>) -> Result<Distinct> {
    let (raw, merged): (Vec<_>, Vec<_>) =
        (profiles.into_iter()).partition(|it| it.raw_version.is_some());
    let (mut result, mut usable) = (Distinct::default(), Vec::new());
    for profile in merged {
        let own = Input::of(&profile.path, &fs_err::read(&profile.path)?)?;
        let history = History::read(&profile.path, own.digest)?;
        let beside = raw
            .iter()
            .filter(|it| it.path.parent() == profile.path.parent());
        match in_doubt(&profile.path, history.as_ref(), beside)? {
            Some(raw) => result.doubtful.push([profile.path, raw.to_owned()]),
            None => usable.push((history.map_or([own].into(), |it| it.inputs), profile)),
        }
    }

    usable.sort_by_key(|(inputs, _)| std::cmp::Reverse(inputs.len()));
    for (inputs, profile) in usable {
        match inputs.intersection(&result.merged_inputs).next() {
            Some(_) if inputs.is_subset(&result.merged_inputs) => continue,
            Some(shared) => bail!(
                "{} and another merged profile both hold the counts of {}, and each holds others \
                 too; give only one of them, or the raw profiles",
                profile.path.display(),
                shared.name,
            ),
            None => result.profiles.push(profile),
        }
        result.merged_inputs.extend(inputs);
    }

    let names = BTreeSet::from_iter(result.merged_inputs.iter().map(|input| &input.name));
    let mut copies = HashMap::<_, usize>::new();
    for name in raw.iter().map(|profile| name_of(&profile.path)) {
        *copies.entry(name).or_default() += 1;
    }
    let mut seen = BTreeSet::new();
    for profile in raw {
        let name = name_of(&profile.path);
        if names.contains(&name) || copies[&name] > 1 && start_of_run(&name).is_some() {
            let input = Input::of(&profile.path, &fs_err::read(&profile.path)?)?;
            if result.merged_inputs.contains(&input)
                || input.written.is_none() && !seen.insert(input)
            {
                continue;
            }
        }
        result.profiles.push(profile);
    }
    Ok(result)
}

/// One of the `raw` profiles beside `merged` that may hold some of its counts and some others.
fn in_doubt<'a>(
    merged: &Path,
    history: Option<&History>,
    raw: impl Iterator<Item = &'a Profile>,
) -> Result<Option<&'a Path>> {
    let merged_at = written(merged)?;
    for Profile { path, .. } in raw {
        let name = name_of(path);
        let is_clear = match history {
            None => start_of_run(&name).is_some_and(|start| start > merged_at),
            Some(History { written, inputs }) => {
                let first = Input {
                    name,
                    digest: 0,
                    written: None,
                };
                let namesakes = inputs
                    .range(&first..)
                    .take_while(|it| it.name == first.name);
                let namesakes = Vec::from_iter(namesakes);
                let is_new = !may_grow(&first.name) && *written == merged_at;
                namesakes.is_empty()
                    || is_new
                    || namesakes.contains(&&Input::of(path, &fs_err::read(path)?)?)
            }
        };
        if !is_clear {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether a file of this name keeps its counts when it is written again, as under `%m`, which is a
/// long number, `_` and another.
fn may_grow(name: &str) -> bool {
    let is_pool = |(at, _)| {
        let digits = name[..at].bytes().rev().take_while(u8::is_ascii_digit);
        digits.count() > 9 && name[at + 1..].starts_with(|it: char| it.is_ascii_digit())
    };
    start_of_run(name).is_some() || name.match_indices('_').any(is_pool)
}

/// The start of the names of a run's profiles, after any architecture. No other run has it.
pub fn run_name(start: SystemTime) -> String {
    let since_epoch = start.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("run{:016x}", since_epoch.as_nanos())
}

fn start_of_run(name: &str) -> Option<SystemTime> {
    name.split('.').find_map(|part| {
        let (digits, _) = part.strip_prefix("run")?.split_once('-')?;
        let nanoseconds = u64::from_str_radix(digits, 16).ok();
        Some(UNIX_EPOCH + Duration::from_nanos(nanoseconds.filter(|_| digits.len() == 16)?))
    })
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn written(path: &Path) -> Result<SystemTime> {
    Ok(fs_err::metadata(path)?.modified()?)
}
