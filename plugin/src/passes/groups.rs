//! Finds stretches of code that the same lanes run, so that one lane can lead them throughout.
//!
//! A loop whose lanes stay together then has nothing convergent in it, and may still be unrolled.

use std::collections::{HashMap, HashSet};

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use super::graph::reverse_postorder;
use crate::llvm::{FunctionExt, Loops, successors};

/// Bounds the search for where the arms of a branch meet.
const LARGEST_DETOUR: usize = 256;

type Blocks<'ctx> = HashSet<BasicBlock<'ctx>>;

pub struct Flow<'a, 'ctx> {
    pub function: FunctionValue<'ctx>,
    pub loops: &'a Loops<'ctx>,
    /// Blocks that the lanes may leave by different edges.
    pub divergent: Blocks<'ctx>,
    /// Blocks with a call in which lanes may end or regroup.
    pub calling: Blocks<'ctx>,
}

impl<'ctx> Flow<'_, 'ctx> {
    /// For each block that can be reached, the block at whose start its lanes were last regrouped.
    pub fn heads(&self) -> HashMap<BasicBlock<'ctx>, BasicBlock<'ctx>> {
        let order = reverse_postorder(self.function);
        let mut starts_group = HashSet::from([order[0]]);
        // Where the lanes of each block are next all together.
        let mut onward = HashMap::<_, Vec<_>>::new();
        let reunions = self.reunions(&order);
        for &block in &order {
            let mut next = successors(block);
            next.retain(|next| !reunions.contains_key(next));
            if self.divergent.contains(&block) || self.calling.contains(&block) {
                starts_group.extend(next.drain(..));
            }
            onward.insert(block, next);
        }
        for (&join, &fork) in &reunions {
            onward.entry(fork).or_default().push(join);
        }
        // A round that finds two groups meeting starts a new one there, for later blocks to inherit.
        loop {
            let mut heads = HashMap::new();
            let mut visited = HashSet::new();
            let mut is_settled = true;
            for &block in &order {
                if starts_group.contains(&block) {
                    heads.insert(block, block);
                }
                visited.insert(block);
                let head = heads[&block];
                for &next in &onward[&block] {
                    let differ = *heads.entry(next).or_insert(head) != head;
                    // Lanes that leave a loop on different iterations meet again.
                    if (differ || !self.stays_in_loop(head, next)) && starts_group.insert(next) {
                        is_settled &= !visited.contains(&next);
                    }
                }
            }
            if is_settled {
                return heads;
            }
        }
    }

    fn stays_in_loop(&self, from: BasicBlock<'ctx>, to: BasicBlock<'ctx>) -> bool {
        let mut around = std::iter::successors(self.loops.innermost(to), |it| it.parent());
        (self.loops.innermost(from)).is_none_or(|inner| around.any(|it| it == inner))
    }

    /// Blocks where all the lanes of an earlier one meet again, each with that earlier one.
    fn reunions(&self, order: &[BasicBlock<'ctx>]) -> HashMap<BasicBlock<'ctx>, BasicBlock<'ctx>> {
        // In unoptimised NVPTX code they need not.
        if self.function.has_attribute("optnone") {
            return HashMap::new();
        }
        let mut dominators = HashMap::new();
        for &block in order {
            for next in successors(block) {
                let known = dominators.entry(next).or_insert(block);
                *known = self.loops.common_dominator(*known, block);
            }
        }
        let reunion = |(join, mut fork)| {
            let inside = self.loops.innermost(join);
            while self.loops.innermost(fork) != inside {
                fork = self.loops.innermost(fork)?.preheader()?;
            }
            let is_header = inside.is_some_and(|it| it.header() == join);
            (!is_header && self.all_arrive(fork, join)).then_some((join, fork))
        };
        dominators.into_iter().filter_map(reunion).collect()
    }

    fn all_arrive(&self, fork: BasicBlock<'ctx>, join: BasicBlock<'ctx>) -> bool {
        let mut seen = HashSet::from([join]);
        let mut waiting = vec![fork];
        while let Some(block) = waiting.pop() {
            let next = successors(block);
            let is_lost = next.is_empty() || next.contains(&fork) || self.calling.contains(&block);
            if is_lost || seen.len() > LARGEST_DETOUR {
                return false;
            }
            waiting.extend(next.into_iter().filter(|&next| seen.insert(next)));
        }
        true
    }
}
