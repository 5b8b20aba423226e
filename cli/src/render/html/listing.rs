//! A page for each source file, with a heat map and the lanes that were active.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use maud::{Markup, html};

use super::details::tests_key;
use super::notes::Notes;
use super::widgets::{grouped, lanes_bar, opener, tiles};
use super::{Site, page_name};
use crate::model::coverage::{File, Line, Summary};
use crate::model::divergence::Summed;
use crate::model::kernels::{self, share_text};
use crate::model::memory::Access;
use crate::model::source::Source;
use crate::render::path_from;

/// The style sheet has this many shades.
const SHADES: f64 = 8.0;

/// The lines come in groups of this many, and a browser lays out only the groups in view.
const GROUP: usize = 100;

pub struct Listing<'a> {
    pub path: &'a Path,
    pub file: &'a File,
    pub source: &'a Source,
    /// The worst first.
    pub waves: Vec<&'a Summed<'a>>,
    /// Those that take more transactions than they need, the worst first.
    pub accesses: Vec<&'a Access>,
    /// By line, over all kernels.
    pub costs: BTreeMap<u32, u128>,
    pub tests: BTreeMap<u32, Vec<(usize, &'a str)>>,
    /// Of all files, so that a shade means the same in each.
    pub highest: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Device,
    Host,
    Cost,
    Lanes,
    Tests,
}

pub fn highest_count(site: &Site) -> u64 {
    let files = site.report.coverage.files.values();
    let counts = files.flat_map(|file| file.lines.values().map(|line| line.count()));
    counts.max().unwrap_or(0)
}

impl Listing<'_> {
    pub fn page(&self, site: &Site) -> Markup {
        let (summary, notes) = (self.file.summary(), Notes::of(self));
        let mut worst = BTreeMap::new();
        for branch in self.waves.iter().filter(|it| it.sum.waves > 0) {
            worst.entry(branch.sum.line).or_insert(&branch.sum);
        }
        let columns = self.columns(&summary, !worst.is_empty());
        let known = self.file.lines.keys().chain(worst.keys()).copied();
        let numbers = BTreeSet::from_iter((1..=self.source.line_count()).chain(known));
        let numbers = Vec::from_iter(numbers);
        let widths = String::from_iter(columns.iter().map(|it| format!(" {}ch", it.2 + 1)));
        let digits = numbers
            .last()
            .unwrap_or(&0)
            .to_string()
            .len()
            .max("Line".len());

        let total_cost = kernels::total(&site.report.kernels);
        let note = |notes: Option<&Vec<Markup>>| {
            html! {
                @if let Some(notes) = notes {
                    tr.note { td colspan=(columns.len() + 2) { @for note in notes { (note) } } }
                }
            }
        };
        let cell = |column, number: u32| {
            let line = self.file.lines.get(&number);
            let count = line.and_then(|line| match column {
                Column::Device => line.device,
                Column::Host => line.host,
                _ => None,
            });
            html! {
                td class=[(count == Some(0)).then_some("zero")];
                @match (column, count) {
                    (Column::Cost, _) => { @if let Some(&it) = self.costs.get(&number) { (share_text(it, total_cost)) } }
                    (Column::Lanes, _) => { @if let Some(it) = worst.get(&number) { (lanes_bar(it)) } }
                    (Column::Tests, _) => {
                        @if let Some(tests) = line.and(self.tests.get(&number)) {
                            (opener(None, &tests_key(number), tests.len()))
                        }
                    }
                    (_, None) => { @if self.file.excluded.contains(&number) { "-" } }
                    (_, Some(_)) if line.is_some_and(|it| it.is_unknown()) => "?",
                    (_, Some(count)) => (grouped(count)),
                }
            }
        };
        let short = path_from(site.root, self.path);
        let body = html! {
            (tiles(&summary))
            (self.key(&summary, !worst.is_empty()))
            @if self.source.line_count() == 0 {
                p.banner { "The source could not be read. If it has moved, give --path-equivalence." }
            }
            div #bar {
                strong { (short) }
                output #position {}
                button #previous { "Previous missed " kbd { "p" } }
                button #next { "Next missed " kbd { "n" } }
                button #partial { "Next partly run " kbd { "b" } }
                a href="#key" { "Key" }
                p #chosen hidden {}
            }
            table.source.long[numbers.len() > 5 * GROUP] data-page=(page_name(self.path))
                style={ "--columns:" (digits + 1) "ch" (widths) }
            {
                thead { tr {
                    th { "Line" }
                    @for (_, heading, _) in &columns { th { (heading) } }
                    th { "Source" }
                } }
                @for group in numbers.chunks(GROUP) { tbody {
                    @for &number in group {
                        @let line = self.file.lines.get(&number);
                        @let has_run = line.is_some_and(|line| line.count() > 0);
                        (note(notes.above.get(&number)))
                        // The end tags of rows and cells are optional, and a fifth of a report.
                        tr id={ "L" (number) } class=[line.map(|line| self.shade(site, line))];
                        th; (number)
                        @for &(column, ..) in &columns { (cell(column, number)) }
                        td; (notes.marked(number, self.source.bytes(number), has_run))
                        (note(notes.below.get(&number)))
                    }
                } }
            }
        };
        site.page(&short, &path_from("".as_ref(), self.path), body)
    }

    /// Each with its heading and its width.
    fn columns(&self, summary: &Summary, has_waves: bool) -> Vec<(Column, &'static str, usize)> {
        let width = |of_side: fn(&Line) -> Option<u64>| {
            let highest = self.file.lines.values().filter_map(of_side).max();
            grouped(highest.unwrap_or(0)).len()
        };
        let all = [
            (
                summary.device_lines.count > 0,
                Column::Device,
                "Device",
                width(|it| it.device),
            ),
            (
                summary.host_lines.count > 0,
                Column::Host,
                "Host",
                width(|it| it.host),
            ),
            (!self.costs.is_empty(), Column::Cost, "Cost", "100.0%".len()),
            (has_waves, Column::Lanes, "Lanes", "64.0 of 64".len()),
            (!self.tests.is_empty(), Column::Tests, "Tests", 0),
        ];
        let used = all.into_iter().filter(|it| it.0);
        used.map(|(_, column, name, width)| (column, name, width.max(name.len())))
            .collect()
    }

    /// Blue, on a logarithmic scale, is only for what ran on the device, if the report has one.
    fn shade(&self, site: &Site, line: &Line) -> String {
        let count = match (line.device, line.count()) {
            _ if line.is_never_compiled => return "missed uncompiled".into(),
            (_, 0) => return "missed".into(),
            (Some(0), _) => return "not-on-device".into(),
            (None, _) if site.total.device_lines.count > 0 => return "host".into(),
            (device, sum) => device.unwrap_or(sum),
        };
        let share = (count as f64).ln() / (self.highest.max(2) as f64).ln();
        format!("heat{}", (share * (SHADES - 1.0)).round())
    }

    fn key(&self, summary: &Summary, has_waves: bool) -> Markup {
        html! {
            ul #key {
                li { span.ramp {} " ran: the darker, the more often" }
                li { span.missed { "never ran" } @if summary.unknown > 0 { " or, with ?, has an unknown count" } }
                li { span.missed.uncompiled { "never compiled" } " as nothing instantiates or includes it" }
                @if summary.host_lines.count > 0 {
                    li { span.host { "host code that ran" } }
                    li { span.not-on-device { "ran on the host, and never on the device" } }
                }
                li { mark { "part of a line that never ran" } }
                li { u { "a condition that went one way only" } }
                li { "Device counts each lane that ran a line, and Host each thread." }
                li { "? is an unknown count, and - a line that LCOV_EXCL excludes." }
                li { "A total's bar is green from 90%, amber from 60%, and red below that." }
                @if !self.costs.is_empty() {
                    li { "Cost is a line's share of the instructions that all kernels' lanes ran." }
                }
                @if has_waves {
                    li { "Lanes are those active at a line's worst branch. The bar is amber if a wave diverged there, and else green." }
                }
                @if !self.tests.is_empty() { li { "Tests opens to those that ran the line." } }
            }
        }
    }
}
