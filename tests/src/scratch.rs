//! A directory for one test's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use crate::tools;

/// `target/e2e/<name>`, empty at first. It is kept if the test fails.
#[derive(Debug)]
pub struct Scratch {
    dir: PathBuf,
}

impl Scratch {
    /// `name` must be unique among the tests.
    pub fn new(name: &str) -> Self {
        let dir = tools::target_dir().join("e2e").join(name);
        recreate_dir(&dir);
        Self { dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, contents).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the files are kept in {}", self.dir.display());
        } else {
            // What is left behind goes when the test next starts.
            let _ = fs::remove_dir_all(&self.dir);
        }
    }
}

pub(crate) fn recreate_dir(dir: &Path) {
    let emptied = if dir.exists() {
        fs::remove_dir_all(dir)
    } else {
        Ok(())
    };
    emptied
        .and_then(|()| fs::create_dir_all(dir))
        .unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
}

/// Every file under `dir`, at any depth, sorted.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.expect("a directory entry is readable").path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}

pub(crate) fn read_text(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}
