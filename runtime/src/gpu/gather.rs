//! Reads a table into the ledger.

use std::sync::{Arc, Mutex};

use gpupgo_format::module::{Memory, Module};

use super::backend::LoadedTable;
use crate::files::naming;
use crate::ledger::{Described, Known, Ledger};
use crate::os::log::{error, info};
use crate::os::{Error, lock};

/// Enters what `table` has counted since it was last read. The ledger is not locked during a copy,
/// which may never end.
pub fn loaded_table(
    ledger: &Mutex<Ledger>,
    table: &dyn LoadedTable,
    clears_bitmaps: bool,
) -> Result<(), Error> {
    let id = table.id();
    let known = lock(ledger).known(id);
    let described = match known {
        Known::Module(described) => described,
        Known::Refused => return Err(Error),
        Known::Nothing => describe(table.name(), table.target().as_bytes(), id.address, table)
            .inspect_err(|_| lock(ledger).refuse(id))
            .map(Arc::new)?,
    };
    let totals = described.module.read_counts(table);
    let totals = totals.map_err(|cause| refusal(table.name(), &described.target, &cause))?;
    let has_bits = totals.bitmaps.iter().any(|&bits| bits != 0);
    let (bitmaps, size) = (described.module.table().bitmaps.get(), totals.bitmaps.len());
    lock(ledger).update(id, described, totals);
    if clears_bitmaps && has_bits {
        let cleared = table.zero(bitmaps, size);
        cleared.map_err(|cause| error!("cannot reset MC/DC in {}: {cause}", table.name()))?;
        lock(ledger).note_cleared(id);
    }
    Ok(())
}

/// Enters all that a table from the program's own loader has counted.
pub fn own_table(
    ledger: &Mutex<Ledger>,
    target: &[u8],
    address: u64,
    memory: &dyn Memory,
) -> Result<(), Error> {
    let name = format!("the table at {address:#x}");
    let described = describe(&name, target, address, memory)?;
    let totals = described.module.read_counts(memory);
    let totals = totals.map_err(|cause| refusal(&name, &described.target, &cause))?;
    lock(ledger).add(&described, &totals);
    Ok(())
}

fn describe(
    name: &str,
    target: &[u8],
    address: u64,
    memory: &dyn Memory,
) -> Result<Described, Error> {
    let target = naming::processor(target).ok_or_else(|| {
        let target = String::from_utf8_lossy(target);
        error!("skipping {name}: its target, \"{target}\", must be letters, digits, - and _")
    })?;
    let module = Module::read(memory, address).map_err(|cause| refusal(name, target, &cause))?;
    let table = module.table();
    info!(
        "found {name} for {target}: {} functions, {} counters, {} slots, {}",
        table.record_count,
        module.profile_counter_count(),
        table.slot_count,
        module.kind()
    );
    Ok(Described {
        module,
        target: target.to_owned(),
    })
}

fn refusal(name: &str, target: &str, cause: &gpupgo_format::Error) -> Error {
    error!("skipping {name} for {target}: {cause}")
}
