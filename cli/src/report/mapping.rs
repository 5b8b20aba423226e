//! A binary's coverage mapping, apart from its code.

use std::collections::HashMap;

use anyhow::{Context, Result};
use gpupgo_format::coverage::{self, Record};
use object::{Object, ObjectSection, SectionKind, write};

const FILES: &str = "__llvm_covmap";
const FUNCTIONS: &str = "__llvm_covfun";
const NAMES: &str = "__llvm_prf_names";

/// It marks a context-sensitive profile, and up to clang 21 is also part of the front end's hashes.
const CONTEXT_BIT: u64 = 1 << 60;

/// The hashes that a profile has for each name.
pub type Profiled = HashMap<u64, Vec<u64>>;

#[derive(Default)]
pub struct Mapping {
    files: Vec<u8>,
    functions: Vec<u8>,
    names: Vec<u8>,
    pub records: Vec<Record>,
}

impl Mapping {
    pub fn new(files: Vec<u8>, functions: Vec<u8>, names: Vec<u8>) -> Result<Self> {
        Ok(Self {
            records: coverage::records(&functions).context("its coverage mapping is damaged")?,
            files,
            functions,
            names,
        })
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
    pub fn to_object(&self, profiled: &Profiled) -> Result<Vec<u8>> {
        let functions = self.functions_for(profiled);
        let mut file = write::Object::new(
            object::BinaryFormat::Elf,
            object::Architecture::X86_64,
            object::Endianness::Little,
        );
        for (name, contents) in [
            (FILES, &self.files),
            (FUNCTIONS, &functions),
            (NAMES, &self.names),
        ] {
            let section = file.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
            file.append_section_data(section, contents, 8);
        }
        Ok(file.write()?)
    }

    /// `llvm-cov` leaves out a function whose hash is not the profile's. But if they differ in the
    /// context bit, it shows the function as never run, so there they are made to agree.
    fn functions_for(&self, profiled: &Profiled) -> Vec<u8> {
        let mut functions = self.functions.clone();
        for record in self.records.iter().filter(|record| !record.is_placeholder) {
            let hashes = profiled.get(&record.name_ref).map_or(&[][..], |it| it);
            let differs = |hash: &u64| (hash ^ record.hash) & CONTEXT_BIT != 0;
            if !hashes.is_empty() && hashes.iter().all(differs) {
                let changed = (record.hash ^ CONTEXT_BIT).to_le_bytes();
                functions[record.hash_offset..][..8].copy_from_slice(&changed);
            }
        }
        functions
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
