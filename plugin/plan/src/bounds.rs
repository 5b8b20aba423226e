//! How large a lane's count of a cell can grow, and where it must be checked so as not to wrap.

use std::collections::BTreeMap;

use crate::cells::{Addition, Cell};
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;

/// One part in so many of a register's headroom is for all its small additions together.
const SMALL_SHARE: u64 = 4;

pub(crate) struct Bounds<'a, P> {
    pub graph: &'a Graph,
    pub region: &'a Region,
    pub proofs: &'a P,
}

/// What an addition contributes over the loops around it that fit a limit.
struct Growth {
    amount: u64,
    /// The outermost loop that fits, and the first that does not.
    nest: Option<LoopId>,
    unbounded: Option<LoopId>,
}

/// Where a register must be emptied if it has reached its threshold.
#[derive(Debug, Default)]
pub(crate) struct OverflowChecks {
    /// Blocks that come before a large, bounded growth.
    pub before: Vec<BlockId>,
    /// Loops of which each iteration that adds must check.
    pub iterations: Vec<LoopId>,
}

impl<P: Proofs> Bounds<'_, P> {
    /// What a lane's count never exceeds, if that fits 32 bits.
    pub fn most(&self, cell: &Cell) -> Option<u64> {
        let limit = u64::from(u32::MAX);
        let total = cell.additions.iter().try_fold(0u64, |total, addition| {
            let growth = self.growth(addition, limit);
            total
                .checked_add(growth.amount)
                .filter(|_| growth.unbounded.is_none())
        })?;
        (self.region.reducible && total <= limit).then_some(total)
    }

    /// Overflow checks between any two of which the count grows by at most `headroom`.
    ///
    /// A path with no check on it makes each small addition for at most one iteration of its checked
    /// loop. Of the large growths it has only that of the check where it starts, and those of the
    /// loops around that check.
    pub fn checks(&self, cell: &Cell, headroom: u64) -> Option<OverflowChecks> {
        // One check in an outer loop serves all of its cells.
        let outer = self.checks_with(cell, headroom, headroom);
        let outer = outer.filter(|it| it.iterations.iter().all(|&id| self.graph.holds_loops(id)));
        outer.or_else(|| self.checks_with(cell, headroom, headroom / SMALL_SHARE))
    }

    fn checks_with(&self, cell: &Cell, headroom: u64, all_small: u64) -> Option<OverflowChecks> {
        let (small, large) = (
            all_small / cell.additions.len() as u64,
            headroom - all_small,
        );
        let (mut groups, mut growths) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for addition in &cell.additions {
            let Growth { amount, nest, .. } = self.growth(addition, large);
            let before = nest.map_or(Some(addition.block), |id| self.graph.loops[id.0].preheader);
            let before = before.filter(|_| amount > small);
            groups.entry(before).or_default().push(addition);
            growths.extend(before.map(|before| (before, nest, amount)));
        }
        let growth_after = |check: BlockId| {
            let goes_on = |&&(before, nest, _): &&(_, Option<LoopId>, _)| {
                before == check || nest.is_some_and(|id| self.graph.holds(id, check))
            };
            (growths.iter().filter(goes_on)).fold(0u64, |total, it| total.saturating_add(it.2))
        };
        let mut checks = OverflowChecks::default();
        for (before, group) in groups {
            if let Some(block) = before.filter(|&block| growth_after(block) <= large) {
                // A register starts empty.
                checks
                    .before
                    .extend((block != self.region.start()).then_some(block));
                continue;
            }
            for addition in group {
                let growth = self.growth(addition, small);
                checks
                    .iterations
                    .extend((growth.amount <= small).then_some(growth.unbounded)?);
            }
        }
        checks.iterations.sort_unstable();
        checks.iterations.dedup();
        self.region.reducible.then_some(checks)
    }

    /// The outermost loop around all the cell's additions in which one iteration adds at most `most`,
    /// and what one iteration of it adds.
    pub fn growth_per_iteration(&self, cell: &Cell, most: u64) -> Option<(LoopId, u64)> {
        let within = |flush_loop: LoopId| {
            let growth = cell.additions.iter().try_fold(0u64, |total, addition| {
                let mut growth = addition.largest();
                for id in self.region.loops_around(self.graph, addition.block) {
                    if id == flush_loop {
                        return total.checked_add(growth);
                    }
                    growth = growth.checked_mul(self.proofs.max_trip_count(id)?)?;
                }
                None
            })?;
            (self.region.reducible && growth <= most).then_some((flush_loop, growth))
        };
        let candidates = (self.region).loops_around(self.graph, cell.additions.first()?.block);
        candidates.filter_map(within).last()
    }

    fn growth(&self, addition: &Addition, limit: u64) -> Growth {
        let mut growth = Growth {
            amount: addition.largest(),
            nest: None,
            unbounded: None,
        };
        for id in self.region.loops_around(self.graph, addition.block) {
            let more =
                (self.proofs.max_trip_count(id)).and_then(|it| growth.amount.checked_mul(it));
            let Some(more) = more.filter(|&more| more <= limit) else {
                growth.unbounded = Some(id);
                break;
            };
            (growth.amount, growth.nest) = (more, Some(id));
        }
        growth
    }
}
