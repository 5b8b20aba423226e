//! One file's code with its counts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::layout::{COLUMNS, Colour, Page, end_of, plain};
use crate::message::{counted, sample};
use crate::model::coverage::{File, Line, Position};
use crate::model::source::{Source, printable};

/// Counts start at a function's brace. This many lines before it may be its signature.
const LEAD_IN: usize = 4;

/// A gap of up to this many lines between counted ones is shown rather than cut.
const SHORT_GAP: u32 = 6;

/// A template that has more lists only those that missed a line.
const MOST_INSTANTIATIONS: usize = 8;

/// `is_change` says that the file has only its changed lines.
pub fn write(page: &mut Page, path: &Path, file: &File, source: &Source, is_change: bool) {
    let lines = file.summary().lines;
    let ran = format!(
        ": {} of {} ran",
        lines.covered,
        counted(lines.count, if is_change { "changed line" } else { "line" })
    );
    let path = printable(path.as_os_str().as_encoded_bytes());
    page.heading(&(end_of(&path, COLUMNS - ran.len()) + &ran));

    let highest = file.lines.values().map(|line| line.count()).max();
    let width = highest.unwrap_or(0).to_string().len().max("count".len());
    let mut row = |number: &str, count: &str, text: &str, colour| {
        page.coloured_line(&format!("{number:>6} | {count:>width$} | {text}"), colour);
    };
    row("line", "count", "", None);
    let room = COLUMNS - width - "123456 |  | ".len();
    let mut remarks = remarks(file);
    let mut previous = None;
    for number in shown_lines(file, source) {
        if previous.replace(number).is_some_and(|p| p + 1 < number) {
            row("...", "", "", None);
        }
        let line = file.lines.get(&number);
        let colour = line.filter(|line| line.count() == 0).map(|_| Colour::Red);
        let no_count = if file.excluded.contains(&number) {
            "-"
        } else {
            ""
        };
        let count = line.map_or(no_count.to_owned(), |&line| count_text(line));
        row(
            &number.to_string(),
            &count,
            &plain(&source.line(number)),
            colour,
        );
        for (column, remark) in remarks.remove(&number).unwrap_or_default() {
            let indent = plain(&source.before(number, column)).width();
            let text = match indent + "^ ".len() + remark.len() <= room {
                true => format!("{:indent$}^ {remark}", ""),
                false => format!("column {column}: {remark}"),
            };
            row("", "", &text, Some(Colour::Yellow));
        }
    }

    let mut templates = file
        .functions
        .iter()
        .filter(|it| it.1.is_template())
        .peekable();
    if templates.peek().is_some() {
        row("line", "calls", "template", None);
    }
    for (start, function) in templates {
        let (calls, all) = (function.calls(), Vec::from_iter(function.labelled()));
        let (name, status) = (function.name(), function.status());
        let name = end_of(&name, room.saturating_sub(status.len() + ": ".len()));
        let text = match &all[..] {
            [(only, _)] => only.clone(),
            _ => format!("{name}: {status}"),
        };
        row(
            &start.line.to_string(),
            &count_text(calls),
            &text,
            (calls.count() == 0).then_some(Colour::Red),
        );
        let mut all = Vec::from_iter(all.iter().filter(|_| all.len() > 1));
        let count = all.len();
        all.retain(|(_, own)| count <= MOST_INSTANTIATIONS || own.missed_lines().count() > 0);
        all.sort_by_key(|(_, own)| own.calls.count() > 0);
        for (label, own) in all.iter().take(MOST_INSTANTIATIONS) {
            let calls = own.calls.count();
            let missed = Vec::from_iter(own.missed_lines().filter(|_| calls > 0));
            let missed = match missed.len() {
                0 => String::new(),
                1 => format!(" missed line {}", missed[0]),
                _ => format!(" missed lines {}", sample(&missed)),
            };
            let label = end_of(label, room.saturating_sub(missed.len() + 2));
            row(
                "",
                &count_text(own.calls),
                &format!("  {label}{missed}"),
                (calls == 0).then_some(Colour::Red),
            );
        }
        if let Some(more @ 1..) = all.len().checked_sub(MOST_INSTANTIATIONS) {
            row(
                "",
                "",
                &format!("  and {more} more that missed lines"),
                None,
            );
        }
    }
}

fn count_text(line: Line) -> String {
    match line.is_unknown() {
        true => "?".to_owned(),
        false => line.count().to_string(),
    }
}

/// What the counts of lines do not show, by line and column.
fn remarks(file: &File) -> BTreeMap<u32, BTreeSet<(u32, String)>> {
    let mut remarks = BTreeMap::<_, BTreeSet<_>>::new();
    let mut add = |at: Position, remark| {
        remarks
            .entry(at.line)
            .or_default()
            .insert((at.column, remark));
    };
    let is_never_compiled = |(_, line): (_, &Line)| line.is_never_compiled;
    for (&number, line) in &file.lines {
        let previous = file.lines.range(..number).next_back();
        let starts = file
            .functions
            .range(Position::new(number, 0)..Position::new(number + 1, 0));
        if line.is_never_compiled
            && (starts.count() > 0 || !previous.is_some_and(is_never_compiled))
        {
            add(Position::new(number, 1), "never compiled".to_owned());
        }
    }
    for (site, branch) in &file.branches {
        if let Some(arm) = file.missed_arm(site, *branch) {
            let inside = if site.in_macros.is_empty() {
                ""
            } else {
                "has a condition that was "
            };
            add(site.span.start, format!("{inside}never {arm}"));
        }
    }
    for (site, decision) in &file.decisions {
        let tally = decision.tally();
        if tally.covered < tally.count && !decision.vectors.is_empty() {
            let conditions = counted(tally.count, "condition");
            add(
                site.span.start,
                format!("MC/DC: {} of {conditions}", tally.covered),
            );
        }
    }
    remarks
}

/// The counted code with its signatures, without what lies between.
fn shown_lines(file: &File, source: &Source) -> BTreeSet<u32> {
    let mut shown = BTreeSet::new();
    for &number in file.lines.keys() {
        match shown.last() {
            Some(&last) if number - last <= SHORT_GAP + 1 => shown.extend(last..number),
            _ => {
                let before = (1..number).rev().take(LEAD_IN);
                shown.extend(before.take_while(|&at| !source.line(at).trim().is_empty()));
            }
        }
        shown.insert(number);
    }
    shown
}

#[cfg(test)]
mod tests {
    use gpupgo_format::coverage::Text;

    use super::*;
    use crate::side::Side;

    #[test]
    fn a_listing_has_exact_counts_and_signatures_but_no_other_code() {
        let other = "other();\n".repeat(SHORT_GAP as usize);
        let text = format!("\u{feff}void a()\r\n{{\r\n\t}}\n{other}\nvoid b() {{}}\n\n{other}");
        let mut file = File::default();
        for (line, count) in [(2, 12_345_678_901), (3, 1), (11, 0)] {
            file.lines.entry(line).or_default().add(&Side::Host, count);
        }
        let expected = [
            "a.hip: 2 of 3 lines ran",
            "  line |       count |",
            "     1 |             | void a()",
            "     2 | 12345678901 | {",
            "     3 |           1 |     }",
            "   ... |             |",
            "    11 |           0 | void b() {}",
        ];
        let mut page = Page::new(false);
        write(
            &mut page,
            "a.hip".as_ref(),
            &file,
            &Source(Text::new(text.into())),
            false,
        );
        assert_eq!(page.finish().lines().collect::<Vec<_>>(), expected);
    }
}
