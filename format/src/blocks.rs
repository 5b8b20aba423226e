//! The block map: a module's optimised code as blocks, with their counters and source lines.
//!
//! Only some blocks have a counter, and the others' counts follow from the control flow. A report
//! multiplies each count by the block's instructions to get a kernel's cost. The map also says what
//! the counters of [`Mask`]s and [`Access`]es mean. It stays in the code object, and a profile holds
//! only its counters.

mod counts;
mod encoding;

use serde::{Deserialize, Serialize};

pub use counts::BlockCounts;

/// The section that holds the maps of an AMDGPU code object, one after another.
pub const SECTION: &str = "__gpupgo_blocks";

/// What to tell one whose IREE module has no counters.
pub const REMEDY: &str = "give iree-compile `--load=$(gpupgo plugin-path)`, which up to IREE 3.5 \
    is `--iree-hip-pass-plugin-path=`, and no `use=` in GPUPGO_OPTIONS";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the block map is damaged: {0}")]
    Damaged(String),
    #[error("the block map has version {0}, so it needs a newer gpupgo")]
    Version(u64),
    #[error("the block map of {0} does not fit its counts")]
    Mismatch(String),
}

/// The order of all fields is that of the stored format. A map that was read has no index out of
/// range, but for those of counters.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockMap {
    /// 0 if it is not known.
    pub wave_size: u32,
    pub files: Vec<Vec<u8>>,
    pub places: Vec<Place>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: usize,
    pub line: u32,
    /// 0 where only the line matters.
    pub column: u32,
    /// In code that was inlined, the call. It is an earlier place.
    pub caller: Option<usize>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    pub counters: Counters,
    pub is_kernel: bool,
    pub is_optimised: bool,
    pub place: Option<usize>,
    /// The key of a kernel's tally of [`Launches`].
    pub launches: Option<u64>,
    /// The entry comes first.
    pub blocks: Vec<Block>,
    /// Only with `--divergence`. The entry's comes first.
    pub masks: Vec<Mask>,
    /// Only with `--memory`.
    pub accesses: Vec<Access>,
}

/// Where a function's counters are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counters {
    /// In the profile's record of the function's name and this hash, as under IREE.
    Record { hash: u64 },
    /// In the wave data's tally of this key.
    Tally { key: u64 },
}

/// The counters of a kernel's launches.
pub struct Launches;

impl Launches {
    pub const LAUNCHES: usize = 0;
    /// The lanes of each launch's first workgroup.
    pub const FIRST_LANES: usize = 1;
    pub const COUNTERS: usize = 2;

    /// The key of a second tally, of the launches' sizes. Only `--use` reads it.
    pub fn key_of_sizes(kernel: &[u8]) -> u64 {
        crate::names::name_ref(&[b"values of ", kernel].concat())
    }
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub successors: Vec<Edge>,
    /// It counts the lanes that ran the block. Copies of one block may share it.
    pub counter: Option<usize>,
    /// For a loop's header, the iterations to assume if no counter tells.
    pub iterations: Option<u32>,
    pub work: Vec<Work>,
    /// One for each call of a function that has counters.
    pub calls: Vec<Callee>,
    /// It means nothing in a function without masks.
    pub mask: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub to: usize,
    /// It counts the lanes that took the edge. Copies may share it.
    pub counter: Option<usize>,
    /// Its share of the lanes beside its siblings', if no counter tells.
    pub likelihood: u16,
}

/// The instructions of a block that came from one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub place: Option<usize>,
    pub instructions: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Callee {
    Named(String),
    Indirect,
}

/// A part of a function through which a wave keeps the same lanes active.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    /// The block that starts it.
    pub start: usize,
    /// It counts the waves that ran that block. Copies may share it.
    pub counter: usize,
    /// The earlier mask that this one has a part of the lanes of.
    pub parent: Option<usize>,
    /// The branches that leave the parent's other lanes idle.
    pub branches: Vec<BranchId>,
}

/// A branch of the [wave data](crate::waves).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BranchId {
    pub name_ref: u64,
    pub hash: u64,
    /// Among its function's branches.
    pub index: usize,
}

/// The loads, the stores or the atomics of one place and size, in one kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub place: Option<usize>,
    pub space: Space,
    pub kind: AccessKind,
    /// What a lane moves at a time.
    pub bytes: u32,
    /// The first of its counters.
    pub counter: usize,
}

impl Access {
    /// Where each figure lies among an access's counters.
    pub const WAVES: usize = 0;
    pub const LANES: usize = 1;
    pub const TRANSACTIONS: usize = 2;
    pub const IDEAL: usize = 3;
    pub const COUNTERS: usize = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Space {
    Global,
    Shared,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

impl Block {
    pub fn instructions(&self) -> u64 {
        (self.work.iter().map(|it| u64::from(it.instructions))).sum()
    }
}

impl Edge {
    /// One that is as likely as any other.
    pub fn to(to: usize) -> Self {
        Self {
            to,
            counter: None,
            likelihood: 1,
        }
    }
}
