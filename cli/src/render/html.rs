//! The report as a folder of pages that open from disk. `maud` escapes all that goes into them.
//!
//! `index` has the pages about all files, with the `tree` of directories and the tables of `speed`, and `listing` a page for
//! each file, with `notes` between its lines. They are made of `widgets`. What a row opens to is in
//! the file's `details`, which the script loads when it is asked for.

mod details;
mod index;
mod listing;
mod notes;
mod speed;
mod tree;
mod widgets;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use gpupgo_format::names::name_ref;
use maud::{DOCTYPE, Markup, html};

use super::{common_directory, path_from};
use crate::message::progress;
use crate::model::coverage::{File, Summary};
use crate::model::divergence::{self, Summed};
use crate::model::{Place, Report, kernels};

const STYLE: &str = include_str!("html/gpupgo.css");
const SCRIPT: &str = concat!(
    include_str!("html/page.js"),
    include_str!("html/tables.js"),
    include_str!("html/details.js"),
    include_str!("html/source.js"),
);

/// Near the start of every page and file of details. Only a file that has it is replaced or removed.
const MARK: &str = r#"<meta name="generator" content="gpupgo">"#;

/// What every page draws on.
struct Site<'a> {
    report: &'a Report,
    root: &'a Path,
    total: Summary,
    /// The worst first.
    branches: Vec<Summed<'a>>,
    /// Of each line, over all kernels.
    costs: BTreeMap<&'a Place, u128>,
}

pub fn write(report: &Report, folder: &Path) -> Result<()> {
    let site = Site::new(report);
    let pages = [
        ("index.html", index::summary(&site)),
        ("functions.html", index::functions(&site)),
        ("branches.html", index::branches(&site)),
        ("kernels.html", speed::kernels(&site)),
        ("memory.html", speed::memory(&site)),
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
        if path
            .extension()
            .is_some_and(|it| it == "html" || it == "js")
            && is_ours(&path)
        {
            fs_err::remove_file(path)?;
        }
    }

    fs_err::write(folder.join("gpupgo.css"), STYLE)?;
    fs_err::write(folder.join("gpupgo.js"), SCRIPT)?;
    for (name, page) in pages {
        if let Some(page) = page {
            fs_err::write(folder.join(name), page.0)?;
        }
    }
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for branch in &site.branches {
        by_file.entry(&branch.sum.file).or_default().push(branch);
    }
    let mut accesses = BTreeMap::<_, Vec<_>>::new();
    for access in report.memory.iter().filter(|it| it.excess() > 0) {
        accesses.entry(&access.place.file).or_default().push(access);
    }
    let mut costs = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (place, &cost) in &site.costs {
        costs
            .entry(&place.file)
            .or_default()
            .insert(place.line, cost);
    }
    let (uncounted, highest) = (File::default(), listing::highest_count(&site));
    for (path, source) in progress("writing pages", report.sources.iter()) {
        let listing = listing::Listing {
            path,
            source,
            file: report.coverage.files.get(path).unwrap_or(&uncounted),
            waves: by_file.remove(path).unwrap_or_default(),
            accesses: accesses.remove(path).unwrap_or_default(),
            costs: costs.remove(path).unwrap_or_default(),
            tests: report.tests_by_line(path),
            highest,
        };
        let name = page_name(path);
        fs_err::write(folder.join(format!("{name}.html")), listing.page(&site).0)?;
        fs_err::write(
            folder.join(format!("{name}.js")),
            details::script(&name, &listing)?,
        )?;
    }
    eprintln!("gpupgo: wrote {}", folder.join("index.html").display());
    Ok(())
}

fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = fs_err::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok() && memchr::memmem::find(&start, MARK.as_bytes()).is_some()
}

/// Without an ending. Safe in a link and on any file system, whatever the source file is called.
fn page_name(source: &Path) -> String {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let hash = name_ref(source.as_os_str().as_encoded_bytes());
    format!("{name:.60}-{hash:016x}")
}

impl<'a> Site<'a> {
    fn new(report: &'a Report) -> Self {
        Self {
            report,
            root: common_directory(report.sources.keys()),
            total: report.coverage.summary(),
            branches: divergence::by_branch(&report.divergence),
            costs: kernels::by_line(&report.kernels),
        }
    }

    /// The start of a line. Its file's page has all of it.
    fn excerpt(&self, path: &Path, line: u32) -> String {
        const LONGEST: usize = 120;
        let text = self.report.sources[path].line(line);
        match text.trim().char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}…", &text.trim()[..end]),
            None => text.trim().to_owned(),
        }
    }

    fn link(&self, path: &Path, line: u32) -> Markup {
        let short = path_from(self.root, path);
        html! {
            @if self.report.sources.contains_key(path) {
                a href={ (page_name(path)) ".html#L" (line) } { (short) ":" (line) }
            } @else {
                (short) ":" (line)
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
                            @if !self.report.kernels.is_empty() {
                                a href="kernels.html" { "Kernels" }
                            }
                            @if !self.branches.is_empty() {
                                a href="branches.html" { "Divergence" }
                            }
                            @if !self.report.memory.is_empty() {
                                a href="memory.html" { "Memory" }
                            }
                        }
                        @for side in &self.report.sides { span.chip { (side) } }
                        button #theme type="button" { "Light / dark" }
                    }
                    main {
                        h1 { (title) " " small { (subtitle) } }
                        @if let Some(change) = &self.report.change {
                            p.banner { "Every figure is over the lines " (change) ". Other lines have no count." }
                        }
                        (body)
                    }
                }
            }
        }
    }
}
