//! The kinds of lane register that cells are kept in, and how many a function may use.

use std::collections::BTreeMap;

use crate::cells::Cell;
use crate::graph::{BlockId, LoopId};

/// Below this, the counts of 64 lanes add up in 32 bits. A lane sends a larger one to memory itself.
pub const LARGE: u64 = 1 << 26;

/// The same for a checked half of a word.
pub const HALF_LARGE: u64 = 1 << 15;

/// A flush after so many iterations costs nothing, however it is done.
pub(crate) const SLOW_PERIOD: u32 = 1 << 12;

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

    pub(crate) fn lane_registers(self) -> u32 {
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
    pub(crate) fn has_room_for(&self, kind: Kind) -> bool {
        let bits = match (self.kind, kind) {
            (Kind::Packed { bits }, Kind::Packed { bits: needed }) if needed <= bits => bits,
            (Kind::Narrow { bits, .. } | Kind::Dense { bits }, _) if self.kind == kind => bits,
            _ => return false,
        };
        (self.cells.len() as u32) < 32 / bits
    }
}
