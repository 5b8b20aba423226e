//! Gives a region's cells lane registers, hottest first, within a budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::bounds::Bounds;
use crate::cells::Cell;
use crate::choices::{Choice, Chooser, Price};
use crate::graph::{Graph, Proofs};
use crate::region::Region;
use crate::registers::{Allocation, Kind, Limits, PeriodicFlush, Register};

/// The trip count assumed of any loop, when ranking cells.
const ASSUMED_TRIP_COUNT: u64 = 8;

/// Returns the allocation, and the cells that stay in memory.
pub(crate) fn allocate(
    graph: &Graph,
    region: &Region,
    mut cells: Vec<Cell>,
    proofs: &impl Proofs,
    limits: Limits,
) -> (Allocation, Vec<Cell>) {
    let heat = |cell: &Cell| {
        let depths = (cell.additions.iter()).map(|a| region.loops_around(graph, a.block).count());
        depths.fold(0u64, |heat, depth| {
            heat.saturating_add(ASSUMED_TRIP_COUNT.saturating_pow(depth as u32))
        })
    };
    // A flush costs at least as much as one addition to memory.
    let runs_once = region.reducible && matches!(&cells[..], [only] if heat(only) == 1);
    if runs_once || limits.registers == 0 {
        return (Allocation::default(), cells);
    }
    cells.sort_by_cached_key(|cell| Reverse(heat(cell)));
    let bounds = Bounds {
        graph,
        region,
        proofs,
    };
    let chooser = Chooser {
        bounds,
        limits,
        loop_sizes: graph.loop_sizes(),
    };
    let choices = fit(&chooser, &cells, limits);
    let mut best = grant(&cells, &choices, limits.registers);
    for (&id, periodic) in &mut best.0.periodic_flushes {
        periodic.strip_mined = chooser.can_strip_mine(id);
    }
    best
}

/// Narrows all that is cheap to narrow once the spare registers run out, and the rest once all do.
fn fit<P: Proofs>(chooser: &Chooser<P>, cells: &[Cell], limits: Limits) -> Vec<Choice> {
    let mut choices = chooser.usual(cells);
    for (price, budget) in [
        (Price::Low, limits.spare),
        (Price::High, limits.affordable),
        (Price::Any, limits.registers),
    ] {
        if registers_for(&choices) <= budget {
            break;
        }
        let narrowed = |(cell, choice)| chooser.narrowed(cell, choice, price);
        let narrowed = Vec::from_iter(cells.iter().zip(&choices).map(narrowed));
        let mixed = |hot: usize| [&choices[..hot], &narrowed[hot..]].concat();
        let fits = |&hot: &usize| registers_for(&mixed(hot)) <= budget;
        // The hottest cells are spared a high price if they can be.
        let hot = Vec::from_iter(1..=cells.len()).partition_point(fits);
        choices = mixed(
            Some(hot)
                .filter(|hot| price > Price::Low && fits(hot))
                .unwrap_or(0),
        );
    }
    choices
}

/// At most.
fn registers_for(choices: &[Choice]) -> u32 {
    let mut cells = BTreeMap::<_, u32>::new();
    for choice in choices.iter().filter(|choice| !choice.kind.is_bit()) {
        *cells.entry(choice.kind).or_default() += 1;
    }
    let registers = |(kind, cells): (Kind, u32)| {
        cells.div_ceil((32 / kind.cell_bits()).max(1)) * kind.lane_registers()
    };
    cells.into_iter().map(registers).sum()
}

fn grant(cells: &[Cell], choices: &[Choice], mut free: u32) -> (Allocation, Vec<Cell>) {
    let mut allocation = Allocation::default();
    let mut in_memory = Vec::new();
    for (cell, choice) in cells.iter().cloned().zip(choices) {
        let (kind, registers) = (choice.kind, &mut allocation.registers);
        if let Some(shared) = registers.iter_mut().find(|r| r.has_room_for(kind)) {
            shared.cells.push(cell);
            shared.checks.extend(&choice.checks);
        } else if let Some(left) = free.checked_sub(kind.lane_registers()) {
            free = left;
            let (cells, checks) = (vec![cell], choice.checks.clone());
            registers.push(Register {
                kind,
                cells,
                checks,
            });
        } else {
            in_memory.push(cell);
            continue;
        }
        if let Some(id) = kind.flush_loop() {
            let (period, strip_mined) = (choice.period, false);
            let periodic = allocation
                .periodic_flushes
                .entry(id)
                .or_insert(PeriodicFlush {
                    period,
                    strip_mined,
                });
            periodic.period = period.min(periodic.period);
        }
    }
    // The registers of one periodic flush are flushed together, so their cells must lie together.
    let registers = &mut allocation.registers;
    for register in registers.iter_mut() {
        register.checks.sort_unstable();
        register.checks.dedup();
    }
    // Words with many fields are cheapest to deal to the first lanes.
    registers.sort_by_key(|register| match register.kind.flush_loop() {
        Some(flush_loop) => Ok((flush_loop, register.kind)),
        None => Err(Reverse(register.cells.len())),
    });
    for alike in registers.chunk_by_mut(|a, b| a.kind == b.kind && a.kind.flush_loop().is_some()) {
        deal(alike);
    }
    (allocation, in_memory)
}

/// Deals the cells out like cards. Neighbours often lie on one path, and the optimiser would fold
/// their two additions to a register into one, which then costs a copy on every other path.
fn deal(registers: &mut [Register]) {
    let cells = Vec::from_iter(
        registers
            .iter_mut()
            .flat_map(|r| std::mem::take(&mut r.cells)),
    );
    for (index, cell) in cells.into_iter().enumerate() {
        registers[index % registers.len()].cells.push(cell);
    }
}
