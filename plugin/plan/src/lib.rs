//! What the passes decide, as plain data with no LLVM.
//!
//! - [`options`] reads the words that steer the passes.
//! - [`processor`] has the facts of each GPU, and [`cost`] the machine instructions of each operation.
//! - [`masks`] finds where lanes may be idle.
//! - [`slots`] lays a module's cells out in memory.
//! - [`occupancy`] says how many registers a function can spare.
//! - [`aliases`] finds a function in a profile that was made from another command line.
//! - [`launch_sums`] says what a kernel's launches had in common, and [`caps`] bounds its registers.
//! - [`plan`] decides how one function counts. It takes the function's [`graph`], finds the
//!   regions over which counts may wait in registers, merges increments into [`cells`], and gives
//!   the cells [`registers`] that cannot wrap, or plans their [`handover`] to its callers.

#![forbid(unsafe_code)]

pub mod aliases;
mod allocation;
mod bounds;
pub mod caps;
pub mod cells;
mod choices;
pub mod cost;
mod flow;
pub mod graph;
pub mod handover;
pub mod launch_sums;
pub mod masks;
pub mod occupancy;
pub mod options;
pub mod processor;
pub mod region;
pub mod registers;
pub mod slots;
#[cfg(test)]
mod tests;
mod unstructured;

use cells::{Cell, Site, SiteId};
use graph::{Graph, Proofs};
use handover::Handover;
use region::Region;
use registers::{Allocation, Limits};

/// How one function counts.
#[derive(Debug, Default)]
pub struct Plan {
    /// Regions that keep cells in registers.
    pub promoted: Vec<(Region, Allocation)>,
    /// What the function leaves to its callers, in place of a region.
    pub handover: Option<Handover>,
    /// Cells whose increments go straight to memory.
    pub in_memory: Vec<Cell>,
}

impl Plan {
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        let registers = (self.promoted.iter()).flat_map(|(_, allocation)| &allocation.registers);
        let results = self.handover.iter().flat_map(|handover| &handover.results);
        (registers.flat_map(|register| &register.cells))
            .chain(results.map(|(cell, _)| cell))
            .chain(&self.in_memory)
    }
}

/// Plans a function whose increments are `sites`.
pub fn plan(graph: &Graph, sites: &[Site], proofs: &impl Proofs, limits: Limits) -> Plan {
    let regions = region::find(graph);
    let mut region_of = vec![None; graph.blocks.len()];
    for (index, region) in regions.iter().enumerate() {
        for block in region.counted_blocks() {
            region_of[block.0] = Some(index);
        }
    }
    let mut inside = vec![Vec::new(); regions.len()];
    let mut outside = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let region = region_of[site.block.0].filter(|_| !site.rare);
        let list = region.map_or(&mut outside, |region| &mut inside[region]);
        list.push((SiteId(index), site));
    }

    let mut plan = Plan {
        in_memory: cells::merge_within_blocks(graph, &outside),
        ..Plan::default()
    };
    for (region, sites) in regions.into_iter().zip(inside) {
        let cells = cells::merge_across_blocks(graph, &region, &sites, proofs);
        let limits = limits.with_copies.map_or(limits, |all| {
            limits.at_most(all / (1 + unstructured::depth(graph, &region, proofs)))
        });
        if limits.results > 0 && !cells.is_empty() {
            plan.handover = handover::plan(graph, &region, &cells, proofs, limits.results);
            if plan.handover.is_some() {
                continue;
            }
        }
        let (allocation, left) = allocation::allocate(graph, &region, cells, proofs, limits);
        plan.in_memory.extend(left);
        if !allocation.registers.is_empty() {
            plan.promoted.push((region, allocation));
        }
    }
    plan
}
