//! The layout of the table, which describes one instrumented module.
//!
//! Kernels add to *cells*. Every cell exists once in each *slot*, so that waves do not queue on
//! one cache line. A reader sums each cell over the slots, then turns cells into the profile's
//! *counters*: the first [`Table::direct_count`] cells are the counters of the same index, and
//! each [`Term`] adds a multiple of a cell to a counter. All arithmetic is modulo 2^64, and all
//! integers are little-endian.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// A table's symbol is this, then an identifier of its module.
pub const SYMBOL_PREFIX: &str = "__llvm_offload_prf_";

/// The first eight bytes of a table.
pub const MAGIC: u64 = u64::from_le_bytes(*b"\xffgpupgo\0");

/// The format version that the plugin writes.
pub const VERSION: u64 = 2;

/// The bytes of a table of version 1, which ends before [`Table::tallies`].
pub const FIRST_SIZE: usize = std::mem::offset_of!(Table, tallies);

/// The table itself. Addresses are the device's, and are 0 where the matching size is.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Table {
    pub magic: U64,
    pub version: U64,
    /// LLVM's version word: the raw profile version in the low half, its flags in the high half.
    pub profile_version: U64,
    /// Lanes in a wave.
    pub wave_size: U64,
    /// How many copies of the cells there are.
    pub slot_count: U64,
    /// Bytes from one slot to the next.
    pub slot_stride: U64,
    /// The address of slot 0.
    pub cells: U64,
    /// The 64-bit cells in one slot.
    pub cell_count: U64,
    /// How many leading cells are the counters of the same index.
    pub direct_count: U64,
    /// All counters: the records', with any uniform counters, the branches', and last the tallies'.
    pub counter_count: U64,
    /// The address of an array of [`Term`].
    pub terms: U64,
    pub term_count: U64,
    /// The address of an array of [`Record`].
    pub records: U64,
    pub record_count: U64,
    /// The address of the functions' names, as [`crate::names`] encodes them.
    pub names: U64,
    pub names_size: U64,
    /// The address of the MC/DC bitmaps, which have no slots: each record's bytes, in order.
    pub bitmaps: U64,
    pub bitmaps_size: U64,
    /// The address of what [`crate::waves::describe`] makes of the branches that are counted.
    pub branches: U64,
    pub branches_size: U64,
    /// The address of an array of [`Tally`].
    pub tallies: U64,
    pub tally_count: U64,
    /// The address of the [`CallTarget`]s: for each record's sites of indirect calls in order, and
    /// for each slot of the site, [`SITE_ENTRIES`] of them.
    pub call_sites: U64,
    /// How many slots a site has, or 0 if no call is counted.
    pub call_slot_count: U64,
    /// The address of an array of [`Callee`].
    pub callees: U64,
    pub callee_count: U64,
}

/// LLVM keeps 255 targets of a site. The last entry counts the calls that find the others taken.
pub const SITE_ENTRIES: u64 = 256;

/// How often a site has called a function. The address is 0 until a lane claims the entry.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct CallTarget {
    pub address: U64,
    pub count: U64,
}

/// A function whose address the module takes.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Callee {
    pub address: U64,
    pub name_ref: U64,
}

/// Counters that have no place in LLVM's profile. Its counters follow those of the tally before it.
///
/// Only a report knows what they mean, from the [block map](crate::blocks) that has the same key.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Tally {
    pub key: U64,
    pub counter_count: U32,
}

/// One function. Its counters follow those of the record before it.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Record {
    /// [`crate::names::name_ref`] of the function's profile name.
    pub name_ref: U64,
    pub function_hash: U64,
    pub counter_count: U32,
    pub bitmap_size: U32,
    /// Value sites of each of LLVM's three kinds. Only the first, indirect calls, hold values.
    pub value_sites: [U16; 3],
    pub reserved: U16,
}

/// `counters[counter] += factor * cells[cell]`.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Term {
    pub counter: U32,
    pub cell: U32,
    pub factor: U32,
}
