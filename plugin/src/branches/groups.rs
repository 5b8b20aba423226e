//! Finds stretches of code that the same lanes run, so that one lane can lead them throughout.
//!
//! A loop whose lanes stay together then has nothing convergent in it, and may still be unrolled.

use std::collections::{HashMap, HashSet};

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use crate::llvm::{Loops, successors};

/// For each block that can be reached, the block at whose start its lanes were last regrouped.
/// Lanes that enter one of the `cohesive` blocks together all leave it by one edge.
pub fn heads<'ctx>(
    function: FunctionValue<'ctx>,
    loops: &Loops<'ctx>,
    cohesive: &HashSet<BasicBlock<'ctx>>,
) -> HashMap<BasicBlock<'ctx>, BasicBlock<'ctx>> {
    // Lanes that leave a loop on different trips meet again.
    let leaves_loop = |from, to| {
        let mut around = std::iter::successors(loops.innermost(to), |it| it.parent());
        (loops.innermost(from)).is_some_and(|left| around.all(|it| it != left))
    };
    let entry = (function.get_first_basic_block()).expect("the function has a body");
    let order = reverse_postorder(entry);
    let mut starts_group = HashSet::from([entry]);
    for block in order.iter().filter(|block| !cohesive.contains(block)) {
        starts_group.extend(successors(*block));
    }
    // Each round that finds two groups meeting makes a new one there, which later blocks inherit.
    loop {
        let mut heads = HashMap::from([(entry, entry)]);
        let mut visited = HashSet::new();
        let mut is_settled = true;
        for &block in &order {
            if starts_group.contains(&block) {
                heads.insert(block, block);
            }
            visited.insert(block);
            let head = heads[&block];
            for next in successors(block) {
                let meets = *heads.entry(next).or_insert(head) != head || leaves_loop(head, next);
                if meets && starts_group.insert(next) {
                    is_settled &= !visited.contains(&next);
                }
            }
        }
        if is_settled {
            return heads;
        }
    }
}

fn reverse_postorder(entry: BasicBlock) -> Vec<BasicBlock> {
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
