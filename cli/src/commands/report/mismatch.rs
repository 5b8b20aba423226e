//! Says where a profile does not fit the code. `llvm-cov` would pass over that in silence.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, bail};

use super::code_object::CodeObject;
use super::functions::{Key, Record};
use super::paths::Paths;
use crate::message::{counted, note, sample};
use crate::side::Side;

/// Names the counts that have no place in the report. Returns the functions that changed since
/// they ran.
pub fn check_same_build(
    side: &Side,
    records: &[Record],
    objects: &[&CodeObject],
    is_optional: bool,
) -> Result<Vec<Key>> {
    let mapped = objects.iter().flat_map(|object| &object.mapping.records);
    let mapped = mapped.filter(|record| !record.is_placeholder);
    let keys: HashSet<_> = mapped.map(Key::of).collect();
    let names: HashSet<_> = keys.iter().map(|key| key.name_ref).collect();
    let counted_only: HashSet<_> = objects.iter().flat_map(|o| &o.record_words).collect();

    let ran: Vec<_> = records.iter().filter(|record| record.ran()).collect();
    let is_mapped = |record: &&Record| keys.contains(&record.key);
    if !is_optional && !ran.iter().any(is_mapped) {
        let origins: BTreeSet<_> = objects.iter().map(|object| &object.origin).collect();
        let origins: Vec<_> = origins.iter().map(|path| path.display()).collect();
        bail!(
            "the {side} profile is not of {}: nothing that ran ({}) is in it unchanged, so it is \
             from another build; give the binary that ran, or run this one again into an empty \
             directory",
            sample(&origins),
            listed(&ran),
        );
    }

    let lost = ran.into_iter().filter(|record| !is_mapped(record));
    let (changed, mut absent): (Vec<_>, Vec<_>) =
        lost.partition(|record| names.contains(&record.key.name_ref));
    absent.retain(|record| !counted_only.contains(&record.key.name_ref));

    let changed_keys = changed.iter().map(|record| record.key).collect();
    for (records, what, advice) in [
        (
            changed,
            "counts from another build are left out",
            "run again into an empty directory",
        ),
        (
            absent,
            "counts that no binary maps to source are left out",
            "give every library and module that ran with --object",
        ),
    ] {
        if !records.is_empty() {
            note(format!("{side}: {what} ({}); {advice}", listed(&records)));
        }
    }
    Ok(changed_keys)
}

/// A profile knows a function by its name and the shape of its control flow, and not by its file.
pub fn note_namesakes(
    side: &Side,
    records: &[Record],
    files: &BTreeMap<Key, Vec<&Path>>,
    paths: &Paths,
) {
    let shared = records.iter().filter(|it| it.ran()).filter_map(|record| {
        let files = files.get(&record.key).filter(|files| files.len() > 1)?;
        files.iter().find_map(|file| paths.shown(file))?;
        let files: Vec<_> = files.iter().map(|file| file.display()).collect();
        Some(format!("{} in {}", record.name, sample(&files)))
    });
    let shared: Vec<_> = shared.collect();
    if let Some(first) = shared.first() {
        note(format!(
            "{side}: functions of one name and shape each show the sum of all their counts ({}, \
             as {first}); rename them, or give each program a report of its own",
            counted(shared.len(), "name"),
        ));
    }
}

fn listed(records: &[&Record]) -> String {
    let names: Vec<_> = records.iter().map(|record| &record.name).collect();
    format!("{}: {}", counted(names.len(), "function"), sample(&names))
}
