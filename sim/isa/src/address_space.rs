//! The memory that kernels see, as the caller supplies it.

use std::any::Any;
use std::sync::Arc;

/// Where a workgroup's LDS appears among flat addresses. The aperture spans 4 GiB.
pub const SHARED_APERTURE: u64 = 0x0001_0000_0000_0000;
/// Where a lane's scratch memory appears among flat addresses. The aperture spans 4 GiB.
pub const PRIVATE_APERTURE: u64 = 0x0002_0000_0000_0000;

/// One allocation: device addresses `start..start + len`, backed by the host bytes at `host`.
#[derive(Clone)]
pub struct Region {
    pub start: u64,
    pub len: u64,
    pub host: *mut u8,
    pub writable: bool,
    /// Held for as long as the interpreter may use `host`, which is at most until the dispatch ends.
    pub keep_alive: Option<Arc<dyn Any + Send + Sync>>,
}

/// The map from device addresses to host memory.
///
/// # Safety
///
/// A returned region's `host` must be valid for `len` bytes (for writes too, if `writable`) while its `keep_alive` is held,
/// or until the dispatch ends if it has none. `host` and `start` must be equal modulo 8, as atomics are the host's own.
pub unsafe trait AddressSpace {
    /// The allocation that holds `address`. The interpreter caches the answer for the rest of the dispatch.
    fn region(&self, address: u64) -> Option<Region>;

    /// A wave sent `s_sendmsg sendmsg(MSG_INTERRUPT)`, as kernels do after they change a signal. `payload` is its M0.
    fn interrupt(&self, payload: u32) {
        let _ = payload;
    }
}
