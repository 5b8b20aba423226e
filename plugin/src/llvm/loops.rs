//! A function's natural loops, and what scalar evolution proves about their trip counts.

use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};

use inkwell::basic_block::BasicBlock;
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue, IntValue};

use super::{FunctionExt, shim};

/// The analysis of one function, whose control flow must not change while this lives.
pub struct Loops<'ctx> {
    raw: *mut shim::Loops,
    function: PhantomData<FunctionValue<'ctx>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LoopRef<'loops, 'ctx> {
    raw: NonNull<shim::Loop>,
    all: *mut shim::Loops,
    owner: PhantomData<&'loops Loops<'ctx>>,
}

impl<'ctx> Loops<'ctx> {
    /// Analyses the function, after giving its loops preheaders and exits of their own.
    pub fn simplify(function: FunctionValue<'ctx>) -> Self {
        assert!(function.has_body());
        Self {
            // SAFETY: the function has a body.
            raw: unsafe { shim::gpupgo_loops_new(function.as_value_ref()) },
            function: PhantomData,
        }
    }

    /// Each loop is followed by those that it holds.
    pub fn preorder(&self) -> Vec<LoopRef<'_, 'ctx>> {
        let mut count = 0;
        // SAFETY: the analysis owns the array, whose address is not null even when it is empty.
        let loops = unsafe {
            let first = shim::gpupgo_loops_preorder(self.raw, &mut count);
            std::slice::from_raw_parts(first, count)
        };
        (loops.iter().filter_map(|&raw| LoopRef::new(raw, self.raw))).collect()
    }

    pub fn innermost(&self, block: BasicBlock<'ctx>) -> Option<LoopRef<'_, 'ctx>> {
        // SAFETY: the analysis and the block are live.
        let raw = unsafe { shim::gpupgo_loop_around(self.raw, block.as_mut_ptr()) };
        LoopRef::new(raw, self.raw)
    }

    /// Both blocks must be reachable.
    pub fn common_dominator(&self, a: BasicBlock<'ctx>, b: BasicBlock<'ctx>) -> BasicBlock<'ctx> {
        // SAFETY: the analysis and the blocks are live.
        unsafe {
            BasicBlock::new(shim::gpupgo_common_dominator(
                self.raw,
                a.as_mut_ptr(),
                b.as_mut_ptr(),
            ))
        }
        .expect("reachable blocks have one")
    }
}

impl Drop for Loops<'_> {
    fn drop(&mut self) {
        // SAFETY: the analysis is ours, and no LoopRef outlives it.
        unsafe { shim::gpupgo_loops_delete(self.raw) }
    }
}

impl<'ctx> LoopRef<'_, 'ctx> {
    fn new(raw: *mut shim::Loop, all: *mut shim::Loops) -> Option<Self> {
        let (raw, owner) = (NonNull::new(raw)?, PhantomData);
        Some(Self { raw, all, owner })
    }

    pub fn parent(self) -> Option<Self> {
        // SAFETY: the loop lives as long as its analysis.
        Self::new(
            unsafe { shim::gpupgo_loop_parent(self.raw.as_ptr()) },
            self.all,
        )
    }

    pub fn header(self) -> BasicBlock<'ctx> {
        // SAFETY: the loop lives as long as its analysis.
        unsafe { BasicBlock::new(shim::gpupgo_loop_header(self.raw.as_ptr())) }
            .expect("a loop has a header")
    }

    pub fn preheader(self) -> Option<BasicBlock<'ctx>> {
        // SAFETY: the loop lives as long as its analysis, and null becomes None.
        unsafe { BasicBlock::new(shim::gpupgo_loop_preheader(self.raw.as_ptr())) }
    }

    /// A bound on how often the header runs for each entry.
    pub fn max_trip_count(self) -> Option<u64> {
        // SAFETY: the loop lives as long as its analysis.
        unsafe { shim::gpupgo_loop_most_backedges(self.all, self.raw.as_ptr()) }.checked_add(1)
    }

    /// Whether the backedges taken before a lane leaves from `exiting` are cheap to compute in the
    /// preheader, and then their number if it is a constant.
    pub fn counted(self, exiting: BasicBlock<'ctx>) -> Option<Option<u64>> {
        self.preheader()?;
        let mut constant = null_mut();
        // SAFETY: the loop has a preheader, and `constant` becomes null or a ConstantInt.
        unsafe {
            let (raw, exiting) = (self.raw.as_ptr(), exiting.as_mut_ptr());
            shim::gpupgo_loop_is_counted(self.all, raw, exiting, &mut constant).then(|| {
                let constant = (!constant.is_null()).then(|| IntValue::new(constant));
                constant.and_then(IntValue::get_zero_extended_constant)
            })
        }
    }

    pub fn can_be_strip_mined(self) -> bool {
        // SAFETY: the loop lives as long as its analysis.
        unsafe { shim::gpupgo_loop_can_be_strip_mined(self.raw.as_ptr()) }
    }

    /// Strip-mines the loop by at most so many iterations, and returns a place between two strips.
    /// After this, the analysis serves only to strip-mine loops that lie apart from this one.
    pub fn strip_mine(self, iterations: u32) -> InstructionValue<'ctx> {
        assert!(self.can_be_strip_mined() && (1..=i32::MAX as u32).contains(&iterations));
        // SAFETY: the loop can be strip-mined, and the result is a branch.
        unsafe {
            InstructionValue::new(shim::gpupgo_loop_strip_mine(self.raw.as_ptr(), iterations))
        }
    }

    /// Computes the backedges of a [`Self::counted`] loop in its preheader.
    pub fn backedges(self, exiting: BasicBlock<'ctx>) -> IntValue<'ctx> {
        assert!(self.counted(exiting).is_some());
        let (raw, exiting) = (self.raw.as_ptr(), exiting.as_mut_ptr());
        // SAFETY: the loop is counted, and the count is an integer.
        unsafe { IntValue::new(shim::gpupgo_loop_backedges(self.all, raw, exiting)) }
    }
}
