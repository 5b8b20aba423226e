//! Gives a region's cells lane registers, hottest first, within a budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::bounds::{Bound, bound, growth_per_trip};
use crate::cells::Cell;
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;

/// Below this, the counts of 64 lanes add up in 32 bits. A lane sends a larger one to memory itself.
pub const LARGE: u64 = 1 << 26;

/// The widths that divide a word with little waste.
const FIELD_BITS: [u32; 4] = [6, 8, 10, 16];

/// The widths tried in turn when whole registers run out.
const NARROW_BITS: [u32; 2] = [16, 8];

/// Narrow fields are not worth flushing much more often than every so many trips.
const SHORTEST_PERIOD: u64 = 256;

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
    /// One bit: a predicate, whose sum is a population count.
    Flag,
    /// Fields of one 32-bit word, each wide enough for its sum over the wave.
    Packed { bits: u32 },
    /// Fields of one 32-bit word, which are flushed every so many trips of the loop `clock`.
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
    /// For the clock of [`Kind::Narrow`] registers, the trips from one flush to the next.
    pub periods: BTreeMap<LoopId, u32>,
}

impl Kind {
    fn lane_registers(self) -> u32 {
        match self {
            Self::Flag => 0,
            Self::Packed { .. } | Self::Narrow { .. } | Self::Word { .. } => 1,
            Self::Wide => 2,
        }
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
    let bounds = Vec::from_iter(cells.iter().map(|cell| bound(graph, region, cell, proofs)));
    let counts_to_one = (cells.iter().zip(&bounds))
        .filter(|&(cell, bound)| *bound == Bound::AtMost(1) && cell.step_of_every_lane().is_none());
    let use_flags = counts_to_one.count() <= limits.flags;

    let usual = cells.iter().zip(bounds).map(|(cell, bound)| Wish {
        kind: kind(
            &bound,
            use_flags || cell.step_of_every_lane().is_some(),
            limits,
        ),
        guards: match bound {
            Bound::Guarded(blocks) => blocks,
            Bound::AtMost(_) | Bound::None => Vec::new(),
        },
        growth: 0,
    });
    let usual: Vec<_> = usual.collect();

    let mut best = grant(&cells, &usual, limits.registers);
    for bits in NARROW_BITS {
        if best.1.is_empty() {
            break;
        }
        let narrowed = |(cell, usual): (&Cell, &Wish)| {
            let in_field = |bits: u32| {
                let most = (1 << bits) / SHORTEST_PERIOD;
                let (clock, growth) = growth_per_trip(graph, region, cell, proofs, most)?;
                let (kind, guards) = (Kind::Narrow { bits, clock }, Vec::new());
                Some(Wish {
                    kind,
                    guards,
                    growth,
                })
            };
            let whole = matches!(usual.kind, Kind::Word { .. } | Kind::Wide);
            let widths = NARROW_BITS
                .into_iter()
                .rev()
                .filter(|&wide| whole && wide >= bits);
            widths
                .filter_map(in_field)
                .next()
                .unwrap_or_else(|| usual.clone())
        };
        let wishes: Vec<_> = cells.iter().zip(&usual).map(narrowed).collect();
        let granted = grant(&cells, &wishes, limits.registers);
        if granted.1.len() < best.1.len() {
            best = granted;
        }
    }
    best
}

/// The register that a cell would take.
#[derive(Clone)]
struct Wish {
    kind: Kind,
    guards: Vec<BlockId>,
    /// For a narrow field, the most that one trip of its clock adds.
    growth: u64,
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
        if let Kind::Narrow { bits, clock } = kind {
            // One trip is spare, since the header's own additions may come before its check.
            let period = (((1 << bits) - 1) / wish.growth.max(1) - 1) as u32;
            let shortest = allocation.periods.entry(clock).or_insert(period);
            *shortest = period.min(*shortest);
        }
    }
    // A clock's registers are flushed together, so their cells must lie together.
    let registers = &mut allocation.registers;
    registers.sort_by_key(|register| register.kind.clock().map(|clock| (clock, register.kind)));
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

fn kind(bound: &Bound, may_be_flag: bool, limits: Limits) -> Kind {
    match *bound {
        Bound::AtMost(1) if may_be_flag => Kind::Flag,
        Bound::AtMost(most) => {
            let sum = most * u64::from(limits.wave_size);
            let may_be_large = most >= LARGE;
            let field = FIELD_BITS.into_iter().find(|bits| sum >> bits == 0);
            field.map_or(Kind::Word { may_be_large }, |bits| Kind::Packed { bits })
        }
        Bound::Guarded(_) => Kind::Word { may_be_large: true },
        Bound::None => Kind::Wide,
    }
}
