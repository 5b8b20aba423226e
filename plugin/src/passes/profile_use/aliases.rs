//! Finds a GPU's functions in a profile that was made from another command line.
//!
//! The profile's name of an internal function, which without -fgpu-rdc is nearly every one, starts
//! with the source's path as it was typed. With -fgpu-rdc, a static kernel's ends in a hash of the
//! whole line. So while LLVM reads the profile, the module goes by the names that are in there.

use std::cell::RefCell;
use std::collections::BTreeSet;

use gpupgo_plan::aliases::{self, INTERNAL};
use inkwell::module::{Linkage, Module};

use crate::llvm::FunctionExt;

#[derive(Default)]
struct OwnNames {
    file: Option<String>,
    /// Each function's alias, and its own name.
    functions: Vec<(String, String)>,
}

thread_local! {
    static OWN: RefCell<OwnNames> = RefCell::default();
}

/// `known` are the profile's names.
pub fn assume(module: &Module, known: &BTreeSet<String>) {
    let defined = Vec::from_iter(module.get_functions().filter(|&it| it.has_body()));
    let mut own = OwnNames::default();
    for function in &defined {
        let name = function.name();
        if let Some(alias) = aliases::of_static_kernel(&name, known)
            && module.get_function(alias).is_none()
        {
            function.as_global_value().set_name(alias);
            own.functions.push((alias.to_owned(), name));
        }
    }

    let internal = defined
        .iter()
        .filter(|it| it.get_linkage() == Linkage::Internal);
    let internal = BTreeSet::from_iter(internal.map(|it| it.name()));
    let files = known.iter().filter_map(|name| name.rsplit_once(INTERNAL));
    let files = files.filter(|(_, name)| internal.contains(*name));
    let files = BTreeSet::from_iter(files.map(|(file, _)| file));
    if let Ok(file) = module.get_source_file_name().to_str().map(String::from)
        && let Some(alias) = aliases::of_file(&file, &files)
    {
        module.set_source_file_name(alias);
        own.file = Some(file);
    }
    OWN.set(own);
}

pub fn drop_all(module: &Module) {
    let own = OWN.take();
    if let Some(file) = own.file {
        module.set_source_file_name(&file);
    }
    for (alias, name) in own.functions {
        if let Some(function) = module.get_function(&alias) {
            function.as_global_value().set_name(&name);
        }
    }
}
