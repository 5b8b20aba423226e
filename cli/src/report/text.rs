//! The report as plain text.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Counts;
use super::functions::Function;
use super::lines::SourceFile;
use crate::message::counted;
use crate::side::Architecture;

/// Counts start at a function's brace. This many lines before it may be its signature.
const LEAD_IN: usize = 4;

/// A gap of up to this many lines between counted ones is shown rather than cut.
const SHORT_GAP: usize = 6;

pub fn render(report: &[(&Architecture, Counts)]) -> String {
    let mut blocks = Vec::new();
    for (architecture, counts) in report {
        match counts {
            Counts::Lines(files) => blocks.extend(files.iter().map(|f| listing(architecture, f))),
            Counts::Functions(functions) => blocks.push(function_table(architecture, functions)),
        }
    }
    blocks.join("\n")
}

fn listing(architecture: &Architecture, file: &SourceFile) -> String {
    let source: Vec<_> = file.text.trim_start_matches('\u{feff}').lines().collect();
    let ran = file.lines_run();
    let lines = counted(file.counts.len(), "line");
    let mut out = format!(
        "{architecture}: {}: {ran} of {lines} ran\n",
        file.path.display()
    );

    let width = column_width("lanes", file.counts.values().copied());
    let mut row = |number: &str, count: &str, text: &str| {
        out += format!("{number:>6} | {count:>width$} | {text}").trim_end();
        out.push('\n');
    };
    row("line", "lanes", "");
    let mut previous = None;
    for number in shown_lines(file, &source) {
        if previous
            .replace(number)
            .is_some_and(|previous| previous + 1 < number)
        {
            row("...", "", "");
        }
        let count = file
            .counts
            .get(&number)
            .map(u64::to_string)
            .unwrap_or_default();
        row(&number.to_string(), &count, line(&source, number));
    }
    out
}

fn line<'a>(source: &[&'a str], number: usize) -> &'a str {
    source.get(number.wrapping_sub(1)).unwrap_or(&"")
}

/// The GPU code with its signatures, without the host code around it.
fn shown_lines(file: &SourceFile, source: &[&str]) -> BTreeSet<usize> {
    let mut shown = BTreeSet::new();
    for &number in file.counts.keys() {
        match shown.last() {
            Some(&last) if number - last <= SHORT_GAP + 1 => shown.extend(last..number),
            _ => {
                let before = (1..number).rev().take(LEAD_IN);
                shown.extend(before.take_while(|&at| !line(source, at).trim().is_empty()));
            }
        }
        shown.insert(number);
    }
    shown
}

fn function_table(architecture: &Architecture, functions: &[Function]) -> String {
    let mut functions: Vec<_> = functions.iter().collect();
    functions.sort_by_key(|function| (Reverse(function.highest_count()), &function.name));
    let ran = functions.iter().filter(|function| function.ran()).count();
    let width = column_width("highest", functions.iter().map(|f| f.highest_count()));

    let mut out = format!(
        "{architecture}: {ran} of {} ran\n",
        counted(functions.len(), "function")
    );
    out += &format!("{:>width$} | function: counters\n", "highest");
    for function in functions {
        let counters: Vec<_> = function.counters.iter().map(u64::to_string).collect();
        let (highest, name) = (function.highest_count(), &function.name);
        out += &format!("{highest:>width$} | {name}: {}\n", counters.join(" "));
    }
    out
}

fn column_width(heading: &str, counts: impl Iterator<Item = u64>) -> usize {
    counts
        .max()
        .unwrap_or(0)
        .to_string()
        .len()
        .max(heading.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_has_exact_counts_and_signatures_but_no_host_code() {
        let host = "host();\n".repeat(SHORT_GAP);
        let file = SourceFile {
            path: "a.hip".into(),
            text: format!("\u{feff}void a()\r\n{{\r\n}}\n{host}\nvoid b() {{}}\n\n{host}"),
            counts: [(2, 12_345_678_901), (3, 1), (11, 0)].into(),
        };
        let expected = [
            "gfx942: a.hip: 2 of 3 lines ran",
            "  line |       lanes |",
            "     1 |             | void a()",
            "     2 | 12345678901 | {",
            "     3 |           1 | }",
            "   ... |             |",
            "    11 |           0 | void b() {}",
        ];
        let listing = listing(&Architecture::parse("gfx942").unwrap(), &file);
        assert_eq!(listing.lines().collect::<Vec<_>>(), expected);
    }
}
