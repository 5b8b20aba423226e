//! Which source files are reported, and by what paths.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use gpupgo_format::binaries::source_key;
use regex_lite::Regex;

pub struct Paths<'a> {
    pub ignored: &'a [Regex],
    /// If there are any, a file must match one.
    pub included: &'a [Regex],
    /// Where sources were compiled, and where they are now.
    pub equivalences: &'a [(PathBuf, PathBuf)],
    /// Where the copies of sources that were compiled from memory are, by their key.
    pub stored: &'a BTreeMap<PathBuf, PathBuf>,
}

impl Paths<'_> {
    /// Where a file that the compiler knew by this path is now, if it has moved.
    pub fn moved(&self, compiled: &Path) -> Option<PathBuf> {
        self.equivalences.iter().find_map(|(from, to)| {
            let rest = compiled.strip_prefix(tidied(from)).ok()?;
            Some(tidied(&to.join(rest)))
        })
    }

    /// For a source that was compiled from memory: the name that it was given, and where its copy
    /// is. Of several with one name, each has its hash before that.
    pub fn given_name(&self, compiled: &Path) -> Option<(PathBuf, PathBuf)> {
        let (key, copy) = self.stored.get_key_value(source_key(compiled)?)?;
        let name = key.iter().skip(1);
        let is_namesake = |other: &PathBuf| other != key && other.iter().skip(1).eq(name.clone());
        let hash = Path::new(key.iter().next()?).file_stem();
        let hash = hash.filter(|_| self.stored.keys().any(is_namesake));
        Some((
            hash.into_iter().chain(name).collect(),
            tidied(&std::path::absolute(copy).ok()?),
        ))
    }

    /// `names` are the file's paths as it was compiled, and as it is now.
    pub fn ignores(&self, names: [&Path; 2]) -> bool {
        let names = names.map(Path::to_string_lossy);
        let matches = |regex: &Regex| names.iter().any(|name| regex.is_match(name));
        self.ignored.iter().any(matches)
            || !self.included.is_empty() && !self.included.iter().any(matches)
    }

    pub fn has_filters(&self) -> bool {
        !self.ignored.is_empty() || !self.included.is_empty()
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
