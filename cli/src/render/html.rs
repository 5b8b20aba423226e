//! The report as a folder of pages that open from disk. `maud` escapes all that goes into them.

mod index;
mod listing;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use gpupgo_format::names::name_ref;
use maud::{DOCTYPE, Markup, html};

use super::common_directory;
use crate::model::Report;
use crate::model::coverage::{Instantiation, Summary, Tally};
use crate::model::divergence::Divergence;
use crate::model::source::printable;

const ASSETS: [(&str, &str); 2] = [
    ("gpupgo.css", include_str!("html/gpupgo.css")),
    ("gpupgo.js", include_str!("html/gpupgo.js")),
];

/// Near the start of every page. Only a file that has it is replaced or removed.
const MARK: &str = r#"<meta name="generator" content="gpupgo">"#;

/// What every page draws on.
struct Site<'a> {
    report: &'a Report,
    root: &'a Path,
}

pub fn write(report: &Report, folder: &Path) -> Result<()> {
    let root = common_directory(report.sources.keys());
    let site = Site { report, root };
    let pages = [
        ("index.html", index::summary(&site)),
        ("functions.html", index::functions(&site)),
        ("branches.html", index::branches(&site)),
    ];
    ensure!(
        !folder.is_file(),
        "{} is a file, and an HTML report is a folder; give -o another path",
        folder.display(),
    );
    for path in pages.iter().map(|(name, _)| folder.join(name)) {
        ensure!(
            !path.exists() || is_ours(&path),
            "{} is not from gpupgo, and would be lost; give -o another folder",
            path.display(),
        );
    }
    fs_err::create_dir_all(folder)?;
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "html") && is_ours(&path) {
            fs_err::remove_file(path)?;
        }
    }

    for (name, text) in ASSETS {
        fs_err::write(folder.join(name), text)?;
    }
    for (name, page) in pages {
        if let Some(page) = page {
            fs_err::write(folder.join(name), page.0)?;
        }
    }
    for (path, page) in listing::pages(&site) {
        fs_err::write(folder.join(page_name(path)), page.0)?;
    }
    eprintln!("gpupgo: wrote {}", folder.join("index.html").display());
    Ok(())
}

fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = fs_err::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok() && memchr::memmem::find(&start, MARK.as_bytes()).is_some()
}

/// Safe in a link and on any file system, whatever the source file is called.
fn page_name(source: &Path) -> String {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let hash = name_ref(source.as_os_str().as_encoded_bytes());
    format!("{name:.60}-{hash:016x}.html")
}

impl Site<'_> {
    fn short(&self, path: &Path) -> String {
        let short = path.strip_prefix(self.root).unwrap_or(path);
        printable(short.as_os_str().as_encoded_bytes())
    }

    fn link(&self, path: &Path, line: u32) -> Markup {
        html! {
            @if self.report.sources.contains_key(path) {
                a href={ (page_name(path)) "#L" (line) } { (self.short(path)) ":" (line) }
            } @else {
                (self.short(path)) ":" (line)
            }
        }
    }

    fn page(&self, title: &str, subtitle: &str, body: Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="generator" content="gpupgo";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · gpupgo" }
                    link rel="icon" href="data:,";
                    link rel="stylesheet" href="gpupgo.css";
                    script src="gpupgo.js" {}
                }
                body {
                    header {
                        nav {
                            a.brand href="index.html" { "gpupgo" }
                            a href="index.html" { "Summary" }
                            @if !self.report.coverage.files.is_empty() {
                                a href="functions.html" { "Functions" }
                            }
                            @if !self.report.divergence.is_empty() {
                                a href="branches.html" { "Divergence" }
                            }
                        }
                        @for side in &self.report.sides { span.chip { (side) } }
                        button #theme type="button" { "Light / dark" }
                    }
                    main {
                        h1 { (title) " " small { (subtitle) } }
                        (body)
                    }
                }
            }
        }
    }

    fn function_table<'a>(
        &self,
        functions: impl Iterator<Item = (&'a Path, u32, &'a Instantiation)>,
    ) -> Markup {
        let headings = [
            "Function",
            "Place",
            "#Device calls",
            "#Host calls",
            "#Regions",
        ];
        table(
            &headings,
            html! {
                @for (path, line, function) in functions {
                    tr.missed[function.calls.count() == 0] {
                        (code(&function.name))
                        td { (self.link(path, line)) }
                        (number(function.calls.device))
                        (number(function.calls.host))
                        (share(function.region_tally()))
                    }
                }
            },
        )
    }
}

/// A heading that starts with `#` is of a column of numbers.
fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table.sortable {
                thead { tr {
                    @for heading in headings {
                        th.number[heading.starts_with('#')] scope="col" {
                            button type="button" { (heading.trim_start_matches('#')) }
                        }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

fn tiles(summary: &Summary) -> Markup {
    let [lines, others @ ..] = summary.columns();
    let sides = [
        ("Device lines", summary.device_lines),
        ("Host lines", summary.host_lines),
    ];
    let has_both = sides.iter().all(|(_, tally)| tally.count > 0);
    let sides = sides.into_iter().filter(|_| has_both);
    let figures = [lines].into_iter().chain(sides).chain(others);
    html! {
        div.tiles {
            @for (name, tally) in figures.filter(|(_, tally)| tally.count > 0) {
                div.tile {
                    span { (name) }
                    strong { (tally.percent_text()) }
                    small { (grouped(tally.covered)) " of " (grouped(tally.count)) }
                    (tally_bar(tally))
                }
            }
        }
    }
}

fn bar(share: f64, kind: &str) -> Markup {
    html! { span class={ "bar " (kind) } { i style=(format!("width:{:.1}%", 100.0 * share)) {} } }
}

fn tally_bar(tally: Tally) -> Markup {
    match tally.percent().unwrap_or(0.0) {
        percent @ 90.0.. => bar(percent / 100.0, "good"),
        percent @ 60.0.. => bar(percent / 100.0, "fair"),
        percent => bar(percent / 100.0, "poor"),
    }
}

fn lanes_bar(branch: &Divergence) -> Markup {
    let kind = if branch.diverged > 0 { "fair" } else { "lanes" };
    html! { (branch.active_text()) (bar(branch.active_share(), kind)) }
}

fn share(tally: Tally) -> Markup {
    html! {
        td.number data-value=(tally.percent().unwrap_or(-1.0)) {
            @if tally.count > 0 {
                small { (tally.covered) "/" (tally.count) }
                span.percent { (tally.percent_text()) }
                (tally_bar(tally))
            }
        }
    }
}

fn number(count: Option<impl std::fmt::Display>) -> Markup {
    html! {
        @match count {
            Some(count) => td.number data-value=(count) { (grouped(count)) },
            None => td.number data-value="-1" {},
        }
    }
}

fn code(text: &str) -> Markup {
    let text = printable(text.trim());
    html! { td.code title=(text) { (text) } }
}

/// "1,234,567".
fn grouped(count: impl std::fmt::Display) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_come_in_threes() {
        let numbers = [0, 999, 1000, 123_456, 1_234_567].map(grouped);
        assert_eq!(numbers, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }
}
