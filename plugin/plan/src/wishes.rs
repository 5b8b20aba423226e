//! The kind of register that each of a region's cells would take.

use std::collections::BTreeSet;

use crate::bounds::{Bound, bound, growth_per_trip};
use crate::cells::Cell;
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;
use crate::registers::{Kind, LARGE, Limits, SLOW_PERIOD};

/// The widths that divide a word with little waste.
const FIELD_BITS: [u32; 4] = [6, 8, 10, 16];

/// Narrow fields are not worth flushing much more often than every so many trips.
const SHORTEST_PERIOD: u64 = 256;

#[derive(Clone)]
pub(crate) struct Wish {
    pub kind: Kind,
    pub guards: Vec<BlockId>,
    /// For a narrow field, the most trips of its clock that fit.
    pub period: u32,
}

pub(crate) struct Wisher<'a, P> {
    pub graph: &'a Graph,
    pub region: &'a Region,
    pub proofs: &'a P,
    pub limits: Limits,
}

impl<P: Proofs> Wisher<'_, P> {
    /// What is cheapest while registers last.
    pub fn usual(&self, cells: &[Cell]) -> Vec<Wish> {
        let bound = |cell| bound(self.graph, self.region, cell, self.proofs);
        let bounded = Vec::from_iter(cells.iter().map(|cell| (cell, bound(cell))));
        let counts_to_one = |cell: &Cell, bound: &Bound| {
            *bound == Bound::AtMost(1) && cell.step_of_every_lane().is_none()
        };
        let candidates = bounded.iter().filter(|(cell, it)| counts_to_one(cell, it));
        let mut flags = self.flags(candidates.count());
        let mut wishes = Vec::from_iter(bounded.into_iter().map(|(cell, bound)| match bound {
            _ if cell.step_of_every_lane() == Some(1) => Wish::of(Kind::Everyone),
            _ if flags > 0 && counts_to_one(cell, &bound) => {
                flags -= 1;
                Wish::of(Kind::Flag)
            }
            Bound::AtMost(most) => Wish::of(self.holding(most)),
            Bound::Guarded(guards) => self.in_strips(cell, 32).unwrap_or(Wish {
                guards,
                ..Wish::of(Kind::Word { may_be_large: true })
            }),
            Bound::None => self.in_strips(cell, 32).unwrap_or(Wish::of(Kind::Wide)),
        }));

        // In a loop that is cut anyway, counts share registers for free.
        let cut: BTreeSet<_> = wishes.iter().filter_map(|wish| wish.kind.clock()).collect();
        let is_free = |half: &Wish| half.kind.clock().is_some_and(|id| cut.contains(&id));
        for (cell, wish) in cells.iter().zip(&mut wishes) {
            if !cut.is_empty()
                && wish.may_narrow()
                && let Some(half) = self.in_strips(cell, 16).filter(is_free)
            {
                *wish = half;
            }
        }
        wishes
    }

    /// The first of the widths that the cell can take, or else what it usually would.
    pub fn narrowed(&self, cell: &Cell, usual: &Wish, widths: &[u32]) -> Wish {
        let mut widths = widths.iter().filter(|_| usual.may_narrow());
        (widths.find_map(|&bits| self.in_field(cell, bits))).unwrap_or_else(|| usual.clone())
    }

    /// Cutting pays only for a loop that is entered once, and only there does each strip start with
    /// empty registers.
    pub fn can_cut(&self, id: LoopId) -> bool {
        let around = (self.region).loops_around(self.graph, self.graph.loops[id.0].header);
        around.count() == 1 && self.proofs.can_be_cut(id)
    }

    /// How many of so many cells that count to one become flags.
    fn flags(&self, cells: usize) -> usize {
        // A predicate that depends on how a lane left a loop would have to be kept up on every trip.
        if (self.region.only_exits(self.graph).values()).any(Option::is_none) {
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

    /// A field whose flushes cost nothing.
    fn in_strips(&self, cell: &Cell, bits: u32) -> Option<Wish> {
        self.in_field(cell, bits).filter(|wish| {
            wish.period >= SLOW_PERIOD && wish.kind.clock().is_some_and(|id| self.can_cut(id))
        })
    }

    fn in_field(&self, cell: &Cell, bits: u32) -> Option<Wish> {
        let capacity = LARGE.min(1 << bits);
        let most = capacity / SHORTEST_PERIOD;
        let (clock, growth) = growth_per_trip(self.graph, self.region, cell, self.proofs, most)?;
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

    fn may_narrow(&self) -> bool {
        matches!(
            self.kind,
            Kind::Narrow { .. } | Kind::Word { .. } | Kind::Wide
        )
    }
}
