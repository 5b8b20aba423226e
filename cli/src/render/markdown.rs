//! The report as Markdown, for a CI job's summary or a comment on a pull request.

use std::io::{self, Write};
use std::path::Path;

use super::{common_directory, missed_files, path_from, ranges};
use crate::message::counted;
use crate::model::Report;
use crate::model::coverage::{File, Tally};
use crate::model::source::printable;

// With these the report stays within the 65,536 characters of a comment on GitHub.
const MOST_FILES: usize = 50;
const LONGEST_RANGES: usize = 150;
const MOST_SOURCE_LINES: usize = 150;
const LONGEST_SOURCE_LINE: usize = 160;

/// `failures` are those of the gates.
pub fn write(report: &Report, failures: &[String], out: &mut dyn Write) -> io::Result<()> {
    let total = report.coverage.summary();
    let title = match &report.change {
        Some(change) => format!("the lines {change}"),
        None => report.title(),
    };
    writeln!(out, "## Coverage of {}\n", escaped(&title))?;
    for failure in failures {
        writeln!(out, "**Failed:** {}.\n", escaped(failure))?;
    }
    if total.lines.count == 0 {
        return writeln!(out, "There is no line of code to cover.");
    }
    writeln!(out, "| | Covered | Total | Share |\n|---|--:|--:|--:|")?;
    for (name, tally) in total.figures() {
        let (Tally { covered, count }, share) = (tally, tally.percent_text());
        writeln!(out, "| {name} | {covered} | {count} | {share} |")?;
    }

    let (files, root) = (
        missed_files(report),
        common_directory(report.sources.keys()),
    );
    if files.is_empty() {
        return writeln!(out, "\nEvery line ran.");
    }
    writeln!(out, "\n{}.\n", super::missed_sentence(&total))?;
    writeln!(
        out,
        "| File | Missed | Lines ran | Missed lines |\n|---|--:|--:|---|"
    )?;
    for &(path, file, lines) in files.iter().take(MOST_FILES) {
        let (path, ranges) = (
            escaped(&path_from(root, path)),
            ranges(file, LONGEST_RANGES),
        );
        writeln!(
            out,
            "| {path} | {} | {} | {ranges} |",
            lines.missed(),
            lines.percent_text()
        )?;
    }
    if let Some(more @ 1..) = files.len().checked_sub(MOST_FILES) {
        writeln!(
            out,
            "\nLines were missed in {}.",
            counted(more, "more file")
        )?;
    }
    if total.lines.missed() <= MOST_SOURCE_LINES {
        for (path, file, _) in files {
            writeln!(out, "\n### {}\n", escaped(&path_from(root, path)))?;
            write_missed_source(report, path, file, out)?;
        }
    }
    Ok(())
}

/// No line can end the fence, as each starts with its number.
fn write_missed_source(
    report: &Report,
    path: &Path,
    file: &File,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "```text")?;
    for (&number, line) in file.lines.iter().filter(|(_, line)| line.count() == 0) {
        let state = match line {
            _ if line.is_never_compiled => "never compiled",
            _ if line.is_unknown() => "unknown",
            _ => "never ran",
        };
        let text = report.sources[path].line(number);
        writeln!(
            out,
            "{number:>6} | {state:<14} | {text:.LONGEST_SOURCE_LINE$}"
        )?;
    }
    writeln!(out, "```")
}

/// So that it is shown as it is, and is no markup, link or mention.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    let characters = Vec::from_iter(printable(text).chars());
    for (at, &character) in characters.iter().enumerate() {
        let is_letter = |at: usize| characters.get(at).is_some_and(|it| it.is_alphanumeric());
        let is_inside_word = character == '_' && is_letter(at.wrapping_sub(1)) && is_letter(at + 1);
        match character {
            '<' | '>' | '&' | '@' | '#' | ':' => escaped += &format!("&#{};", u32::from(character)),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' if !is_inside_word => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_no_markup() {
        let escaped = super::escaped("_a_b|<i>[x](y)`\n");
        assert_eq!(escaped, r"\_a_b\|&#60;i&#62;\[x\](y)\`␊");
    }
}
