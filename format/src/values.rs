//! The targets of indirect calls: the one kind of LLVM's value data that a GPU records.
//!
//! On the device a site is a hash table of [`CallTarget`]s, by address. A profile knows a target by
//! its [`name_ref`](crate::names::name_ref), and the tables' [`Callee`]s lead from one to the other.

use std::collections::{BTreeMap, HashMap};

use crate::Error;
use crate::module::{MAX_RECORDS, MAX_SECTION_BYTES, Memory, read_array, read_table};
use crate::table::{CallTarget, Callee, Record, SITE_ENTRIES, Table};

/// Stands for the targets that have no name, and for those that a site has no room for.
pub const UNKNOWN: u64 = 0;

/// Calls, by the index of a site and a target's `name_ref`. No count is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets(BTreeMap<(u32, u64), u64>);

impl Targets {
    /// Adds modulo 2^64.
    pub fn add(&mut self, site: u32, target: u64, calls: u64) {
        let sum = self
            .0
            .remove(&(site, target))
            .unwrap_or(0)
            .wrapping_add(calls);
        if sum != 0 {
            self.0.insert((site, target), sum);
        }
    }

    /// Each target of the site, and its calls.
    pub fn of_site(&self, site: u32) -> impl Iterator<Item = (u64, u64)> {
        let own = self.0.range((site, 0)..=(site, u64::MAX));
        own.map(|(&(_, target), &calls)| (target, calls))
    }

    pub(crate) fn called(&self) -> impl Iterator<Item = u64> {
        self.0.keys().map(|&(_, target)| target)
    }

    /// Adds `count` of the other's sites, of which `first` becomes site 0.
    pub(crate) fn add_sites(&mut self, other: &Self, first: u32, count: u16) {
        for (&(site, target), &calls) in other.0.range((first, 0)..(first + u32::from(count), 0)) {
            self.add(site - first, target, calls);
        }
    }

    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let mut added = self.clone();
        for (&(site, target), &calls) in &earlier.0 {
            added.add(site, target, calls.wrapping_neg());
        }
        added
    }

    /// Reads the table's `sites`. Under `-fgpu-rdc` it may be another module that names a target.
    pub(crate) fn read(memory: &dyn Memory, table: &Table, sites: u32) -> Result<Self, Error> {
        let of_site = table.call_slot_count.get() * SITE_ENTRIES;
        let count = (u64::from(sites) * of_site).into();
        let entries: Vec<CallTarget> = read_array(memory, "call_sites", table.call_sites, count)?;
        let called = (0u64..).zip(entries).filter(|(_, it)| it.count != 0);
        let called = Vec::from_iter(called);
        let mut targets = Self::default();
        if called.is_empty() {
            return Ok(targets);
        }
        let mut names = HashMap::from([(0, UNKNOWN)]);
        names.extend(callees(memory, table)?);
        if (called.iter()).any(|(_, it)| !names.contains_key(&it.address.get())) {
            // A table that cannot be read is reported in its own turn.
            for address in memory.linked_tables() {
                let linked = read_table(memory, address).and_then(|it| callees(memory, &it));
                names.extend(linked.into_iter().flatten());
            }
        }
        for (index, entry) in called {
            let target = names.get(&entry.address.get()).unwrap_or(&UNKNOWN);
            targets.add((index / of_site) as u32, *target, entry.count.get());
        }
        Ok(targets)
    }
}

/// The records' sites of indirect calls, checked against the table's slots.
pub(crate) fn site_count(table: &Table, records: &[Record]) -> Result<u32, Error> {
    let sites = records
        .iter()
        .map(|it| u64::from(it.value_sites[0].get()))
        .sum();
    Error::check_limit("value_sites", sites, MAX_RECORDS)?;
    let slot_bytes = sites.max(1) * SITE_ENTRIES * size_of::<CallTarget>() as u64;
    Error::check_limit(
        "call_slot_count",
        table.call_slot_count.get(),
        MAX_SECTION_BYTES / slot_bytes,
    )?;
    Ok(sites as u32)
}

fn callees(memory: &dyn Memory, table: &Table) -> Result<Vec<(u64, u64)>, Error> {
    Error::check_limit("callee_count", table.callee_count.get(), MAX_RECORDS)?;
    let all: Vec<Callee> = read_array(memory, "callees", table.callees, table.callee_count)?;
    // A weak function that nothing defines has the address 0.
    let defined = all.iter().filter(|it| it.address != 0);
    Ok(Vec::from_iter(
        defined.map(|it| (it.address.get(), it.name_ref.get())),
    ))
}
