//! Takes the place of the scheme by which LLVM itself counts on a GPU, from 23 on.
//!
//! `gpupgo-lower` leaves that scheme nothing to lower, so the GPU has none of its variables and no
//! sampling. What remains is on the host, and in modules that LLVM has lowered before we see them.

use inkwell::IntPredicate::EQ;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, GlobalValue};

use crate::helper;
use crate::llvm::{Emit, FunctionExt, GlobalExt};
use crate::target::Target;

/// The host's stand-ins for the GPU's sections.
const SHADOW_PREFIXES: [&str; 2] = ["__llvm_profile_sections_", "__llvm_profile_shadow_"];

const CONSTRUCTORS: &str = "llvm.global_ctors";

/// Keeps the host from registering the GPU's sections. HIP aborts on a variable that it cannot find.
pub fn unregister(module: &Module) -> bool {
    let is_shadow = |global: &GlobalValue| {
        let name = global.get_name().to_bytes();
        (SHADOW_PREFIXES.iter()).any(|prefix| name.starts_with(prefix.as_bytes()))
    };
    let shadows = Vec::from_iter(module.get_globals().filter(is_shadow));
    shadows.iter().for_each(|shadow| shadow.erase_with_users());
    if !shadows.is_empty() {
        restore_constructors(module);
    }
    !shadows.is_empty()
}

/// Under rdc, clang starts the list of constructors with the one that registers. The program's own
/// list then gets another name, which the code generator refuses.
fn restore_constructors(module: &Module) {
    let is_renamed = |global: &GlobalValue| {
        let rest = global
            .get_name()
            .to_bytes()
            .strip_prefix(CONSTRUCTORS.as_bytes());
        rest.is_some_and(|rest| rest.starts_with(b"."))
    };
    if let Some(own) = module.get_globals().find(is_renamed)
        && let Some(registering) = module.get_global(CONSTRUCTORS)
    {
        registering.erase_if_unused();
        own.set_name(CONSTRUCTORS);
    }
}

/// A call's `uniform` counter gets the step too, if the wave is full. That becomes a call of its own.
pub fn count_full_waves<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    instrument: FunctionValue<'ctx>,
) {
    for call in instrument.call_sites() {
        let uniform = call.argument(1).into_pointer_value();
        if uniform.is_null() {
            continue;
        }
        let mut emit = Emit::before(module, call.0);
        let lanes = emit.count_ones(target.active_lanes(&emit));
        let is_full = emit.compare(lanes, EQ, u64::from(target.wave_size()));
        let step = call.argument(2).into_int_value();
        let is_due = emit.and(is_full, emit.is_given(uniform));
        emit.when(is_due, "uniform", |emit| {
            helper::instrument(emit, instrument, uniform, step);
        });
        emit.finish();
    }
}
