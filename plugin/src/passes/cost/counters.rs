//! Gives blocks and edges their counters, where possible beside an increment that already counts them.

use std::collections::HashMap;

use gpupgo_format::blocks;
use inkwell::values::{InstructionValue, IntValue};

use super::{Describer, Shape};
use crate::llvm::{Call, Emit, Fork, Frame, constant_u64, start_of};

/// An arm with fewer instructions is not worth a cell.
const SMALLEST_ARM: u64 = 6;

/// Increments that run equally often, each with its source counter and its step.
type Increments<'ctx> = Vec<(Call<'ctx>, u64, IntValue<'ctx>)>;

impl<'ctx> Describer<'_, 'ctx> {
    pub(super) fn count_blocks(&mut self, shape: &Shape<'ctx>, function: &mut blocks::Function) {
        // Copies of a block share their cell, and so must share a counter here too.
        let mut known = HashMap::new();
        for (index, described) in function.blocks.iter_mut().enumerate() {
            let fork = Fork::ending(shape.blocks[index]);
            let mut by_arm = [const { Increments::new() }; 3];
            for call in shape.blocks[index].get_instructions().filter_map(Call::new) {
                let Some(counter) = self.counter_of(call) else {
                    continue;
                };
                let step = call.argument(2).into_int_value();
                // One that has moved above its branch has the condition as its step.
                let arm = if step.is_const() {
                    Some(2)
                } else {
                    fork.and_then(|it| it.arm_where(step))
                };
                arm.inspect(|&arm| by_arm[arm].push((call, counter, step)));
            }
            for (arm, increments) in by_arm.into_iter().enumerate() {
                let Some(&(call, _, step)) = increments.first() else {
                    continue;
                };
                let mut key = Vec::from_iter(
                    increments
                        .iter()
                        .map(|it| (it.1, constant_u64(it.2.into()))),
                );
                key.sort_unstable();
                let counter = *(known.entry((key, index == 0)))
                    .or_insert_with(|| self.tallies.add_counters(1));
                match described
                    .successors
                    .get_mut(arm)
                    .filter(|_| !step.is_const())
                {
                    Some(edge) => edge.counter = Some(self.increment(call.0, counter, Some(step))),
                    None => described.counter = Some(self.increment(call.0, counter, None)),
                }
            }
        }

        // Lanes may end in a call, so a kernel's are counted where they start.
        if function.is_kernel && function.blocks[0].counter.is_none() {
            self.count_at_start(shape, function, 0);
        }
        let mut candidates = Vec::from_iter(shape.loops.iter().filter(|it| it.1.1).map(|it| *it.0));
        candidates.push(0);
        candidates.sort_unstable();
        for (index, block) in function
            .blocks
            .iter()
            .enumerate()
            .filter(|it| it.1.successors.len() > 1)
        {
            let large = block
                .successors
                .iter()
                .filter(|it| function.blocks[it.to].instructions() >= SMALLEST_ARM);
            let large = Vec::from_iter(large.map(|it| it.to));
            if !large.is_empty() && self.is_the_users(shape, index) {
                candidates.extend(large.into_iter().filter(|&to| !shape.is_beside_loop(to)));
            }
        }
        for index in function.lacking_counters(candidates) {
            self.count_at_start(shape, function, index);
        }
    }

    /// Whether the block's branch is neither a system header's nor the maths library's. That has no
    /// locations of its own, so all of its code has the one of its call.
    fn is_the_users(&mut self, shape: &Shape<'ctx>, index: usize) -> bool {
        let Some(frame) = Frame::of(shape.ends[index]) else {
            return false;
        };
        let mut arms = shape.graph.blocks[index].successors.iter();
        let is_library = arms.any(|to| {
            Frame::of(shape.ends[to.0]) == Some(frame)
                && Frame::of(start_of(shape.blocks[to.0])) == Some(frame)
        });
        !is_library && !self.places.is_in_system_header(frame)
    }

    fn increment(
        &self,
        place: InstructionValue<'ctx>,
        counter: usize,
        step: Option<IntValue<'ctx>>,
    ) -> usize {
        let emit = Emit::before(self.module, place);
        self.tallies
            .increment(&emit, counter, step.unwrap_or(emit.i64(1)));
        counter
    }

    fn count_at_start(
        &mut self,
        shape: &Shape<'ctx>,
        function: &mut blocks::Function,
        index: usize,
    ) {
        let counter = self.tallies.add_counters(1);
        function.blocks[index].counter =
            Some(self.increment(start_of(shape.blocks[index]), counter, None));
    }
}

impl Shape<'_> {
    /// Whether the block only prepares a loop, and so runs seldom beside it.
    fn is_beside_loop(&self, index: usize) -> bool {
        matches!(self.graph.blocks[index].successors[..], [next] if next.0 > index && self.loops.contains_key(&next.0))
    }
}
