//! Pairs each function of a side's code with its own counters, and enters it in the report.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use gpupgo_format::coverage::identity::{self, Identity};
use gpupgo_format::coverage::{self, Position, Regions, Span, extent};

use super::evaluation::evaluate;
use super::function::Function;
use super::lines::Lines;
use super::repair;
use super::sources::{File, Sources};
use super::sum;
use super::uncompiled::{Evidence, State};
use crate::containers::code_object::CodeObject;
use crate::message::progress;
use crate::model::coverage::Coverage;
use crate::model::{Doubt, Place, Report, Unknown};
use crate::profiles::records::{self, Key, Record};
use crate::side::Side;

/// Whether the source is still what a function was compiled from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Freshness {
    Same,
    Unknown,
    Edited,
}

/// A record of a coverage mapping, read.
#[derive(Clone)]
struct Mapped<'a> {
    object: &'a CodeObject,
    record: &'a coverage::Record,
    regions: Regions,
    files: Vec<&'a File>,
    freshness: Freshness,
    /// The functions that are defined inside it, if its object uses OpenMP.
    nested: Option<Vec<Span>>,
}

/// What became of one side's profile.
#[derive(Default)]
pub struct Paired<'a> {
    /// The records whose counts are in the report, each with its function's file and first line.
    pub placed: HashMap<Key, (&'a File, u32)>,
    /// The files of the functions that have no identity. Where there are several, they share counts.
    pub files: BTreeMap<Key, Vec<&'a File>>,
    /// The records of functions whose counts are unknown.
    pub unknown: HashSet<Key>,
}

pub struct Pairing<'a> {
    sources: &'a Sources<'a>,
    lines: Lines<'a>,
    /// The ends of the functions that have code on some side, in their files.
    compiled: HashSet<(usize, Position)>,
    placeholders: Vec<(&'a Side, Mapped<'a>)>,
    /// The files whose text could not be checked, each with the binaries that hold its code.
    unchecked: BTreeSet<(&'a Path, &'a Path)>,
    evidence: HashMap<usize, Evidence<'a>>,
    /// Each side's functions, if they will be needed for single tests.
    kept: Option<HashMap<&'a Side, Vec<Mapped<'a>>>>,
}

/// What was learnt of the source files.
pub struct Seen<'a> {
    /// The files whose text could not be checked, each with a binary that holds its code.
    pub unchecked: BTreeSet<(&'a Path, &'a Path)>,
    /// By the number of the file.
    pub evidence: HashMap<usize, Evidence<'a>>,
}

impl<'a> Pairing<'a> {
    pub fn new(sources: &'a Sources<'a>, per_test: bool) -> Self {
        Self {
            kept: per_test.then(HashMap::new),
            sources,
            lines: Lines::default(),
            compiled: HashSet::new(),
            placeholders: Vec::new(),
            unchecked: BTreeSet::new(),
            evidence: HashMap::new(),
        }
    }

    pub fn add_side(
        &mut self,
        report: &mut Report,
        side: &'a Side,
        objects: &[&'a CodeObject],
        records: &[Record],
    ) -> Paired<'a> {
        let mut paired = Paired::default();
        let functions = self.functions(report, side, objects, &mut paired);
        let profile = Profile::new(records, &functions);
        let callers = HashSet::<_>::from_iter(functions.iter().filter_map(Mapped::openmp_caller));
        let only_calls = |it: &Mapped| !callers.is_empty() && callers.contains(&it.definition());
        if let Some(kept) = &mut self.kept {
            let own = functions.iter().filter(|it| !only_calls(it));
            kept.insert(side, own.cloned().collect());
        }
        for mapped in progress(&format!("counting {side}"), functions.into_iter()) {
            let (own_key, file) = (Key::of(mapped.record), mapped.files[0]);
            let record = profile.record_of(&mapped);
            let (key, extent) = (record.map_or(own_key, |it| it.key), mapped.extent());
            if mapped.freshness == Freshness::Edited {
                paired.unknown.insert(key);
            } else {
                paired.placed.insert(key, (file, extent.start.line));
                self.compiled.insert((file.id, extent.end));
            }
            if mapped.identity().is_none() {
                paired.files.entry(key).or_default().push(file);
            }
            if mapped.freshness == Freshness::Unknown {
                let origin = &*mapped.object.origin;
                (self.unchecked).extend(mapped.files.iter().map(|it| (&*it.path, origin)));
            }
            if !only_calls(&mapped) {
                self.enter(report, side, mapped, record);
            }
        }
        paired
    }

    /// What one test ran, from its records on each side.
    pub fn of_test(&self, sides: &[(&'a Side, Vec<Record>)]) -> Coverage {
        let (mut coverage, mut lines) = (Coverage::default(), Lines::default());
        for (side, records) in sides {
            let functions = self.kept.as_ref().and_then(|kept| kept.get(side));
            let functions = functions.map_or(&[][..], |it| it);
            let profile = Profile::new(records, functions);
            for mapped in functions
                .iter()
                .filter(|it| it.freshness != Freshness::Edited)
            {
                let Some(record) = profile.record_of(mapped).filter(|it| it.ran()) else {
                    continue;
                };
                let function = mapped.clone().with_counts(Some(record));
                lines.add(side, &function);
                if let Some((path, body)) = mapped.files[0].shown().zip(function.body()) {
                    let symbol = symbol(mapped.object, mapped.record);
                    sum::add_for_test(coverage.file(path), side, &symbol, body, &function);
                }
            }
        }
        lines.nest_as(&self.lines);
        lines.enter_in(&mut coverage);
        coverage
    }

    pub fn finish(mut self, report: &mut Report) -> Seen<'a> {
        // A placeholder knows nothing of comments or `#if`, so any side's real code replaces it.
        for (side, mapped) in std::mem::take(&mut self.placeholders) {
            if !(self.compiled).contains(&(mapped.files[0].id, mapped.extent().end)) {
                self.enter(report, side, mapped, None);
            }
        }
        self.lines.enter_in(&mut report.coverage);
        let files = &mut report.coverage.files;
        files.retain(|_, file| !file.lines.is_empty());
        let decisions = files.values_mut().flat_map(|it| it.decisions.values_mut());
        decisions.for_each(|decision| decision.pair_vectors());
        report.unknown.sort();
        report.unknown.dedup();
        Seen {
            unchecked: self.unchecked,
            evidence: self.evidence,
        }
    }

    /// Each function that has code, once, and from the build that fits the source best.
    fn functions(
        &mut self,
        report: &mut Report,
        side: &'a Side,
        objects: &[&'a CodeObject],
        paired: &mut Paired,
    ) -> Vec<Mapped<'a>> {
        let (mut all, mut settled) = (Vec::new(), HashSet::new());
        for &object in objects {
            let mut own = Vec::new();
            for record in &object.mapping.records {
                let key = Key::of(record);
                if settled.contains(&key) {
                    continue;
                }
                match self.read(object, record) {
                    Some(mapped) => own.push(mapped),
                    None if paired.unknown.insert(key) => {
                        enter_damaged(report, side, object, record)
                    }
                    None => {}
                }
            }
            if object.uses_openmp {
                find_nested(&mut own);
            }
            let is_sure = |it: &Mapped| it.freshness == Freshness::Same || it.is_placeholder();
            if !object.may_be_outdated || own.iter().all(is_sure) {
                let same = own.iter().filter(|it| it.freshness == Freshness::Same);
                settled.extend(same.map(|it| Key::of(it.record)));
                all.extend(own);
            }
        }

        all.sort_by_key(|mapped| mapped.freshness);
        let (mut seen, mut current, mut functions) = (HashSet::new(), HashSet::new(), Vec::new());
        for mapped in all {
            let (key, file) = (Key::of(mapped.record), mapped.files[0].id);
            // An identity holds its file.
            let own_file = mapped.identity().is_none().then_some(file);
            let own_end = mapped.is_placeholder().then(|| mapped.extent().end);
            if !seen.insert((key, own_file, own_end)) {
                continue;
            }
            match mapped.freshness {
                _ if mapped.is_placeholder() => self.placeholders.push((side, mapped)),
                Freshness::Edited if current.contains(&(key.name_ref, file)) => {}
                freshness => {
                    current.extend((freshness == Freshness::Same).then_some((key.name_ref, file)));
                    functions.push(mapped);
                }
            }
        }
        functions
    }

    fn read(&self, object: &'a CodeObject, record: &'a coverage::Record) -> Option<Mapped<'a>> {
        let (regions, paths) = object.mapping.regions(record).ok()?;
        let mut mapped = Mapped {
            object,
            record,
            regions,
            files: paths.iter().map(|path| self.sources.file(path)).collect(),
            freshness: Freshness::Unknown,
            nested: None,
        };
        mapped.freshness = mapped.find_freshness();
        Some(mapped)
    }

    fn enter(
        &mut self,
        report: &mut Report,
        side: &'a Side,
        mapped: Mapped<'a>,
        record: Option<&Record>,
    ) {
        if mapped.files.iter().all(|file| file.is_ignored) {
            return;
        }
        let (file, symbol) = (mapped.files[0], symbol(mapped.object, mapped.record));
        let is_cut_off = mapped.is_cut_off();
        let state = match mapped.is_placeholder() {
            true => State::Unused,
            false => State::Compiled,
        };
        let is_edited = mapped.freshness == Freshness::Edited;
        let is_nameless = mapped.object.mapping.name(mapped.record).is_none();
        let mut function = mapped.with_counts(record);
        let mut bitmap = record.map_or(&[][..], |record| &record.bitmap);
        if is_edited || is_nameless {
            function.forget(if is_edited {
                Doubt::Edited
            } else {
                Doubt::Damaged
            });
            bitmap = &[];
        }
        self.lines.add(side, &function);
        (self.evidence.entry(file.id).or_default()).add(side, &function, state);
        let Some(path) = file.shown() else {
            return;
        };
        let body = function.body().filter(|_| !is_cut_off);
        match body {
            Some(body) => {
                let own = report.coverage.file(path);
                sum::add(own, side, &symbol, body, &mut function, bitmap);
            }
            None => report.coverage.unplaced += 1,
        }
        report.unknown.extend(function.doubt.map(|doubt| Unknown {
            doubt,
            place: body.map(|body| Place {
                file: path.to_owned(),
                line: body.start.line,
            }),
            name: records::demangle(&symbol),
            side: side.clone(),
        }));
    }
}

fn find_nested(functions: &mut [Mapped]) {
    let key = |it: &Mapped| (it.files[0].id, it.extent().start, it.extent().end);
    let all = BTreeSet::from_iter(functions.iter().map(key));
    for function in functions {
        let (file, start, end) = key(function);
        let later = all.range((file, start, start)..(file, end.max(start), start));
        let inside = later.filter(|it| it.1 > start && it.2 <= end);
        function.nested = Some(inside.map(|&(_, start, end)| Span { start, end }).collect());
    }
}

fn enter_damaged(report: &mut Report, side: &Side, object: &CodeObject, record: &coverage::Record) {
    report.coverage.unplaced += 1;
    report.unknown.push(Unknown {
        doubt: Doubt::Damaged,
        place: None,
        name: records::demangle(&symbol(object, record)),
        side: side.clone(),
    });
}

fn symbol(object: &CodeObject, record: &coverage::Record) -> String {
    match object.mapping.name(record) {
        Some(name) => records::file_and_symbol(&String::from_utf8_lossy(name))
            .1
            .into(),
        None => format!("unnamed_{:016x}", record.name_ref),
    }
}

impl<'a> Mapped<'a> {
    fn with_counts(self, record: Option<&Record>) -> Function<'a> {
        let counters = record.map(|record| &record.counters[..]);
        let has_own_counts = record.is_some_and(|record| record.key == Key::of(self.record));
        let may_fork = self.object.calls_fork && self.identity().is_some() && has_own_counts;
        evaluate(
            self.regions,
            &self.files,
            counters,
            may_fork,
            self.nested.as_deref(),
        )
    }

    fn identity(&self) -> Option<&Identity> {
        self.object.mapping.identities.get(&self.record.hash)
    }

    fn is_placeholder(&self) -> bool {
        self.record.hash == 0 && self.regions.is_placeholder()
    }

    fn extent(&self) -> Span {
        extent(&self.regions.lists[0])
    }

    fn definition(&self) -> (String, usize, Span) {
        let symbol = symbol(self.object, self.record);
        (symbol, self.files[0].id, self.extent())
    }

    /// What a function would be that does nothing but call this one.
    fn openmp_caller(&self) -> Option<(String, usize, Span)> {
        let (symbol, file, extent) = self.object.uses_openmp.then(|| self.definition())?;
        Some((repair::openmp_caller(&symbol)?.to_owned(), file, extent))
    }

    fn is_cut_off(&self) -> bool {
        let text = self.files[0].text();
        text.is_some_and(|text| self.extent().end.line > text.line_count())
    }

    fn find_freshness(&self) -> Freshness {
        if self.files.iter().all(|file| file.is_ignored) {
            return Freshness::Same;
        }
        let compiled = self.identity().and_then(|identity| identity.text);
        let texts = || {
            self.files
                .iter()
                .map(|it| it.text())
                .collect::<Option<Vec<_>>>()
        };
        let is_same = compiled
            .and_then(|compiled| Some(identity::text_digest(&self.regions, &texts()?) == compiled));
        match is_same {
            Some(true) => Freshness::Same,
            Some(false) if !self.files.iter().any(|file| file.is_moved) => Freshness::Edited,
            _ if self.is_cut_off() => Freshness::Edited,
            _ => Freshness::Unknown,
        }
    }
}

struct Profile<'r> {
    by_key: HashMap<Key, &'r Record>,
    /// The names that the profile has with an identity, or the code without.
    spoken_for: HashSet<u64>,
}

impl<'r> Profile<'r> {
    fn new(records: &'r [Record], functions: &[Mapped]) -> Self {
        let identified = records.iter().map(|record| record.key);
        let shapes =
            HashSet::<_>::from_iter(functions.iter().filter_map(|it| Some(it.identity()?.shape)));
        let identified =
            identified.filter(|key| Identity::may_be(key.hash) && !shapes.contains(&key.hash));
        let plain = functions.iter().filter(|it| it.identity().is_none());
        let keys = identified.chain(plain.map(|it| Key::of(it.record)));
        Self {
            by_key: records.iter().map(|record| (record.key, record)).collect(),
            spoken_for: keys.map(|key| key.name_ref).collect(),
        }
    }

    /// A profile that has no identities knows the function by its shape.
    fn record_of(&self, mapped: &Mapped) -> Option<&'r Record> {
        let key = Key::of(mapped.record);
        let by_shape = || {
            let identity = mapped
                .identity()
                .filter(|_| !self.spoken_for.contains(&key.name_ref))?;
            self.by_key.get(&Key {
                hash: identity.shape,
                ..key
            })
        };
        self.by_key.get(&key).or_else(by_shape).copied()
    }
}
