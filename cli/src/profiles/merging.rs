//! Makes one indexed profile of a side's profiles.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use gpupgo_format::coverage::{function_names, identity};
use gpupgo_format::names::name_ref;
use gpupgo_format::profraw;
use gpupgo_toolchain::profdata::open_to_older_compilers;

use super::history::Input;
use super::{Instrumentation, Profile, RAW_MAGIC, records};
use crate::message;
use crate::side::Side;
use crate::toolchain::profdata::{self, Formats};

/// Sums the profiles into the file `output`.
pub fn sum(side: &Side, profiles: &[&Profile], output: &Path) -> Result<()> {
    let inputs: Vec<_> = profiles.iter().map(|profile| &*profile.path).collect();
    let tool = profdata::find(formats(profiles)?)?;
    let _working = message::working(format!("merging {side} profiles"));
    profdata::merge(&tool, &inputs, output).with_context(|| {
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
        let tool = profdata::find(formats(&Vec::from_iter(profiles))?)?;
        profdata::merge(&tool, &all, output)?;
    }
    if profiles[0].instrumentation == Instrumentation::Ir {
        open_to_older_compilers(output)?;
    }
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
