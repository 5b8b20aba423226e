//! The pages about all files: the summary, the functions and the divergence.

use std::cmp::Reverse;
use std::path::Path;

use maud::{Markup, html};

use super::details::{function_key, waves_key};
use super::widgets::{
    PAGE, bar, code, grouped, lanes_bar, number, opener, share, sides, table, tiles,
};
use super::{Site, page_name, speed, tree};
use crate::message::counted;
use crate::model::coverage::{File, Function, Line, Position, Tally};
use crate::render::{missed_sentence, path_from};

/// How many rows the summary's rankings have.
pub const FEW: usize = 8;

/// How many rows a ranking has on its own page. A browser needs long to read a far longer table.
pub const MANY: usize = 2000;

const WASTE: &str = "A wave is the lanes, or threads, that a GPU runs together. It diverges at a \
    branch if its lanes go different ways. A branch wastes the lanes that it leaves idle, times the \
    instructions that they sit out. The bar of active lanes is green if no wave diverged, and else amber.";

pub fn summary(site: &Site) -> Option<Markup> {
    let report = site.report;
    let functions = report.functions();
    let idle = functions.filter(|it| it.2.calls().is_idle()).count();
    let body = html! {
        (tiles(&site.total))
        @for cause in &report.incomplete { p.banner { "Code may be missing from the total: " (cause) } }
        @if !report.coverage.files.is_empty() {
            section #files {
                h2 { "Files" }
                p {
                    (missed_sentence(&site.total)) ". The least covered come first. "
                    "A bar is green from 90%, amber from 60%, and red below that."
                }
                (tree::files(site))
            }
        } @else if report.has_lines {
            p { "There is no line of code to cover." }
        }
        @if idle > 0 {
            section #idle {
                h2 { "Functions that never ran " a href="functions.html" { "all " (grouped(idle)) } }
                @if idle > FEW { p { "These are the longest." } }
                (function_table(site, FEW.min(idle)))
            }
        }
        (speed::sections(site))
        @if report.divergence.iter().any(|branch| branch.diverged > 0) {
            section #worst {
                h2 { "Worst branches " a href="branches.html" { "of " (grouped(site.branches.len())) } }
                p { (WASTE) }
                (branch_table(site, true))
            }
        } @else if !report.divergence.is_empty() {
            section #worst { h2 { "Every branch is uniform" } }
        }
        @if site.total.lines.covered > 0 && site.costs.is_empty() {
            section #hottest { h2 { "Hottest lines" } (hottest_lines(site)) }
        }
        @if !report.unknown.is_empty() {
            section #unknown {
                h2 { "Functions with unknown counts" }
                p { "A count that cannot be told is taken as not run." }
                (unknown(site))
            }
        }
        @if report.unmapped.iter().any(|it| it.heat.is_none()) {
            section #counters { h2 { "Hottest functions" } (counters(site)) }
        }
    };
    Some(site.page("Summary", &path_from("".as_ref(), site.root), body))
}

pub fn functions(site: &Site) -> Option<Markup> {
    let Tally { covered, count } = site.total.functions;
    let body = html! {
        p {
            (grouped(covered)) " of " (grouped(count)) " functions ran. A template is one function, "
            "which ran if any of its instantiations did. It was never compiled if nothing "
            "instantiates it. Names in red never ran. A call on the device is that of one lane. "
            "A bar is green from 90%, amber from 60%, and red below that."
        }
        (function_table(site, usize::MAX))
    };
    (!site.report.coverage.files.is_empty()).then(|| site.page("Functions", "", body))
}

pub fn branches(site: &Site) -> Option<Markup> {
    let body = html! {
        p { (WASTE) " A template's instantiations are summed." }
        @if site.branches.len() > MANY {
            p { "These are the " (grouped(MANY)) " worst. Each file's page has all of its own." }
        }
        (branch_table(site, false))
    };
    (!site.branches.is_empty()).then(|| site.page("Divergence", "", body))
}

/// Those that never ran come first, and of those the longest.
fn function_table(site: &Site, most: usize) -> Markup {
    let own_lines = |file: &File, start: &Position, function: &Function| {
        let lines = file
            .lines
            .range(start.line..=function.last_line.max(start.line));
        Tally::from_iter(lines.map(|(_, line)| line.count() > 0))
    };
    let mut rows = Vec::new();
    for (path, file) in &site.report.coverage.files {
        let own = file.functions.iter();
        rows.extend(own.map(|(start, it)| (path, start, it, own_lines(file, start, it))));
    }
    rows.sort_by_cached_key(|(.., function, lines)| {
        let own = function.tally();
        (
            own.covered > 0,
            function.calls().is_unknown(),
            Reverse(lines.missed()),
            Reverse(own.missed()),
        )
    });
    table(
        "functions",
        &[
            "Function",
            "Place",
            "State",
            "#Device calls",
            "#Host calls",
            "#Lines",
        ],
        html! {
            @for (index, &(path, start, function, lines)) in rows.iter().take(most).enumerate() {
                @let calls = function.calls();
                tr.missed[calls.count() == 0] hidden[index >= PAGE] {
                    (code(&function.name()))
                    td { (site.link(path, start.line)) }
                    td.state {
                        @if calls.is_never_compiled {
                            (function.status())
                        } @else {
                            (opener(Some(&page_name(path)), &function_key(*start), function.status()))
                        }
                    }
                    @for count in sides(calls) { td.number { (count.unwrap_or_default()) } }
                    (share(lines))
                }
            }
        },
    )
}

fn branch_table(site: &Site, only_worst: bool) -> Markup {
    let branches = site.branches.iter().enumerate();
    let shown = branches.filter(|&(rank, branch)| match only_worst {
        true => rank < FEW && branch.sum.diverged > 0,
        false => rank < MANY,
    });
    let headings = [
        "Branch",
        "Source",
        "Function",
        "#Wasted",
        "#Waves",
        "#Diverged",
        "#Lanes active",
    ];
    table(
        "branches",
        &headings,
        html! {
            @for (rank, branch) in shown {
                @let sum = &branch.sum;
                tr hidden[rank >= PAGE] {
                    td { (site.link(&sum.file, sum.line)) small { ":" (sum.column) } }
                    (excerpt(site, &sum.file, sum.line))
                    td.code {
                        @let name = match branch.parts.len() {
                            1 => branch.name(),
                            count => format!("{}, {}", branch.name(), counted(count, "instantiation")),
                        };
                        (opener(Some(&page_name(&sum.file)), &waves_key(sum), name))
                    }
                    (number(sum.wasted))
                    (number(Some(sum.waves)))
                    @if sum.waves == 0 {
                        td.number { "not reached" }
                        td {}
                    } @else {
                        td.number data-value=(sum.diverged as f64 / sum.waves as f64) {
                            (sum.diverged_text())
                        }
                        td.number data-value=(sum.active_share()) { (lanes_bar(sum)) }
                    }
                }
            }
        },
    )
}

pub fn excerpt(site: &Site, path: &Path, line: u32) -> Markup {
    code(&site.excerpt(path, line))
}

/// Of the device, if it is in the report. A lone brace or a directive says nothing, and is passed
/// over, as are the other lines of a run that all have one count.
fn hottest_lines(site: &Site) -> Markup {
    let report = site.report;
    let has_device = site.total.device_lines.covered > 0;
    let heat = |line: &Line| if has_device { line.device } else { line.host };
    let mut lines = Vec::new();
    for (path, file) in &report.coverage.files {
        let mut previous = None;
        for (&number, line) in &file.lines {
            let text = report.sources[path].line(number);
            let is_idle = matches!(text.trim(), "{" | "}") || text.trim().starts_with('#');
            if let Some(count @ 1..) = heat(line)
                && !is_idle
                && previous.replace(count) != Some(count)
            {
                lines.push((count, path, number));
            }
        }
    }
    lines.sort_by_key(|&(count, ..)| Reverse(count));
    let highest = lines.first().map_or(1, |&(count, ..)| count);
    let unit = if has_device {
        "#Times a lane ran it"
    } else {
        "#Times it ran"
    };
    table(
        "hottest",
        &["Line", "Source", unit],
        html! {
            @for (count, path, line) in lines.into_iter().take(FEW) {
                tr {
                    td { (site.link(path, line)) }
                    (excerpt(site, path, line))
                    td.number { (grouped(count)) (bar(count as f64 / highest as f64, "heat")) }
                }
            }
        },
    )
}

fn unknown(site: &Site) -> Markup {
    let mut functions = Vec::from_iter(&site.report.unknown);
    functions.dedup_by(|a, b| a.doubt == b.doubt && a.is_beside(b));
    table(
        "unknown",
        &["Function", "Place", "Side", "Cause"],
        html! {
            @for (index, function) in functions.iter().take(MANY).enumerate() {
                tr hidden[index >= PAGE] {
                    (code(&function.name))
                    td { @if let Some(place) = &function.place { (site.link(&place.file, place.line)) } }
                    td.state { (function.side) }
                    td { (function.doubt) }
                }
            }
        },
    )
}

fn counters(site: &Site) -> Markup {
    let unmapped = Vec::from_iter(site.report.unmapped.iter().filter(|it| it.heat.is_none()));
    table(
        "counters",
        &["Function", "Place", "Side", "#Highest count"],
        html! {
            @for (index, function) in unmapped.iter().enumerate() {
                tr hidden[index >= PAGE] {
                    (code(&function.record.name))
                    td { @if let Some(place) = &function.place { (site.link(&place.file, place.line)) } }
                    td.state { (function.side) }
                    (number(Some(function.record.highest_count())))
                }
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Report;
    use crate::model::divergence::Divergence;

    #[test]
    fn the_page_of_branches_says_where_it_ends() {
        for (count, rows) in [(MANY, MANY), (MANY + 1, MANY)] {
            let mut report = Report::default();
            report
                .divergence
                .extend((0..count as u32).map(|line| Divergence {
                    line,
                    ..Divergence::default()
                }));
            report.sources.insert("".into(), Default::default());
            let page = branches(&Site::new(&report)).unwrap().0;
            assert_eq!(page.matches("not reached").count(), rows);
            assert_eq!(page.contains("the 2,000 worst"), count > rows);
        }
    }
}
