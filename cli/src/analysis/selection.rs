//! Takes lines out of the report, with all that is on them, before any format or gate sees it.

use std::collections::BTreeSet;

use crate::containers::changes::Changes;
use crate::message::note;
use crate::model::coverage::{Coverage, File, Site};
use crate::model::source::Source;
use crate::model::{Place, Report, kernels};

/// A function has changed if a line of its code has, and a branch if a line of its condition has.
pub fn keep_changed(report: &mut Report, changes: &Changes) {
    report.change = Some(changes.description.clone());
    for (path, file) in &mut report.coverage.files {
        let has_changed = changes.of(path);
        file.lines.retain(|&number, _| has_changed(number));
        file.regions
            .retain(|site, _| has_changed(site.span.start.line));
        keep_branches(file, |site| {
            (site.span.start.line..=site.span.end.line).any(&has_changed)
        });
    }
    (report.divergence).retain(|branch| changes.of(&branch.file)(branch.line));
    let has_changed = |place: &Place| changes.of(&place.file)(place.line);
    report.memory.retain(|access| has_changed(&access.place));
    for kernel in &mut report.kernels {
        kernel.lines.retain(|(place, _)| has_changed(place));
        kernel.cost = kernel.lines.iter().map(|it| it.1).sum();
    }
    report.kernels.retain(|kernel| kernel.cost > 0);
    kernels::rank(&mut report.kernels);
    drop_empty(report);
}

/// Obeys lcov's markers.
pub fn drop_excluded(report: &mut Report) {
    for (path, file) in &mut report.coverage.files {
        let [lines, branches] = ["LCOV_EXCL_", "LCOV_EXCL_BR_"].map(|prefix| {
            let (marked, unclosed) = marked(&report.sources[path], prefix);
            if let Some(line) = unclosed {
                let path = path.display();
                note(format!(
                    "{path}:{line}: {prefix}START has no {prefix}STOP, and excludes nothing"
                ));
            }
            marked
        });
        let excluded = file
            .lines
            .extract_if(.., |number, _| lines.contains(number));
        file.excluded = excluded.map(|(number, _)| number).collect();
        file.functions
            .retain(|start, _| !lines.contains(&start.line));
        file.regions
            .retain(|site, _| !lines.contains(&site.span.start.line));
        let is_kept = |line| !lines.contains(&line) && !branches.contains(&line);
        keep_branches(file, |site| is_kept(site.span.start.line));
    }
    drop_empty(report);
}

/// Leaves each instantiation the lines and branches of the file's that are its own.
pub fn trim_instantiations(coverage: &mut Coverage) {
    for file in coverage.files.values_mut() {
        let bodies = file
            .functions
            .iter()
            .map(|(start, it)| start.line..it.last_line);
        let bodies = Vec::from_iter(bodies);
        for (index, function) in file.functions.values_mut().enumerate() {
            let inner = bodies[index + 1..].iter();
            let inner = Vec::from_iter(inner.take_while(|it| it.start < function.last_line));
            let is_inner = |line| inner.iter().any(|it| it.start < line && line <= it.end);
            for own in function.instantiations.values_mut() {
                own.lines
                    .retain(|&line, _| file.lines.contains_key(&line) && !is_inner(line));
                own.regions
                    .retain(|site, _| file.regions.contains_key(site));
                own.branches
                    .retain(|site, _| file.branches.contains_key(site));
            }
        }
    }
}

fn keep_branches(file: &mut File, is_kept: impl Fn(&Site) -> bool) {
    file.branches.retain(|site, _| is_kept(site));
    file.decisions.retain(|site, _| is_kept(site));
}

/// Drops the functions and files that have no line left.
fn drop_empty(report: &mut Report) {
    let files = &mut report.coverage.files;
    files.retain(|_, file| !file.lines.is_empty());
    for file in files.values_mut() {
        let has_lines = |first, last: u32| file.lines.range(first..=last.max(first)).count() > 0;
        file.functions
            .retain(|start, it| has_lines(start.line, it.last_line));
    }
    report.unknown.retain(|function| {
        function.place.as_ref().is_none_or(|place| {
            let mut starts = files
                .get(&place.file)
                .into_iter()
                .flat_map(|it| it.functions.keys());
            starts.any(|start| start.line == place.line)
        })
    });
}

/// The lines that these markers exclude, and the line of a start that has no stop.
fn marked(source: &Source, prefix: &str) -> (BTreeSet<u32>, Option<u32>) {
    let (mut lines, mut start) = (BTreeSet::new(), None);
    let finder = memchr::memmem::Finder::new(prefix);
    for number in 1..=source.line_count() {
        let text = source.bytes(number);
        for rest in finder.find_iter(text).map(|at| &text[at + prefix.len()..]) {
            if rest.starts_with(b"LINE") {
                lines.insert(number);
            } else if rest.starts_with(b"START") {
                start.get_or_insert(number);
            } else if rest.starts_with(b"STOP") {
                // As in lcov 1, the line of the stop is no part of the section.
                lines.extend(start.take().into_iter().flat_map(|start| start..number));
            }
        }
    }
    (lines, start)
}
