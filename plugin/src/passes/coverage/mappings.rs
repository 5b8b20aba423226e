//! Reads the coverage mapping that clang put in a module.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gpupgo_format::coverage::unit::Unit;
use gpupgo_format::coverage::{self, Regions};
use inkwell::module::Module;
use inkwell::values::GlobalValue;

use super::sources::Source;
use crate::llvm::{FunctionExt, constant_bytes, constant_elements, constant_u64};

const FILE_LIST: &str = "__llvm_coverage_mapping";
pub(super) const RECORD_PREFIX: &str = "__covrec_";

// A record's fields.
const NAME_REF: usize = 0;
pub(super) const HASH: usize = 2;
const REGIONS: usize = 4;

/// The functions that have no identity yet.
#[derive(Default)]
pub struct Mappings<'ctx> {
    /// The directory, then the files.
    files: Vec<(PathBuf, OnceCell<Source>)>,
    /// By the hash of the name.
    pub(super) functions: BTreeMap<u64, Mapped<'ctx>>,
}

pub(super) struct Mapped<'ctx> {
    pub record: GlobalValue<'ctx>,
    pub shape: u64,
    pub regions: Regions,
}

impl<'ctx> Mappings<'ctx> {
    /// A record that cannot be read is left as it is. The report names its function.
    pub fn of(module: &Module<'ctx>) -> Self {
        let list = module.get_global(FILE_LIST).and_then(|global| {
            let bytes = constant_bytes(*constant_elements(global.get_initializer()?).get(1)?)?;
            coverage::file_list(&bytes).ok()
        });
        let Some(files) = list else {
            return Self::default();
        };
        let read = |record: GlobalValue<'ctx>| {
            let name = record.get_name().to_bytes();
            (name.strip_prefix(RECORD_PREFIX.as_bytes())).filter(|rest| !rest.contains(&b'.'))?;
            let fields = constant_elements(record.get_initializer()?);
            let regions = Regions::read(&constant_bytes(*fields.get(REGIONS)?)?).ok()?;
            let has_files = (regions.files.iter()).all(|&index| (index as usize) < files.len());
            let mapped = has_files.then_some(Mapped {
                record,
                shape: constant_u64(fields[HASH])?,
                regions,
            });
            constant_u64(fields[NAME_REF]).zip(mapped)
        };
        Self {
            functions: module.get_globals().filter_map(read).collect(),
            files: (files.into_iter().map(|path| (path, OnceCell::new()))).collect(),
        }
    }

    /// No module says how it was preprocessed, so that is taken from the compiler's command line.
    pub(super) fn unit(&self, module: &Module) -> Unit {
        let arguments = Vec::from_iter(std::env::args_os());
        let arguments = Vec::from_iter(arguments.iter().map(|it| it.as_bytes()));
        // For NVPTX clang leaves the directory empty.
        let directory = match self.files[0].0.as_os_str().is_empty() {
            true => std::env::current_dir().unwrap_or_default(),
            false => self.files[0].0.clone(),
        };
        let source = module.get_source_file_name().to_bytes();
        let mut unit = Unit::new(&directory, source, &arguments);
        for function in module.get_functions().filter(|it| it.has_body()) {
            if function.has_attribute("noprofile") || function.has_attribute("skipprofile") {
                unit.add_uncounted(&function.name());
            }
        }
        unit
    }

    /// The function's own file, then one for each macro and `#include` that it expands.
    pub(super) fn sources(&self, function: &Mapped) -> Vec<&Source> {
        let source = |&index: &u32| {
            let (path, source) = &self.files[index as usize];
            source.get_or_init(|| Source::read(&self.files[0].0, path))
        };
        function.regions.files.iter().map(source).collect()
    }
}
