//! Under `divergence`, counts the waves that run each part of a function where lanes may be idle.

use std::collections::HashMap;

use gpupgo_format::blocks::{Block, Mask};
use gpupgo_plan::masks;
use inkwell::module::Module;

use super::Shape;
use crate::llvm::start_of;
use crate::passes::branches::{self, Marked};
use crate::passes::tallies::Tallies;

/// Also gives each block its mask.
pub fn count<'ctx>(
    module: &Module<'ctx>,
    marked: &Marked<'ctx>,
    shape: &Shape<'ctx>,
    blocks: &mut [Block],
    tallies: &mut Tallies<'_, 'ctx>,
) -> Vec<Mask> {
    let mut ids = marked.branches_at(&shape.ends);
    for (id, &diverges) in ids.iter_mut().zip(&shape.diverges) {
        id.take_if(|_| !diverges);
    }
    let diverges = Vec::from_iter(ids.iter().map(Option::is_some));
    let (found, of_block) = masks::find(&shape.graph, &diverges);

    // An arm that holds nothing but counting costs the idle lanes nothing.
    let mut has_work = vec![false; found.len()];
    for (block, &mask) in blocks.iter().zip(&of_block) {
        has_work[mask] |= !block.work.is_empty();
    }
    for (index, mask) in found.iter().enumerate().rev() {
        has_work[mask.parent.unwrap_or(0)] |= has_work[index];
    }

    let (mut kept, mut numbers) = (Vec::new(), Vec::new());
    let mut counters = HashMap::new();
    for (mask, has_work) in found.into_iter().zip(has_work) {
        let parent = mask.parent.map(|parent| numbers[parent]);
        if let Some(parent) = parent.filter(|_| !has_work) {
            numbers.push(parent);
            continue;
        }
        numbers.push(kept.len());
        let start = mask.start.0;
        let branches = Vec::from_iter(mask.forks.iter().filter_map(|fork| ids[fork.0]));
        // Copies of an arm share a counter, so that they can share a register.
        let arms = mask.forks.iter().map(|fork| {
            let mut successors = shape.graph.blocks[fork.0].successors.iter();
            successors.position(|&to| to == mask.start)
        });
        let arm = (
            branches.clone(),
            Vec::from_iter(arms),
            shape.loops.contains_key(&start),
        );
        let counter = *counters
            .entry(arm)
            .or_insert_with(|| tallies.add_counters(1));
        branches::count_waves(module, start_of(shape.blocks[start]), tallies.cell(counter));
        kept.push(Mask {
            start,
            counter,
            parent,
            branches,
        });
    }
    for (block, mask) in blocks.iter_mut().zip(of_block) {
        block.mask = numbers[mask];
    }
    kept
}
