//! The kind of register that each of a region's cells would take.

use std::collections::BTreeSet;

use crate::bounds::Bounds;
use crate::cells::Cell;
use crate::graph::{BlockId, LoopId, Proofs};
use crate::registers::{HALF_LARGE, Kind, LARGE, Limits, SLOW_PERIOD};

/// The widths that divide a word with little waste.
const FIELD_BITS: [u32; 4] = [6, 8, 10, 16];

/// The widths that a flush can spread out to sum them.
const DENSE_BITS: [u32; 4] = [2, 4, 8, 16];

/// Narrow fields are not worth flushing much more often than every so many iterations.
const SHORTEST_PERIOD: u64 = 256;

/// An overflow check costs about as much as the upper halves of this many 64-bit additions.
const ADDITIONS_PER_CHECK: usize = 4;

/// In a loop of so many instructions, a check on every iteration is lost in the noise.
const ROOMY_LOOP: usize = 96;

/// What saving registers may cost in instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Price {
    /// Checks in roomy loops.
    Low,
    /// Checks in any loop.
    High,
    /// Also frequent flushes in any loop.
    Any,
}

#[derive(Clone)]
pub(crate) struct Choice {
    pub kind: Kind,
    pub checks: Vec<BlockId>,
    /// For a narrow field, the most iterations of its flush loop that fit.
    pub period: u32,
}

pub(crate) struct Chooser<'a, P> {
    pub bounds: Bounds<'a, P>,
    pub limits: Limits,
    pub loop_sizes: Vec<usize>,
}

impl<P: Proofs> Chooser<'_, P> {
    /// What is cheapest while registers last.
    pub fn usual(&self, cells: &[Cell]) -> Vec<Choice> {
        let bounded = Vec::from_iter(cells.iter().map(|cell| (cell, self.bounds.most(cell))));
        let counts_to_one =
            |cell: &Cell, most| most == Some(1) && cell.step_of_every_lane().is_none();
        let candidates = bounded.iter().filter(|(cell, it)| counts_to_one(cell, *it));
        let mut flags = self.flags(candidates.count());
        let mut choices = Vec::from_iter(bounded.into_iter().map(|(cell, most)| {
            match most {
                _ if cell.step_of_every_lane() == Some(1) => Choice::of(Kind::Everyone),
                _ if flags > 0 && counts_to_one(cell, most) => {
                    flags -= 1;
                    Choice::of(Kind::Flag)
                }
                Some(most) => Choice::of(self.holding(most)),
                None => (self.by_strip_mining(cell, 32))
                    .or_else(|| self.checked(cell, 32, false))
                    .unwrap_or(Choice::of(Kind::Wide)),
            }
        }));

        // In a loop that is strip-mined anyway, counts share registers for free.
        let mined: BTreeSet<_> = choices
            .iter()
            .filter_map(|choice| choice.kind.flush_loop())
            .collect();
        let is_free = |half: &Choice| half.kind.flush_loop().is_some_and(|id| mined.contains(&id));
        for (cell, choice) in cells.iter().zip(&mut choices) {
            if !mined.is_empty()
                && choice.kind.cell_bits() >= 32
                && let Some(half) = self.by_strip_mining(cell, 16).filter(is_free)
            {
                *choice = half;
            }
        }
        choices
    }

    /// What takes less of a register than `usual`, if anything does at such a price.
    pub fn narrowed(&self, cell: &Cell, usual: &Choice, price: Price) -> Choice {
        let Bounds { graph, region, .. } = self.bounds;
        let dense = self.bounds.most(cell).and_then(|most| {
            let bits = DENSE_BITS.into_iter().find(|bits| most >> bits == 0)?;
            Some(Choice::of(Kind::Dense { bits }))
        });
        let is_roomy = |id: LoopId| self.loop_sizes[id.0] >= ROOMY_LOOP;
        let is_affordable = |choice: &Choice| {
            let checked = choice
                .checks
                .iter()
                .filter_map(|it| graph.blocks[it.0].inside);
            price > Price::Low || checked.chain(choice.kind.flush_loop()).all(is_roomy)
        };
        // Bytes are flushed often, which is cheap only where the lanes start the loop together.
        let bytes = self.in_field(cell, 8).filter(|choice| {
            let is_outermost =
                |id: LoopId| region.loops_around(graph, graph.loops[id.0].header).count() == 1;
            price == Price::Any
                || choice
                    .kind
                    .flush_loop()
                    .is_some_and(|id| is_outermost(id) && is_roomy(id))
        });
        let checked = [
            self.in_field(cell, 16),
            self.checked(cell, 16, true),
            self.checked(cell, 32, true),
        ];
        let checked = checked.into_iter().flatten().find(is_affordable);
        let gains = |choice: &Choice| choice.kind.cell_bits() < usual.kind.cell_bits();
        (dense.or(bytes).or(checked).filter(gains)).unwrap_or_else(|| usual.clone())
    }

    /// Strip-mining pays only for a loop that is entered once, and only there does each strip start with
    /// empty registers.
    pub fn can_strip_mine(&self, id: LoopId) -> bool {
        let Bounds {
            graph,
            region,
            proofs,
        } = self.bounds;
        region.loops_around(graph, graph.loops[id.0].header).count() == 1
            && proofs.can_be_strip_mined(id)
    }

    /// How many of so many cells that count to one become flags.
    fn flags(&self, cells: usize) -> usize {
        // A predicate that depends on how a lane left a loop would have to be kept up on every iteration.
        if (self.bounds.region.only_exits(self.bounds.graph).values()).any(Option::is_none) {
            return 0;
        }
        if cells <= self.limits.flags {
            return cells;
        }
        // One that would have a word to itself is cheaper as a flag.
        let in_word = self.field_bits(1).map_or(1, |bits| 32 / bits as usize);
        usize::from(cells % in_word == 1)
    }

    fn holding(&self, most: u64) -> Kind {
        let may_be_large = most >= LARGE;
        (self.field_bits(most)).map_or(Kind::Word { may_be_large }, |bits| Kind::Packed { bits })
    }

    /// The narrowest field that holds a wave's sum of counts up to `most`.
    fn field_bits(&self, most: u64) -> Option<u32> {
        let sum = most * u64::from(self.limits.wave_size);
        FIELD_BITS.into_iter().find(|bits| sum >> bits == 0)
    }

    /// A word or half of one, which is emptied when it is large.
    fn checked(&self, cell: &Cell, bits: u32, at_any_cost: bool) -> Option<Choice> {
        let (kind, large) = match bits {
            16 => (Kind::Dense { bits }, HALF_LARGE),
            _ => (Kind::Word { may_be_large: true }, LARGE),
        };
        let needed = self.bounds.checks(cell, (1 << bits) - large)?;
        let mut checks = needed.before;
        for id in needed.iterations {
            checks.push(self.check_in_loop(cell, id, at_any_cost)?);
        }
        Some(Choice {
            checks,
            ..Choice::of(kind)
        })
    }

    /// A block that every iteration of the loop passes if it adds to the cell, unless 64 bits are cheaper.
    fn check_in_loop(&self, cell: &Cell, id: LoopId, at_any_cost: bool) -> Option<BlockId> {
        let Bounds { graph, proofs, .. } = self.bounds;
        if graph.holds_loops(id) || at_any_cost {
            // There one check serves all cells.
            return Some(graph.loops[id.0].header);
        }
        let blocks = cell.additions.iter().map(|addition| addition.block);
        let blocks: Vec<_> = blocks.filter(|&block| graph.holds(id, block)).collect();
        if blocks.len() < ADDITIONS_PER_CHECK {
            return None;
        }
        blocks
            .into_iter()
            .reduce(|a, b| proofs.common_dominator(a, b))
    }

    /// A field whose flushes cost nothing.
    fn by_strip_mining(&self, cell: &Cell, bits: u32) -> Option<Choice> {
        self.in_field(cell, bits).filter(|choice| {
            choice.period >= SLOW_PERIOD
                && choice
                    .kind
                    .flush_loop()
                    .is_some_and(|id| self.can_strip_mine(id))
        })
    }

    fn in_field(&self, cell: &Cell, bits: u32) -> Option<Choice> {
        let capacity = LARGE.min(1 << bits);
        let (flush_loop, growth) = self
            .bounds
            .growth_per_iteration(cell, capacity / SHORTEST_PERIOD)?;
        Some(Choice {
            // One iteration is spare, since the header's own additions may come before its check.
            period: ((capacity - 1) / growth.max(1) - 1) as u32,
            ..Choice::of(Kind::Narrow { bits, flush_loop })
        })
    }
}

impl Choice {
    fn of(kind: Kind) -> Self {
        Self {
            kind,
            checks: Vec::new(),
            period: 0,
        }
    }
}
