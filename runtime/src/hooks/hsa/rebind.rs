//! Steers HIP's calls to our hooks when the runtime comes after HSA in the symbol order.
//!
//! If HSA has started already, as when Python imports an extension after PyTorch, it takes no more
//! tools, and this is the only way to see a module go.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::gpu::hsa::api::{Handle, LIBRARY, Status};
use crate::os::log::info;
use crate::os::objects::{self, Library};

static NEXT_INIT: AtomicUsize = AtomicUsize::new(0);
static NEXT_DESTROY: AtomicUsize = AtomicUsize::new(0);

extern "C" fn on_init() -> Status {
    // SAFETY: HSA's function was stored before any caller was sent here.
    unsafe { super::calls::init(NEXT_INIT.load(Ordering::Acquire)) }
}

extern "C" fn on_destroy(executable: Handle) -> Status {
    // SAFETY: as above.
    unsafe { super::calls::destroy(NEXT_DESTROY.load(Ordering::Acquire), executable) }
}

/// The runtime has been loaded.
pub fn linked_calls() {
    rebind(c"hsa_init", &NEXT_INIT, on_init as _);
    rebind(c"hsa_executable_destroy", &NEXT_DESTROY, on_destroy as _);
}

fn rebind(function: &CStr, next: &AtomicUsize, hook: *const ()) {
    let Some(address) = bypassing_definition(function) else {
        return;
    };
    next.store(address, Ordering::Release);
    objects::find_map::<()>(|object| {
        let imports = object.needs(LIBRARY).then(|| object.imports())?;
        for (_, place) in imports.filter(|(name, _)| *name == function) {
            // SAFETY: the hook does all that the old function did.
            if let Err(cause) = unsafe { object.bind(place, hook.expose_provenance()) } {
                info!("cannot follow the calls of {function:?}: {cause}");
            }
        }
        None
    });
}

/// HSA's own function, if its callers reach it without passing through us or another library.
fn bypassing_definition(function: &CStr) -> Option<usize> {
    match objects::first_definition(function).map(usize::from) {
        Some(address) if objects::is_in(address, LIBRARY) => Some(address),
        Some(address) if !objects::is_ours(address) => None,
        // HSA came with a library that was opened locally, where it comes first.
        _ if objects::precedes_us(LIBRARY) => {
            Some(Library::find(LIBRARY)?.address(function)?.get())
        }
        _ => None,
    }
}
