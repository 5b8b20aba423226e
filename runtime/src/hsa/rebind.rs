//! Steers HIP's unloads to our hooks when the runtime comes after HSA in the symbol order.
//!
//! If HSA has started already, as when Python imports an extension after PyTorch, it takes no more
//! tools, and this is the only way to see a module go.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::api::{Handle, LIBRARY, Status};
use super::hooks;
use crate::log::info;
use crate::objects::{self, Library};

const DESTROY: &CStr = c"hsa_executable_destroy";

static NEXT_DESTROY: AtomicUsize = AtomicUsize::new(0);

extern "C" fn on_destroy(executable: Handle) -> Status {
    // SAFETY: HSA's function was stored before any caller was sent here.
    unsafe { hooks::destroy(NEXT_DESTROY.load(Ordering::Acquire), executable) }
}

/// The runtime has been loaded.
pub fn unloads() {
    let Some(next) = bypassing_definition() else {
        return;
    };
    NEXT_DESTROY.store(next, Ordering::Release);
    objects::find_map::<()>(|object| {
        let imports = object.needs(LIBRARY).then(|| object.imports())?;
        for (_, place) in imports.filter(|(name, _)| *name == DESTROY) {
            // SAFETY: the hook does all that the old function did.
            if let Err(cause) = unsafe { object.bind(place, on_destroy as *const () as usize) } {
                info!("cannot follow the calls of {DESTROY:?}: {cause}");
            }
        }
        None
    });
}

/// HSA's own function, if its callers reach it without passing through us or another library.
fn bypassing_definition() -> Option<usize> {
    let is_in_hsa = |address| {
        objects::find_map(|object| object.holds(address).then(|| object.is_named(LIBRARY)))
    };
    let first = objects::first_definition(DESTROY).map(usize::from);
    match first {
        Some(address) if is_in_hsa(address)? => Some(address),
        Some(address) if !objects::is_ours(address) => None,
        // HSA came with a library that was opened locally, where it comes first.
        _ if objects::precedes_us(LIBRARY) => Some(Library::find(LIBRARY)?.address(DESTROY)?.get()),
        _ => None,
    }
}
