//! LLVM's version word: which raw format a profile has, and how its counters were placed.

use std::fmt;

use crate::Error;

const IR: u64 = 1 << 56;

/// Flags under which counters are not plain 64-bit sums.
const UNSUPPORTED: [(u64, &str); 4] = [
    (1 << 59, "debug-info correlation"),
    (1 << 60, "single-byte coverage"),
    (1 << 62, "a memory profile"),
    (1 << 63, "a temporal profile"),
];

/// The layouts of `.profraw` that can be read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawVersion {
    /// LLVM 19 to 22.
    V10,
    /// LLVM 23.
    V11,
}

/// A checked version word. Only profiles of one kind can share a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u64);

impl Kind {
    /// Checks `word`, which was read from `field`.
    pub fn new(word: u64, field: &'static str) -> Result<Self, Error> {
        let found = u64::from(word as u32);
        if !(10..=11).contains(&found) {
            return Err(Error::RawVersion { field, found });
        }
        match UNSUPPORTED.iter().find(|(flag, _)| word & flag != 0) {
            Some((_, what)) => Err(Error::invalid(field, format!("{what} is not supported"))),
            None => Ok(Self(word)),
        }
    }

    pub fn word(self) -> u64 {
        self.0
    }

    /// Whether its format has a place for what full waves added to each counter.
    pub fn has_uniform_counters(self) -> bool {
        self.raw_version() != RawVersion::V10
    }

    /// Whether the optimiser placed the counters, and not the front end.
    pub fn is_ir(self) -> bool {
        self.0 & IR != 0
    }

    pub fn raw_version(self) -> RawVersion {
        match self.0 as u32 {
            10 => RawVersion::V10,
            _ => RawVersion::V11,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.is_ir() { "IR" } else { "front-end" };
        write!(f, "{mode} mode, raw version {}", self.0 as u32)?;
        match self.0 & !IR & !u64::from(u32::MAX) {
            0 => Ok(()),
            flags => write!(f, ", flags {flags:#x}"),
        }
    }
}
