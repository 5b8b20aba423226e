//! The stretches of a function over which counts may wait in registers.
//!
//! Every lane that enters a region reaches its end, or traps. That is the whole function, unless
//! it has a boundary. `s_endpgm` ends even the lanes that wait elsewhere, so there only loops
//! qualify that have no boundary and one exit.

use std::collections::{BTreeMap, HashSet};

use crate::graph::{BlockId, ENTRY, Graph, LoopId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// From the function's entry to the return in this block.
    Function { returning: BlockId },
    /// From the end of the loop's preheader to the start of its exit.
    Loop {
        id: LoopId,
        preheader: BlockId,
        exit: BlockId,
    },
}

#[derive(Clone, Debug)]
pub struct Region {
    pub span: Span,
    /// Where the region starts comes first. Blocks that lead only to a trap are left out.
    pub(crate) blocks: Vec<BlockId>,
    /// Every cycle is a natural loop, so trip counts bound how often a block runs.
    pub(crate) reducible: bool,
}

impl Region {
    pub(crate) fn start(&self) -> BlockId {
        self.blocks[0]
    }

    /// The blocks whose increments belong to the region.
    pub(crate) fn counted_blocks(&self) -> &[BlockId] {
        match self.span {
            Span::Function { .. } => &self.blocks,
            Span::Loop { .. } => &self.blocks[1..],
        }
    }

    /// The region's own loops that hold `block`, innermost first.
    pub(crate) fn loops_around(
        &self,
        graph: &Graph,
        block: BlockId,
    ) -> impl Iterator<Item = LoopId> {
        let outside = graph.blocks[self.start().0].inside;
        graph
            .loops_around(block)
            .take_while(move |&id| Some(id) != outside)
    }

    /// The region's loops, outermost first, each with the block that all lanes leave it from.
    pub(crate) fn only_exits(&self, graph: &Graph) -> BTreeMap<LoopId, Option<BlockId>> {
        let mut live = HashSet::<_>::from_iter(self.blocks.iter().copied());
        if let Span::Loop { exit, .. } = self.span {
            live.insert(exit);
        }
        let mut exits = BTreeMap::new();
        for &from in self.counted_blocks() {
            for to in graph.successors(from).filter(|to| live.contains(to)) {
                let left = self.loops_around(graph, from);
                for id in left.take_while(|&id| !graph.holds(id, to)) {
                    let only = exits.entry(id).or_insert(Some(from));
                    *only = only.filter(|&block| block == from);
                }
            }
        }
        exits
    }
}

/// The function's regions. No block's increments belong to two of them.
pub(crate) fn find(graph: &Graph) -> Vec<Region> {
    let predecessors = graph.predecessors();
    let reachable = graph.reach([ENTRY], |block| graph.successors(block));
    let ends: Vec<_> = graph
        .block_ids()
        .filter(|block| reachable[block.0])
        .filter(|block| graph.blocks[block.0].returns || graph.blocks[block.0].boundary)
        .collect();
    let can_end = graph.reach(ends.iter().copied(), |block| {
        predecessors[block.0].iter().copied()
    });
    let live: Vec<_> = graph
        .block_ids()
        .map(|block| reachable[block.0] && can_end[block.0])
        .collect();
    let reducible = graph.is_reducible();

    match ends[..] {
        [returning] if !graph.blocks[returning.0].boundary => vec![Region {
            span: Span::Function { returning },
            blocks: graph.block_ids().filter(|block| live[block.0]).collect(),
            reducible,
        }],
        _ => outermost_safe_loops(graph, &predecessors, &live, reducible),
    }
}

fn outermost_safe_loops(
    graph: &Graph,
    predecessors: &[Vec<BlockId>],
    live: &[bool],
    reducible: bool,
) -> Vec<Region> {
    let mut bodies = vec![Vec::new(); graph.loops.len()];
    for block in graph.block_ids().filter(|block| live[block.0]) {
        graph
            .loops_around(block)
            .for_each(|id| bodies[id.0].push(block));
    }
    let as_region = |id: LoopId| {
        let body = &bodies[id.0];
        let preheader = graph.loops[id.0].preheader?;
        let mut exits = body
            .iter()
            .flat_map(|&block| graph.successors(block))
            .filter(|&to| live[to.0] && !graph.holds(id, to));
        let exit = exits.next()?;
        let safe = exits.all(|other| other == exit)
            && predecessors[exit.0]
                .iter()
                .all(|&from| graph.holds(id, from))
            && !body.iter().any(|block| graph.blocks[block.0].boundary);
        safe.then(|| Region {
            span: Span::Loop {
                id,
                preheader,
                exit,
            },
            blocks: [&[preheader], &body[..]].concat(),
            reducible,
        })
    };

    let mut taken = vec![false; graph.loops.len()];
    let mut regions = Vec::new();
    for (index, this) in graph.loops.iter().enumerate() {
        if this.parent.is_some_and(|parent| taken[parent.0]) {
            taken[index] = true;
        } else if let Some(region) = as_region(LoopId(index)) {
            taken[index] = true;
            regions.push(region);
        }
    }
    regions
}
