//! The list of files that instrumented processes have used, so that a report can find them.
//!
//! It is a directory, to which processes on many machines can add with no lock. Each file in it is
//! a header and some absolute paths, each ended by a NUL, and is named by the hash of all that. A
//! file whose name ends in `.module` is GPU code that was loaded from memory, named likewise.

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

#[derive(Default)]
pub struct List {
    /// Each file, and when it was first listed.
    pub used: BTreeMap<PathBuf, SystemTime>,
    /// The list's own copies of modules.
    pub modules: BTreeSet<PathBuf>,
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

fn write(list: &Path, ending: &str, contents: &[u8]) -> io::Result<()> {
    let name = format!("{:016x}", name_ref(contents));
    let file = list.join(name).with_extension(ending);
    let is_whole = |file: fs::Metadata| file.len() == contents.len() as u64;
    if file.metadata().is_ok_and(is_whole) {
        return Ok(());
    }
    fs::create_dir_all(list)?;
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
        (self.modules.iter()).try_for_each(|module| add_module(&list, &fs::read(module)?))
    }
}
