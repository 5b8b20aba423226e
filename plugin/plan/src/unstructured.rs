//! How far a region's control flow is from nested `if`s and loops.
//!
//! AMDGPU's back end runs the arms of a branch one after another. Where they do not nest, it keeps
//! a copy of each changing value for every place at which some lanes wait.

use crate::flow;
use crate::graph::{BlockId, Graph, Proofs};
use crate::region::Region;

/// The most blocks at which lanes wait at one time, of those that not all lanes of their branch reach.
pub(crate) fn depth(graph: &Graph, region: &Region, proofs: &impl Proofs) -> u32 {
    let class = flow::classes(graph, region);
    let predecessors = graph.predecessors();
    let mut place = vec![0; graph.blocks.len()];
    for (index, block) in reverse_postorder(graph, region.start())
        .into_iter()
        .enumerate()
    {
        place[block.0] = index;
    }
    let mut changes = vec![0i32; graph.blocks.len()];
    for &join in region.counted_blocks() {
        let forward = (predecessors[join.0].iter().copied())
            .filter(|from| class.contains_key(from) && place[from.0] < place[join.0]);
        let forward = Vec::from_iter(forward);
        let fork = forward
            .iter()
            .copied()
            .reduce(|a, b| proofs.common_dominator(a, b));
        if let Some(fork) =
            fork.filter(|fork| forward.len() > 1 && class.get(fork) != class.get(&join))
        {
            changes[place[fork.0]] += 1;
            // The back end gives a cycle with several entries an order of its own.
            changes[place[join.0]] -= i32::from(region.reducible);
        }
    }
    let waiting = changes.into_iter().scan(0, |waiting, change| {
        *waiting += change;
        Some(*waiting)
    });
    waiting.max().unwrap_or(0) as u32
}

fn reverse_postorder(graph: &Graph, start: BlockId) -> Vec<BlockId> {
    let mut seen = vec![false; graph.blocks.len()];
    seen[start.0] = true;
    let (mut stack, mut order) = (vec![(start, graph.successors(start))], Vec::new());
    while let Some((block, waiting)) = stack.last_mut() {
        match waiting.find(|next| !std::mem::replace(&mut seen[next.0], true)) {
            Some(next) => stack.push((next, graph.successors(next))),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
