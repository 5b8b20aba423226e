//! How LLVM marks what is to be counted.

use inkwell::module::Module;
use inkwell::values::{BasicValueEnum, GlobalValue};

use crate::llvm::{ModuleExt, constant_bytes};

pub const INTRINSIC_PREFIX: &str = "llvm.instrprof.";

/// The names of functions that have a coverage mapping but no code. `llvm-cov` needs them too.
pub const UNUSED_NAMES: &str = "__llvm_coverage_names";

/// The variable and the text of the name that an intrinsic takes.
pub fn name_of<'ctx>(
    module: &Module<'ctx>,
    pointer: BasicValueEnum<'ctx>,
) -> Option<(GlobalValue<'ctx>, Vec<u8>)> {
    let (variable, _) = module.locate(pointer.try_into().ok()?)?;
    Some((variable, constant_bytes(variable.get_initializer()?)?))
}
