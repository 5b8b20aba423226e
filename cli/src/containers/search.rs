//! Decides which files to read: those that were named, or else those that ran.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use gpupgo_format::{binaries, blocks, bundle, fatbin, offload_binary, table};
use object::{Object, ObjectSection, ReadCache};

use super::code_object::{self, CodeObject, Contents, HOST_RECORDS};
use crate::message::{note, sample};
use crate::side::Side;

/// Of kernels that were built with the plugin and the right flags.
pub const UNCOUNTED: &str = "have no counters. Unless -fprofile-list left them out, they are in \
    system headers, which clang does not count, and which CMake makes of an imported target's. \
    Include them with -I and not -isystem, or add --no-system-header-prefix=PREFIX for \
    `#include <PREFIX...>`; in CMake, set NO_SYSTEM_FROM_IMPORTED on your target";

#[derive(Default)]
pub struct Found {
    pub objects: Vec<CodeObject>,
    /// Whether the user chose the files.
    pub were_named: bool,
    /// What is wrong with each file that may be instrumented, and cannot be read.
    pub damaged: Vec<String>,
    /// The files that a run used, and that are no longer there or no longer instrumented.
    pub gone: Vec<PathBuf>,
    /// The copies of sources that were compiled from memory, by their key.
    pub stored_sources: BTreeMap<PathBuf, PathBuf>,
}

/// The instrumented code in `named`, or if that is empty, in what left profiles in `directories`.
pub fn find(named: &[PathBuf], directories: &[PathBuf]) -> Result<Found> {
    let mut search = Search::default();
    search.found.were_named = !named.is_empty();
    for path in named {
        if path.is_dir() {
            search.add_directory(path)?;
        } else {
            search.add_named(path)?;
        }
    }
    let list = binaries::List::read(directories)?;
    if named.is_empty() {
        search.add_those_that_ran(&list)?;
    }
    search.found.stored_sources = list.sources;
    search.finish()
}

#[derive(Default)]
struct Search {
    seen: BTreeSet<PathBuf>,
    found: Found,
    without_plugin: Vec<String>,
    /// Those of them that IREE made.
    plain_modules: usize,
    /// The files that were built with the plugin, and have kernels but no counters for them.
    uncounted: Vec<String>,
}

impl Search {
    fn add_named(&mut self, path: &Path) -> Result<()> {
        let contents = code_object::extract(path)?;
        let name = path.display();
        if contents.has_bitcode && !has_device_code(&contents.objects) {
            bail!(
                "{name} holds GPU code that is not linked yet, as under -fgpu-rdc; give the \
                 program or shared library that it was linked into",
            );
        }
        let has_code = !contents.objects.is_empty() || contents.has_plain_kernels;
        ensure!(
            has_code || !contents.is_from_iree,
            "{name} holds no AMDGPU code; give a module built with --iree-hal-target-device=hip",
        );
        ensure!(
            has_code,
            "{name} holds no GPU code and no counters; give the program, library or module that \
             has the kernels, built with `gpupgo cc --coverage`",
        );
        if self.seen.insert(fs_err::canonicalize(path)?) {
            self.keep(path, contents);
        }
        Ok(())
    }

    fn add_directory(&mut self, root: &Path) -> Result<()> {
        let mut files = BTreeSet::new();
        let mut directories = vec![root.to_owned()];
        while let Some(directory) = directories.pop() {
            for entry in fs_err::read_dir(directory)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    directories.push(entry.path());
                } else if entry.path().extension().is_none_or(|ending| ending != "o") {
                    files.insert(entry.path());
                }
            }
        }
        files.retain(|path| may_be_instrumented(path));
        ensure!(
            !files.is_empty(),
            "{} holds no instrumented program or library; build with `gpupgo cc --coverage`",
            root.display(),
        );
        files.iter().try_for_each(|path| self.add_found(path))
    }

    fn add_those_that_ran(&mut self, list: &binaries::List) -> Result<()> {
        let (mut any_rebuilt, mut unsure) = (false, Vec::new());
        for (path, &listed) in &list.used {
            let has_changed = modified(path).is_none_or(|time| time > listed);
            if !may_be_instrumented(path) {
                self.found.gone.extend(has_changed.then(|| path.clone()));
                continue;
            }
            let first = self.found.objects.len();
            self.add_found(path)?;
            let own = &self.found.objects[first..];
            any_rebuilt |= has_changed;
            // With identities, each function shows by itself whether it changed.
            let is_unsure =
                |it: &CodeObject| it.mapping.records.is_empty() || it.mapping.lacks_identities();
            if has_changed && own.iter().any(is_unsure) {
                unsure.push(path.display());
            }
        }
        if !unsure.is_empty() {
            note(format!(
                "{} changed after it ran, so the counts may be from another build; run again into \
                 an empty directory",
                sample(&unsure),
            ));
        }
        let first = self.found.objects.len();
        (list.modules.iter()).try_for_each(|path| self.add_found(path))?;
        let mut kept = self.found.objects.split_off(first);
        // IREE's code has its places only in the module around it.
        kept.retain(|object| !object.blocks.are_of_dispatches());
        kept.iter_mut()
            .for_each(|object| object.may_be_outdated = any_rebuilt);
        self.found.objects.extend(kept);
        Ok(())
    }

    /// Nobody asked for this file, so the others are reported without it.
    fn add_found(&mut self, path: &Path) -> Result<()> {
        if self.seen.insert(fs_err::canonicalize(path)?) {
            match code_object::extract(path) {
                Ok(contents) => self.keep(path, contents),
                Err(error) => self.found.damaged.push(format!("{error:#}")),
            }
        }
        Ok(())
    }

    fn keep(&mut self, path: &Path, contents: Contents) {
        if contents.has_plain_kernels && !has_device_code(&contents.objects) {
            let name = path.display().to_string();
            if (contents.objects.iter()).any(|host| !host.mapping.identities.is_empty()) {
                self.uncounted.push(name);
            } else {
                self.without_plugin.push(name);
                self.plain_modules += usize::from(contents.is_from_iree);
            }
        }
        self.found.objects.extend(contents.objects);
    }

    fn finish(self) -> Result<Found> {
        let advice = if self.plain_modules == self.without_plugin.len() {
            format!("; {}", blocks::REMEDY)
        } else {
            ", or -fprofile-list left them all out; build with `gpupgo cc --coverage`".into()
        };
        let without_plugin = format!("were built without the plugin{advice}");
        for (files, what) in [
            (self.without_plugin, without_plugin),
            (self.uncounted, UNCOUNTED.into()),
        ] {
            if !files.is_empty() {
                let message = format!("the kernels in {} {what}", sample(&files));
                ensure!(has_device_code(&self.found.objects), message);
                note(message);
            }
        }
        Ok(self.found)
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}

fn has_device_code(objects: &[CodeObject]) -> bool {
    objects.iter().any(|object| object.side != Side::Host)
}

/// Passes over most files without unpacking anything. A program may load gigabytes of libraries.
/// A binary that cannot be read may be instrumented.
fn may_be_instrumented(path: &Path) -> bool {
    let look = || -> Result<bool> {
        let (mut file, mut start) = (fs_err::File::open(path)?, Vec::new());
        file.by_ref().take(64).read_to_end(&mut start)?;
        if !code_object::has_known_magic(&start) {
            let is_executable = file.metadata()?.permissions().mode() & 0o111 != 0;
            let is_cut_short = is_executable && object::elf::ELFMAG.starts_with(&start);
            return Ok(is_cut_short || path.extension().is_some_and(|ending| ending == "ptx"));
        }
        let has_table =
            |bytes: &[u8]| memchr::memmem::find(bytes, table::SYMBOL_PREFIX.as_bytes()).is_some();
        if !start.starts_with(&object::elf::ELFMAG) {
            // An archive's code is found through the binary that it was taken from.
            return Ok(!start.starts_with(super::kpack::MAGIC));
        }
        let cache = ReadCache::new(file.into_parts().0);
        let file = object::File::parse(&cache)?;
        if file.section_by_name(HOST_RECORDS).is_some() {
            return Ok(true);
        }
        let mut sections = [
            bundle::SECTION,
            fatbin::SECTION,
            offload_binary::SECTION,
            ".strtab",
            ".dynstr",
        ]
        .into_iter()
        .filter_map(|name| file.section_by_name(name)?.data().ok());
        Ok(sections.any(has_table))
    };
    path.is_file() && look().unwrap_or(true)
}
