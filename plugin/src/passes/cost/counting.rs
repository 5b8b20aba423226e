//! Tells which instructions are there only for the counting, and so are no part of a kernel's cost.

use std::collections::{HashMap, HashSet};

use gpupgo_plan::graph::{BlockId, LoopId};
use inkwell::values::{FunctionValue, InstructionValue};

use super::Shape;
use crate::helper;
use crate::llvm::{Call, Callee, FunctionExt, InstructionExt};

pub type Instructions<'ctx> = HashSet<InstructionValue<'ctx>>;

/// Our calls, all that is computed for them alone, and the loops that only they keep alive.
pub(super) fn instructions<'ctx>(
    function: FunctionValue<'ctx>,
    shape: &Shape<'ctx>,
) -> Instructions<'ctx> {
    let is_ours = |call: &Call| {
        matches!(call.callee(), Callee::Function(callee)
            if helper::is_ours(&callee.name()) || callee.name() == "llvm.assume")
    };
    let mut ours = Ours::default();
    ours.add(function.calls().into_iter().filter(is_ours).map(|it| it.0));
    let mut members = vec![Vec::new(); shape.graph.loops.len()];
    for block in (0..shape.blocks.len()).map(BlockId) {
        for id in shape.graph.loops_around(block) {
            members[id.0].push(block);
        }
    }
    for (id, blocks) in members.iter().enumerate().rev() {
        if let Some(body) = dead_body(shape, LoopId(id), blocks, &ours.found) {
            ours.add(body);
        }
    }
    ours.found
}

#[derive(Default)]
struct Ours<'ctx> {
    found: Instructions<'ctx>,
    uses_left: HashMap<InstructionValue<'ctx>, usize>,
}

impl<'ctx> Ours<'ctx> {
    /// Also adds whatever is then left without another use.
    fn add(&mut self, instructions: impl IntoIterator<Item = InstructionValue<'ctx>>) {
        let mut waiting = Vec::from_iter(instructions);
        while let Some(instruction) = waiting.pop() {
            if !self.found.insert(instruction) {
                continue;
            }
            for source in instruction.sources() {
                let left = (self.uses_left.entry(source)).or_insert_with(|| source.users().len());
                *left -= 1;
                if *left == 0 && !source.has_effects() {
                    waiting.push(source);
                }
            }
        }
    }
}

/// The loop's instructions, if it has one way out, no effect and no result apart from ours.
fn dead_body<'ctx>(
    shape: &Shape<'ctx>,
    id: LoopId,
    blocks: &[BlockId],
    ours: &Instructions<'ctx>,
) -> Option<Instructions<'ctx>> {
    let graph = &shape.graph;
    let targets = blocks.iter().flat_map(|it| &graph.blocks[it.0].successors);
    let exits = HashSet::<_>::from_iter(targets.filter(|&&to| !graph.holds(id, to)));
    let [exit] = Vec::from_iter(exits)[..] else {
        return None;
    };
    // A phi there may tell by which edge the loop was left.
    let mut after = shape.blocks[exit.0].get_instructions();
    if after.any(|it| it.operation().name == "phi" && !ours.contains(&it)) {
        return None;
    }
    let all = blocks
        .iter()
        .flat_map(|it| shape.blocks[it.0].get_instructions());
    let body = Instructions::from_iter(all.filter(|it| !ours.contains(it)));
    let is_inside = |it: &InstructionValue<'ctx>| body.contains(it) || ours.contains(it);
    let is_dead =
        |it: &InstructionValue<'ctx>| !it.has_effects() && it.users().iter().all(is_inside);
    body.iter().all(is_dead).then_some(body)
}
