//! Which source files are reported, and by what paths.

use std::path::{Component, Path, PathBuf};

use regex_lite::Regex;

pub struct Paths<'a> {
    pub ignored: &'a [Regex],
    /// Where sources were compiled, and where they are now.
    pub equivalences: &'a [(PathBuf, PathBuf)],
}

impl Paths<'_> {
    /// Where a file that the compiler knew by this path is now, if it has moved.
    pub fn moved(&self, compiled: &Path) -> Option<PathBuf> {
        self.equivalences.iter().find_map(|(from, to)| {
            let rest = compiled.strip_prefix(tidied(from)).ok()?;
            Some(tidied(&to.join(rest)))
        })
    }

    pub fn ignores(&self, path: &Path) -> bool {
        (self.ignored.iter()).any(|regex| regex.is_match(&path.to_string_lossy()))
    }
}

/// Without `.` and `..`, so that a file has one path, unless a link gives `..` another meaning.
pub fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() && !tidy.is_symlink() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
