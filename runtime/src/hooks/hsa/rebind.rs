//! Steers HIP's calls to our hooks when the runtime comes after HSA in the symbol order.
//!
//! If HSA has started already, as when Python imports an extension after PyTorch, it takes no more
//! tools, and this is the only way to see a module go.

use super::calls::{DESTROY, INIT, on_destroy, on_init};
use crate::gpu::hsa::api::LIBRARY;
use crate::os::log::info;
use crate::os::objects::{self, Next};

/// The runtime has been loaded.
pub fn linked_calls() {
    for (next, hook) in [(&INIT, on_init as *const ()), (&DESTROY, on_destroy as _)] {
        let Some(address) = bypassing_definition(next) else {
            continue;
        };
        next.set(address);
        let hook_of = |name: &_| (name == next.name).then(|| hook.expose_provenance());
        // SAFETY: the hook does all that the old function did.
        if let Err(cause) = unsafe { objects::rebind(|it| it.needs(LIBRARY), hook_of) } {
            info!("cannot follow the calls of {:?}: {cause}", next.name);
        }
    }
}

/// HSA's own function, if its callers reach it without passing through us or another library.
fn bypassing_definition(function: &Next) -> Option<usize> {
    match objects::first_definition(function.name) {
        Some(address) if objects::is_in(address, LIBRARY) => Some(address),
        Some(address) if !objects::is_ours(address) => None,
        // HSA came with a library that was opened locally, where it comes first.
        _ if objects::precedes_us(LIBRARY) => function.own(),
        _ => None,
    }
}
