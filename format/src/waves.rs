//! Wave data: the counts for which LLVM's profiles have no place, in a file beside each of them.
//!
//! It has, for each branch, how many waves and lanes reached it, and how often they diverged. It also
//! has *tallies*: lists of counters under a key, which are summed with no knowledge of what they
//! count. A new kind of count is a tally, and needs nothing new of the runtime or of `merge`.

mod encoding;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use encoding::{MAGIC, VERSION, describe, read, read_description, write};

use crate::Error;
use crate::sums::add_each;

/// The wave data that belongs to a raw or merged profile, if there is any, is in this file.
pub fn path_beside(profile: &Path) -> PathBuf {
    profile.with_added_extension("waves")
}

/// The same for a reader of a raw profile, whose last writer may have been killed half-way.
pub fn path_to_read(profile: &Path) -> PathBuf {
    let sidecars = Sidecars::of(profile);
    match sidecars.write_is_unfinished() {
        true => sidecars.old_waves,
        false => path_beside(profile),
    }
}

/// The hidden files through which the runtime replaces a raw profile and its wave data as one.
pub struct Sidecars {
    /// The new profile, until it is renamed. It is empty while it only serves as a lock.
    pub draft: PathBuf,
    /// The old profile's wave data, from just before the new takes its place.
    pub old_waves: PathBuf,
}

impl Sidecars {
    pub fn of(profile: &Path) -> Self {
        let name = profile.file_name().unwrap_or_default();
        let hidden = |ending: &str| {
            profile.with_file_name(OsString::from_iter([".".as_ref(), name, ending.as_ref()]))
        };
        Self {
            draft: hidden(".tmp"),
            old_waves: hidden(".old-waves"),
        }
    }

    pub fn write_is_unfinished(&self) -> bool {
        self.old_waves.exists() && self.draft.metadata().is_ok_and(|draft| draft.len() > 0)
    }
}

/// Whose branches were counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// Those of the source, before any optimisation.
    Source,
    /// Those that `-fprofile-use` puts weights on, in the order of their blocks. Small functions
    /// are inlined by then, so one place in the source may have several branches, or none.
    Ir,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BranchKind {
    /// An `if`, a loop's test, `?:`, `&&` or `||`.
    Condition,
    Switch,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    /// Empty, with a line of 0, where the compiler knew no place, as in a device library.
    pub file: Arc<[u8]>,
    pub line: u32,
    pub column: u32,
    pub kind: BranchKind,
    /// The length of [`Counts::arms`].
    pub arm_count: u32,
}

impl Branch {
    /// Where each figure lies among a branch's counters.
    pub const WAVES: u32 = 0;
    pub const LANES: u32 = 1;
    pub const DIVERGED: u32 = 2;
    pub const FIRST_ARM: u32 = 3;

    pub fn counter_count(&self) -> u64 {
        u64::from(Self::FIRST_ARM) + u64::from(self.arm_count)
    }
}

/// Counts are summed only between functions that are equal in all of this.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    /// The name and the hash that the function has in the profile.
    pub name: Vec<u8>,
    pub hash: u64,
    pub wave_size: u32,
    pub placement: Placement,
    /// With [`Placement::Source`] and a coverage mapping, the line that the function started on.
    /// Its counts outlast a move down the file.
    pub first_line: Option<u32>,
    pub branches: Vec<Branch>,
}

impl Function {
    pub fn counter_count(&self) -> u64 {
        self.branches.iter().map(Branch::counter_count).sum()
    }
}

/// What one branch counted. After a trap, or while a kernel runs, the figures need not agree with
/// each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts<'a> {
    /// The times that a wave reached the branch.
    pub waves: u64,
    /// The active lanes of those waves.
    pub lanes: u64,
    /// The times that the active lanes took different arms.
    pub diverged: u64,
    /// With [`Placement::Ir`], for each distinct successor in order, the waves that sent it a lane.
    pub arms: &'a [u64],
}

/// Counts summed by function, whichever module, GPU or process they came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Waves {
    functions: BTreeMap<Arc<Function>, Box<[u64]>>,
    /// By key and length. One that counted nothing is left out.
    tallies: BTreeMap<(u64, usize), Box<[u64]>>,
}

impl Waves {
    pub fn is_empty(&self) -> bool {
        !self.has_branches() && self.tallies.is_empty()
    }

    pub fn has_branches(&self) -> bool {
        !self.functions.is_empty()
    }

    /// The key and the counters of each tally that counted anything.
    pub fn tallies(&self) -> impl ExactSizeIterator<Item = (u64, &[u64])> {
        (self.tallies.iter()).map(|(&(key, _), counters)| (key, &**counters))
    }

    /// Adds `counters` to the tally of that key and length, modulo 2^64.
    pub fn add_tally(&mut self, key: u64, counters: &[u64]) {
        if counters.iter().any(|&count| count != 0) {
            let zeros = || vec![0; counters.len()].into();
            let sums = self.tallies.entry((key, counters.len()));
            add_each(sums.or_insert_with(zeros), counters);
        }
    }

    /// Each function with the counts of its branches, in the order of their names.
    pub fn functions(&self) -> impl Iterator<Item = (&Function, Vec<Counts<'_>>)> {
        self.functions.iter().map(|(function, counters)| {
            let mut rest = &counters[..];
            let counts = function.branches.iter().map(|branch| {
                let own;
                (own, rest) = rest.split_at(branch.counter_count() as usize);
                Counts {
                    waves: own[Branch::WAVES as usize],
                    lanes: own[Branch::LANES as usize],
                    diverged: own[Branch::DIVERGED as usize],
                    arms: &own[Branch::FIRST_ARM as usize..],
                }
            });
            (&**function, counts.collect())
        })
    }

    /// Every branch of every function. Two may have one place in the source.
    pub fn branches(&self) -> impl Iterator<Item = (&Function, &Branch, Counts<'_>)> {
        self.functions().flat_map(|(function, counts)| {
            let pairs = function.branches.iter().zip(counts);
            pairs.map(move |(branch, counts)| (function, branch, counts))
        })
    }

    /// Adds `counters`, modulo 2^64: for each branch its waves, lanes, diverged and arms.
    pub fn add(&mut self, function: Function, counters: &[u64]) -> Result<(), Error> {
        let functions = [Arc::new(function)];
        expect_counters(&functions, counters.len() as u64)?;
        self.add_all(&functions, counters);
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        for (function, counters) in &other.functions {
            self.add_counters(function, counters);
        }
        for (key, counters) in other.tallies() {
            self.add_tally(key, counters);
        }
    }

    /// Sets every count to zero, and keeps the branches.
    pub fn clear_counts(&mut self) {
        self.functions.values_mut().for_each(|sums| sums.fill(0));
        self.tallies.clear();
    }

    /// There must be as many counters as the functions have.
    pub(crate) fn add_all(&mut self, functions: &[Arc<Function>], mut counters: &[u64]) {
        for function in functions {
            let own;
            (own, counters) = counters.split_at(function.counter_count() as usize);
            self.add_counters(function, own);
        }
    }

    fn add_counters(&mut self, function: &Arc<Function>, counters: &[u64]) {
        let zeros = || vec![0; counters.len()].into();
        let sums = self.functions.entry(function.clone()).or_insert_with(zeros);
        add_each(sums, counters);
    }
}

pub(crate) fn counter_count(functions: &[Arc<Function>]) -> u64 {
    let counts = functions.iter().map(|function| function.counter_count());
    counts.fold(0, u64::saturating_add)
}

fn expect_counters(functions: &[Arc<Function>], stated: u64) -> Result<(), Error> {
    match counter_count(functions) {
        total if total == stated => Ok(()),
        total => Err(Error::invalid(
            "counter_count",
            format!("is {stated}, but the branches have {total}"),
        )),
    }
}
