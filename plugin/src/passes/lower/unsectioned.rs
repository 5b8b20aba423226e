//! Gives what readers need a symbol of its own, on a target whose assembler keeps no sections.

use std::os::unix::ffi::OsStrExt;

use gpupgo_format::nvptx;
use inkwell::module::{Linkage, Module};

use crate::llvm::{FunctionExt, GlobalExt};
use crate::passes::profile_kind::VERSION_VARIABLE;
use crate::target::GLOBAL_SPACE;

/// `id` is that of the module's table.
pub fn name_parts(module: &Module, id: &str) {
    let defined = || module.get_functions().filter(|&f| f.has_body());
    if let Some(processor) = defined().find_map(|f| f.string_attribute("target-cpu")) {
        add_text(module, nvptx::PROCESSOR, id, processor.as_bytes());
    }

    // LLVM relies on a comdat, which PTX lacks too, so `nvlink` would find one in each file.
    if let Some(version) = module
        .get_global(VERSION_VARIABLE)
        .filter(|it| !it.is_declaration())
    {
        version.set_linkage(Linkage::WeakAny);
    }

    let mut has_mapping = false;
    for (index, global) in module.get_globals().enumerate() {
        let name = match global.get_section().map(|section| section.to_bytes()) {
            Some(b"__llvm_covmap") => format!("{}{id}", nvptx::COVERAGE_FILES),
            Some(b"__llvm_covfun") => format!("{}{id}_{index}", nvptx::COVERAGE_FUNCTION),
            _ => continue,
        };
        global.set_name(&name);
        has_mapping = true;
    }
    if has_mapping && let Ok(directory) = std::env::current_dir() {
        let directory = directory.as_os_str().as_bytes();
        add_text(module, nvptx::DIRECTORY, id, directory);
    }
}

fn add_text(module: &Module, prefix: &str, id: &str, text: &[u8]) {
    let value = module.get_context().const_string(text, false);
    let name = format!("{prefix}{id}");
    let global = module.add_global(value.get_type(), Some(GLOBAL_SPACE.into()), &name);
    global.set_initializer(&value);
    global.set_constant(true);
    global.keep();
}
