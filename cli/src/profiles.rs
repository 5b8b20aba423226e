//! Finding the profiles in directories, and telling which side each belongs to.
//!
//! `merging` sums them, and `records` reads the sum. `raw` sums without LLVM's tools.
//! `history` keeps a run from being counted twice.

pub mod history;
pub mod merging;
mod raw;
pub mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::test_names;
use gpupgo_format::waves::{self, Waves};

use self::history::Distinct;
use crate::message::note;
use crate::side::{Architecture, Side};

const RAW_MAGIC: u64 = 0xff6c_7072_6f66_7281;
const INDEXED_MAGIC: u64 = 0x8169_666f_7270_6cff;
const IR_FLAG: u64 = 1 << 56;

pub const NO_PROFILES: &str = "no profiles were found; build with `gpupgo cc --coverage` or \
    `--generate`, or with IREE and the plugin, then run with `gpupgo run --out DIR`";

/// Why a program may leave only the host's profile.
pub const NO_DEVICE_PROFILE: &str = "there is no GPU profile, only the host's. Either there is no \
    GPU (`--sim ARCH` simulates one), or no kernel was launched, or the kernels were built for \
    another GPU or without the plugin (use `gpupgo cc`), or the runtime was not loaded (use \
    `gpupgo run`)";

/// Where the counters were placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instrumentation {
    FrontEnd,
    Ir,
}

impl fmt::Display for Instrumentation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::FrontEnd => "--coverage (-fprofile-instr-generate)",
            Self::Ir => "--generate (-fprofile-generate)",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub path: PathBuf,
    pub instrumentation: Instrumentation,
    /// The version of the raw format, or none if the profile is merged.
    pub raw_version: Option<u32>,
    /// The version of the indexed format, or none if the profile is raw.
    pub indexed_version: Option<u32>,
    /// Whether the contents show that it holds the host's counts.
    from_host_runtime: bool,
}

/// LLVM's host runtime leaves an address in a raw header's `NamesDelta`, where ours leaves 0. From raw
/// version 11 it writes devices' files too, and only those have uniform counters.
fn is_hosts(header: &[u64]) -> bool {
    let is_set = |index: usize| header.get(index).is_some_and(|&word| word != 0);
    match header[1] as u32 {
        ..=10 => is_set(12),
        _ => is_set(15) && !is_set(9),
    }
}

impl Profile {
    /// Goes by the contents, since LLVM_PROFILE_FILE can give a profile any name.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let mut start = Vec::new();
        fs_err::File::open(path)?
            .take(128)
            .read_to_end(&mut start)?;
        let words: Vec<_> = start
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect();
        if let [magic @ (RAW_MAGIC | INDEXED_MAGIC), version, ..] = words[..] {
            return Ok(Some(Self {
                path: path.to_owned(),
                instrumentation: match version & IR_FLAG {
                    0 => Instrumentation::FrontEnd,
                    _ => Instrumentation::Ir,
                },
                raw_version: (magic == RAW_MAGIC).then_some(version as u32),
                indexed_version: (magic == INDEXED_MAGIC).then_some(version as u32),
                from_host_runtime: is_hosts(&words),
            }));
        }
        if path
            .extension()
            .is_some_and(|ending| ending == "profraw" || ending == "profdata")
        {
            let path = path.display();
            ensure!(
                start.is_empty(),
                "{path} is not an LLVM profile; remove it, or write it again"
            );
            note(format!(
                "{path} is empty, and left out; was its process killed?"
            ));
        }
        Ok(None)
    }

    /// A device's raw file is `<arch>.<base>` or `<arch>.<n>.<base>`, where the host's is `<base>`.
    /// The name alone does not settle it, since `<base>` too may start with an architecture.
    fn side(&self) -> Option<Side> {
        let name = self.path.file_name()?.to_string_lossy();
        if self.raw_version.is_none() {
            return Side::of_merged(&name);
        }
        let architecture = name
            .split_once('.')
            .and_then(|(prefix, _)| Architecture::parse(prefix))
            .filter(|_| !self.from_host_runtime);
        Some(architecture.map_or(Side::Host, Side::Device))
    }
}

/// The profiles in `directories`, by side. Each side's are of one kind, and hold no run twice.
pub fn find(directories: &[PathBuf]) -> Result<BTreeMap<Side, Distinct>> {
    let mut sides = BTreeMap::<_, Vec<_>>::new();
    let mut seen = BTreeSet::new();
    for directory in directories {
        ensure!(
            directory.try_exists().unwrap_or(true),
            "{0} does not exist; `gpupgo run --out {0} -- PROGRAM` writes profiles there",
            directory.display(),
        );
        if !seen.insert(fs_err::canonicalize(directory)?) {
            continue;
        }
        let found = read_directory(directory)?;
        if found.is_empty() {
            note(format!("{} holds no profile", directory.display()));
        }
        for (side, profile) in found {
            sides.entry(side).or_default().push(profile);
        }
    }
    ensure!(!sides.is_empty(), NO_PROFILES);
    let distinct = |(side, profiles)| {
        let distinct = history::distinct(profiles)?;
        check_alike(&side, &distinct.profiles)?;
        Ok((side, distinct))
    };
    sides.into_iter().map(distinct).collect()
}

pub fn note_doubtful(sides: &BTreeMap<Side, Distinct>) {
    for [merged, raw] in sides.values().flat_map(|side| &side.doubtful) {
        let (merged, raw) = (merged.display(), raw.display());
        note(format!(
            "{merged} is left out, since it may hold counts that {raw} has too"
        ));
    }
}

/// Each test's profiles, by its name and their side.
pub fn by_test(
    sides: &BTreeMap<Side, Vec<Profile>>,
) -> Result<BTreeMap<String, BTreeMap<&Side, Vec<Profile>>>> {
    let mut tests = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (side, profiles) in sides {
        for profile in profiles {
            let names = test_names::of(&profile.path);
            ensure!(
                !names.is_empty(),
                "--per-test cannot tell which test wrote {}; it needs the raw profiles of `gpupgo \
                 run --out` with their hidden directory .binaries, and no merged ones",
                profile.path.display(),
            );
            for name in names {
                let own = tests.entry(name).or_default();
                own.entry(side).or_default().push(profile.clone());
            }
        }
    }
    Ok(tests)
}

/// The sum of the wave data beside `profiles`.
pub fn wave_data(profiles: &[Profile]) -> Result<Waves> {
    let mut sum = Waves::default();
    let paths = profiles.iter().map(|it| waves::path_to_read(&it.path));
    for path in paths.filter(|path| path.exists()) {
        let part = waves::read(&fs_err::read(&path)?);
        sum.merge(&part.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(sum)
}

/// Each side's merged profile, with an absolute path.
pub fn merged_in(directory: &Path) -> Result<BTreeMap<Side, Profile>> {
    let merged: BTreeMap<_, _> = read_directory(&std::path::absolute(directory)?)?
        .into_iter()
        .filter(|(_, profile)| profile.raw_version.is_none())
        .collect();
    ensure!(
        !merged.is_empty(),
        "{0} holds no <arch>.profdata or host.profdata; merge raw profiles first, as with `gpupgo \
         merge profiles -o merged`, and give `--use merged`",
        directory.display(),
    );
    Ok(merged)
}

fn read_directory(directory: &Path) -> Result<Vec<(Side, Profile)>> {
    ensure!(
        !directory.is_file(),
        "{} is a file; give the directory that holds the profiles",
        directory.display(),
    );
    let mut paths = BTreeSet::new();
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        // A hidden file is one that its writer has not finished.
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
            paths.insert(entry.path());
        }
    }
    let mut found = Vec::new();
    for path in &paths {
        let Some(profile) = Profile::open(path)? else {
            continue;
        };
        match profile.side() {
            Some(side) => found.push((side, profile)),
            None => note(format!(
                "{} is left out: a merged profile is named <arch>.profdata or host.profdata",
                path.display(),
            )),
        }
    }
    Ok(found)
}

fn check_alike(side: &Side, profiles: &[Profile]) -> Result<()> {
    let first = &profiles[0];
    if let Some(other) = profiles
        .iter()
        .find(|p| p.instrumentation != first.instrumentation)
    {
        bail!(
            "the {side} profiles are of two modes, which cannot be merged:\n  \
             {} was built with {}\n  {} was built with {}\n\
             build everything in one mode, or give each mode's profiles a directory of their own",
            first.path.display(),
            first.instrumentation,
            other.path.display(),
            other.instrumentation,
        );
    }
    Ok(())
}
