//! Gives a region's cells lane registers, hottest first, within a budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::bounds::Bounds;
use crate::cells::Cell;
use crate::choices::{Choice, Chooser, Price};
use crate::graph::{BlockId, Graph, LoopId, Proofs};
use crate::region::Region;

/// Below this, the counts of 64 lanes add up in 32 bits. A lane sends a larger one to memory itself.
pub const LARGE: u64 = 1 << 26;

/// The same for a checked half of a word.
pub const HALF_LARGE: u64 = 1 << 15;

/// A flush after so many iterations costs nothing, however it is done.
pub(crate) const SLOW_PERIOD: u32 = 1 << 12;

/// The trip count assumed of any loop, when ranking cells.
const ASSUMED_TRIP_COUNT: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub wave_size: u32,
    /// 32-bit lane registers that cost nothing.
    pub spare: u32,
    /// Those that are cheaper than checks in a tight loop.
    pub affordable: u32,
    /// Those that are cheaper than counting in memory.
    pub registers: u32,
    /// Where the back end copies values in unstructured control flow, the registers that it has for that.
    pub with_copies: Option<u32>,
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
    /// Fields of one 32-bit word, each just wide enough for a lane's count.
    Dense { bits: u32 },
    /// Fields of one 32-bit word, or one count below [`LARGE`], flushed every so many iterations of `flush_loop`.
    Narrow { bits: u32, flush_loop: LoopId },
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
    /// The blocks that empty it when it is [`LARGE`], or a half of it is [`HALF_LARGE`].
    pub checks: Vec<BlockId>,
}

#[derive(Clone, Debug, Default)]
pub struct Allocation {
    pub registers: Vec<Register>,
    /// For the loops that [`Kind::Narrow`] registers name.
    pub periodic_flushes: BTreeMap<LoopId, PeriodicFlush>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeriodicFlush {
    /// The most iterations from one flush to the next.
    pub period: u32,
    /// The loop is strip-mined, with one period to a strip. Otherwise a register counts its iterations down.
    pub strip_mined: bool,
}

impl Limits {
    pub fn at_most(self, registers: u32) -> Self {
        Self {
            spare: self.spare.min(registers),
            affordable: self.affordable.min(registers),
            registers: self.registers.min(registers),
            results: self.results.min(registers),
            ..self
        }
    }
}

impl PeriodicFlush {
    /// Whether its flushes are so rare that only their size matters.
    pub fn is_slow(self) -> bool {
        self.period >= SLOW_PERIOD
    }
}

impl Kind {
    /// What one cell takes of the lane's registers.
    pub fn cell_bits(self) -> u32 {
        match self {
            Self::Everyone | Self::Flag => 0,
            Self::Packed { bits } | Self::Dense { bits } | Self::Narrow { bits, .. } => bits,
            Self::Word { .. } => 32,
            Self::Wide => 64,
        }
    }

    fn lane_registers(self) -> u32 {
        self.cell_bits().div_ceil(32)
    }

    pub fn is_bit(self) -> bool {
        self.cell_bits() == 0
    }

    pub fn flush_loop(self) -> Option<LoopId> {
        match self {
            Self::Narrow { flush_loop, .. } => Some(flush_loop),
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
            (Kind::Narrow { bits, .. } | Kind::Dense { bits }, _) if self.kind == kind => bits,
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
