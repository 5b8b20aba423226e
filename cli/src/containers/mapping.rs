//! A binary's coverage mapping, apart from its code.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpupgo_format::coverage::identity::{self, Identity};
use gpupgo_format::coverage::unit::Unit;
use gpupgo_format::coverage::{self, Record, Regions};
use object::{Object, ObjectSection};

const FILES: &str = "__llvm_covmap";
const FUNCTIONS: &str = "__llvm_covfun";
const NAMES: &str = "__llvm_prf_names";

#[derive(Default)]
pub struct Mapping {
    pub records: Vec<Record>,
    /// By their hash. Code that was built without the plugin has none.
    pub identities: HashMap<u64, Identity>,
    /// How its modules were preprocessed. Older code does not say.
    pub units: Vec<Unit>,
    functions: Vec<u8>,
    file_lists: HashMap<u64, Vec<PathBuf>>,
    names: HashMap<u64, Vec<u8>>,
}

impl Mapping {
    /// From the contents of the three sections. Each record's regions are read when they are
    /// needed, so that a damaged one spoils no other.
    pub fn new(files: &[u8], functions: Vec<u8>, names: &[u8]) -> Result<Self> {
        let read = || {
            let names = coverage::function_names(names)?;
            let identities = names.values().flat_map(|name| identity::in_note(name));
            anyhow::Ok(Self {
                records: coverage::records(&functions)?,
                identities: identities.map(|it| (it.hash, it)).collect(),
                units: names.values().filter_map(|it| Unit::in_note(it)).collect(),
                file_lists: coverage::file_lists(files)?,
                functions,
                names,
            })
        };
        read().context("its coverage mapping is damaged")
    }

    pub fn of<'a>(file: &impl Object<'a>) -> Result<Self> {
        Self::new(
            &joined_sections(file, FILES, 8)?,
            joined_sections(file, FUNCTIONS, 8)?,
            &joined_sections(file, NAMES, 1)?,
        )
    }

    /// Whether it maps code that was built without the plugin, or before it gave identities.
    pub fn lacks_identities(&self) -> bool {
        let is_plain = |record: &&Record| !self.identities.contains_key(&record.hash);
        let is_compiled = |record: &Record| {
            let regions = Regions::read(&self.functions[record.regions.clone()]);
            regions.is_ok_and(|regions| !regions.is_placeholder())
        };
        self.records.iter().filter(is_plain).any(is_compiled)
    }

    /// The name that the function has in a profile.
    pub fn name(&self, record: &Record) -> Option<&[u8]> {
        self.names.get(&record.name_ref).map(|name| &**name)
    }

    /// Whether it holds a function that clang made of OpenMP's `target` directive.
    pub fn has_target_region(&self) -> bool {
        let finder = memchr::memmem::Finder::new("__omp_offloading_");
        self.names.values().any(|name| finder.find(name).is_some())
    }

    /// With the path of each of their files.
    pub fn regions(&self, record: &Record) -> Result<(Regions, Vec<&Path>)> {
        let regions = Regions::read(&self.functions[record.regions.clone()])?;
        let list = self.file_lists.get(&record.files);
        let path = |&index: &u32| Some(&**list?.get(index as usize)?);
        let paths = regions.files.iter().map(path).collect::<Option<_>>();
        Ok((regions, paths.context("it names no known file")?))
    }

    pub fn source_files(&self) -> impl Iterator<Item = &Path> {
        let lists = self.file_lists.values();
        lists.flat_map(|list| list.iter().skip(1).map(|path| &**path))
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
