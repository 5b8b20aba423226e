//! Folds AMDGPU's `blockDim` to one load, as LLVM does in a build with no profile.
//!
//! The device library computes `id < full_blocks ? size : remainder`, and LLVM removes the test if
//! nothing else uses `full_blocks`. The early inlining for a profile lets `gridDim` share that load.
//! The size is then read with a vector load, and a training build counts the choice.

use inkwell::IntPredicate::ULT;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue, IntValue};

use crate::llvm::{Call, FunctionExt, ModuleExt, Opcode, has_opcode};

/// From this version of code objects on, the hidden arguments start with the three `full_blocks`.
const HIDDEN_COUNTS_SINCE: u64 = 500;

/// Belongs after the counters are placed or the profile is read, since it changes a function's hash.
pub fn fold(module: &Module) -> bool {
    let version = module.integer_flag("amdhsa_code_object_version");
    let hidden = module.get_function("llvm.amdgcn.implicitarg.ptr");
    let Some(hidden) = hidden.filter(|_| version >= Some(HIDDEN_COUNTS_SINCE)) else {
        return false;
    };
    let has_whole_blocks = |&it: &FunctionValue| {
        // From LLVM 23 on it has no value.
        let value = it.string_attribute("uniform-work-group-size");
        matches!(value.as_deref(), Some("true" | ""))
    };
    let functions = module.get_functions().filter(has_whole_blocks);
    let blocks = functions.flat_map(|it| it.get_basic_block_iter());
    let tests = blocks
        .flat_map(BasicBlock::get_instructions)
        .filter(|&it| is_in_full_block(module, hidden, it) == Some(true));
    let tests = Vec::from_iter(tests.flat_map(IntValue::try_from));
    let yes = module.get_context().bool_type().const_all_ones();
    tests.iter().for_each(|it| it.replace_all_uses_with(yes));
    !tests.is_empty()
}

fn is_in_full_block<'ctx>(
    module: &Module<'ctx>,
    hidden: FunctionValue<'ctx>,
    test: InstructionValue<'ctx>,
) -> Option<bool> {
    has_opcode(test, Opcode::LLVMICmp).then_some(())?;
    test.get_icmp_predicate().filter(|&it| it == ULT)?;
    let operand = |index| test.get_operand(index)?.value();
    let operand = |index| IntValue::try_from(operand(index)?).ok()?.as_instruction();
    let (id, load) = (Call::new(operand(0)?)?, operand(1)?);
    if !has_opcode(load, Opcode::LLVMLoad) {
        return None;
    }
    let address = load.get_operand(0)?.value()?.into_pointer_value();
    let (base, offset) = module.strip_offset(address);
    let axis = [(0, 'x'), (4, 'y'), (8, 'z')]
        .into_iter()
        .find(|it| it.0 == offset)?
        .1;
    let own_id = module.get_function(&format!("llvm.amdgcn.workgroup.id.{axis}"))?;
    Some(id.calls(own_id) && Call::new(base.as_instruction()?)?.calls(hidden))
}
