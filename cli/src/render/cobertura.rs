//! The report as Cobertura's XML, which GitLab, Jenkins and Azure read. `maud` escapes the text.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use maud::{Markup, html};

use super::{common_directory, path_from};
use crate::model::Report;
use crate::model::coverage::{File, Summary, Tally};
use crate::model::source::printable;

/// Readers look for files from the top of the `project`, so those in it are named from there.
pub fn write(report: &Report, project: &Path, out: &mut dyn Write) -> io::Result<()> {
    let files = report.coverage.files.iter().map(|(path, file)| {
        let path = report.copies.get(path).unwrap_or(path);
        let real = path
            .canonicalize()
            .ok()
            .filter(|_| !path.starts_with(project));
        (
            real.filter(|it| it.starts_with(project))
                .unwrap_or_else(|| path.clone()),
            file,
        )
    });
    let files = Vec::from_iter(files);
    let root = match files.iter().any(|it| it.0.starts_with(project)) {
        true => project,
        false => common_directory(files.iter().map(|it| &it.0)),
    };
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for (path, file) in &files {
        let name = path_from(root, path.parent().unwrap_or(path)).replace('/', ".");
        packages
            .entry(name)
            .or_default()
            .push((path_from(root, path), *file));
    }
    let total = report.coverage.summary();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let document = html! {
        coverage line-rate=(rate(total.lines)) branch-rate=(rate(total.branches))
            lines-covered=(total.lines.covered) lines-valid=(total.lines.count)
            branches-covered=(total.branches.covered) branches-valid=(total.branches.count)
            complexity="0" version={ "gpupgo " (env!("CARGO_PKG_VERSION")) } timestamp=(now.as_secs())
        {
            sources { source { (path_from("".as_ref(), root)) } }
            packages {
                @for (name, files) in &packages {
                    @let own = Summary::of(files.iter().map(|it| it.1));
                    package name=(if name.is_empty() { "." } else { name })
                        line-rate=(rate(own.lines)) branch-rate=(rate(own.branches)) complexity="0"
                    {
                        classes { @for (path, file) in files { "\n" (class(path, file)) } }
                    }
                }
            }
        }
    };
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}",
        document.0
    )
}

fn class(path: &str, file: &File) -> Markup {
    let own = file.summary();
    let mut branches = BTreeMap::<_, Vec<_>>::new();
    for (site, branch) in &file.branches {
        // A condition's own line may have no count, as inside a macro's arguments.
        let before = file.lines.range(..=site.span.start.line).next_back();
        if let Some((&number, _)) = before.or(file.lines.first_key_value()) {
            let taken = branch.0.iter().flatten().map(|&count| count > 0);
            branches.entry(number).or_default().extend(taken);
        }
    }
    html! {
        class name=(path) filename=(path)
            line-rate=(rate(own.lines)) branch-rate=(rate(own.branches)) complexity="0"
        {
            methods {
                @for (start, function) in &file.functions {
                    @let calls = function.calls().count();
                    @let ran = u8::from(calls > 0);
                    method name=(printable(function.name())) signature={ "line " (start.line) }
                        line-rate=(ran) branch-rate=(ran) complexity="0"
                    {
                        lines {
                            @if let Some((number, line)) = file.lines.range(start.line..).next() {
                                line number=(number) hits=(line.count()) {}
                            }
                        }
                    }
                }
            }
            lines {
                @for (number, line) in &file.lines {
                    @let arms = branches.remove(number).map(Tally::from_iter);
                    line number=(number) hits=(line.count()) branch=(arms.is_some())
                        condition-coverage=[arms.map(condition_coverage)] {}
                }
            }
        }
    }
}

fn condition_coverage(Tally { covered, count }: Tally) -> String {
    format!("{}% ({covered}/{count})", 100 * covered / count.max(1))
}

/// Rounded down, so that 1 means all.
fn rate(tally: Tally) -> f64 {
    let parts = (1_000_000 * tally.covered).checked_div(tally.count);
    parts.map_or(1.0, |parts| parts as f64 / 1e6)
}
