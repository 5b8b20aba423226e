//! What the runtime needs of a GPU library.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU8, Ordering};

use gpupgo_format::module::Memory;

use crate::ledger::TableId;
use crate::os::Error;

pub type Visit<'a> = &'a mut dyn FnMut(&dyn LoadedTable);

/// Shows some tables to a visitor, and fails if it may have missed one.
pub type Tables = Box<dyn FnOnce(Manner, Visit<'_>) -> Result<(), Error> + Send>;

/// Returns once all running kernels have finished. It is called on another thread, under a limit.
pub type Waiter = Box<dyn FnOnce() + Send>;

/// Whether kernels may be running during a read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Idle,
    Busy,
}

/// A GPU library that the program has started.
pub trait Backend: Sync {
    /// Shows each loaded table to `visit`. Its module stays loaded for the length of the visit.
    fn visit_tables(&self, manner: Manner, visit: Visit<'_>) -> Result<(), Error>;

    /// There is none if no kernel can have counters.
    fn waiter(&'static self, spares_captures: bool) -> Option<Waiter>;
}

/// A table, and the memory of the module around it.
pub trait LoadedTable: Memory {
    fn id(&self) -> TableId;

    /// The table's symbol.
    fn name(&self) -> &str;

    /// The processor that the module was compiled for.
    fn target(&self) -> String;

    fn zero(&self, address: u64, size: usize) -> io::Result<()>;
}

/// How near the back ends have come to a table, for when there is none.
#[derive(Clone, Copy)]
pub enum Sighting {
    Gpu = 1,
    Kernel,
    /// Counters that LLVM lowered, which nothing can find the records of.
    StockCounters,
}

static NEAREST: AtomicU8 = AtomicU8::new(0);

impl Sighting {
    pub fn note(self) {
        NEAREST.fetch_max(self as u8, Ordering::Relaxed);
    }

    pub fn was_made(self) -> bool {
        NEAREST.load(Ordering::Relaxed) >= self as u8
    }
}

thread_local! {
    // It has no destructor, so it needs no lock of the loader, and works during exit.
    static BYPASSING: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, this thread's calls and lookups go straight to the GPU library: our own, and
/// those that one hook passes on to another.
pub struct Bypass {
    pub is_nested: bool,
}

impl Bypass {
    pub fn enter() -> Self {
        let is_nested = BYPASSING.replace(true);
        Self { is_nested }
    }
}

impl Drop for Bypass {
    fn drop(&mut self) {
        BYPASSING.set(self.is_nested);
    }
}
