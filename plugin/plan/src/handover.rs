//! Lets a callee return its counts to its callers, so that a hot call makes no atomic.

use crate::bounds::Bounds;
use crate::cells::{Cell, Counter};
use crate::graph::{BlockId, Graph, Proofs};
use crate::region::{Region, Span};

#[derive(Clone, Debug)]
pub struct Handover {
    pub returning: BlockId,
    /// What every call adds. The callers count that by themselves.
    pub per_call: Vec<(Counter, u64)>,
    /// Cells that become results, each with a bound on one call's count.
    pub results: Vec<(Cell, u64)>,
}

/// A handover in at most `registers` 32-bit results, if there is one.
pub(crate) fn plan(
    graph: &Graph,
    region: &Region,
    cells: &[Cell],
    proofs: &impl Proofs,
    registers: u32,
) -> Option<Handover> {
    let Span::Function { returning } = region.span else {
        return None;
    };
    let (mut per_call, mut results, mut free) = (Vec::new(), Vec::new(), registers);
    for cell in cells {
        if let Some(scale) = cell.step_of_every_lane() {
            let steps = cell.terms.iter();
            per_call.extend(steps.map(|&(to, factor)| (to, scale.wrapping_mul(factor.into()))));
            continue;
        }
        let most = Bounds {
            graph,
            region,
            proofs,
        }
        .most(cell);
        let (most, needed) = most.map_or((u64::MAX, 2), |most| (most, 1));
        free = free.checked_sub(needed)?;
        results.push((cell.clone(), most));
    }
    Some(Handover {
        returning,
        per_call,
        results,
    })
}
