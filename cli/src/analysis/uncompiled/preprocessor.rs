//! Follows a unit's `#include`s and `#if`s through the user's files, to find the code that the
//! compiler saw. System headers are not read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gpupgo_format::coverage::Span;
use gpupgo_format::coverage::unit::Unit;

use super::evidence::{Evidence, State};
use super::macros::Macros;
use super::words::{self, Piece, Word};
use super::{condition, parser_input, predefined};
use crate::analysis::sources::{File, Sources};
use crate::side::Side;

const MOST_DEPTH: usize = 200;

/// A file that was reached.
pub struct Reached<'a> {
    pub file: File,
    pub evidence: Option<&'a Evidence<'a>>,
    /// Otherwise it was read only for its macros.
    pub is_wanted: bool,
    /// Each is a side, and the indices of the pieces of code that it saw.
    pub views: BTreeSet<(&'a Side, Vec<usize>)>,
    /// Those pieces without macros, on the host and on the device, as they were first seen.
    pub expanded: HashMap<(bool, usize), Vec<Word>>,
    pieces: Rc<[Piece]>,
    is_system_header: bool,
}

impl Reached<'_> {
    pub fn state(&self, body: Span) -> Option<State> {
        self.evidence?.state(body, self.file.is_moved)
    }

    /// Piece by piece. The macros of a file that is left out of the report are not expanded.
    pub fn words(&self) -> Vec<&[Word]> {
        match self.file.is_ignored {
            true => self.pieces.iter().map(|it| &it.words[..]).collect(),
            false => self.expanded.values().map(|it| &it[..]).collect(),
        }
    }
}

/// Where one unit's preprocessing has got to.
#[derive(Clone)]
pub struct Reading<'a> {
    side: &'a Side,
    macros: Macros,
    pub directories: Vec<PathBuf>,
    system_directories: Rc<[PathBuf]>,
    /// The files that have said `#pragma once`.
    closed: HashSet<usize>,
    open: Vec<usize>,
    /// Whether the files that are included count.
    pub wants_includes: bool,
}

pub struct Preprocessor<'a> {
    pub files: Vec<Reached<'a>>,
    sources: &'a Sources<'a>,
    evidence: &'a HashMap<usize, Evidence<'a>>,
    /// The macros that some command line names. A unit that does not is sure to lack them.
    options: HashSet<&'a str>,
    by_spelling: HashMap<PathBuf, Option<usize>>,
    by_path: HashMap<PathBuf, usize>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        sources: &'a Sources<'a>,
        evidence: &'a HashMap<usize, Evidence<'a>>,
        units: impl Iterator<Item = &'a Unit>,
    ) -> Self {
        let typed = units.flat_map(|unit| &unit.macros);
        Self {
            files: Vec::new(),
            sources,
            evidence,
            options: typed.filter_map(|it| it.split('=').next()).collect(),
            by_spelling: HashMap::new(),
            by_path: HashMap::new(),
        }
    }

    pub fn read_unit(&mut self, unit: &Unit, side: &'a Side) -> Reading<'a> {
        let mut reading = Reading {
            side,
            macros: predefined::macros(unit, side),
            directories: unit.directories.clone(),
            system_directories: unit.system_directories[..].into(),
            closed: HashSet::new(),
            open: Vec::new(),
            wants_includes: true,
        };
        for path in unit.forced.iter().chain([&unit.source]) {
            if let Some(index) = self.find(path) {
                self.read(index, &mut reading, true);
            }
        }
        reading
    }

    /// The index of the file that the compiler would have known by this path, if it can be read.
    pub fn find(&mut self, spelling: &Path) -> Option<usize> {
        if let Some(&known) = self.by_spelling.get(spelling) {
            return known;
        }
        let (real, id, file) = self.sources.locate(spelling);
        let index = self.by_path.get(&real).copied().or_else(|| {
            let pieces = words::pieces(file.text()?);
            let is_pragma = |it: &&Piece| it.directive() == "pragma";
            let mut pragmas = pieces.iter().filter(is_pragma).flat_map(|it| &it.words);
            self.by_path.insert(real, self.files.len());
            self.files.push(Reached {
                evidence: id.and_then(|id| self.evidence.get(&id)),
                is_wanted: false,
                views: BTreeSet::new(),
                expanded: HashMap::new(),
                is_system_header: pragmas.any(|word| word.is("system_header")),
                pieces: pieces.into(),
                file,
            });
            Some(self.files.len() - 1)
        });
        self.by_spelling.insert(spelling.to_owned(), index);
        index
    }

    /// Reads a file that the reading did not reach. A copy of it may have defined its include guard.
    pub fn read_alone(&mut self, index: usize, mut reading: Reading<'a>) {
        let pieces = self.files[index].pieces.iter();
        let mut pieces = pieces.filter(|it| it.directive() != "pragma");
        if let Some((test, definition)) = pieces.next().zip(pieces.next())
            && test.directive().starts_with("if")
            && definition.directive() == "define"
            && let Some(guard) = definition.words.get(1)
            && test.words.iter().any(|it| it.text == guard.text)
        {
            reading.macros.undefine(&guard.text);
        }
        self.read(index, &mut reading, true);
    }

    fn read(&mut self, index: usize, reading: &mut Reading<'a>, is_wanted: bool) {
        let is_endless = reading.open.len() >= MOST_DEPTH || reading.open.contains(&index);
        if is_endless || reading.closed.contains(&index) {
            return;
        }
        reading.open.push(index);
        let own = &mut self.files[index];
        own.is_wanted |= is_wanted && !own.is_system_header;
        let (pieces, mut seen, mut at) = (own.pieces.clone(), Vec::new(), 0);
        while let Some(piece) = pieces.get(at) {
            let operands = piece.words.get(1..).unwrap_or_default();
            let name = operands.first().map_or("", |word| &word.text);
            match piece.directive() {
                "" if !piece.is_directive => seen.push(self.code(index, at, reading)),
                "if" | "ifdef" | "ifndef" => at = self.choose_arm(index, at, reading),
                "else" | "elif" | "elifdef" | "elifndef" => {
                    at = later_arms(&pieces, at).last().unwrap_or(pieces.len());
                }
                "define" if !parser_input::is_gpu_keyword(name) => {
                    reading.macros.define(operands, false)
                }
                "undef" => reading.macros.undefine(name),
                "pragma" if name == "once" => drop(reading.closed.insert(index)),
                "include" => self.include(index, operands, reading),
                _ => {}
            }
            at += 1;
        }
        reading.open.pop();
        if !seen.is_empty() {
            self.files[index].views.insert((reading.side, seen));
        }
    }

    fn code(&mut self, index: usize, at: usize, reading: &Reading) -> usize {
        let own = &mut self.files[index];
        if !own.file.is_ignored {
            let entry = own.expanded.entry((*reading.side != Side::Host, at));
            entry.or_insert_with(|| reading.macros.expand(&own.pieces[at].words));
        }
        at
    }

    fn include(&mut self, index: usize, operands: &[Word], reading: &mut Reading<'a>) {
        let name = match operands.first().is_some_and(Word::is_name) {
            true => words::spelt(&reading.macros.expand(operands)),
            false => words::spelt(operands),
        };
        let own = &self.files[index];
        let is_wanted = reading.wants_includes && !own.is_system_header;
        let beside = own.file.spelling.parent().filter(|_| name.starts_with('"'));
        let beside = beside.map(Path::to_owned);
        let name = name.trim_matches(['"', '<', '>']);
        let mut directories = beside.iter().chain(&reading.directories);
        if let Some(found) = directories.find_map(|it| self.find(&it.join(name))) {
            self.read(found, reading, is_wanted);
        }
    }

    /// Where the system's headers are not known, or not on this machine, any is taken to exist.
    fn has_include(&self, index: usize, name: &str, reading: &Reading) -> bool {
        let beside = self.files[index].file.spelling.parent();
        let beside = beside.filter(|_| name.starts_with('"')).map(Path::to_owned);
        let mut all = beside
            .iter()
            .chain(&reading.directories)
            .chain(&*reading.system_directories);
        let name = name.trim_matches(['"', '<', '>']);
        !reading.system_directories.iter().any(|it| it.is_dir())
            || all.any(|it| self.sources.locate(&it.join(name)).2.on_disk().is_file())
    }

    /// The index of the directive that starts the arm which is taken, or else of the `#endif`.
    /// Where a condition rests on macros that were not seen, the mappings have the last word.
    fn choose_arm(&self, index: usize, first: usize, reading: &Reading) -> usize {
        let Reached {
            pieces, evidence, ..
        } = &self.files[index];
        let bounds = Vec::from_iter([first].into_iter().chain(later_arms(pieces, first)));
        let took = |arm: &[usize]| {
            (*evidence)?.took(reading.side, pieces[arm[0]].line..pieces[arm[1]].line)
        };
        let is_sure = |name: &Word| match reading.macros.get(&name.text) {
            Some(definition) => !definition.is_assumed,
            None => name.is("defined") || self.options.contains(&*name.text),
        };
        let is_taken = |number: usize, arm: &[usize]| {
            let (piece, macros) = (&pieces[arm[0]], &reading.macros);
            let operands = &piece.words[1..];
            let is_defined = || (operands.iter()).any(|it| condition::is_defined(&it.text, macros));
            let value = match piece.directive() {
                "else" => return true,
                "ifdef" | "elifdef" => is_defined(),
                "ifndef" | "elifndef" => !is_defined(),
                _ => condition::holds(operands, macros, &|name| {
                    self.has_include(index, name, reading)
                }),
            };
            if operands.iter().filter(|it| it.is_name()).all(is_sure) {
                return value;
            }
            let mut later = bounds.windows(2).skip(number + 1);
            took(arm).unwrap_or_else(|| value && !later.any(|arm| took(arm) == Some(true)))
        };
        let mut arms = bounds.windows(2).enumerate();
        let taken = arms.find(|&(number, arm)| is_taken(number, arm));
        taken.map_or(bounds[bounds.len() - 1], |(_, arm)| arm[0])
    }
}

/// The indices of the directives that go on with the conditional at `first`, up to its `#endif`.
fn later_arms(pieces: &[Piece], first: usize) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    let own = (first + 1..pieces.len()).map_while(move |at| {
        let name = pieces[at].directive();
        let was_inside = depth >= 0;
        let is_own = depth == 0 && (name.starts_with("el") || name == "endif");
        depth += i32::from(name.starts_with("if")) - i32::from(name == "endif");
        was_inside.then_some(is_own.then_some(at))
    });
    own.flatten()
}
