//! A binary's coverage mapping, apart from its code.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpupgo_format::coverage::{self, Record};
use object::{Object, ObjectSection, SectionKind, write};

const FILES: &str = "__llvm_covmap";
const FUNCTIONS: &str = "__llvm_covfun";
const NAMES: &str = "__llvm_prf_names";

#[derive(Default)]
pub struct Mapping {
    pub files: Vec<u8>,
    pub functions: Vec<u8>,
    pub names: Vec<u8>,
    /// What `functions` holds.
    pub records: Vec<Record>,
    /// What `files` holds. It has every record's file.
    file_lists: HashMap<u64, Vec<PathBuf>>,
}

impl Mapping {
    pub fn new(files: Vec<u8>, functions: Vec<u8>, names: Vec<u8>) -> Result<Self> {
        const DAMAGED: &str = "its coverage mapping is damaged";
        let records = coverage::records(&functions).context(DAMAGED)?;
        let file_lists = coverage::file_lists(&files).context(DAMAGED)?;
        let has = |(list, index)| (file_lists.get(&list)).is_some_and(|it| index < it.len() as u64);
        ensure!(
            records.iter().all(|record| has(record.file)),
            "{DAMAGED}: a function has no file"
        );
        Ok(Self {
            files,
            functions,
            names,
            records,
            file_lists,
        })
    }

    pub fn file_of(&self, record: &Record) -> &Path {
        let (list, index) = record.file;
        &self.file_lists[&list][index as usize]
    }

    pub fn source_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.file_lists.values().flatten()
    }

    pub fn of<'a>(file: &impl Object<'a>) -> Result<Self> {
        let files = joined_sections(file, FILES, 8)?;
        if files.is_empty() {
            return Ok(Self::default());
        }
        let functions = joined_sections(file, FUNCTIONS, 8)?;
        Self::new(files, functions, joined_sections(file, NAMES, 1)?)
    }

    /// An object with nothing else in it. `llvm-cov` reads that, whatever held the mapping.
    pub fn to_object(&self) -> Result<Vec<u8>> {
        let mut file = write::Object::new(
            object::BinaryFormat::Elf,
            object::Architecture::X86_64,
            object::Endianness::Little,
        );
        for (name, contents) in [
            (FILES, &self.files),
            (FUNCTIONS, &self.functions),
            (NAMES, &self.names),
        ] {
            let section = file.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
            file.append_section_data(section, contents, 8);
        }
        Ok(file.write()?)
    }
}

/// The sections of one name, joined as a linker would. An object file may have many, or none.
pub fn joined_sections<'a>(file: &impl Object<'a>, name: &str, align: usize) -> Result<Vec<u8>> {
    let mut joined = Vec::new();
    for section in file.sections().filter(|section| section.name() == Ok(name)) {
        joined.resize(joined.len().next_multiple_of(align), 0);
        joined.extend(section.data()?);
    }
    Ok(joined)
}
