//! The state that memory instructions work on: global memory, LDS, scratch, and a grid's barriers.

mod global;
mod segment;

use std::collections::BTreeMap;

pub use global::Global;
pub use segment::{Lds, Scratch, Segment, Space};

#[derive(Default)]
pub struct Barrier {
    pub arrived: u32,
    pub round: u64,
}

/// One launch's barriers, by their numbers.
#[derive(Default)]
pub struct WaveSync(pub BTreeMap<u32, Barrier>);
