//! The report, as plain data: all that a format may show.

pub mod coverage;
pub mod divergence;
pub mod kernels;
pub mod memory;
mod names;
pub mod source;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use self::coverage::{Coverage, Function};
use self::divergence::Divergence;
use self::kernels::Kernel;
use self::memory::Access;
use self::source::Source;
pub use crate::containers::Place;
use crate::profiles::records::Record;
use crate::side::Side;

#[derive(Default)]
pub struct Report {
    pub sides: Vec<Side>,
    pub coverage: Coverage,
    /// Whether any code has lines, even if none is left in `coverage`.
    pub has_lines: bool,
    /// If all is over changed lines only, which those are: "changed since main".
    pub change: Option<String>,
    /// What each test ran, by its name, if that was asked for. It has no regions, and may have
    /// lines that `coverage` leaves out.
    pub tests: Option<BTreeMap<String, Coverage>>,
    /// The worst first.
    pub divergence: Vec<Divergence>,
    pub has_wave_data: bool,
    /// The costliest first.
    pub kernels: Vec<Kernel>,
    /// The most wasteful first.
    pub memory: Vec<Access>,
    pub has_kernel_data: bool,
    pub has_memory_data: bool,
    /// The hottest first.
    pub unmapped: Vec<Unmapped>,
    pub unknown: Vec<Unknown>,
    /// Why the totals may lack code whose size is not known. No gate passes then.
    pub incomplete: Vec<String>,
    /// Every file of `coverage`, `divergence`, `memory` and the lines of `kernels`.
    pub sources: BTreeMap<PathBuf, Source>,
    /// Where the text is of those that were compiled from memory, and so have only a name.
    pub copies: BTreeMap<PathBuf, PathBuf>,
}

/// A function whose counters have no coverage mapping.
pub struct Unmapped {
    pub side: Side,
    pub record: Record,
    pub place: Option<Place>,
    /// Known for IREE's code.
    pub heat: Option<Heat>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heat {
    /// The instructions of LLVM IR that lanes ran.
    pub instructions: u128,
    /// The lanes that entered.
    pub lanes: u64,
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

impl Unknown {
    /// Whether both are instantiations, or sides, of one function.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.place == other.place && (self.place.is_some() || self.name == other.name)
    }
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
    UnderOpenMp,
    SharedEntry,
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
            Self::UnderOpenMp => "clang does not count the statement of an OpenMP directive",
            Self::SharedEntry => "clang counts the calls together with the `try`, or with the statement of an OpenMP directive",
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

    /// Each with its file and line.
    pub fn functions(&self) -> impl Iterator<Item = (&Path, u32, &Function)> {
        self.coverage.files.iter().flat_map(|(path, file)| {
            let own = file.functions.iter();
            own.map(|(start, function)| (&**path, start.line, function))
        })
    }

    /// By line of one file, the tests that ran it, each with its place among all tests.
    pub fn tests_by_line(&self, path: &Path) -> BTreeMap<u32, Vec<(usize, &str)>> {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for (index, (name, coverage)) in self.tests.iter().flatten().enumerate() {
            let own = coverage
                .files
                .get(path)
                .into_iter()
                .flat_map(|it| &it.lines);
            for (&number, _) in own.filter(|(_, line)| line.count() > 0) {
                lines.entry(number).or_default().push((index, &**name));
            }
        }
        lines
    }

    pub fn has_dispatches(&self) -> bool {
        self.unmapped.iter().any(|function| function.heat.is_some())
    }
}
