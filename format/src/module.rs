//! Reads an instrumented module through its [`Table`], trusting nothing in it.

mod call_sites;

use std::io;
use std::sync::Arc;

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::Error;
use crate::cursor::words;
use crate::kind::Kind;
use crate::names::{self, Names};
use crate::profile::{FunctionKey, Profile};
use crate::table::{self, Record, Table, Tally, Term};
use crate::values::Targets;
use crate::waves;

pub const MAX_RECORDS: u64 = 1 << 24;
/// The limit on each of counters, cells and terms.
pub const MAX_COUNTERS: u64 = 1 << 26;
pub const MAX_SLOTS: u64 = 1 << 16;
/// The limit on all slots together.
pub const MAX_SLOT_BYTES: u64 = 1 << 34;
/// The limit on each of the names, the bitmaps and the branches.
pub const MAX_SECTION_BYTES: u64 = 1 << 30;

/// The most that one read asks for, so that a false size fails before much is allocated.
const READ_SIZE: usize = 4 << 20;

/// The memory that a table's addresses point into.
pub trait Memory {
    /// Fills `buffer` from `address`. A corrupt table can ask for any range, which must fail.
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// The addresses of the tables that were linked with this one, as far as they are known.
    fn linked_tables(&self) -> Vec<u64> {
        Vec::new()
    }
}

/// A copy of a module in host memory, whose first byte had the address `base`.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub base: u64,
    pub bytes: &'a [u8],
}

impl Memory for Image<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let source = address
            .checked_sub(self.base)
            .and_then(|offset| self.bytes.get(usize::try_from(offset).ok()?..))
            .and_then(|rest| rest.get(..buffer.len()))
            .ok_or_else(|| io::Error::other("outside the image"))?;
        buffer.copy_from_slice(source);
        Ok(())
    }
}

/// What a module had counted at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Every record's counters, in order, then every branch's, any uniform counters, and every tally's.
    pub counters: Vec<u64>,
    /// Every record's MC/DC bitmap, in order.
    pub bitmaps: Vec<u8>,
    /// The sites are every record's, in order.
    pub targets: Targets,
}

impl Counts {
    /// What was added after an `earlier` reading of the same module.
    pub fn since(&self, earlier: &Self) -> Self {
        let pairs = self.counters.iter().zip(&earlier.counters);
        Self {
            counters: pairs.map(|(now, old)| now.wrapping_sub(*old)).collect(),
            // A bit that is set again looks the same, so bitmaps have no difference.
            bitmaps: self.bitmaps.clone(),
            targets: self.targets.since(&earlier.targets),
        }
    }
}

/// All that never changes about a loaded module, checked.
#[derive(Debug)]
pub struct Module {
    table: Table,
    kind: Kind,
    functions: Vec<FunctionKey>,
    terms: Vec<Term>,
    names: Names,
    branching: Vec<Arc<waves::Function>>,
    /// None, or one for each of the records' counters.
    uniform_count: usize,
    tallies: Vec<Tally>,
    call_site_count: u32,
}

impl Module {
    /// Reads the table at `address`, and the records, terms, names, branches and tallies that it points to.
    pub fn read(memory: &dyn Memory, address: u64) -> Result<Self, Error> {
        let table = read_table(memory, address)?;
        let kind = Kind::new(table.profile_version.get(), "profile_version")?;
        check_sizes(&table)?;
        let records: Vec<Record> =
            read_array(memory, "records", table.records, table.record_count)?;
        let terms: Vec<Term> = read_array(memory, "terms", table.terms, table.term_count)?;
        let names = read_array(memory, "names", table.names, table.names_size)?;
        let names = names::decode(&names, "names")?;
        let branches = read_array(memory, "branches", table.branches, table.branches_size)?;
        let branching = match &branches[..] {
            [] => Vec::new(),
            description => waves::read_description(description)?,
        };
        let counters = check_records(&table, &records, &names)?;
        let tallies: Vec<Tally> = read_array(memory, "tallies", table.tallies, table.tally_count)?;
        let others = waves::counter_count(&branching).saturating_add(counters_of(&tallies));
        let uniform_count = uniform_count(&table, kind, counters, others)?;
        check_terms(&table, &terms)?;
        let call_site_count = call_sites::site_count(&table, &records)?;
        let functions = records.iter().map(FunctionKey::from).collect();
        Ok(Self {
            table,
            kind,
            functions,
            terms,
            names,
            branching,
            uniform_count,
            tallies,
            call_site_count,
        })
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The counters that its functions have in LLVM's profile.
    pub fn profile_counter_count(&self) -> u64 {
        let counts = self.functions.iter().map(|it| u64::from(it.counter_count));
        counts.sum()
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Reads the totals since the module was loaded.
    pub fn read_counts(&self, memory: &dyn Memory) -> Result<Counts, Error> {
        let table = &self.table;
        let cells = self.sum_slots(memory)?;
        let mut counters = cells[..table.direct_count.get() as usize].to_vec();
        counters.resize(table.counter_count.get() as usize, 0);
        for term in &self.terms {
            let part = cells[term.cell.get() as usize].wrapping_mul(term.factor.get().into());
            let counter = &mut counters[term.counter.get() as usize];
            *counter = counter.wrapping_add(part);
        }
        let bitmaps = read_array(memory, "bitmaps", table.bitmaps, table.bitmaps_size)?;
        let targets = call_sites::read(memory, table, self.call_site_count)?;
        Ok(Counts {
            counters,
            bitmaps,
            targets,
        })
    }

    /// Adds every function, name, branch and tally to `profile`, with `counts` in the shape that
    /// [`Self::read_counts`] gives.
    pub fn add_to(&self, profile: &mut Profile, counts: &Counts) -> Result<(), Error> {
        profile.expect_kind(self.kind)?;
        expect_total(
            "counter_count",
            self.table.counter_count,
            counts.counters.len() as u64,
        )?;
        expect_total(
            "bitmaps_size",
            self.table.bitmaps_size,
            counts.bitmaps.len() as u64,
        )?;
        let all = &counts.counters;
        let (all, mut of_tallies) = all.split_at(all.len() - counters_of(&self.tallies) as usize);
        for tally in &self.tallies {
            let own;
            (own, of_tallies) = of_tallies.split_at(tally.counter_count.get() as usize);
            profile.waves.add_tally(tally.key.get(), own);
        }
        let (mut counters, mut uniform) = all.split_at(all.len() - self.uniform_count);
        let (mut bitmaps, mut first_site) = (&counts.bitmaps[..], 0);
        for key in &self.functions {
            let (own_counters, own_uniform, own_bitmap);
            (own_counters, counters) = counters.split_at(key.counter_count as usize);
            (own_uniform, uniform) = uniform.split_at(own_counters.len().min(uniform.len()));
            (own_bitmap, bitmaps) = bitmaps.split_at(key.bitmap_size as usize);
            profile.add_counts(*key, own_counters, own_uniform, own_bitmap);
            profile.add_targets(*key, &counts.targets, first_site);
            first_site += u32::from(key.value_sites[0]);
        }
        profile.add_names(&self.names);
        profile.waves.add_all(&self.branching, counters);
        Ok(())
    }

    fn sum_slots(&self, memory: &dyn Memory) -> Result<Vec<u64>, Error> {
        let table = &self.table;
        let slot_size = table.cell_count.get() as usize * 8;
        let slot_count = table.slot_count.get() as usize;
        let mut sums = Vec::new();
        if slot_size == 0 {
            return Ok(sums);
        }
        let stride = (table.slot_stride.get() as usize).max(slot_size);
        let slots_per_read = (READ_SIZE / stride).max(1);
        for first in (0..slot_count).step_by(slots_per_read) {
            let slots = slots_per_read.min(slot_count - first);
            let address = table.cells.get().saturating_add((first * stride) as u64);
            // The last slot need not be padded to the stride.
            let bytes = read_bytes(memory, "cells", address, (slots - 1) * stride + slot_size)?;
            sums.resize(slot_size / 8, 0u64);
            for slot in bytes.chunks(stride) {
                for (sum, cell) in sums.iter_mut().zip(words(slot)) {
                    *sum = sum.wrapping_add(cell);
                }
            }
        }
        Ok(sums)
    }
}

/// An earlier format's table is shorter, and the fields that it lacks are 0.
fn read_table(memory: &dyn Memory, address: u64) -> Result<Table, Error> {
    let mut table = Table::new_zeroed();
    read_into(memory, "magic", address, &mut table.as_mut_bytes()[..16])?;
    let size = match (table.magic.get(), table.version.get()) {
        (table::MAGIC, table::VERSION) => size_of::<Table>(),
        (table::MAGIC, 1) => table::FIRST_SIZE,
        (table::MAGIC, 0) => return Err(Error::invalid("version", "there is no table format 0")),
        (table::MAGIC, found) => {
            return Err(Error::NewerTable {
                found,
                known: table::VERSION,
            });
        }
        _ => return Err(Error::ForeignTable),
    };
    read_into(memory, "table", address, &mut table.as_mut_bytes()[..size])?;
    Ok(table)
}

fn check_sizes(table: &Table) -> Result<(), Error> {
    let (slots, cells) = (table.slot_count.get(), table.cell_count.get());
    for (field, value, limit) in [
        ("record_count", table.record_count, MAX_RECORDS),
        ("tally_count", table.tally_count, MAX_RECORDS),
        ("counter_count", table.counter_count, MAX_COUNTERS),
        ("cell_count", table.cell_count, MAX_COUNTERS),
        ("term_count", table.term_count, MAX_COUNTERS),
        (
            "direct_count",
            table.direct_count,
            cells.min(table.counter_count.get()),
        ),
        ("slot_count", table.slot_count, MAX_SLOTS),
        (
            "slot_stride",
            table.slot_stride,
            MAX_SLOT_BYTES / slots.max(1),
        ),
        ("names_size", table.names_size, MAX_SECTION_BYTES),
        ("bitmaps_size", table.bitmaps_size, MAX_SECTION_BYTES),
        ("branches_size", table.branches_size, MAX_SECTION_BYTES),
    ] {
        Error::check_limit(field, value.get(), limit)?;
    }
    if cells > 0 && slots == 0 {
        return Err(Error::invalid("slot_count", "there are cells, but no slot"));
    }
    let stride = table.slot_stride.get();
    if slots > 1 && stride < cells * 8 {
        let problem = format!("{stride} bytes cannot hold {cells} cells");
        return Err(Error::invalid("slot_stride", problem));
    }
    Ok(())
}

/// Returns the number of their counters.
fn check_records(table: &Table, records: &[Record], names: &Names) -> Result<u64, Error> {
    let (mut counters, mut bitmap_bytes) = (0, 0);
    for (index, record) in records.iter().enumerate() {
        // LLVM refuses a whole profile for one record of either sort.
        if record.counter_count == 0 {
            return Err(Error::invalid(
                "records",
                format!("record {index} has no counters"),
            ));
        }
        if !names.contains_key(&record.name_ref.get()) {
            return Err(Error::invalid(
                "name_ref",
                format!("record {index} has no name"),
            ));
        }
        counters += u64::from(record.counter_count.get());
        bitmap_bytes += u64::from(record.bitmap_size.get());
    }
    expect_total("bitmaps_size", table.bitmaps_size, bitmap_bytes).map(|()| counters)
}

fn counters_of(tallies: &[Tally]) -> u64 {
    let counts = tallies.iter().map(|tally| tally.counter_count.get());
    counts.map(u64::from).sum()
}

/// Only the table's total tells whether the records' `counters` have uniform ones.
fn uniform_count(table: &Table, kind: Kind, counters: u64, others: u64) -> Result<usize, Error> {
    let known = others.saturating_add(counters);
    if kind.has_uniform_counters() && table.counter_count == known.saturating_add(counters) {
        return Ok(counters as usize);
    }
    expect_total("counter_count", table.counter_count, known).map(|()| 0)
}

fn expect_total(field: &'static str, stated: U64, total: u64) -> Result<(), Error> {
    if stated == total {
        return Ok(());
    }
    Err(Error::invalid(
        field,
        format!("is {stated}, but the records have {total}"),
    ))
}

fn check_terms(table: &Table, terms: &[Term]) -> Result<(), Error> {
    for (index, term) in terms.iter().enumerate() {
        for (what, value, count) in [
            ("counter", term.counter, table.counter_count),
            ("cell", term.cell, table.cell_count),
        ] {
            if u64::from(value.get()) >= count.get() {
                let problem = format!("term {index} names {what} {value} of {count}");
                return Err(Error::invalid("terms", problem));
            }
        }
    }
    Ok(())
}

fn read_array<T: FromBytes>(
    memory: &dyn Memory,
    field: &'static str,
    address: U64,
    count: U64,
) -> Result<Vec<T>, Error> {
    let size = size_of::<T>();
    let bytes = read_bytes(memory, field, address.get(), count.get() as usize * size)?;
    Ok(bytes
        .chunks_exact(size)
        .flat_map(T::read_from_bytes)
        .collect())
}

fn read_bytes(
    memory: &dyn Memory,
    field: &'static str,
    address: u64,
    size: usize,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for start in (0..size).step_by(READ_SIZE) {
        bytes.resize(size.min(start + READ_SIZE), 0);
        read_into(
            memory,
            field,
            address.saturating_add(start as u64),
            &mut bytes[start..],
        )?;
    }
    Ok(bytes)
}

fn read_into(
    memory: &dyn Memory,
    field: &'static str,
    address: u64,
    buffer: &mut [u8],
) -> Result<(), Error> {
    memory
        .read(address, buffer)
        .map_err(|cause| Error::Unreadable {
            field,
            address,
            size: buffer.len() as u64,
            cause: cause.to_string(),
        })
}
