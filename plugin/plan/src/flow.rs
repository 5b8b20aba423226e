//! Which blocks of a region run equally often.
//!
//! Each lane that enters a block leaves it, so the counts on the edges outside a spanning tree
//! fix all the others. Giving those edges arbitrary 128-bit counts gives each block a fingerprint.
//! Two blocks share one if they always run equally often, and otherwise with a chance of 2^-127.
//! It takes linear time, and holds for irreducible graphs too.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::graph::{BlockId, Graph};
use crate::region::{Region, Span};

/// Maps each of the region's blocks to the first block that runs as often as it does.
pub(crate) fn classes(graph: &Graph, region: &Region) -> HashMap<BlockId, BlockId> {
    let local: HashMap<_, _> = region.blocks.iter().copied().zip(0..).collect();
    // Leaving the region leads back to its start, which closes the flow.
    let edges = |block: BlockId| {
        let returns = region.span == Span::Function { returning: block };
        let inner = graph.successors(block).filter_map(|to| match region.span {
            Span::Loop { exit, .. } if to == exit => Some(0),
            _ => local.get(&to).copied(),
        });
        inner.chain(returns.then_some(0))
    };

    let count = region.blocks.len();
    let mut parent = vec![None; count];
    let mut leaving = vec![0u128; count];
    let mut entering_off_tree = vec![0u128; count];
    let mut order: Vec<usize> = vec![0];
    let mut visited = 0;
    while let Some(&from) = order.get(visited) {
        visited += 1;
        for (edge, to) in edges(region.blocks[from]).enumerate() {
            if to != 0 && parent[to].is_none() {
                parent[to] = Some(from);
                order.push(to);
            } else {
                let flow = arbitrary(from, edge);
                leaving[from] = leaving[from].wrapping_add(flow);
                entering_off_tree[to] = entering_off_tree[to].wrapping_add(flow);
            }
        }
    }
    for &block in order.iter().rev() {
        if let Some(parent) = parent[block] {
            let tree_edge = leaving[block].wrapping_sub(entering_off_tree[block]);
            leaving[parent] = leaving[parent].wrapping_add(tree_edge);
        }
    }

    let mut first = HashMap::new();
    let blocks = region.blocks.iter().zip(leaving);
    blocks
        .map(|(&block, flow)| (block, *first.entry(flow).or_insert(block)))
        .collect()
}

fn arbitrary(block: usize, edge: usize) -> u128 {
    let half =
        |which: u8| BuildHasherDefault::<DefaultHasher>::new().hash_one((block, edge, which));
    u128::from(half(0)) << 64 | u128::from(half(1))
}
