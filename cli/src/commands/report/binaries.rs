//! Decides which files to read: those that were named, or else those that ran.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use gpupgo_format::{binaries, blocks, bundle, fatbin, offload_binary, table};
use object::{Object, ObjectSection, ReadCache};

use super::code_object::{self, CodeObject, Contents, HOST_RECORDS};
use crate::message::{note, sample};
use crate::side::Side;

/// The instrumented code in `named`, or if that is empty, in what left profiles in `directories`.
pub fn find(named: &[PathBuf], directories: &[PathBuf]) -> Result<Vec<CodeObject>> {
    let mut search = Search::default();
    for path in named {
        if path.is_dir() {
            search.add_directory(path)?;
        } else {
            search.add_named(path)?;
        }
    }
    if named.is_empty() {
        search.add_those_that_ran(directories)?;
    }
    search.finish()
}

#[derive(Default)]
struct Search {
    seen: BTreeSet<PathBuf>,
    objects: Vec<CodeObject>,
    without_plugin: Vec<String>,
    /// Those of them that IREE made.
    plain_modules: usize,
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

    fn add_those_that_ran(&mut self, directories: &[PathBuf]) -> Result<()> {
        let mut list = binaries::List::read(directories)?;
        list.used.retain(|path, _| may_be_instrumented(path));
        (list.used.keys()).try_for_each(|path| self.add_found(path))?;
        (list.used).retain(|path, &mut listed| modified(path) > Some(listed));
        if list.used.is_empty() {
            return (list.modules.iter()).try_for_each(|path| self.add_found(path));
        }
        // The modules may hold what these were before.
        let rebuilt: Vec<_> = list.used.keys().map(|path| path.display()).collect();
        note(format!(
            "{} changed after it ran, so the counts may be from another build; run again into an \
             empty directory",
            sample(&rebuilt),
        ));
        Ok(())
    }

    /// Nobody asked for this file, so it cannot fail the report.
    fn add_found(&mut self, path: &Path) -> Result<()> {
        if self.seen.insert(fs_err::canonicalize(path)?) {
            match code_object::extract(path) {
                Ok(contents) => self.keep(path, contents),
                Err(error) => note(format!("{error:#}")),
            }
        }
        Ok(())
    }

    fn keep(&mut self, path: &Path, contents: Contents) {
        if contents.has_plain_kernels && !has_device_code(&contents.objects) {
            self.without_plugin.push(path.display().to_string());
            self.plain_modules += usize::from(contents.is_from_iree);
        }
        self.objects.extend(contents.objects);
    }

    fn finish(self) -> Result<Vec<CodeObject>> {
        if !self.without_plugin.is_empty() {
            let advice = if self.plain_modules == self.without_plugin.len() {
                format!("; {}", blocks::REMEDY)
            } else {
                ", or -fprofile-list left them all out; build with `gpupgo cc --coverage`".into()
            };
            let message = format!(
                "the kernels in {} were built without the plugin{advice}",
                sample(&self.without_plugin),
            );
            ensure!(has_device_code(&self.objects), message);
            note(message);
        }
        Ok(self.objects)
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|data| data.modified()).ok()
}

fn has_device_code(objects: &[CodeObject]) -> bool {
    objects.iter().any(|object| object.side != Side::Host)
}

/// Passes over most files without unpacking anything. A program may load gigabytes of libraries.
fn may_be_instrumented(path: &Path) -> bool {
    let look = || -> Result<bool> {
        let (mut file, mut start) = (fs_err::File::open(path)?, Vec::new());
        file.by_ref().take(64).read_to_end(&mut start)?;
        if !code_object::has_known_magic(&start) {
            return Ok(path.extension().is_some_and(|ending| ending == "ptx"));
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
    path.is_file() && look().unwrap_or(false)
}
