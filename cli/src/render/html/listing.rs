//! A page for each source file, with a heat map and the lanes that were active.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use maud::{Markup, html};

use super::{Site, grouped, lanes_bar, tiles};
use crate::model::coverage::{File, Line};
use crate::model::divergence::Divergence;
use crate::model::source::{Source, printable};

/// The style sheet has this many shades.
const SHADES: f64 = 8.0;

pub fn pages<'a>(site: &'a Site) -> impl Iterator<Item = (&'a Path, Markup)> {
    let report = site.report;
    let mut branches = BTreeMap::<_, Vec<_>>::new();
    for branch in report.divergence.iter().filter(|branch| branch.waves > 0) {
        branches.entry(&branch.file).or_default().push(branch);
    }
    let lines = report
        .coverage
        .files
        .values()
        .flat_map(|f| f.lines.values());
    let highest = lines.map(|line| line.count()).max().unwrap_or(0);
    report.sources.iter().map(move |(path, source)| {
        let uncounted = File::default();
        let listing = Listing {
            file: report.coverage.files.get(path).unwrap_or(&uncounted),
            source,
            waves: by_line(&branches.remove(path).unwrap_or_default()),
            highest,
        };
        (path.as_path(), page(site, path, &listing))
    })
}

struct Listing<'a> {
    file: &'a File,
    source: &'a Source,
    waves: BTreeMap<u32, Vec<Divergence>>,
    /// Of all files, so that a shade means the same in each.
    highest: u64,
}

/// Each line's branches, the worst first. Instantiations are summed.
fn by_line(branches: &[&Divergence]) -> BTreeMap<u32, Vec<Divergence>> {
    let mut lines = BTreeMap::<_, Vec<Divergence>>::new();
    for &branch in branches {
        let line = lines.entry(branch.line).or_default();
        match line
            .iter_mut()
            .find(|other| (other.column, other.repeat) == (branch.column, branch.repeat))
        {
            Some(same) => same.add(branch),
            None => line.push(branch.clone()),
        }
    }
    lines
}

fn page(site: &Site, path: &Path, listing: &Listing) -> Markup {
    let Listing { file, source, .. } = listing;
    let summary = file.summary();
    let (has_device, has_host) = (summary.device_lines.count > 0, summary.host_lines.count > 0);
    let has_waves = !listing.waves.is_empty();
    let known = file.lines.keys().chain(listing.waves.keys()).copied();
    let numbers: std::collections::BTreeSet<_> = (1..=source.line_count()).chain(known).collect();
    let (missed, remarks) = (missed_bytes(file), remarks(file));
    let count = |line: Option<Line>, of_side: fn(Line) -> Option<u64>| {
        let is_unknown = line.is_some_and(Line::is_unknown);
        let text = |count| {
            if is_unknown {
                "?".into()
            } else {
                grouped(count)
            }
        };
        html! { td.number { (line.and_then(of_side).map(text).unwrap_or_default()) } }
    };

    let body = html! {
        (tiles(&summary))
        @if summary.instantiations.count > 0 {
            details {
                summary { "Functions and instantiations: " (summary.instantiations.covered) " of " (summary.instantiations.count) " ran" }
                (site.function_table(file.instantiations().map(|(line, _, f)| (path, line, f))))
            }
        }
        @if source.line_count() == 0 { p { "The source could not be read." } }
        div.scroll { table.source {
            thead { tr {
                th.number { "Line" }
                @if has_device { th.number { "Device" } }
                @if has_host { th.number { "Host" } }
                @if has_waves { th.number { "Lanes active" } }
                th.wide {
                    "Source"
                    span.legend { span.missed { "never ran" } "cold" span.ramp {} "hot" }
                }
            } }
            tbody {
                @for number in numbers {
                    @let line = file.lines.get(&number).copied();
                    @let waves = listing.waves.get(&number).map_or(&[][..], |waves| waves);
                    tr id={ "L" (number) } class=[line.map(|line| shade(line, listing.highest))] {
                        th { a href={ "#L" (number) } { (number) } }
                        @if has_device { (count(line, |line| line.device)) }
                        @if has_host { (count(line, |line| line.host)) }
                        @if has_waves {
                            td.number.active title=[details(waves)] {
                                @if let Some(worst) = waves.first() { (lanes_bar(worst)) }
                            }
                        }
                        td.text {
                            @let ran = line.is_some_and(|line| line.count() > 0);
                            code { (marked(source.bytes(number), missed.get(&number).filter(|_| ran))) }
                            @for remark in remarks.get(&number).into_iter().flatten() { (remark) }
                            (diverged_chip(waves))
                        }
                    }
                }
            }
        } }
    };
    let whole = printable(path.as_os_str().as_encoded_bytes());
    site.page(&site.short(path), &whole, body)
}

/// On a logarithmic scale.
fn shade(line: Line, highest: u64) -> String {
    let share = (line.count() as f64).ln() / (highest.max(2) as f64).ln();
    match line.count() {
        0 => "missed".to_owned(),
        _ => format!("heat{}", (share * (SHADES - 1.0)).round()),
    }
}

/// One for the line, however many branches it has.
fn diverged_chip(waves: &[Divergence]) -> Markup {
    let mut diverged = waves.iter().filter(|branch| branch.diverged > 0);
    html! {
        @if let Some(worst) = diverged.next() {
            span.chip.diverged title=[details(waves)] {
                (worst.diverged_text()) " of waves diverge"
                @let others = diverged.count();
                @if others > 0 { ", and at " (others) " more" }
            }
        }
    }
}

fn details(waves: &[Divergence]) -> Option<String> {
    let lines = waves.iter().map(|branch| {
        let [waves, lanes, diverged] = [branch.waves, branch.lanes, branch.diverged].map(grouped);
        let column = branch.column;
        format!("column {column}: {waves} waves, {lanes} lanes, {diverged} diverged")
    });
    lines.reduce(|all, line| all + "\n" + &line)
}

/// By line, the parts that never ran. Only the ends of a region can share a line with code that did.
fn missed_bytes(file: &File) -> BTreeMap<u32, Vec<Range<usize>>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    let regions = file.regions.iter();
    for (site, _) in regions.filter(|&(site, &count)| count == 0 && site.in_macros.is_empty()) {
        let (start, end) = (site.span.start, site.span.end);
        let [from, to] = [start, end].map(|at| at.column.saturating_sub(1) as usize);
        if start.line == end.line {
            lines.entry(start.line).or_default().push(from..to);
        } else {
            lines.entry(start.line).or_default().push(from..usize::MAX);
            lines.entry(end.line).or_default().push(0..to);
        }
    }
    lines
}

fn marked(line: &[u8], missed: Option<&Vec<Range<usize>>>) -> Markup {
    let Some(missed) = missed else {
        return html! { (printable(line)) };
    };
    let is_missed = |at| missed.iter().any(|range| range.contains(&at));
    let bytes: Vec<_> = (0..)
        .zip(line)
        .map(|(at, &byte)| (is_missed(at), byte))
        .collect();
    html! {
        @for run in bytes.chunk_by(|a, b| a.0 == b.0) {
            @let text = printable(Vec::from_iter(run.iter().map(|&(_, byte)| byte)));
            @if run[0].0 { mark { (text) } } @else { (text) }
        }
    }
}

fn remarks(file: &File) -> BTreeMap<u32, Vec<Markup>> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for (site, branch) in &file.branches {
        if let Some(way) = branch.missed_way() {
            let start = site.span.start;
            let [yes, no] = branch.0.map(|count| grouped(count.unwrap_or(0)));
            lines.entry(start.line).or_default().push(html! {
                span.chip.gap title={ "column " (start.column) ": true " (yes) ", false " (no) } {
                    "never " (way)
                }
            });
        }
    }
    for (site, decision) in &file.decisions {
        let tally = decision.tally();
        let conditions = (1..).zip(&decision.conditions);
        let unshown = conditions.filter(|(_, shown)| **shown == Some(false));
        let title =
            unshown.map(|(number, _)| format!("condition {number} never decided the result"));
        lines.entry(site.span.start.line).or_default().push(html! {
            span.chip.gap[tally.covered < tally.count] title=[title.reduce(|a, b| a + "\n" + &b)] {
                "MC/DC " (tally.covered) " of " (tally.count)
            }
        });
    }
    lines
}
