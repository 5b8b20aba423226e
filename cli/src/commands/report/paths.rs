//! Which source files are reported, and by what paths.

use std::path::{Component, Path, PathBuf};

use regex_lite::Regex;

#[derive(clap::Args)]
pub struct Paths {
    /// Leave out the source files whose paths match
    #[arg(long = "ignore-filename-regex", value_name = "REGEX", value_parser = Regex::new)]
    ignored: Vec<Regex>,
    /// Look in TO for the sources that were compiled in FROM
    #[arg(long = "path-equivalence", value_name = "FROM,TO", value_parser = equivalence)]
    equivalences: Vec<(PathBuf, PathBuf)>,
}

fn equivalence(word: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (from, to) = word.split_once(',').ok_or("expected FROM,TO")?;
    let to = std::path::absolute(to).or(Err("expected a path after the comma"))?;
    Ok((tidied(from.as_ref()), to))
}

impl Paths {
    /// Where a file that the compiler knew by this path is now, unless it is left out.
    pub fn shown(&self, compiled: &Path) -> Option<PathBuf> {
        let compiled = tidied(compiled);
        let mut equivalences = self.equivalences.iter();
        let moved = equivalences.find_map(|(from, to)| {
            let rest = compiled.strip_prefix(from).ok()?;
            Some(tidied(&to.join(rest)))
        });
        let is_ignored = [Some(&compiled), moved.as_ref()]
            .into_iter()
            .flatten()
            .any(|path| (self.ignored.iter()).any(|regex| regex.is_match(&path.to_string_lossy())));
        (!is_ignored).then(|| moved.unwrap_or(compiled))
    }

    pub fn ignores_any(&self) -> bool {
        !self.ignored.is_empty()
    }
}

/// Without `.` and `..`, so that a file has one path, unless a link gives `..` another meaning.
fn tidied(path: &Path) -> PathBuf {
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

/// The deepest directory that holds all of `files`.
pub fn common_directory<'a>(mut files: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let first = files.next().and_then(|file| file.parent());
    files.fold(first.unwrap_or(Path::new("")), |common, file| {
        let mut ancestors = common.ancestors();
        (ancestors.find(|ancestor| file.starts_with(ancestor))).unwrap_or(Path::new(""))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_moved_by_whole_parts_and_ignored_under_either_name() {
        let paths = Paths {
            ignored: vec![Regex::new("^/old/tests|^/new/third").unwrap()],
            equivalences: ["/old/k.hip,/cuda/k.cu", "/old/,/new"]
                .map(|word| equivalence(word).unwrap())
                .into(),
        };
        for (compiled, shown) in [
            ("/old/k.hip", Some("/cuda/k.cu")),
            ("/old/tests/../a.h", Some("/new/a.h")),
            ("/older/a.h", Some("/older/a.h")),
            ("/old/tests/a.h", None),
            ("/old/third/a.h", None),
        ] {
            let found = paths.shown(compiled.as_ref());
            assert_eq!(found.as_deref().and_then(Path::to_str), shown);
        }
    }
}
