//! The list of files that instrumented processes have used, so that a report can find them.
//!
//! It is a directory, to which processes on many machines can add with no lock. Each file in it is
//! a header and some absolute paths, each ended by a NUL, and is named by the hash of all that. A
//! file whose name ends in `.module` is GPU code that was loaded from memory, named likewise. A
//! directory whose name ends in `.sources` holds files that were compiled from memory, under the
//! names that they were given, and is named by the hash of those names and their contents.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::names::name_ref;

/// The list's name in a directory of profiles.
pub const DIRECTORY: &str = ".binaries";

/// The environment variable that tells the runtime where the list is.
pub const VARIABLE: &str = "GPUPGO_BINARIES";

const HEADER: &[u8] = b"gpupgo binaries 1\0";
const MODULE_ENDING: &str = "module";
const SOURCES_ENDING: &str = "sources";

#[derive(Default)]
pub struct List {
    /// Each file, and when it was first listed.
    pub used: BTreeMap<PathBuf, SystemTime>,
    /// The list's own copies of modules.
    pub modules: BTreeSet<PathBuf>,
    /// Where the list's own copies of sources are, by their [`source_key`].
    pub sources: BTreeMap<PathBuf, PathBuf>,
}

pub fn add(list: &Path, paths: &BTreeSet<PathBuf>) -> io::Result<()> {
    let mut contents = HEADER.to_vec();
    for path in paths {
        contents.extend(path.as_os_str().as_bytes());
        contents.push(0);
    }
    match paths.is_empty() {
        true => Ok(()),
        false => write(list, "", &contents),
    }
}

pub fn add_module(list: &Path, code: &[u8]) -> io::Result<()> {
    write(list, MODULE_ENDING, code)
}

/// Returns the directory that holds the files. Their names are relative, with no `..`.
pub fn add_sources(list: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) -> io::Result<PathBuf> {
    let parts = (files.iter()).flat_map(|(name, text)| [name.as_os_str().as_bytes(), text]);
    let hashes = Vec::from_iter(parts.flat_map(|part| name_ref(part).to_le_bytes()));
    let directory = named_by_hash(list, SOURCES_ENDING, &hashes);
    for (name, text) in files {
        write_once(&directory.join(name), text)?;
    }
    Ok(directory)
}

/// If `path` is that of a source in some list: its directory's name there, and then its own.
pub fn source_key(path: &Path) -> Option<&Path> {
    let is_store = |it: &&Path| {
        it.extension()
            .is_some_and(|ending| ending == SOURCES_ENDING)
            && it.file_stem().is_some_and(|hash| hash.len() == 16)
    };
    let store = path.ancestors().skip(1).filter(is_store).last()?;
    path.strip_prefix(store.parent()?).ok()
}

fn named_by_hash(list: &Path, ending: &str, contents: &[u8]) -> PathBuf {
    let name = format!("{:016x}", name_ref(contents));
    list.join(name).with_extension(ending)
}

fn write(list: &Path, ending: &str, contents: &[u8]) -> io::Result<()> {
    write_once(&named_by_hash(list, ending, contents), contents)
}

fn write_once(file: &Path, contents: &[u8]) -> io::Result<()> {
    let is_whole = |file: fs::Metadata| file.len() == contents.len() as u64;
    if file.metadata().is_ok_and(is_whole) {
        return Ok(());
    }
    fs::create_dir_all(file.with_file_name(""))?;
    // Whoever else writes this file writes the same bytes, so it is not emptied first.
    let mut options = fs::File::options();
    let mut file = options
        .create(true)
        .write(true)
        .truncate(false)
        .open(file)?;
    io::Write::write_all(&mut file, contents)
}

impl List {
    /// The sum of the lists in these directories of profiles. One that is not there is empty.
    pub fn read(directories: &[PathBuf]) -> io::Result<Self> {
        let mut sum = Self::default();
        let lists = directories.iter().map(|path| path.join(DIRECTORY));
        for list in lists.filter(|list| list.is_dir()) {
            let named = |cause| io::Error::other(format!("{}: {cause}", list.display()));
            for entry in fs::read_dir(&list).map_err(named)? {
                (entry.and_then(|entry| sum.add_file(entry.path()))).map_err(named)?;
            }
        }
        Ok(sum)
    }

    fn add_file(&mut self, file: PathBuf) -> io::Result<()> {
        if file.is_dir() {
            return fs::read_dir(file)?.try_for_each(|entry| self.add_file(entry?.path()));
        }
        if let Some(key) = source_key(&file) {
            self.sources.entry(key.to_owned()).or_insert(file);
            return Ok(());
        }
        if file.extension().is_some_and(|it| it == MODULE_ENDING) {
            self.modules.insert(file);
            return Ok(());
        }
        let (contents, written) = (fs::read(&file)?, file.metadata()?.modified()?);
        let listed = contents.strip_prefix(HEADER).unwrap_or_default();
        let ended = listed.split_inclusive(|&byte| byte == 0);
        for path in ended.filter_map(|path| path.strip_suffix(b"\0")) {
            let first = self.used.entry(OsStr::from_bytes(path).into());
            first
                .and_modify(|first| *first = written.min(*first))
                .or_insert(written);
        }
        Ok(())
    }

    /// Adds it to the list in a directory of profiles.
    pub fn copy_to(&self, directory: &Path) -> io::Result<()> {
        let list = directory.join(DIRECTORY);
        add(&list, &self.used.keys().cloned().collect())?;
        for (key, source) in &self.sources {
            write_once(&list.join(key), &fs::read(source)?)?;
        }
        (self.modules.iter()).try_for_each(|module| add_module(&list, &fs::read(module)?))
    }
}
