//! How large a lane's count of a cell can grow, and where it must be checked so as not to wrap.

use crate::cells::{Addition, Cell};
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;
use crate::registers::LARGE;

/// What a 32-bit register can still take after a check has found it below [`LARGE`].
const HEADROOM: u64 = (1 << 32) - LARGE;

/// A guard costs about as much as the upper halves of this many 64-bit additions.
const ADDITIONS_PER_GUARD: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// Never above this, which fits 32 bits.
    AtMost(u64),
    /// Fits 32 bits if these blocks empty it whenever it is large.
    Guarded(Vec<BlockId>),
    None,
}

pub(crate) fn bound(graph: &Graph, region: &Region, cell: &Cell, proofs: &impl Proofs) -> Bound {
    if !region.reducible {
        return Bound::None;
    }
    // What an addition contributes over the loops that fit the limit, and the first that does not.
    let growth = |addition: &Addition, limit: u64| {
        let mut growth = addition.largest();
        for id in region.loops_around(graph, addition.block) {
            match proofs
                .most_trips(id)
                .and_then(|most| growth.checked_mul(most))
            {
                Some(more) if more <= limit => growth = more,
                _ => return (growth, Some(id)),
            }
        }
        (growth, None)
    };
    for limit in [u64::from(u32::MAX), HEADROOM / cell.additions.len() as u64] {
        let mut total = 0u64;
        let mut guards = Vec::new();
        for addition in &cell.additions {
            let (growth, guard) = growth(addition, limit);
            total = total.saturating_add(growth);
            guards.extend(guard);
        }
        guards.sort_unstable();
        guards.dedup();
        if guards.is_empty() && total <= u64::from(u32::MAX) {
            return Bound::AtMost(total);
        }
        if total <= HEADROOM {
            let blocks = guards
                .into_iter()
                .map(|id| place_guard(graph, cell, id, proofs));
            return blocks
                .collect::<Option<_>>()
                .map_or(Bound::None, Bound::Guarded);
        }
    }
    Bound::None
}

/// A block that every trip of the loop passes if it adds to the cell, unless 64 bits are cheaper.
fn place_guard(graph: &Graph, cell: &Cell, id: LoopId, proofs: &impl Proofs) -> Option<BlockId> {
    // Loops come in preorder, so one that holds others is followed by one of them.
    let holds_loops = (graph.loops.get(id.0 + 1)).is_some_and(|next| next.parent == Some(id));
    if holds_loops {
        // There one check serves all cells, and the inner loops make it rare.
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

/// The outermost loop around all the cell's additions in which one trip adds at most `most`, and
/// what one trip of it adds.
pub(crate) fn growth_per_trip(
    graph: &Graph,
    region: &Region,
    cell: &Cell,
    proofs: &impl Proofs,
    most: u64,
) -> Option<(LoopId, u64)> {
    let within = |clock: LoopId| {
        let growth = cell.additions.iter().try_fold(0u64, |total, addition| {
            let mut growth = addition.largest();
            for id in region.loops_around(graph, addition.block) {
                if id == clock {
                    return total.checked_add(growth);
                }
                growth = growth.checked_mul(proofs.most_trips(id)?)?;
            }
            None
        })?;
        (region.reducible && growth <= most).then_some((clock, growth))
    };
    let candidates = region.loops_around(graph, cell.additions.first()?.block);
    candidates.filter_map(within).last()
}
