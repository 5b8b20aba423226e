//! Makes one indexed profile of a side's profiles.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use gpupgo_format::coverage::{function_names, identity};
use gpupgo_format::names::name_ref;
use gpupgo_format::profraw;

use super::history::Input;
use super::{Instrumentation, Profile, RAW_MAGIC, batches, records};
use crate::side::Side;
use crate::toolchain::llvm_tool::{self, Formats};

/// Sums the profiles into the file `output`.
pub fn sum(side: &Side, profiles: &[&Profile], output: &Path) -> Result<()> {
    let tool = llvm_tool::profdata(formats(profiles)?)?;
    let inputs: Vec<_> = profiles.iter().map(|profile| &*profile.path).collect();
    batches::merge(&tool, side.to_string(), &inputs, output).with_context(|| {
        format!("cannot merge the {side} profiles; remove any damaged file that is named below")
    })
}

/// The same, as a compiler can use it. Returns the raw profiles, for its history.
///
/// Clang looks a function up by its shape, so each record that has an identity gets a copy with
/// that hash. Only raw profiles say which it is. Those that we merged have their copies already.
pub fn merge(side: &Side, profiles: &[Profile], output: &Path) -> Result<BTreeSet<Input>> {
    let (raw, merged): (Vec<_>, Vec<_>) = profiles.iter().partition(|it| it.raw_version.is_some());
    let (mut inputs, mut shapes) = (BTreeSet::new(), Shapes::default());
    for profile in &raw {
        let contents = fs_err::read(&profile.path)?;
        inputs.insert(Input::of(&profile.path, &contents)?);
        shapes.add(&contents);
    }
    if shapes.by_identity.is_empty() {
        sum(side, &Vec::from_iter(profiles), output)?;
    } else {
        let scratch = tempfile::tempdir_in(output.parent().unwrap_or(output))?;
        let [of_raw, copies] =
            ["raw.profdata", "copies.proftext"].map(|it| scratch.path().join(it));
        sum(side, &raw, &of_raw)?;
        fs_err::write(&copies, records::rehashed(&of_raw, &shapes.by_identity)?)?;
        let mut all = vec![&*of_raw, &*copies];
        all.extend(merged.iter().map(|profile| &*profile.path));
        let tool = llvm_tool::profdata(formats(&Vec::from_iter(profiles))?)?;
        batches::merge(&tool, side.to_string(), &all, output)?;
    }
    open_to_older_compilers(output)?;
    Ok(inputs)
}

#[derive(Default)]
struct Shapes {
    by_identity: HashMap<u64, u64>,
    /// The digests of the lists of names that have been read. Every run of a program has the same.
    seen: HashSet<u64>,
}

impl Shapes {
    /// A program and its libraries may append their profiles to one file. A damaged one is left for
    /// `llvm-profdata` to refuse.
    fn add(&mut self, file: &[u8]) {
        for start in memchr::memmem::find_iter(file, &RAW_MAGIC.to_le_bytes()) {
            let section = profraw::names(&file[start..]).unwrap_or_default();
            if self.seen.insert(name_ref(section)) {
                let names = function_names(section).unwrap_or_default();
                let identities = names.values().flat_map(|name| identity::in_note(name));
                (self.by_identity).extend(identities.map(|it| (it.hash, it.shape)));
            }
        }
    }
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

/// The raw profiles must have one version, since `llvm-profdata` reads only its own.
fn formats(profiles: &[&Profile]) -> Result<Formats> {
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
        (only, _) => Ok(Formats {
            raw: only.map(|(version, _)| version),
            indexed: profiles.iter().filter_map(|it| it.indexed_version).max(),
        }),
    }
}
