//! Keeps apart the coverage of static kernels that have one name in two files.
//!
//! Clang puts the file before the profile name of a static function. A static kernel has to be
//! found by the runtime, so it is external, and gets no such prefix. Two with the same control flow
//! would be one record, and `llvm-cov` would show their sum on both. `-fprofile-use` still looks for
//! the plain name, so the function keeps a record of that name too.

use std::collections::HashMap;

use gpupgo_format::names::name_ref;
use inkwell::module::Module;
use inkwell::values::GlobalValue;

use crate::llvm::{constant_elements, constant_u64};

const MAPPING_SECTION: &[u8] = b"__llvm_covfun";

/// Each function's coverage mapping, by the reference to its name that the mapping starts with.
pub struct Mappings<'m, 'ctx> {
    module: &'m Module<'ctx>,
    by_name: HashMap<u64, GlobalValue<'ctx>>,
}

impl<'m, 'ctx> Mappings<'m, 'ctx> {
    pub fn of(module: &'m Module<'ctx>) -> Self {
        let keyed = |global: GlobalValue<'ctx>| {
            global
                .get_section()
                .filter(|section| section.to_bytes() == MAPPING_SECTION)?;
            let fields = constant_elements(global.get_initializer()?);
            Some((constant_u64(*fields.first()?)?, global))
        };
        let by_name = module.get_globals().filter_map(keyed).collect();
        Self { module, by_name }
    }

    /// The name that the function's record must have. Without a mapping it stays as it is.
    pub fn qualify(&self, name: Vec<u8>) -> Vec<u8> {
        let mapping = is_local(&name).then(|| self.by_name.get(&name_ref(&name)));
        let Some((mapping, old)) = mapping
            .flatten()
            .and_then(|m| Some((m, m.get_initializer()?)))
        else {
            return name;
        };
        let path = self.module.get_source_file_name().to_bytes();
        let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        let qualified = [file, b":", &name].concat();
        let mut fields = constant_elements(old);
        let i64 = self.module.get_context().i64_type();
        fields[0] = i64.const_int(name_ref(&qualified), false).into();
        mapping.set_initializer(
            &old.into_struct_value()
                .get_type()
                .const_named_struct(&fields),
        );
        qualified
    }
}

/// Whether the name is mangled as local to its file, and does not say which file that is.
fn is_local(name: &[u8]) -> bool {
    // With -fgpu-rdc a suffix after a dot does.
    let Some(mangled) = name.strip_prefix(b"_Z").filter(|_| !name.contains(&b'.')) else {
        return false;
    };
    // A nested name is `N`, then scopes that each start with their length. `L` marks `static`.
    let mut rest = mangled.strip_prefix(b"N").unwrap_or(mangled);
    let nested = rest.len() < mangled.len();
    loop {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let length = str::from_utf8(&rest[..digits])
            .ok()
            .and_then(|text| text.parse().ok());
        match length
            .filter(|_| nested)
            .and_then(|length| rest[digits..].split_at_checked(length))
        {
            Some((scope, _)) if scope.starts_with(b"_GLOBAL__N_") => return true,
            Some((_, after)) => rest = after,
            None => return rest.starts_with(b"L"),
        }
    }
}
