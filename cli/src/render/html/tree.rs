//! The table of directories and files, the least covered first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use maud::{Markup, html};

use super::widgets::{PAGE, number, share, table};
use super::{Site, page_name};
use crate::model::coverage::{File, Summary, Tally};
use crate::render::path_from;

/// The tree starts open as deep as it can with no more rows than this.
const FEW_ROWS: usize = 40;

struct Row<'a> {
    path: &'a Path,
    name: String,
    depth: usize,
    is_file: bool,
    summary: Summary,
}

pub fn files(site: &Site) -> Markup {
    let files = site.report.coverage.files.iter();
    let files = Vec::from_iter(files.map(|(path, file)| (&**path, file)));
    let used = columns(&site.total).map(|(_, tally)| tally.count > 0);
    let own_columns = |summary| {
        let all = columns(summary).into_iter().zip(used);
        all.filter_map(|(column, is_used)| is_used.then_some(column))
    };
    let mut headings = vec!["File", "#Missed lines"];
    headings.extend(own_columns(&site.total).map(|it| it.0));
    let rows = rows(site.root, &files, 0);
    let mut depths = Vec::from_iter(rows.iter().map(|row| row.depth));
    depths.sort();
    let first_closed = depths.get(FEW_ROWS).map_or(usize::MAX, |&it| it.max(1));
    table(
        "files",
        &headings,
        html! {
            @for (index, row) in rows.iter().enumerate() {
                tr data-depth=(row.depth) data-path=(path_from(site.root, row.path))
                    hidden[index >= PAGE || row.depth >= first_closed]
                {
                    td.name style={ "--depth:" (row.depth) } {
                        @if row.is_file {
                            a href={ (page_name(row.path)) ".html" } { (row.name) }
                        } @else {
                            button.folder aria-expanded=(row.depth + 1 < first_closed) { (row.name) "/" }
                        }
                    }
                    (number(Some(row.summary.lines.missed())))
                    @for (_, tally) in own_columns(&row.summary) { (share(tally)) }
                }
            }
        },
    )
}

fn columns(summary: &Summary) -> [(&'static str, Tally); 5] {
    [
        ("#Device lines", summary.device_lines),
        ("#Host lines", summary.host_lines),
        ("#Functions", summary.functions),
        ("#Branches", summary.branches),
        ("#MC/DC", summary.mcdc),
    ]
}

/// Those for what is in `directory`. A directory that holds only another shares its row.
fn rows<'a>(directory: &Path, files: &[(&'a Path, &File)], depth: usize) -> Vec<Row<'a>> {
    let mut entries = BTreeMap::<Option<&OsStr>, Vec<_>>::new();
    for &(path, file) in files {
        let name = path.iter().nth(directory.iter().count());
        entries.entry(name).or_default().push((path, file));
    }
    let mut entries = Vec::from_iter(entries.into_values().map(|inside| {
        let first = inside[0].0;
        let holds_all = |it: &&Path| inside.iter().all(|(path, _)| path.starts_with(it));
        let own = first.ancestors().skip(1).find(holds_all);
        let own = own.filter(|it| it.iter().count() > directory.iter().count());
        let row = Row {
            path: own.unwrap_or(first),
            name: path_from(directory, own.unwrap_or(first)),
            depth,
            is_file: own.is_none(),
            summary: Summary::of(inside.iter().map(|it| it.1)),
        };
        let below = own.map(|own| rows(own, &inside, depth + 1));
        (row, below.unwrap_or_default())
    }));
    entries.sort_by_key(|(row, _)| {
        // A line that only the host ran must not move a kernel's file down.
        let Summary {
            lines,
            device_lines,
            ..
        } = row.summary;
        let share = |it: Tally| {
            (1_000_000 * it.covered)
                .checked_div(it.count)
                .unwrap_or(usize::MAX)
        };
        (
            share(lines).min(share(device_lines)),
            Reverse(lines.missed()),
        )
    });
    let all = entries
        .into_iter()
        .flat_map(|(row, below)| [row].into_iter().chain(below));
    all.collect()
}
