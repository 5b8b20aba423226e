//! A function's control flow, as the plain data that `gpupgo_plan` works on.

use std::collections::{HashMap, HashSet};

use gpupgo_plan::graph::{Block, BlockId, Graph, Loop, LoopId};
use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use crate::llvm::{FunctionExt, Loops, size_of_block, successors};

/// Each block has its index in `blocks`, which must hold all that can be reached.
pub fn graph<'ctx>(
    function: FunctionValue<'ctx>,
    blocks: &[BasicBlock<'ctx>],
    analysis: &Loops<'ctx>,
) -> Graph {
    let ids: HashMap<_, _> = blocks.iter().copied().zip((0..).map(BlockId)).collect();
    let loops = analysis.preorder();
    let loop_ids: HashMap<_, _> = loops.iter().zip((0..).map(LoopId)).collect();
    let returning = HashSet::<_>::from_iter(function.returning_blocks());
    let blocks = blocks.iter().map(|&block| Block {
        successors: successors(block).iter().map(|to| ids[to]).collect(),
        inside: analysis.innermost(block).map(|this| loop_ids[&this]),
        size: size_of_block(block),
        returns: returning.contains(&block),
        ..Block::default()
    });
    let loops = loops.iter().map(|this| Loop {
        parent: this.parent().map(|parent| loop_ids[&parent]),
        header: ids[&this.header()],
        preheader: this.preheader().map(|block| ids[&block]),
    });
    Graph {
        blocks: blocks.collect(),
        loops: loops.collect(),
    }
}

/// The blocks that can be reached, each before those that it leads to, but for backedges.
pub fn reverse_postorder(function: FunctionValue) -> Vec<BasicBlock> {
    let entry = (function.get_first_basic_block()).expect("the function has a body");
    let mut seen = HashSet::from([entry]);
    let mut stack = vec![(entry, successors(entry))];
    let mut order = Vec::new();
    while let Some((block, waiting)) = stack.last_mut() {
        match waiting.pop() {
            Some(next) if seen.insert(next) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
