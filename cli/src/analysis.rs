//! From profiles and binaries to the model of a report.
//!
//! `pairing` finds each function's own counters. `evaluation` puts them on its mapping, with `repair`
//! for clang's faults, and `lines` and `sum` add it to the coverage. `mismatch` says what did not
//! fit, and `uncompiled` adds the code that no mapping has. `selection` takes out what is
//! unchanged or excluded. `kernels` has the costs and the memory accesses, and `divergence` ranks the
//! branches. `dispatches` is for IREE's code, which has no mapping.

mod dispatches;
mod divergence;
mod evaluation;
mod function;
mod kernels;
mod lines;
mod mismatch;
mod pairing;
mod paths;
mod repair;
mod selection;
mod sources;
mod sum;
mod test_vectors;
mod uncompiled;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gpupgo_format::coverage::{Regions, Span, Text};
use gpupgo_format::waves::Waves;

use self::divergence::Ranking;
use self::lines::Lines;
use self::mismatch::Fit;
use self::pairing::Pairing;
pub use self::paths::Paths;
use self::sources::{File, Sources};
pub use self::uncompiled::lines_in;
use crate::containers::changes::Changes;
use crate::containers::code_object::CodeObject;
use crate::containers::search::{Found, UNCOUNTED};
use crate::message::{counted, note, progress, sample};
use crate::model::coverage::Coverage;
use crate::model::source::Source;
use crate::model::{Report, Unmapped};
use crate::profiles::records::{self, Record};
use crate::profiles::{self, Instrumentation, Profile};
use crate::side::Side;

/// What to report, beyond what the binaries hold.
pub struct Request<'a> {
    pub paths: Paths<'a>,
    /// Leaves out the code that was never compiled.
    pub compiled_only: bool,
    /// These count even if no binary holds them.
    pub files: &'a [PathBuf],
    /// Where those were found.
    pub directories: &'a [PathBuf],
    /// Only these lines count.
    pub changes: Option<&'a Changes>,
    pub per_test: bool,
}

pub fn report(
    sides: &BTreeMap<Side, Vec<Profile>>,
    found: &Found,
    request: &Request,
) -> Result<Report> {
    let paths = &request.paths;
    let waves = sides.values().map(|profiles| profiles::wave_data(profiles));
    let waves = waves.collect::<Result<Vec<_>>>()?;
    let mut sources = Sources::new(paths, source_files(&found.objects, &waves));
    let mut report = Report {
        incomplete: [found.damaged.clone(), mismatch::stripped(&found.objects)].concat(),
        ..Report::default()
    };
    report.incomplete.iter().for_each(note);
    note_unprofiled(sides, &found.objects);

    let (mut pairing, mut ranking) = (
        Pairing::new(&sources, request.per_test),
        Ranking::new(&sources),
    );
    let (mut units, mut files) = (BTreeMap::new(), kernels::Files::new(&sources));
    for ((side, profiles), waves) in sides.iter().zip(&waves) {
        let own: Vec<_> = found.objects.iter().filter(|o| o.side == *side).collect();
        let is_ir = profiles[0].instrumentation == Instrumentation::Ir;
        // The host is reported beside a GPU only for its lines.
        let is_optional = *side == Side::Host && sides.len() > 1;
        let has_source = !units.is_empty();
        let why_no_source = why_no_source(is_ir, &own, found);
        if is_optional && (why_no_source.is_some() || !has_source) {
            if has_source && own.is_empty() {
                note("the host is left out: no --object has its code");
            }
            continue;
        }
        if own.is_empty() && found.were_named {
            note(format!(
                "there is a profile of {side}, but no --object has code for it"
            ));
            continue;
        }
        let records = match own.iter().any(|object| object.mapping.lacks_identities()) {
            true => records::read_without_copies(side, profiles)?,
            false => records::read(side, profiles)?,
        };
        if !is_optional && !records.iter().any(Record::ran) {
            note(if records.is_empty() {
                format!("the {side} kernels {UNCOUNTED}")
            } else {
                format!(
                    "every {side} count is 0: the code was loaded, but no kernel ran, or only \
                     those of system headers, which clang does not count"
                )
            });
            continue;
        }
        report.sides.push(side.clone());
        report.has_wave_data |= waves.has_branches();
        let counted = kernels::Counted {
            side,
            objects: &own,
            records: &records,
            waves,
        };
        let waste = kernels::add(&mut report, &counted, &mut files);
        if let Some(why) = why_no_source {
            ranking.add(waves, None, waste);
            if is_ir && dispatches::are_in(&own) {
                dispatches::add(&mut report, side, records, &own, &sources)?;
                continue;
            }
            // `--generate` with another mode is not meant to give coverage.
            if !(waves.has_branches() || report.has_memory_data) || !is_ir {
                note(format!(
                    "the {side} report has functions, but no source: {why}"
                ));
            }
            add_unmapped(&mut report, side, records);
            continue;
        }
        let fit = Fit {
            side,
            records: &records,
            objects: &own,
            paired: &pairing.add_side(&mut report, side, &own, &records),
        };
        if !is_optional {
            fit.check_same_program()?;
        }
        fit.note_lost(&mut report, found);
        fit.note_namesakes();
        ranking.add(waves, Some(&fit), waste);
        units.insert(side, own.iter().flat_map(|it| &it.mapping.units).collect());
    }
    ensure!(
        !report.sides.is_empty(),
        "nothing to report; run a program that launches kernels, and give it as the --object",
    );

    if request.per_test {
        let mut tests = BTreeMap::new();
        for (name, own) in progress("reading tests", profiles::by_test(sides)?.into_iter()) {
            let own = own.into_iter().filter(|(side, _)| units.contains_key(side));
            let own = own.map(|(side, profiles)| Ok((side, records::read(side, &profiles)?)));
            tests.insert(name, pairing.of_test(&own.collect::<Result<Vec<_>>>()?));
        }
        report.tests = Some(tests);
    }
    let seen = pairing.finish(&mut report);
    let search = uncompiled::Search {
        sources: &sources,
        evidence: &seen.evidence,
        units: &units,
        files: request.files,
        directories: request.directories,
    };
    let located = match request.compiled_only {
        true => Vec::new(),
        false => uncompiled::add(&mut report, &search),
    };
    ensure!(
        units.is_empty() || !report.coverage.files.is_empty() || !paths.has_filters(),
        "the filter by file name leaves out every source file; a regex is matched against a \
         file's whole path",
    );
    report.has_lines = !report.coverage.files.is_empty();
    mismatch::note_newer_sources(&report, &seen.unchecked);
    report.divergence = ranking.finish();
    let of_kernels = files.located;
    sources.extend(located);
    sources.extend(of_kernels);
    crate::model::kernels::rank(&mut report.kernels);
    report
        .memory
        .sort_by_key(|it| Reverse((it.excess(), it.transactions)));
    (report.unmapped)
        .sort_by_key(|function| Reverse((function.heat, function.record.highest_count())));
    if let Some(changes) = request.changes {
        selection::keep_changed(&mut report, changes);
    }
    add_sources(&mut report, sources);
    selection::drop_excluded(&mut report);
    selection::trim_instantiations(&mut report.coverage);
    mismatch::note_unknown(&report);
    Ok(report)
}

/// All of the function's files have the one `source`, and its bitmap is that too.
pub fn of_one_function(mapping: &[u8], source: &[u8], counters: &[u64]) -> Coverage {
    let (file, mut coverage) = (
        File::with_text(Text::new(source.into())),
        Coverage::default(),
    );
    if let Ok(regions) = Regions::read(mapping) {
        let (files, mut lines) = (vec![&file; regions.files.len()], Lines::default());
        let mut function = evaluation::evaluate(regions, &files, Some(counters), true, Some(&[]));
        lines.add(&Side::Host, &function);
        lines.enter_in(&mut coverage);
        let (own, body) = (coverage.file(&file.path), Span::default());
        sum::add(own, &Side::Host, "", body, &mut function, source);
    }
    coverage
}

fn source_files<'a>(
    objects: &'a [CodeObject],
    waves: &'a [Waves],
) -> impl Iterator<Item = &'a Path> {
    let mapped = objects.iter().flat_map(|it| it.mapping.source_files());
    let of_dispatches = objects.iter().flat_map(dispatches::source_files);
    let branches = waves.iter().flat_map(Waves::branches);
    (mapped.chain(of_dispatches)).chain(branches.map(|(_, branch, _)| divergence::file_of(branch)))
}

fn note_unprofiled(sides: &BTreeMap<Side, Vec<Profile>>, objects: &[CodeObject]) {
    let built: BTreeSet<_> = objects.iter().map(|object| &object.side).collect();
    let idle = built.into_iter().filter(|side| !sides.contains_key(side));
    let idle: Vec<_> = idle.map(Side::to_string).collect();
    if !idle.is_empty() {
        note(format!(
            "there is code for {}, but no profile of it, so it is left out",
            idle.join(", ")
        ));
    }
}

fn why_no_source(is_ir: bool, objects: &[&CodeObject], found: &Found) -> Option<&'static str> {
    if is_ir && objects.is_empty() {
        Some(
            "its counters are of the optimiser's blocks; build with --coverage, or under IREE give \
             the .vmfb with --object",
        )
    } else if is_ir {
        Some("its counters are of the optimiser's blocks; build with --coverage")
    } else if objects.is_empty() && !found.were_named {
        Some("the binaries that ran are not known, or have moved; give them with --object")
    } else if objects.iter().all(|o| o.mapping.records.is_empty()) {
        Some("the code has no coverage mapping; build with --coverage")
    } else {
        None
    }
}

/// Enters the counts of a side that has no coverage mapping.
fn add_unmapped(report: &mut Report, side: &Side, mut records: Vec<Record>) {
    let is_copy = records::is_copy_among(&records);
    records.retain(|record| !is_copy(record.key));
    records.sort_by(|a, b| a.name.cmp(&b.name));
    report
        .unmapped
        .extend(records.into_iter().map(|record| Unmapped {
            side: side.clone(),
            record,
            place: None,
            heat: None,
        }));
}

fn add_sources(report: &mut Report, sources: Sources) {
    let branches = report.divergence.iter().map(|branch| &branch.file);
    let costly = (report.kernels.iter().flat_map(|it| &it.lines)).map(|it| &it.0.file);
    let of_speed = branches
        .chain(costly)
        .chain(report.memory.iter().map(|it| &it.place.file));
    let paths: BTreeSet<&PathBuf> = report.coverage.files.keys().chain(of_speed).collect();
    report.copies = sources.copies();
    let texts = sources.into_texts(&paths);
    let missing = texts.iter().filter(|(_, text)| text.is_none());
    let missing = Vec::from_iter(missing.map(|(path, _)| path.display()));
    if !missing.is_empty() {
        note(format!(
            "cannot read {} ({}), so counts are shown without source; if the source has moved, \
             give --path-equivalence FROM,TO",
            counted(missing.len(), "source file"),
            sample(&missing),
        ));
    }
    let source = |(path, text): (_, Option<_>)| (path, Source(text.unwrap_or_default()));
    report.sources = texts.into_iter().map(source).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a skipped test, an arm that returns, a gap, a macro's use and a decision.
    const SOURCE: &[u8] = b"{ if constexpr (B) return;\n  M(a && b,\n [] {\n c;\n });\n fork(); }";
    const MAPPING: [&[u8]; 9] = [
        &[2, 1, 1, 1, 1, 5, 7],
        &[1, 1, 1, 5, 11],
        &[16, 0, 3, 0, 20, 1, 0, 20, 0, 26],
        &[0, 0, 27, 1, 0x83, 0x80, 0x80, 0x80, 8],
        &[12, 1, 3, 0, 4],
        &[40, 3, 2, 0, 5, 0, 11],
        &[48, 5, 2, 1, 2, 0, 0, 5, 0, 6],
        &[1],
        &[1, 1, 1, 0, 2],
    ];

    #[test]
    fn no_change_of_a_mapping_or_its_source_gives_a_line_past_the_end() {
        let mapping = MAPPING.concat();
        let lines = |mapping: &[u8], source: &[u8]| {
            let coverage = of_one_function(mapping, source, &[9, 4]);
            let files = coverage.files.into_values();
            let lines = files.flat_map(|file| file.lines);
            Vec::from_iter(lines.map(|(number, line)| (number, line.count())))
        };
        assert_eq!(lines(&mapping, SOURCE)[..2], [(1, 9), (2, 0)]);
        for at in 0..mapping.len() {
            for byte in 0..=u8::MAX {
                let changed = [&mapping[..at], &[byte], &mapping[at + 1..]].concat();
                assert!(lines(&changed, SOURCE).iter().all(|line| line.0 <= 6));
            }
        }
        for at in 0..SOURCE.len() {
            for byte in b"{}()[];:#\"'\\/* " {
                let changed = [&SOURCE[..at], &[*byte], &SOURCE[at + 1..]].concat();
                assert!(lines(&mapping, &changed).iter().all(|line| line.0 <= 6));
            }
            assert!(lines(&mapping, &SOURCE[..at]).len() <= 6);
        }
    }
}
