//! A function's control flow and loops.

/// An index into [`Graph::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub usize);

/// An index into [`Graph::loops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(pub usize);

pub const ENTRY: BlockId = BlockId(0);

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub successors: Vec<BlockId>,
    /// The innermost loop that holds the block.
    pub inside: Option<LoopId>,
    /// Its instructions.
    pub size: usize,
    pub returns: bool,
    /// No count may wait in a register across this block: a call in it may end the wave, or recurse.
    pub boundary: bool,
}

/// A natural loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub parent: Option<LoopId>,
    pub header: BlockId,
    /// The one block outside that leads to the header, if it leads nowhere else.
    pub preheader: Option<BlockId>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub blocks: Vec<Block>,
    /// In preorder.
    pub loops: Vec<Loop>,
}

/// How often a loop's header runs each time that a lane enters the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TripCount {
    Constant(u64),
    /// Cheap to compute in the preheader.
    Computed,
    Unknown,
}

/// What the compiler can prove about the function.
pub trait Proofs {
    /// The trip count of a loop that every lane leaves from `exiting`.
    fn trip_count(&self, id: LoopId, exiting: BlockId) -> TripCount;
    /// An upper bound on the trip count.
    fn max_trip_count(&self, id: LoopId) -> Option<u64>;
    /// Whether the loop can be strip-mined at no cost to an iteration.
    fn can_be_strip_mined(&self, id: LoopId) -> bool;
    /// The last block that all paths to either block pass.
    fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId;
}

impl Graph {
    pub(crate) fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.blocks[block.0].successors.iter().copied()
    }

    pub(crate) fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId)
    }

    /// The loops that hold `block`, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.blocks[block.0].inside, |id| self.loops[id.0].parent)
    }

    pub fn holds(&self, id: LoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|around| around == id)
    }

    /// Loops come in preorder, so one that holds others is followed by one of them.
    pub(crate) fn holds_loops(&self, id: LoopId) -> bool {
        (self.loops.get(id.0 + 1)).is_some_and(|next| next.parent == Some(id))
    }

    /// The instructions of each loop, with those of the loops in it.
    pub(crate) fn loop_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.loops.len()];
        for block in self.block_ids() {
            for id in self.loops_around(block) {
                sizes[id.0] += self.blocks[block.0].size;
            }
        }
        sizes
    }

    pub(crate) fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for block in self.block_ids() {
            for successor in self.successors(block) {
                predecessors[successor.0].push(block);
            }
        }
        predecessors
    }

    /// Marks the blocks that `next` leads to from `roots`, the roots included.
    pub(crate) fn reach<I: Iterator<Item = BlockId>>(
        &self,
        roots: impl IntoIterator<Item = BlockId>,
        next: impl Fn(BlockId) -> I,
    ) -> Vec<bool> {
        let mut seen = vec![false; self.blocks.len()];
        let mut work: Vec<_> = roots.into_iter().collect();
        while let Some(block) = work.pop() {
            if !std::mem::replace(&mut seen[block.0], true) {
                work.extend(next(block));
            }
        }
        seen
    }

    /// Whether every cycle that the entry reaches is one of [`Self::loops`].
    pub(crate) fn is_reducible(&self) -> bool {
        let forward = |from: BlockId| {
            self.successors(from).filter(move |&to| {
                let own = self.blocks[to.0].inside;
                !own.is_some_and(|id| self.loops[id.0].header == to && self.holds(id, from))
            })
        };
        let reachable = self.reach([ENTRY], |block| self.successors(block));
        let mut waiting = vec![0usize; self.blocks.len()];
        for block in self.block_ids().filter(|block| reachable[block.0]) {
            forward(block).for_each(|to| waiting[to.0] += 1);
        }
        let mut ready = vec![ENTRY];
        while let Some(block) = ready.pop() {
            for to in forward(block) {
                waiting[to.0] -= 1;
                if waiting[to.0] == 0 {
                    ready.push(to);
                }
            }
        }
        waiting.iter().all(|&edges| edges == 0)
    }
}
