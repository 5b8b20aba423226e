//! Sums what `llvm-cov` says of each side into one coverage of the source.
//!
//! `llvm-cov` cannot do that. A `__host__ __device__` function has one name on every side, and
//! perhaps other code, so it would keep only the first.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use gpupgo_format::coverage::Record;
use gpupgo_format::names::name_ref;

use super::coverage::{Coverage, File, Site, Span, add_to};
use super::export::{Export, Function, RegionKind};
use super::functions;
use super::mapping::Mapping;
use super::paths::Paths;
use crate::side::Side;

pub struct Part<'a> {
    pub side: &'a Side,
    pub mapping: Mapping,
    pub export: Export,
}

pub fn add(coverage: &mut Coverage, parts: Vec<Part>, paths: &Paths) {
    let mut compiled = BTreeSet::new();
    for part in &parts {
        let records = Records::of(&part.mapping);
        let functions = part.export.functions.iter();
        let real = functions.filter(|function| !records.is_placeholder(function));
        compiled.extend(real.filter_map(|function| {
            let (path, span) = body(function)?;
            Some((path.to_owned(), span.end))
        }));
    }

    for part in parts {
        let records = Records::of(&part.mapping);
        let files = part.export.files.iter();
        let shown: HashMap<_, _> = files
            .filter_map(|file| Some((&*file.filename, paths.shown(&file.filename)?)))
            .collect();
        // A placeholder knows nothing of comments or `#if`, so another side's real code replaces it.
        let mut replaced = BTreeMap::<PathBuf, BTreeSet<u32>>::new();
        for function in part.export.functions {
            let Some((path, span)) = body(&function) else {
                continue;
            };
            if records.is_placeholder(&function) && compiled.contains(&(path.to_owned(), span.end))
            {
                let lines = replaced.entry(path.to_owned()).or_default();
                lines.extend(span.start.line..=span.end.line);
            } else if let Some(path) = shown.get(path) {
                let ways = records.possible_ways(&function);
                add_function(coverage.file(path), part.side, function, span, &ways);
            }
        }
        for file in &part.export.files {
            let Some(path) = shown.get(&*file.filename) else {
                continue;
            };
            let replaced = replaced.remove(&file.filename).unwrap_or_default();
            for (line, count) in file.lines() {
                if count > 0 || !replaced.contains(&line) {
                    coverage.add_line(path, line, part.side, count);
                }
            }
        }
    }
    coverage.files.retain(|_, file| !file.lines.is_empty());
    for file in coverage.files.values_mut() {
        (file.decisions.values_mut()).for_each(|decision| decision.pair_vectors());
    }
}

/// A constructor's initialisers come before its body, so that is the region that ends last.
fn body(function: &Function) -> Option<(&Path, Span)> {
    let own = function.regions.iter().filter(|region| region.file == 0);
    let spans = own.map(|region| region.span);
    let span = spans.max_by_key(|span| (span.end, std::cmp::Reverse(span.start)))?;
    Some((function.filenames.first()?, span))
}

fn add_function(file: &mut File, side: &Side, function: Function, body: Span, ways: &[[bool; 2]]) {
    let symbol = functions::file_and_symbol(&function.name).1;
    let group = file.functions.entry(body.start).or_default();
    let instantiation = group.entry(symbol.to_owned()).or_default();
    instantiation.name = functions::demangle(symbol);
    instantiation.calls.add(side, function.count);

    let mut sites = Sites::of(&function);
    for region in (function.regions.iter()).filter(|region| region.kind == RegionKind::Code) {
        let site = sites.next(region.file, region.span);
        *instantiation.regions.entry(site.clone()).or_default() |= region.count > 0;
        let sum = file.regions.entry(site).or_default();
        *sum = sum.saturating_add(region.count);
    }

    sites.seen.clear();
    let mut conditions = Vec::new();
    for (branch, ways) in function.branches.iter().zip(ways) {
        let site = sites.next(branch.file, branch.span);
        if branch.is_in_decision {
            conditions.push((site.clone(), *ways == [true, true]));
        }
        for way in (0..2).filter(|&way| ways[way]) {
            let sums = &mut file.branches.entry(site.clone()).or_default().0;
            add_to(&mut sums[way], branch.counts[way]);
        }
    }

    sites.seen.clear();
    for decision in function.mcdc_records {
        let mut site = sites.next(decision.file, decision.span);
        let own = conditions.iter().filter(|(inner, _)| holds(&site, inner));
        let mut varies: Vec<_> = own.map(|&(_, varies)| varies).collect();
        if varies.len() != decision.shown.len() {
            varies = vec![true; decision.shown.len()];
        }
        // `#if` may give each side other conditions, and those are other decisions.
        site.repeat = site.repeat << 16 | varies.len() as u32;
        let sum = file.decisions.entry(site).or_default();
        sum.conditions.resize(varies.len(), None);
        for ((sum, shown), varies) in sum.conditions.iter_mut().zip(decision.shown).zip(varies) {
            *sum = (*sum).max(varies.then_some(shown));
        }
        sum.vectors.extend(decision.vectors);
    }
}

fn holds(outer: &Site, inner: &Site) -> bool {
    let way = |site: &Site| [&[site.span], &site.in_macros[..]].concat();
    let (outer, inner) = (way(outer), way(inner));
    outer.len() <= inner.len() && outer.iter().zip(inner).all(|(a, b)| a.contains(b))
}

/// Finds the sites of one function.
struct Sites {
    /// For each macro's file, where the macro is used.
    uses: HashMap<usize, (usize, Span)>,
    seen: BTreeSet<Site>,
}

impl Sites {
    fn of(function: &Function) -> Self {
        let uses = function.regions.iter().filter_map(|r| match r.kind {
            RegionKind::Expansion(inner) => Some((inner, (r.file, r.span))),
            _ => None,
        });
        Self {
            uses: uses.collect(),
            seen: BTreeSet::new(),
        }
    }

    fn next(&mut self, mut file: usize, mut span: Span) -> Site {
        let mut in_macros = Vec::new();
        while let Some(&outer) = self.uses.get(&file)
            && in_macros.len() < self.uses.len()
        {
            in_macros.insert(0, span);
            (file, span) = outer;
        }
        let mut site = Site {
            span,
            in_macros,
            repeat: 0,
        };
        while !self.seen.insert(site.clone()) {
            site.repeat += 1;
        }
        site
    }
}

/// One side's records, by the hash of their names.
struct Records<'a>(HashMap<u64, &'a Record>);

impl<'a> Records<'a> {
    fn of(mapping: &'a Mapping) -> Self {
        Self(mapping.records.iter().map(|it| (it.name_ref, it)).collect())
    }

    fn named(&self, function: &Function) -> Option<&'a Record> {
        let find = |name: &str| self.0.get(&name_ref(name.as_bytes()));
        // `llvm-cov` takes a static function's file off its name, where the two are spelt alike.
        let with_file = || {
            let file = function.filenames.first()?.display();
            let mut names = [':', ';'].into_iter();
            names.find_map(|separator| find(&format!("{file}{separator}{}", function.name)))
        };
        find(&function.name).or_else(with_file).copied()
    }

    fn is_placeholder(&self, function: &Function) -> bool {
        self.named(function).is_some_and(|it| it.is_placeholder)
    }

    /// For each of the function's branches, whether it can go each way.
    fn possible_ways(&self, function: &Function) -> Vec<[bool; 2]> {
        let starts = function.branches.iter().map(|branch| branch.span.start);
        let starts = starts.map(|start| (start.line.into(), start.column.into()));
        let same = self.named(function).filter(|record| {
            let own = record.branches.iter();
            own.map(|branch| (branch.line, branch.column))
                .eq(starts.clone())
        });
        match same {
            Some(record) => record.branches.iter().map(|b| b.possible).collect(),
            None => vec![[true; 2]; function.branches.len()],
        }
    }
}
