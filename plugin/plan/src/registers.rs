//! Gives a region's cells lane registers, hottest first, within a budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::cells::Cell;
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;
use crate::wishes::{Wish, Wisher};

/// Below this, the counts of 64 lanes add up in 32 bits. A lane sends a larger one to memory itself.
pub const LARGE: u64 = 1 << 26;

/// The widths tried in turn when whole registers run out.
const NARROW_BITS: [&[u32]; 2] = [&[16], &[8, 16]];

/// A flush after so many trips costs nothing, however it is done.
pub(crate) const SLOW_PERIOD: u32 = 1 << 12;

/// The trips assumed of any loop, when ranking cells.
const ASSUMED_TRIPS: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub wave_size: u32,
    /// 32-bit lane registers.
    pub registers: u32,
    /// With more cells than this that count to one, they are packed into words and not flags.
    pub flags: usize,
    /// The 32-bit results that the function may add to hand its counts to its callers.
    pub results: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// No register: each lane that enters the region adds one.
    Everyone,
    /// One bit: a predicate, whose sum is a population count.
    Flag,
    /// Fields of one 32-bit word, each wide enough for its sum over the wave.
    Packed { bits: u32 },
    /// Fields of one 32-bit word, or one count below [`LARGE`], flushed every so many trips of the loop `clock`.
    Narrow { bits: u32, clock: LoopId },
    /// 32 bits.
    Word { may_be_large: bool },
    /// 64 bits.
    Wide,
}

#[derive(Clone, Debug)]
pub struct Register {
    pub kind: Kind,
    /// One cell, or one for each field.
    pub cells: Vec<Cell>,
    /// The blocks that empty it when it is [`LARGE`].
    pub guards: Vec<BlockId>,
}

#[derive(Clone, Debug, Default)]
pub struct Allocation {
    pub registers: Vec<Register>,
    /// For the loops that [`Kind::Narrow`] registers name.
    pub clocks: BTreeMap<LoopId, Clock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The most trips from one flush to the next.
    pub period: u32,
    /// The loop is cut into strips of one period. Otherwise a register counts its trips down.
    pub in_strips: bool,
}

impl Clock {
    /// Whether its flushes are so rare that only their size matters.
    pub fn is_slow(self) -> bool {
        self.period >= SLOW_PERIOD
    }
}

impl Kind {
    fn lane_registers(self) -> u32 {
        match self {
            Self::Everyone | Self::Flag => 0,
            Self::Packed { .. } | Self::Narrow { .. } | Self::Word { .. } => 1,
            Self::Wide => 2,
        }
    }

    pub fn is_bit(self) -> bool {
        self.lane_registers() == 0
    }

    pub fn clock(self) -> Option<LoopId> {
        match self {
            Self::Narrow { clock, .. } => Some(clock),
            _ => None,
        }
    }

    pub fn may_be_large(self) -> bool {
        matches!(self, Self::Wide | Self::Word { may_be_large: true })
    }
}

impl Register {
    fn has_room_for(&self, kind: Kind) -> bool {
        let bits = match (self.kind, kind) {
            (Kind::Packed { bits }, Kind::Packed { bits: needed }) if needed <= bits => bits,
            (Kind::Narrow { bits, .. }, _) if self.kind == kind => bits,
            _ => return false,
        };
        (self.cells.len() as u32) < 32 / bits
    }
}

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
            heat.saturating_add(ASSUMED_TRIPS.saturating_pow(depth as u32))
        })
    };
    // A flush costs at least as much as one addition to memory.
    let runs_once = region.reducible && matches!(&cells[..], [only] if heat(only) == 1);
    if runs_once || limits.registers == 0 {
        return (Allocation::default(), cells);
    }
    cells.sort_by_cached_key(|cell| Reverse(heat(cell)));
    let wisher = Wisher {
        graph,
        region,
        proofs,
        limits,
    };
    let usual = wisher.usual(&cells);
    let mut best = grant(&cells, &usual, limits.registers);
    for widths in NARROW_BITS {
        if best.1.is_empty() {
            break;
        }
        let narrowed = |(cell, usual)| wisher.narrowed(cell, usual, widths);
        let wishes: Vec<_> = cells.iter().zip(&usual).map(narrowed).collect();
        let granted = grant(&cells, &wishes, limits.registers);
        if granted.1.len() < best.1.len() {
            best = granted;
        }
    }
    for (&id, clock) in &mut best.0.clocks {
        clock.in_strips = wisher.can_cut(id);
    }
    best
}

fn grant(cells: &[Cell], wishes: &[Wish], mut free: u32) -> (Allocation, Vec<Cell>) {
    let mut allocation = Allocation::default();
    let mut in_memory = Vec::new();
    for (cell, wish) in cells.iter().cloned().zip(wishes) {
        let (kind, registers) = (wish.kind, &mut allocation.registers);
        if let Some(shared) = registers.iter_mut().find(|r| r.has_room_for(kind)) {
            shared.cells.push(cell);
        } else if let Some(left) = free.checked_sub(kind.lane_registers()) {
            free = left;
            let (cells, guards) = (vec![cell], wish.guards.clone());
            registers.push(Register {
                kind,
                cells,
                guards,
            });
        } else {
            in_memory.push(cell);
            continue;
        }
        if let Some(id) = kind.clock() {
            let (period, in_strips) = (wish.period, false);
            let clock = allocation
                .clocks
                .entry(id)
                .or_insert(Clock { period, in_strips });
            clock.period = period.min(clock.period);
        }
    }
    // A clock's registers are flushed together, so their cells must lie together.
    let registers = &mut allocation.registers;
    // Words with many fields are cheapest to deal to the first lanes.
    registers.sort_by_key(|register| match register.kind.clock() {
        Some(clock) => Ok((clock, register.kind)),
        None => Err(Reverse(register.cells.len())),
    });
    for alike in registers.chunk_by_mut(|a, b| a.kind == b.kind && a.kind.clock().is_some()) {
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
