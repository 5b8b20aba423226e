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

/// Narrow fields are not worth flushing much more often than every so many trips.
const SHORTEST_PERIOD: u64 = 256;

/// A guard costs about as much as the upper halves of this many 64-bit additions.
const ADDITIONS_PER_GUARD: usize = 4;

/// In a loop of so many instructions, a check on every trip is lost in the noise.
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
pub(crate) struct Wish {
    pub kind: Kind,
    pub guards: Vec<BlockId>,
    /// For a narrow field, the most trips of its clock that fit.
    pub period: u32,
}

pub(crate) struct Wisher<'a, P> {
    pub bounds: Bounds<'a, P>,
    pub limits: Limits,
    pub loop_sizes: Vec<usize>,
}

impl<P: Proofs> Wisher<'_, P> {
    /// What is cheapest while registers last.
    pub fn usual(&self, cells: &[Cell]) -> Vec<Wish> {
        let bounded = Vec::from_iter(cells.iter().map(|cell| (cell, self.bounds.most(cell))));
        let counts_to_one =
            |cell: &Cell, most| most == Some(1) && cell.step_of_every_lane().is_none();
        let candidates = bounded.iter().filter(|(cell, it)| counts_to_one(cell, *it));
        let mut flags = self.flags(candidates.count());
        let mut wishes = Vec::from_iter(bounded.into_iter().map(|(cell, most)| {
            match most {
                _ if cell.step_of_every_lane() == Some(1) => Wish::of(Kind::Everyone),
                _ if flags > 0 && counts_to_one(cell, most) => {
                    flags -= 1;
                    Wish::of(Kind::Flag)
                }
                Some(most) => Wish::of(self.holding(most)),
                None => (self.in_strips(cell, 32))
                    .or_else(|| self.guarded(cell, 32, false))
                    .unwrap_or(Wish::of(Kind::Wide)),
            }
        }));

        // In a loop that is cut anyway, counts share registers for free.
        let cut: BTreeSet<_> = wishes.iter().filter_map(|wish| wish.kind.clock()).collect();
        let is_free = |half: &Wish| half.kind.clock().is_some_and(|id| cut.contains(&id));
        for (cell, wish) in cells.iter().zip(&mut wishes) {
            if !cut.is_empty()
                && wish.kind.cell_bits() >= 32
                && let Some(half) = self.in_strips(cell, 16).filter(is_free)
            {
                *wish = half;
            }
        }
        wishes
    }

    /// What takes less of a register than `usual`, if anything does at such a price.
    pub fn narrowed(&self, cell: &Cell, usual: &Wish, price: Price) -> Wish {
        let Bounds { graph, region, .. } = self.bounds;
        let dense = self.bounds.most(cell).and_then(|most| {
            let bits = DENSE_BITS.into_iter().find(|bits| most >> bits == 0)?;
            Some(Wish::of(Kind::Dense { bits }))
        });
        let is_roomy = |id: LoopId| self.loop_sizes[id.0] >= ROOMY_LOOP;
        let is_affordable = |wish: &Wish| {
            let guarded = wish
                .guards
                .iter()
                .filter_map(|it| graph.blocks[it.0].inside);
            price > Price::Low || guarded.chain(wish.kind.clock()).all(is_roomy)
        };
        // Bytes are flushed often, which is cheap only where the lanes start the loop together.
        let bytes = self.in_field(cell, 8).filter(|wish| {
            let is_outermost =
                |id: LoopId| region.loops_around(graph, graph.loops[id.0].header).count() == 1;
            price == Price::Any
                || wish
                    .kind
                    .clock()
                    .is_some_and(|id| is_outermost(id) && is_roomy(id))
        });
        let checked = [
            self.in_field(cell, 16),
            self.guarded(cell, 16, true),
            self.guarded(cell, 32, true),
        ];
        let checked = checked.into_iter().flatten().find(is_affordable);
        let gains = |wish: &Wish| wish.kind.cell_bits() < usual.kind.cell_bits();
        (dense.or(bytes).or(checked).filter(gains)).unwrap_or_else(|| usual.clone())
    }

    /// Cutting pays only for a loop that is entered once, and only there does each strip start with
    /// empty registers.
    pub fn can_cut(&self, id: LoopId) -> bool {
        let Bounds {
            graph,
            region,
            proofs,
        } = self.bounds;
        region.loops_around(graph, graph.loops[id.0].header).count() == 1 && proofs.can_be_cut(id)
    }

    /// How many of so many cells that count to one become flags.
    fn flags(&self, cells: usize) -> usize {
        // A predicate that depends on how a lane left a loop would have to be kept up on every trip.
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
    fn guarded(&self, cell: &Cell, bits: u32, at_any_cost: bool) -> Option<Wish> {
        let (kind, large) = match bits {
            16 => (Kind::Dense { bits }, HALF_LARGE),
            _ => (Kind::Word { may_be_large: true }, LARGE),
        };
        let needed = self.bounds.guards(cell, (1 << bits) - large)?;
        let mut guards = needed.before;
        for id in needed.trips {
            guards.push(self.guard_of_trips(cell, id, at_any_cost)?);
        }
        Some(Wish {
            guards,
            ..Wish::of(kind)
        })
    }

    /// A block that every trip of the loop passes if it adds to the cell, unless 64 bits are cheaper.
    fn guard_of_trips(&self, cell: &Cell, id: LoopId, at_any_cost: bool) -> Option<BlockId> {
        let Bounds { graph, proofs, .. } = self.bounds;
        if graph.holds_loops(id) || at_any_cost {
            // There one check serves all cells.
            return Some(graph.loops[id.0].header);
        }
        let blocks = cell.additions.iter().map(|addition| addition.block);
        let blocks: Vec<_> = blocks.filter(|&block| graph.holds(id, block)).collect();
        if blocks.len() < ADDITIONS_PER_GUARD {
            return None;
        }
        blocks
            .into_iter()
            .reduce(|a, b| proofs.common_dominator(a, b))
    }

    /// A field whose flushes cost nothing.
    fn in_strips(&self, cell: &Cell, bits: u32) -> Option<Wish> {
        self.in_field(cell, bits).filter(|wish| {
            wish.period >= SLOW_PERIOD && wish.kind.clock().is_some_and(|id| self.can_cut(id))
        })
    }

    fn in_field(&self, cell: &Cell, bits: u32) -> Option<Wish> {
        let capacity = LARGE.min(1 << bits);
        let (clock, growth) = self
            .bounds
            .growth_per_trip(cell, capacity / SHORTEST_PERIOD)?;
        Some(Wish {
            // One trip is spare, since the header's own additions may come before its check.
            period: ((capacity - 1) / growth.max(1) - 1) as u32,
            ..Wish::of(Kind::Narrow { bits, clock })
        })
    }
}

impl Wish {
    fn of(kind: Kind) -> Self {
        Self {
            kind,
            guards: Vec::new(),
            period: 0,
        }
    }
}
