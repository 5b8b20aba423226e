//! Steers the program's calls to our hooks when the runtime comes too late in the symbol order.
//!
//! That is so when only a library of the program links it: the C library's `dlsym` comes first, and
//! so may the driver. Then the addresses that the loader gave to the callers are replaced.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering};

use super::calls::Action;
use super::lookup;
use crate::gpu::cuda::Cuda;
use crate::gpu::cuda::api::{Api, LIBRARY};
use crate::os::log::error;
use crate::os::objects::{self, C_LIBRARY, Library, precedes_us};

/// The runtime has been loaded. For a program with no `<<<>>>`, this is all that we do.
pub fn linked_calls() {
    if precedes_us(LIBRARY) || precedes_us(C_LIBRARY) && Library::find(LIBRARY).is_some() {
        rebind(None);
    }
}

/// A module with kernels for cudart has been constructed.
pub fn lookups() {
    // Each file of a library comes here, and once is enough.
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = objects::load_count();
    if LOADS_SEEN.swap(loads, Ordering::Relaxed) == loads {
        return;
    }
    if !precedes_us(C_LIBRARY) && !lookup::is_dlsym_plain() {
        return;
    }
    if Cuda::started().is_none() && Api::loaded().is_some_and(|api| api.device_count() > 0) {
        error!("counts may be missing, as CUDA started before the runtime: use `gpupgo run`");
    }
    rebind(Some(lookup::stand_in_for_dlsym()));
}

fn rebind(dlsym: Option<usize>) {
    // Symbols cannot be looked up during a walk of the loader's list, so the names come first.
    let mut addresses = BTreeMap::<CString, Option<usize>>::new();
    objects::find_map::<()>(|object| {
        let names = object.imports().map(|(name, _)| name);
        let hooked = names.filter(|name| Action::of(name.to_bytes()).is_some());
        addresses.extend(hooked.map(|name| (name.to_owned(), None)));
        None
    });
    for (name, address) in &mut addresses {
        *address = lookup::in_driver(name);
        (address.iter_mut()).for_each(|address| lookup::redirect(name, address));
    }
    addresses.insert(c"dlsym".into(), dlsym);

    // SAFETY: each new function does all that the old one did.
    if unsafe { objects::rebind(|it| !it.is_named(LIBRARY), |name| *addresses.get(name)?) }.is_err()
    {
        error!("counts may be missing, as CUDA's calls cannot be followed: use `gpupgo run`");
    }
}
