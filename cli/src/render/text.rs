//! The report for a terminal. It leads with what was missed. The summary comes last, where it stays in sight.

mod layout;
mod listing;
mod speed;

use std::collections::BTreeSet;
use std::path::Path;

use self::layout::{Cell, Colour, Page};
use super::{common_directory, missed_files, missed_sentence, path_from, ranges};
use crate::message::counted;
use crate::model::coverage::{Summary, Tally};
use crate::model::{Report, Unmapped};

/// How many rows a ranking or a list has, unless all are asked for.
const FEW: usize = 10;

/// How many files a table has, unless all are asked for.
const FEW_FILES: usize = 20;

/// Source is listed unasked if it has no more lines of code than this.
const SHORT: usize = 500;

#[derive(Clone, Copy)]
pub struct Style<'a> {
    pub colour: bool,
    pub listings: &'a Listings<'a>,
    pub every_kernel: bool,
    pub every_branch: bool,
    pub every_access: bool,
}

/// Which files have their source listed.
#[derive(PartialEq, Eq)]
pub enum Listings<'a> {
    /// The summary has every file then.
    None,
    IfShort,
    Named(BTreeSet<&'a Path>),
}

pub fn render(report: &Report, style: Style) -> String {
    let mut page = Page::new(style.colour);
    let root = common_directory(report.sources.keys());
    let total = report.coverage.summary();
    let is_listed = |path: &Path| match style.listings {
        Listings::None => false,
        Listings::IfShort => total.lines.count <= SHORT,
        Listings::Named(paths) => paths.contains(path),
    };
    missed_lines(&mut page, report, &total, root);
    missed_functions(&mut page, report, root);
    for (path, file) in report.coverage.files.iter().filter(|it| is_listed(it.0)) {
        listing::write(
            &mut page,
            path,
            file,
            &report.sources[path],
            report.change.is_some(),
        );
    }
    for side in &report.sides {
        let own = (report.unmapped.iter()).filter(|f| f.side == *side && f.heat.is_none());
        counters(&mut page, &Vec::from_iter(own), root);
    }
    unknown(&mut page, report, root);
    speed::write(&mut page, report, root, style);
    summary(&mut page, report, &total, root, style);
    if *style.listings == Listings::IfShort && total.lines.count > SHORT {
        page.line("");
        page.line(
            "--show FILE lists a file's source, --summary-only every file, and --format html all.",
        );
    }
    page.finish()
}

fn counters(page: &mut Page, functions: &[&Unmapped], root: &Path) {
    let Some(first) = functions.first() else {
        return;
    };
    let ran = functions.iter().filter(|f| f.record.ran()).count();
    let total = counted(functions.len(), "function");
    page.heading(&format!("{}: {ran} of {total} ran", first.side));
    let width = first.record.highest_count().to_string().len().max(7);
    page.line(&format!("{:>width$} | function: counters", "highest"));
    for Unmapped { record, place, .. } in functions {
        let place = place.as_ref().map_or(String::new(), |place| {
            format!(" at {}:{}", path_from(root, &place.file), place.line)
        });
        let counters: Vec<_> = record.counters.iter().map(u64::to_string).collect();
        let (highest, name, counters) = (record.highest_count(), &record.name, counters.join(" "));
        page.line(&format!("{highest:>width$} | {name}{place}: {counters}"));
    }
}

fn missed_lines(page: &mut Page, report: &Report, total: &Summary, root: &Path) {
    const WIDTH_OF_RANGES: usize = 36;
    let files = missed_files(report);
    if files.is_empty() {
        return;
    }
    page.heading(&missed_sentence(total));
    let rows = files.iter().take(FEW_FILES).map(|&(path, file, lines)| {
        vec![
            Cell::path(path_from(root, path)),
            Cell::number(lines.missed()),
            Cell::text(&ranges(file, WIDTH_OF_RANGES)),
        ]
    });
    page.table(&["File", "Missed", "Lines"], rows.collect());
    if let Some(more @ 1..) = files.len().checked_sub(FEW_FILES) {
        page.line(&format!("and {}", counted(more, "more file")));
    }
}

fn missed_functions(page: &mut Page, report: &Report, root: &Path) {
    let (mut idle, mut partly) = (Vec::new(), Vec::new());
    for (path, line, function) in report.functions().filter(|it| it.2.tally().missed() > 0) {
        let rows = match function.tally().covered {
            // It may have run, and has a list of its own.
            0 if function.calls().is_unknown() => continue,
            0 => &mut idle,
            _ => &mut partly,
        };
        rows.push(vec![
            Cell::path(format!("{}:{line}", path_from(root, path))),
            Cell::path(function.name()),
            Cell::number(function.status()),
        ]);
    }
    function_list(page, "never ran", idle);
    function_list(page, "ran in some instantiations only", partly);
}

fn unknown(page: &mut Page, report: &Report, root: &Path) {
    for alike in report.unknown.chunk_by(|a, b| a.doubt == b.doubt) {
        let mut alike = Vec::from_iter(alike);
        alike.dedup_by(|a, b| a.is_beside(b));
        let rows = alike.iter().map(|function| {
            let place = (function.place.as_ref())
                .map(|place| format!("{}:{}", path_from(root, &place.file), place.line));
            vec![
                Cell::path(place.unwrap_or_default()),
                Cell::text(&function.side.to_string()),
                Cell::text(&function.name),
            ]
        });
        let what = format!("with unknown counts: {}", alike[0].doubt);
        function_list(page, &what, rows.collect());
    }
}

fn function_list(page: &mut Page, what: &str, mut rows: Vec<Vec<Cell>>) {
    if rows.is_empty() {
        return;
    }
    page.heading(&format!("{} {what}", counted(rows.len(), "function")));
    let left_out = rows.split_off(rows.len().min(FEW));
    page.table(&[], rows);
    if !left_out.is_empty() {
        page.line(&format!("and {} more", left_out.len()));
    }
}

fn summary(page: &mut Page, report: &Report, total: &Summary, root: &Path, style: Style) {
    let title = match &report.change {
        Some(change) => format!("the lines {change}, on {}", report.title()),
        None => report.title(),
    };
    if report.coverage.files.is_empty() {
        if report.has_lines {
            page.heading(&format!("Coverage of {title}"));
            page.line("There is no line of code to cover.");
        }
        return;
    }
    let columns = total.columns();
    let used: Vec<_> = (0..columns.len())
        .filter(|&at| columns[at].1.count > 0)
        .collect();
    let share = |tally: Tally| {
        let colour = tally.percent().map(|percent| match percent {
            90.0.. => Colour::Green,
            60.0.. => Colour::Yellow,
            _ => Colour::Red,
        });
        Cell::number(tally.percent_text()).coloured(colour)
    };
    let lines = |name, tally: Tally| {
        let ran = Cell::number(format!("{}/{}", tally.covered, tally.count));
        vec![Cell::path(name), ran, share(tally)]
    };
    let row = |name, summary: &Summary| {
        let mut row = lines(name, summary.lines);
        row.extend(used[1..].iter().map(|&at| share(summary.columns()[at].1)));
        row
    };

    let files = report.coverage.files.iter();
    let has_all = files.len() <= FEW_FILES || *style.listings == Listings::None;
    let files = files.filter(|_| has_all);
    let mut rows: Vec<_> = files
        .map(|(path, file)| row(path_from(root, path), &file.summary()))
        .collect();
    rows.push(row("Total".into(), total));
    if total.device_lines.count > 0 && total.host_lines.count > 0 {
        rows.push(lines("  on the device".into(), total.device_lines));
        rows.push(lines("  on the host".into(), total.host_lines));
    }
    let mut headings = vec!["File", "Lines ran"];
    headings.extend(used.iter().map(|&at| columns[at].0));
    page.heading(&format!("Coverage of {title}"));
    page.table(&headings, rows);
}
