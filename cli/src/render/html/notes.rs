//! What stands between the lines of a source page, and the marks in them that it refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use maud::{Markup, html};

use super::details::{branch_key, function_key, waves_key};
use super::listing::Listing;
use super::widgets::{grouped, opener};
use crate::message::counted;
use crate::model::coverage::{Position, Site, Span};
use crate::model::source::printable;

/// How much of a condition its note quotes.
const LONGEST_QUOTE: usize = 80;

#[derive(Default)]
pub struct Notes {
    pub above: BTreeMap<u32, Vec<Markup>>,
    pub below: BTreeMap<u32, Vec<Markup>>,
    marks: BTreeMap<u32, Vec<(Range<usize>, Mark)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// A condition that has a note.
    Condition,
    Missed,
}

impl Notes {
    pub fn of(listing: &Listing) -> Self {
        let mut notes = Self::default();
        notes.add_functions(listing);
        notes.add_branches(listing);
        notes.add_decisions(listing);
        notes.add_waves(listing);
        notes.add_accesses(listing);
        let regions = listing.file.regions.iter();
        for (site, _) in regions.filter(|&(site, &count)| count == 0 && site.in_macros.is_empty()) {
            notes.mark(site.span, Mark::Missed);
        }
        notes
    }

    /// A line that did not run needs no marks.
    pub fn marked(&self, number: u32, line: &[u8], has_run: bool) -> Markup {
        let Some(marks) = self.marks.get(&number).filter(|_| has_run) else {
            return html! { (printable(line)) };
        };
        let mark_at = |at| {
            marks
                .iter()
                .filter(|it| it.0.contains(&at))
                .map(|it| it.1)
                .max()
        };
        let bytes = Vec::from_iter((0..).zip(line).map(|(at, &byte)| (mark_at(at), byte)));
        html! {
            @for run in bytes.chunk_by(|a, b| a.0 == b.0) {
                @let text = printable(Vec::from_iter(run.iter().map(|&(_, byte)| byte)));
                @match run[0].0 {
                    Some(Mark::Missed) => mark { (text) },
                    Some(Mark::Condition) => u { (text) },
                    None => (text),
                }
            }
        }
    }

    /// Only the ends of a span can share a line with other code.
    fn mark(&mut self, Span { start, end }: Span, mark: Mark) {
        let [from, to] = [start, end].map(|at| at.column.saturating_sub(1) as usize);
        let mut add = |line, range| self.marks.entry(line).or_default().push((range, mark));
        if start.line == end.line {
            add(start.line, from..to);
        } else {
            add(start.line, from..usize::MAX);
            add(end.line, 0..to);
        }
    }

    fn add_functions(&mut self, listing: &Listing) {
        let file = listing.file;
        for (&start, function) in &file.functions {
            let is_never_compiled = function.calls().is_never_compiled;
            if is_never_compiled || function.is_template() {
                self.above.entry(start.line).or_default().push(html! { p {
                    code { (printable(function.name())) } ": "
                    @if is_never_compiled {
                        "never compiled"
                    } @else {
                        (opener(None, &function_key(start), function.status()))
                    }
                } });
            }
        }
        let mut was_never_compiled = false;
        for (&number, line) in &file.lines {
            if line.is_never_compiled && !was_never_compiled {
                let note = html! { p { "never compiled: no instantiation has this code" } };
                self.above.entry(number).or_insert_with(|| vec![note]);
            }
            was_never_compiled = line.is_never_compiled;
        }
    }

    /// A branch that took both arms has a note too if some instantiation of it did not.
    fn add_branches(&mut self, listing: &Listing) {
        let file = listing.file;
        let mut one_sided = BTreeMap::<&Site, (usize, usize)>::new();
        for (site, branch) in file.instantiations().flat_map(|it| &it.2.branches) {
            let (some, all) = one_sided.entry(site).or_default();
            (*some, *all) = (
                *some + usize::from(file.missed_arm(site, *branch).is_some()),
                *all + 1,
            );
        }
        let mut noted = BTreeSet::new();
        for (index, (site, branch)) in file.branches.iter().enumerate() {
            let (some, all) = one_sided.get(site).copied().unwrap_or_default();
            let missed = file.missed_arm(site, *branch);
            // A test's macro has many conditions, of which a reader can tell none from another.
            let is_repeated = |noted: &mut BTreeSet<_>| !noted.insert((site.span, missed));
            if missed.is_none() && some == 0 || is_repeated(&mut noted) {
                continue;
            }
            let [yes, no] = branch.0.map(|count| grouped(count.unwrap_or(0)));
            let key = branch_key(index);
            self.below.entry(site.span.start.line).or_default().push(html! {
                p.gap[missed.is_some()] data-branch=(key) {
                    (quote(listing, site.span))
                    @if !site.in_macros.is_empty() { " has a condition that" }
                    span {
                        @match missed {
                            Some(arm) => { " was never " (arm) }
                            None => { " went one way only in " (counted(some, "instantiation")) }
                        }
                        " (true " (yes) ", false " (no) ") "
                    }
                    @if all > 1 { (opener(None, &key, counted(all, "instantiation"))) }
                }
            });
            if missed.is_some() {
                self.mark(site.span, Mark::Condition);
            }
        }
    }

    fn add_decisions(&mut self, listing: &Listing) {
        let decisions = listing.file.decisions.iter();
        for (site, decision) in decisions.filter(|it| !it.1.vectors.is_empty()) {
            let tally = decision.tally();
            let conditions = (1..).zip(&decision.conditions);
            let unshown = conditions.filter(|(_, shown)| **shown == Some(false));
            let unshown = Vec::from_iter(unshown.map(|(number, _): (u32, _)| number.to_string()));
            self.below
                .entry(site.span.start.line)
                .or_default()
                .push(html! {
                    p.gap[tally.missed() > 0] {
                        (quote(listing, site.span)) ": " (tally.covered) " of "
                        (counted(tally.count, "condition")) " decided the result alone (MC/DC)"
                        @if !unshown.is_empty() { "; not number " (unshown.join(", ")) }
                    }
                });
        }
    }

    /// Each place has the finding of its worst function.
    fn add_accesses(&mut self, listing: &Listing) {
        let mut noted = BTreeSet::new();
        for access in &listing.accesses {
            let (line, column) = (access.place.line, access.column);
            if noted.insert((line, column, access.space, access.kind)) {
                let note = html! { p.diverged { "column " (column) ": " (access.finding()) } };
                self.below.entry(line).or_default().push(note);
            }
        }
    }

    fn add_waves(&mut self, listing: &Listing) {
        for branch in listing.waves.iter().filter(|it| it.sum.diverged > 0) {
            let sum = &branch.sum;
            let at = Position::new(sum.line, sum.column);
            let spans = listing.file.branches.keys().map(|site| site.span);
            let span = spans
                .filter(|span| span.holds(at))
                .max_by_key(|span| span.start);
            self.below.entry(sum.line).or_default().push(html! {
                p.diverged {
                    @match span {
                        Some(span) => (quote(listing, span)),
                        None => { "column " (sum.column) }
                    }
                    ": " (sum.diverged_text()) " of " (grouped(sum.waves)) " waves diverged, with "
                    (sum.active_text()) " lanes active "
                    @if branch.parts.len() > 1 {
                        (opener(None, &waves_key(sum), counted(branch.parts.len(), "instantiation")))
                    }
                }
            });
        }
    }
}

fn quote(listing: &Listing, span: Span) -> Markup {
    let lines = listing.source.0.within(span).map(<[u8]>::trim_ascii);
    let text = printable(Vec::from_iter(lines).join(&b' '));
    html! {
        @match text.char_indices().nth(LONGEST_QUOTE) {
            _ if text.is_empty() => { "the condition at column " (span.start.column) }
            Some((end, _)) => code { (text[..end]) "…" },
            None => code { (text) },
        }
    }
}
