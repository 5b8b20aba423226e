//! The pages about all files: the summary, the functions and the divergence.

use std::cmp::Reverse;
use std::path::Path;

use maud::{Markup, html};

use super::{Site, bar, code, lanes_bar, number, page_name, share, table, tiles};
use crate::model::coverage::{Instantiation, Line};
use crate::model::source::printable;

/// How many rows the summary's rankings have.
const FEW: usize = 8;

/// How many branches their own page has. A browser needs many seconds for a far longer table.
const MANY: usize = 2000;

pub fn summary(site: &Site) -> Option<Markup> {
    let report = site.report;
    let idle = || all_functions(site).filter(|it| it.2.calls.count() == 0);
    let body = html! {
        (tiles(&report.coverage.summary()))
        @if report.divergence.iter().any(|branch| branch.diverged > 0) {
            section #worst {
                h2 { "Worst branches " a href="branches.html" { "of " (report.divergence.len()) } }
                (branch_table(site, true))
            }
        } @else if !report.divergence.is_empty() {
            section #worst { h2 { "Every branch is uniform" } }
        }
        @if !report.coverage.files.is_empty() {
            section #hottest { h2 { "Hottest lines" } (hottest_lines(site)) }
            section #files { h2 { "Files" } (files(site)) }
        }
        @if idle().next().is_some() {
            section #idle {
                h2 { "Functions that never ran " a href="functions.html" { "all " (idle().count()) } }
                (site.function_table(idle().take(FEW)))
            }
        }
        @if !report.unknown.is_empty() {
            section #unknown { h2 { "Functions with unknown counts" } (unknown(site)) }
        }
        @if !report.unmapped.is_empty() {
            section #counters { h2 { "Hottest functions" } (counters(site)) }
        }
    };
    let root = printable(site.root.as_os_str().as_encoded_bytes());
    Some(site.page("Summary", &root, body))
}

pub fn functions(site: &Site) -> Option<Markup> {
    let mut functions: Vec<_> = all_functions(site).collect();
    functions.sort_by_key(|(.., function)| function.calls.count() > 0);
    let table = site.function_table(functions.into_iter());
    let page = site.page("Functions", "with each template's instantiations", table);
    (!site.report.coverage.files.is_empty()).then_some(page)
}

pub fn branches(site: &Site) -> Option<Markup> {
    let body = html! {
        p {
            "A branch wastes the lanes that arrive idle, and those of each wave that splits at it. "
            "A uniform branch wastes none."
        }
        @if site.report.divergence.len() > MANY {
            p { "These are the " (super::grouped(MANY)) " worst. Each file's page has all of its own." }
        }
        (branch_table(site, false))
    };
    (!site.report.divergence.is_empty()).then(|| site.page("Divergence", "", body))
}

fn all_functions<'a>(site: &Site<'a>) -> impl Iterator<Item = (&'a Path, u32, &'a Instantiation)> {
    site.report.coverage.files.iter().flat_map(|(path, file)| {
        let functions = file.instantiations();
        functions.map(|(line, _, function)| (path.as_path(), line, function))
    })
}

fn branch_table(site: &Site, only_worst: bool) -> Markup {
    let branches = site.report.divergence.iter().enumerate();
    let shown = branches.filter(|&(rank, branch)| match only_worst {
        true => rank < FEW && branch.diverged > 0,
        false => rank < MANY,
    });
    let headings = [
        "Branch",
        "Source",
        "Function",
        "#Wasted lanes",
        "#Waves",
        "#Diverged",
        "#Lanes active",
    ];
    table(
        &headings,
        html! {
            @for (_, branch) in shown {
                tr {
                    td { (site.link(&branch.file, branch.line)) small { ":" (branch.column) } }
                    (code(&site.report.sources[&branch.file].line(branch.line)))
                    (code(&branch.function))
                    (number(Some(branch.wasted())))
                    (number(Some(branch.waves)))
                    @if branch.waves == 0 {
                        td.number data-value="-1" { "not reached" }
                        td.number data-value="-1" {}
                    } @else {
                        td.number data-value=(branch.diverged as f64 / branch.waves as f64) {
                            (branch.diverged_text())
                        }
                        td.number data-value=(branch.active_share()) { (lanes_bar(branch)) }
                    }
                }
            }
        },
    )
}

/// Of the device, if it is in the report. A lone brace or a directive says nothing, and is passed
/// over, as are the other lines of a run that all have one count.
fn hottest_lines(site: &Site) -> Markup {
    let report = site.report;
    let has_device = report.coverage.summary().device_lines.count > 0;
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
    let unit = if has_device { "#Lanes" } else { "#Count" };
    table(
        &["Line", "Source", unit],
        html! {
            @for (count, path, line) in lines.into_iter().take(FEW) {
                tr {
                    td { (site.link(path, line)) }
                    (code(&report.sources[path].line(line)))
                    td.number data-value=(count) {
                        (super::grouped(count)) (bar(count as f64 / highest as f64, "heat"))
                    }
                }
            }
        },
    )
}

fn files(site: &Site) -> Markup {
    let coverage = &site.report.coverage;
    let columns = coverage.summary().columns();
    let used = || (0..columns.len()).filter(|&at| columns[at].1.count > 0);
    let headings: Vec<_> = used().map(|at| format!("#{}", columns[at].0)).collect();
    let headings: Vec<_> = ["File"]
        .into_iter()
        .chain(headings.iter().map(|h| &**h))
        .collect();
    table(
        &headings,
        html! {
            @for (path, file) in &coverage.files {
                @let own = file.summary().columns();
                tr {
                    td.wide { a href=(page_name(path)) { (site.short(path)) } }
                    @for at in used() { (share(own[at].1)) }
                }
            }
        },
    )
}

fn unknown(site: &Site) -> Markup {
    table(
        &["Function", "Place", "Side", "Cause"],
        html! {
            @for function in site.report.unknown.iter().take(MANY) {
                tr {
                    (code(&function.name))
                    td { @if let Some(place) = &function.place { (site.link(&place.file, place.line)) } }
                    td { (function.side) }
                    td { (function.doubt) }
                }
            }
        },
    )
}

fn counters(site: &Site) -> Markup {
    let has_heat = site
        .report
        .unmapped
        .iter()
        .any(|function| function.heat.is_some());
    let headings = [
        "Function",
        "Place",
        "Side",
        "#Highest count",
        "#Lanes",
        "#Instructions",
    ];
    table(
        &headings[..if has_heat { 6 } else { 4 }],
        html! {
            @for function in &site.report.unmapped {
                tr {
                    (code(&function.record.name))
                    td { @if let Some(place) = &function.place { (site.link(&place.file, place.line)) } }
                    td { (function.side) }
                    (number(Some(function.record.highest_count())))
                    @if has_heat {
                        (number(function.heat.map(|heat| heat.lanes)))
                        (number(function.heat.map(|heat| heat.instructions)))
                    }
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
            report.divergence.resize(count, Divergence::default());
            report.sources.insert("".into(), Default::default());
            let (report, root) = (&report, Path::new(""));
            let page = branches(&Site { report, root }).unwrap().0;
            assert_eq!(page.matches("not reached").count(), rows);
            assert_eq!(page.contains("the 2,000 worst"), count > rows);
        }
    }
}
