//! The report, as plain data: all that a format may show.

pub mod coverage;
pub mod divergence;
pub mod source;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use self::coverage::{Coverage, Instantiation};
use self::divergence::Divergence;
use self::source::Source;
pub use crate::containers::Place;
use crate::profiles::records::Record;
use crate::side::Side;

#[derive(Default)]
pub struct Report {
    pub sides: Vec<Side>,
    pub coverage: Coverage,
    /// The worst first.
    pub divergence: Vec<Divergence>,
    pub has_wave_data: bool,
    /// The hottest first.
    pub unmapped: Vec<Unmapped>,
    pub unknown: Vec<Unknown>,
    /// Why the totals may lack code whose size is not known. No gate passes then.
    pub incomplete: Vec<String>,
    /// Every file of `coverage` and `divergence`.
    pub sources: BTreeMap<PathBuf, Source>,
    /// Where the text is of those that were compiled from memory, and so have only a name.
    pub copies: BTreeMap<PathBuf, PathBuf>,
}

/// A function whose counters have no coverage mapping.
pub struct Unmapped {
    pub side: Side,
    pub record: Record,
    pub place: Option<Place>,
    /// Known where the code has a block map.
    pub heat: Option<Heat>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heat {
    /// The instructions of LLVM IR that lanes ran.
    pub instructions: u128,
    /// The lanes that entered.
    pub lanes: u64,
    /// Otherwise dispatches call it.
    pub is_dispatch: bool,
}

/// A function with lines whose counts cannot be told. They count as not run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Unknown {
    pub doubt: Doubt,
    pub place: Option<Place>,
    /// Demangled.
    pub name: String,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Damaged,
    Edited,
    Contradictory,
    Unfollowed,
    NoCounter,
    MaybeDiscarded,
    InMacroArgument,
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Damaged => "the coverage mapping is damaged",
            Self::Edited => "the source changed after the build",
            Self::Contradictory => "the counters contradict each other",
            Self::Unfollowed => "a jump from an `if constexpr` cannot be followed in the source",
            Self::MaybeDiscarded => "clang does not show whether `if constexpr` kept a macro",
            Self::InMacroArgument => "clang maps no lambda or branch in a macro's arguments",
            Self::NoCounter => "clang does not count a condition that is a system header's macro",
        })
    }
}

impl Report {
    /// "gfx1100, gfx942 and host".
    pub fn title(&self) -> String {
        let sides: Vec<_> = self.sides.iter().map(Side::to_string).collect();
        match &sides[..] {
            [others @ .., last] if !others.is_empty() => {
                format!("{} and {last}", others.join(", "))
            }
            _ => sides.concat(),
        }
    }

    /// Each with its file and line. One whose calls are unknown is not among them.
    pub fn never_ran(&self) -> impl Iterator<Item = (&Path, u32, &Instantiation)> {
        self.coverage.files.iter().flat_map(|(path, file)| {
            let idle = file
                .instantiations()
                .map(|(line, _, it)| (&**path, line, it));
            idle.filter(|(.., it)| it.calls.count() == 0 && !it.calls.has_unknown)
        })
    }

    pub fn has_dispatches(&self) -> bool {
        self.unmapped.iter().any(|function| function.heat.is_some())
    }
}
