//! A function's loads, stores and atomics, and the part of each address that differs between lanes.

use std::collections::HashSet;
use std::ffi::c_void;

use gpupgo_format::blocks::{AccessKind, Space};
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue, IntValue, PointerValue};

use super::{FunctionExt, shim};

#[derive(Clone, Copy)]
pub struct Access<'ctx> {
    pub at: InstructionValue<'ctx>,
    /// What gives it its source line.
    pub located: InstructionValue<'ctx>,
    pub pointer: PointerValue<'ctx>,
    /// What the pointer was computed from, which decides its space.
    pub object: PointerValue<'ctx>,
    /// An `i64` that differs between lanes just as their addresses do. What all of them add is left
    /// out, so many accesses share one, and it seldom changes in a loop.
    pub lane_offset: IntValue<'ctx>,
    /// That offset is below 2^31.
    pub is_narrow: bool,
    /// From the pointer. It may stand for its neighbours too, if the back end will join them.
    pub start: i32,
    pub bytes: u32,
    pub alignment: u32,
    pub kind: AccessKind,
    /// It is an atomic that adds 1 to a word, and its result is not used.
    pub is_increment: bool,
    /// It is one of the [`reduced_atomics`](super::reduced_atomics), which take one transaction for a wave.
    pub is_reduced: bool,
    /// It is known only at run time for a flat pointer.
    pub space: Option<Space>,
}

/// Adds the code that computes their offsets, and leaves the control flow alone.
pub fn accesses<'ctx>(
    function: FunctionValue<'ctx>,
    reduced: &HashSet<InstructionValue<'ctx>>,
) -> Vec<Access<'ctx>> {
    unsafe extern "C" fn take(into: *mut c_void, raw: *const shim::Access) {
        // SAFETY: `into` is the vector below, and the shim gives live values of these kinds.
        unsafe {
            let raw = &*raw;
            (*into.cast::<Vec<Access>>()).push(Access {
                at: InstructionValue::new(raw.at),
                located: InstructionValue::new(raw.located),
                pointer: PointerValue::new(raw.pointer),
                object: PointerValue::new(raw.object),
                lane_offset: IntValue::new(raw.lane_offset),
                is_narrow: raw.is_narrow,
                start: raw.start,
                bytes: raw.bytes,
                alignment: raw.alignment,
                kind: [AccessKind::Load, AccessKind::Store, AccessKind::Atomic][raw.kind as usize],
                is_increment: raw.is_increment,
                is_reduced: false,
                space: match raw.space {
                    1 => Some(Space::Global),
                    3 => Some(Space::Shared),
                    5 => Some(Space::Scratch),
                    _ => None,
                },
            });
        }
    }
    assert!(function.has_body());
    let mut all = Vec::<Access>::new();
    // SAFETY: the function has a body, and `take` is given the vector.
    unsafe { shim::gpupgo_each_access(function.as_value_ref(), take, (&raw mut all).cast()) };
    for access in &mut all {
        access.is_reduced = reduced.contains(&access.at);
    }
    all
}

/// LLVM looks only so far for a store that keeps a load in its loop, or that makes another dead, and
/// increments use up those steps. This gives it more.
pub fn look_past_increments() {
    for (name, steps) in [
        (c"memssa-check-limit", c"1000"),
        (c"dse-memoryssa-scanlimit", c"1500"),
        (c"dse-memoryssa-walklimit", c"900"),
    ] {
        // SAFETY: these are C strings.
        unsafe { shim::gpupgo_default_option(name.as_ptr(), steps.as_ptr()) }
    }
}
