//! What the runtime needs of a GPU library.

use gpupgo_format::module::Memory;

use crate::Error;

/// A GPU library that the program has started.
pub trait Backend: Sync {
    /// Shows each loaded table to `visit`. Its module stays loaded for the length of the visit.
    fn visit_tables(&self, visit: &mut dyn FnMut(&dyn LoadedTable)) -> Result<(), Error>;

    /// A call that returns once all running kernels have finished, unless none can have counters.
    /// It is made on another thread, under a time limit.
    fn waiter(&self) -> Option<Box<dyn FnOnce() + Send>>;
}

/// Tells one load of a module from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableId {
    /// The library's handle of what it loads and unloads as one.
    pub image: u64,
    pub symbol: u64,
    /// The table's address on the device.
    pub address: u64,
}

/// A table, and the memory of the module around it.
pub trait LoadedTable: Memory {
    fn id(&self) -> TableId;

    /// The table's symbol.
    fn name(&self) -> &str;

    /// The processor that the module was compiled for.
    fn target(&self) -> String;
}

/// The back ends that the program has started. Finding out loads and starts nothing.
pub fn started() -> Vec<&'static dyn Backend> {
    let hsa = crate::hsa::Hsa::started().map(|hsa| hsa as &dyn Backend);
    let cuda = crate::cuda::Cuda::started().map(|cuda| cuda as &dyn Backend);
    hsa.into_iter().chain(cuda).collect()
}
