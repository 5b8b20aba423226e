//! Cuts a function into parts through which a wave keeps the same lanes active.
//!
//! One count of waves for each part then tells how many lanes sat idle in it. Each part also names the
//! part that it took its lanes from, and the branches that left the others behind.

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Reversed;

use crate::graph::{BlockId, ENTRY, Graph, LoopId};

/// Follows every return.
const EXIT: BlockId = BlockId(usize::MAX);

#[derive(Debug, PartialEq, Eq)]
pub struct Mask {
    pub start: BlockId,
    /// An earlier mask. Only the entry's has none.
    pub parent: Option<usize>,
    /// The blocks whose branches idle the parent's other lanes.
    pub forks: Vec<BlockId>,
}

/// Returns the masks, and that of each block. The graph's blocks must be in reverse postorder.
pub fn find(graph: &Graph, diverges: &[bool]) -> (Vec<Mask>, Vec<usize>) {
    let mut edges = DiGraphMap::<_, ()>::new();
    edges.add_node(EXIT);
    for block in graph.block_ids() {
        let exit = graph.blocks[block.0].returns.then_some(EXIT);
        edges.add_node(block);
        edges.extend(graph.successors(block).chain(exit).map(|to| (block, to)));
    }
    let finder = Finder {
        graph,
        diverges,
        predecessors: graph.predecessors(),
        before: simple_fast(&edges, ENTRY),
        after: simple_fast(Reversed(&edges), EXIT),
    };
    let mut masks = vec![Mask {
        start: ENTRY,
        parent: None,
        forks: Vec::new(),
    }];
    let mut of_block = vec![0];
    for start in graph.block_ids().skip(1) {
        let (source, forks) = finder.source_of(start);
        let parent = of_block[source.0];
        if forks.is_empty() {
            of_block.push(parent);
        } else {
            of_block.push(masks.len());
            let parent = Some(parent);
            masks.push(Mask {
                start,
                parent,
                forks,
            });
        }
    }
    (masks, of_block)
}

struct Finder<'a> {
    graph: &'a Graph,
    diverges: &'a [bool],
    predecessors: Vec<Vec<BlockId>>,
    before: Dominators<BlockId>,
    after: Dominators<BlockId>,
}

impl Finder<'_> {
    /// The block that this one has its lanes from, and the branches that may keep some of them away.
    fn source_of(&self, block: BlockId) -> (BlockId, Vec<BlockId>) {
        let graph = self.graph;
        let mut earlier = self.before.strict_dominators(block).into_iter().flatten();
        // Lanes that left a loop at different times meet again after it.
        let is_outside =
            |it: &BlockId| (graph.blocks[it.0].inside).is_none_or(|id| graph.holds(id, block));
        let source = earlier.find(is_outside).unwrap_or(ENTRY);
        let own_loop = graph.blocks[block.0].inside;
        let headed = own_loop.filter(|id| graph.loops[id.0].header == block);
        let mut later = self.after.strict_dominators(source).into_iter().flatten();
        let mut forks = match headed {
            Some(id) => self.exits_of(id),
            None if later.any(|it| it == block) => Vec::new(),
            None => self.predecessors[block.0]
                .iter()
                .map(|&it| self.fork_before(it, source))
                .collect(),
        };
        forks.retain(|fork| self.diverges[fork.0]);
        forks.sort_unstable();
        forks.dedup();
        (source, forks)
    }

    /// The last branch on the way from `source` through `block`.
    fn fork_before(&self, block: BlockId, source: BlockId) -> BlockId {
        let mut path = self.before.dominators(block).into_iter().flatten();
        let found = path.find(|&it| it == source || self.graph.successors(it).count() > 1);
        found.unwrap_or(source)
    }

    fn exits_of(&self, id: LoopId) -> Vec<BlockId> {
        let graph = self.graph;
        let blocks = graph.block_ids().skip(graph.loops[id.0].header.0);
        let leaves = |&it: &BlockId| graph.successors(it).any(|to| !graph.holds(id, to));
        blocks
            .filter(|&it| graph.holds(id, it))
            .filter(leaves)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Block, Loop};

    /// A mask's start, parent and forks.
    type Plain = (usize, Option<usize>, Vec<usize>);

    /// `if (0) { do { if (2) 3; } while (4); } else 6;`, and then 7, which returns.
    fn masks(divergent: &[usize]) -> (Vec<Plain>, Vec<usize>) {
        let successors: [&[usize]; 8] = [&[1, 6], &[2], &[3, 4], &[4], &[2, 5], &[7], &[7], &[]];
        let blocks = successors.iter().enumerate().map(|(index, to)| Block {
            successors: to.iter().copied().map(BlockId).collect(),
            inside: (2..=4).contains(&index).then_some(LoopId(0)),
            returns: to.is_empty(),
            ..Block::default()
        });
        let loops = vec![Loop {
            parent: None,
            header: BlockId(2),
            preheader: Some(BlockId(1)),
        }];
        let blocks = blocks.collect();
        let diverges = Vec::from_iter((0..8).map(|it| divergent.contains(&it)));
        let (masks, of_block) = find(&Graph { blocks, loops }, &diverges);
        let plain = |it: Mask| {
            (
                it.start.0,
                it.parent,
                it.forks.iter().map(|it| it.0).collect(),
            )
        };
        (masks.into_iter().map(plain).collect(), of_block)
    }

    #[test]
    fn uniform_branches_keep_the_mask() {
        assert_eq!(masks(&[]).1, [0; 8]);
        assert_eq!(masks(&[0]).1, [0, 1, 1, 1, 1, 1, 2, 0]);
    }

    #[test]
    fn each_arm_and_each_ragged_loop_has_a_mask_until_the_lanes_meet() {
        let (masks, of_block) = masks(&[0, 2, 4]);
        assert_eq!(of_block, [0, 1, 2, 3, 2, 1, 4, 0]);
        let expected = [
            (1, Some(0), vec![0]),
            (2, Some(1), vec![4]),
            (3, Some(2), vec![2]),
            (6, Some(0), vec![0]),
        ];
        assert_eq!(masks[1..], expected);
    }
}
