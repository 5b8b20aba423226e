//! The edge towards LLVM: all that inkwell does not wrap safely.
//!
//! As in inkwell, a handle is valid until its value is erased, and the passes do not use one after.

mod accesses;
mod annotations;
mod atomics;
mod branches;
mod callers;
mod emit;
mod functions;
mod globals;
mod loops;
mod operations;
mod profiles;
pub mod shim;
mod values;

pub use accesses::{Access, accesses, look_past_increments};
pub use annotations::{annotate, read_annotations};
pub use atomics::AtomicAddition;
pub use branches::{Fork, Location, forbid_peeling, have_uniform_operand};
pub use callers::{CallGraph, Functions};
pub use emit::{Emit, ONLY_INACCESSIBLE_MEMORY, Variable};
pub use functions::{
    Call, Callee, FunctionExt, add_in_callee, add_results, size_of_block, start_of, successors,
};
pub use globals::{GlobalExt, ModuleExt};
pub use loops::{LoopRef, Loops};
pub use operations::{Frame, InstructionExt, comparison, reduced_atomics};
pub use profiles::{
    Assembly, Contents, contents_of, count_known, has_profile, has_run, has_stale_profile,
    has_summary, ignore_value_sites, profile_name, raw_version, remark, remark_on_function,
    set_weights, trial_assembly, warn_of_profile,
};
pub use values::{constant_bytes, constant_elements, constant_u64, has_opcode, has_uses};

pub use llvm_sys::LLVMOpcode as Opcode;
