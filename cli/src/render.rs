//! The report's formats. Each writes the model, and works nothing out from binaries or profiles.

pub mod cobertura;
pub mod html;
pub mod json;
pub mod lcov;
pub mod markdown;
pub mod text;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::message::counted;
use crate::model::Report;
use crate::model::coverage::{File, Summary, Tally};
use crate::model::source::printable;

/// The deepest directory that holds all of `files`.
fn common_directory<'a>(mut files: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let first = files.next().and_then(|file| file.parent());
    files.fold(first.unwrap_or(Path::new("")), |common, file| {
        let mut ancestors = common.ancestors();
        (ancestors.find(|ancestor| file.starts_with(ancestor))).unwrap_or(Path::new(""))
    })
}

/// Whole, if it is not in `root`.
fn path_from(root: &Path, path: &Path) -> String {
    let short = path.strip_prefix(root).unwrap_or(path);
    printable(short.as_os_str().as_encoded_bytes())
}

/// The files with lines that did not run, those with the most first.
fn missed_files(report: &Report) -> Vec<(&Path, &File, Tally)> {
    let files = report.coverage.files.iter();
    let files = files.map(|(path, file)| (&**path, file, file.summary().lines));
    let mut files = Vec::from_iter(files.filter(|it| it.2.missed() > 0));
    files.sort_by_key(|it| Reverse(it.2.missed()));
    files
}

/// "12 lines did not run, 9 of them never compiled, and the count of 1 line is unknown".
fn missed_sentence(total: &Summary) -> String {
    let idle = total.lines.missed() - total.unknown;
    let mut sentence = format!("{} did not run", counted(idle, "line"));
    if total.never_compiled > 0 {
        sentence += &format!(", {} of them never compiled", total.never_compiled);
    }
    let unknown = counted(total.unknown, "line");
    match (idle, total.unknown) {
        (_, 0) => sentence,
        (0, _) => format!("The count of {unknown} is unknown"),
        _ => format!("{sentence}, and the count of {unknown} is unknown"),
    }
}

/// "3, 7-12": the lines that did not run, as far as they fit in about `width` characters.
fn ranges(file: &File, width: usize) -> String {
    let mut text = String::new();
    for run in file.missed() {
        let separator = if text.is_empty() { "" } else { ", " };
        let next = match run.start() == run.end() {
            true => format!("{separator}{}", run.start()),
            false => format!("{separator}{}-{}", run.start(), run.end()),
        };
        if text.len() + next.len() > width {
            return text + ", ...";
        }
        text += &next;
    }
    text
}
