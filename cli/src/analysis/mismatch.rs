//! Says where a profile, the code and the source do not fit each other. Nothing is dropped in silence.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, bail};
use gpupgo_format::names::name_ref;

use super::pairing::Paired;
use crate::containers::code_object::CodeObject;
use crate::containers::search::{Found, modified};
use crate::message::{counted, note, sample};
use crate::model::{Doubt, Report};
use crate::profiles::records::{Key, Record, file_and_symbol, is_copy_among};
use crate::side::Side;

/// One side's profile and code, once they are paired.
pub struct Fit<'a> {
    pub side: &'a Side,
    pub records: &'a [Record],
    pub objects: &'a [&'a CodeObject],
    pub paired: &'a Paired<'a>,
}

impl Fit<'_> {
    /// The hashes of the names of the code's functions.
    pub fn names(&self) -> HashSet<u64> {
        let mapped = self.objects.iter().flat_map(|it| &it.mapping.records);
        mapped.map(|record| record.name_ref).collect()
    }

    pub fn check_same_program(&self) -> Result<()> {
        let keys = self.paired.placed.keys().chain(&self.paired.unknown);
        let names = HashSet::<_>::from_iter(keys.map(|key| key.name_ref));
        let ran = Vec::from_iter(self.ran());
        if !ran.iter().any(|it| names.contains(&it.key.name_ref)) {
            let origins: BTreeSet<_> = self.objects.iter().map(|it| &it.origin).collect();
            let origins: Vec<_> = origins.iter().map(|path| path.display()).collect();
            bail!(
                "the {} profile is not of {}: nothing that ran ({}) is in it, so it is from \
                 another build; give the binary that ran, or run this one again into an empty \
                 directory",
                self.side,
                sample(&origins),
                listed(&ran),
            );
        }
        Ok(())
    }

    /// Names the counts that have no place in the report, and the code that should be there.
    pub fn note_lost(&self, report: &mut Report, found: &Found) {
        let Self { side, paired, .. } = self;
        let (names, copies) = (self.names(), self.copies());
        let counted_only: HashSet<_> =
            (self.objects.iter().flat_map(|it| &it.record_words)).collect();
        let is_used = |key| paired.placed.contains_key(key) || paired.unknown.contains(key);
        let lost = self
            .ran()
            .filter(|it| !is_used(&it.key) && !copies.contains(&it.key));
        let (changed, mut absent): (Vec<_>, Vec<_>) =
            lost.partition(|record| names.contains(&record.key.name_ref));
        absent.retain(|record| !counted_only.contains(&record.key.name_ref));

        if !found.gone.is_empty() && changed.len() + absent.len() > 0 {
            let gone = Vec::from_iter(found.gone.iter().map(|path| path.display()));
            report.incomplete.push(format!(
                "{side} counts have no code, and a file that the run used is gone or changed ({})",
                sample(&gone),
            ));
        }
        for (records, what, advice) in [
            (
                changed,
                "counts from another build are left out",
                "a function that changed starts at 0, so run again, into an empty directory",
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
    }

    /// Without identities, a profile knows a function by its name and its shape, not by its file.
    pub fn note_namesakes(&self) {
        let shared = self.ran().filter_map(|record| {
            let files = (self.paired.files.get(&record.key)).filter(|files| files.len() > 1)?;
            files.iter().find_map(|file| file.shown())?;
            let files: BTreeSet<_> = files.iter().map(|file| &file.path).collect();
            let files: Vec<_> = files.iter().map(|file| file.display()).collect();
            Some(format!("{} in {}", record.name, sample(&files)))
        });
        let shared: Vec<_> = shared.collect();
        if let Some(first) = shared.first() {
            note(format!(
                "{}: functions of one name and shape each show the sum of all their counts ({}, \
                 as {first}); build them again with `gpupgo cc --coverage`",
                self.side,
                counted(shared.len(), "name"),
            ));
        }
    }

    fn ran(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.ran())
    }

    /// The records that only repeat others' counts, under the name and shape that PGO looks for.
    fn copies(&self) -> HashSet<Key> {
        let is_copy = is_copy_among(self.records);
        let keys = self.records.iter().map(|record| record.key);
        let mut copies = HashSet::from_iter(keys.filter(|&key| is_copy(key)));
        let has_bare_twin = |it: &&Record| self.paired.placed.contains_key(&it.bare_key);
        copies.extend(self.records.iter().filter(has_bare_twin).map(|it| it.key));
        for mapping in self.objects.iter().map(|object| &object.mapping) {
            copies.extend(mapping.records.iter().filter_map(|record| {
                if let Some(identity) = mapping.identities.get(&record.hash) {
                    let (name_ref, hash) = (record.name_ref, identity.shape);
                    return Some(Key { name_ref, hash });
                }
                // Without identities, a static kernel is mapped with its file before its name.
                let symbol = file_and_symbol(str::from_utf8(mapping.name(record)?).ok()?).1;
                let (name_ref, hash) = (name_ref(symbol.as_bytes()), record.hash);
                (name_ref != record.name_ref).then_some(Key { name_ref, hash })
            }));
        }
        copies
    }
}

fn listed(records: &[&Record]) -> String {
    let names: BTreeSet<_> = records.iter().map(|record| &record.name).collect();
    let names = Vec::from_iter(names);
    format!("{}: {}", counted(names.len(), "function"), sample(&names))
}

/// The binaries that have lost the coverage mapping of a function that they count.
pub fn stripped(objects: &[CodeObject]) -> Vec<String> {
    let mapped = objects.iter().flat_map(|object| &object.mapping.records);
    let mapped = HashSet::<_>::from_iter(mapped.map(|record| record.hash));
    let lacks = |it: &&CodeObject| it.mapping.identities.keys().any(|it| !mapped.contains(it));
    let origins = BTreeSet::from_iter(objects.iter().filter(lacks).map(|it| &it.origin));
    let say = |path: &Path| {
        format!(
            "{} has lost its coverage mapping, as to `strip`",
            path.display()
        )
    };
    origins.into_iter().map(|path| say(path)).collect()
}

/// `unchecked` are the files whose text may not be what was compiled, each with its binaries.
pub fn note_newer_sources(report: &Report, unchecked: &BTreeSet<(&Path, &Path)>) {
    let mut newer = Vec::from_iter(unchecked.iter().filter_map(|&(source, binary)| {
        let is_newer = modified(source)? > modified(binary)?;
        (is_newer && report.coverage.files.contains_key(source)).then_some(source)
    }));
    newer.dedup();
    if !newer.is_empty() {
        note(format!(
            "{} changed after the build ({}), so counts may be on the wrong lines",
            counted(newer.len(), "source file"),
            sample(&Vec::from_iter(newer.iter().map(|path| path.display()))),
        ));
    }
}

pub fn note_unknown(report: &Report) {
    for alike in report.unknown.chunk_by(|a, b| a.doubt == b.doubt) {
        let mut functions = Vec::from_iter(alike);
        functions.dedup_by(|a, b| a.is_beside(b));
        let names = Vec::from_iter(functions.into_iter().map(|it| match &it.place {
            Some(place) => format!("{} in {}", it.name, place.file.display()),
            None => it.name.clone(),
        }));
        let advice = match alike[0].doubt {
            Doubt::Damaged
            | Doubt::NoCounter
            | Doubt::Unfollowed
            | Doubt::UnderOpenMp
            | Doubt::SharedEntry => "",
            Doubt::MaybeDiscarded => "; put braces round that arm",
            Doubt::InMacroArgument => "; define it before the macro",
            Doubt::Edited => "; build and run again",
            Doubt::Contradictory => "; a trap, a `longjmp`, a `fork` or a reset can do that",
        };
        note(format!(
            "counts in {} are unknown, and not covered, because {} ({}){advice}",
            counted(names.len(), "function"),
            alike[0].doubt,
            sample(&names),
        ));
    }
}
