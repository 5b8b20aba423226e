//! Reads the targets that a module's indirect calls have counted.

use std::collections::HashMap;

use super::{MAX_RECORDS, MAX_SECTION_BYTES, Memory, read_array, read_table};
use crate::Error;
use crate::table::{CallTarget, Callee, Record, SITE_ENTRIES, Table};
use crate::values::{Targets, UNKNOWN};

/// Reads the table's `sites`. Under `-fgpu-rdc` it may be another module that names a target.
pub(super) fn read(memory: &dyn Memory, table: &Table, sites: u32) -> Result<Targets, Error> {
    let of_site = table.call_slot_count.get() * SITE_ENTRIES;
    let count = (u64::from(sites) * of_site).into();
    let entries: Vec<CallTarget> = read_array(memory, "call_sites", table.call_sites, count)?;
    let called = (0u64..).zip(entries).filter(|(_, it)| it.count != 0);
    let called = Vec::from_iter(called);
    let mut targets = Targets::default();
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

/// The records' sites of indirect calls, checked against the table's slots.
pub(super) fn site_count(table: &Table, records: &[Record]) -> Result<u32, Error> {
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
