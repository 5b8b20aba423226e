//! The lines that a change adds or edits, from git or from a diff.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::source_tree::{is_build_directory, is_source};
use super::unified_diff::{self, Added};
use crate::toolchain::git;

#[derive(Default)]
pub struct Changes {
    /// "changed since main".
    pub description: String,
    /// By real path.
    lines: BTreeMap<PathBuf, BTreeSet<u32>>,
    /// The files that git does not track, and that were not compared. All their lines are new.
    untracked: BTreeSet<PathBuf>,
}

impl Changes {
    /// A name of both a revision and a file, as `main` often is, means the revision.
    pub fn read(given: &Path) -> Result<Self> {
        let is_revision = || git::base(".".as_ref(), given.as_os_str()).is_some();
        let changes = match given.exists() && !given.is_dir() && !is_revision() {
            true => Self::in_diff(given),
            false => Self::since(given),
        };
        changes.with_context(|| format!("cannot use --diff {}", given.display()))
    }

    pub fn source_files(&self) -> Vec<PathBuf> {
        self.lines
            .keys()
            .filter(|it| is_source(it))
            .cloned()
            .collect()
    }

    /// Tells whether each line of a file has changed.
    pub fn of(&self, file: &Path) -> impl Fn(u32) -> bool + use<'_> {
        let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let (is_new, lines) = (self.untracked.contains(&real), self.lines.get(&real));
        move |number| is_new || lines.is_some_and(|it| it.contains(&number))
    }

    /// For a diff only LF ends a line, and for the compiler a CR by itself does too.
    fn add(&mut self, file: PathBuf, added: &Added) {
        let (bytes, mut first) = (fs_err::read(&file).unwrap_or_default(), 1);
        let own = self.lines.entry(file).or_default();
        for (number, line) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let next = first + 1 + memchr::memchr_iter(b'\r', line).count() as u32;
            own.extend((first..next).filter(|_| added.contains_key(&number)));
            first = next;
        }
    }

    fn since(revision: &Path) -> Result<Self> {
        let top = git::top_directory()
            .context("there is no such file, and the current directory is in no git repository")?;
        let base = git::base(&top, revision.as_os_str()).context(
            "it is neither a file nor a single revision; a shallow clone may have to fetch it first",
        )?;
        let untracked = git::untracked(&top)?;
        let is_built = |file: &Path| {
            file.ancestors()
                .skip(1)
                .any(|it| is_build_directory(&top.join(it)))
        };
        let untracked = untracked.iter().filter(|file| !is_built(file));
        let (compared, others): (Vec<_>, Vec<_>) = untracked.partition(|file| is_source(file));
        let mut changes = Self {
            description: format!("changed since {}", revision.display()),
            untracked: others.iter().map(|file| top.join(file)).collect(),
            ..Self::default()
        };
        for (path, added) in unified_diff::read(&git::diff(&top, &base, &compared)?)? {
            // A link's line is its target's name.
            let file = top.join(path.strip_prefix("b")?);
            if !file.is_symlink() {
                changes.add(file, &added);
            }
        }
        Ok(changes)
    }

    fn in_diff(diff: &Path) -> Result<Self> {
        let mut changes = Self {
            description: format!("changed by {}", diff.display()),
            ..Self::default()
        };
        let (here, contents) = (std::env::current_dir()?, fs_err::read(diff)?);
        for (path, added) in unified_diff::read(&contents)? {
            // As `patch -p1` and `patch -p0` would, from here or a directory above.
            let names = [PathBuf::from_iter(path.iter().skip(1)), path.clone()];
            let places = here
                .ancestors()
                .flat_map(|it| names.iter().map(|name| it.join(name)));
            match places
                .filter(|it| it.is_file())
                .find(|it| holds(it, &added))
            {
                Some(file) => changes.add(file.canonicalize()?, &added),
                None => ensure!(
                    !is_source(&path),
                    "no file here has the lines that it adds to {}; run in the project's \
                     directory, with the diff applied",
                    path.display(),
                ),
            }
        }
        Ok(changes)
    }
}

fn holds(file: &Path, added: &Added) -> bool {
    let bytes = fs_err::read(file).unwrap_or_default();
    let lines = BTreeMap::from_iter((1..).zip(bytes.split(|&byte| byte == b'\n')));
    let is_there = |(number, line): (&u32, &&[u8])| {
        (lines.get(number)).is_some_and(|it| it.trim_ascii() == line.trim_ascii())
    };
    added.iter().all(is_there)
}
