//! What ran of each source file, summed over the sides.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub use gpupgo_format::coverage::{Position, Span};

use super::names;
use crate::message::counted;
use crate::side::Side;

/// What is the same of a region or a branch on every side and in every instantiation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// In the function's file. For what a macro holds, this is the macro's use.
    pub span: Span,
    /// From there, the spans inside nested macros.
    pub in_macros: Vec<Span>,
    /// Tells apart those of one function that have all else in common.
    pub repeat: u32,
}

impl Site {
    /// Its span in the function's file, then in each macro.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        [self.span]
            .into_iter()
            .chain(self.in_macros.iter().copied())
    }

    pub fn holds(&self, inner: &Self) -> bool {
        self.in_macros.len() <= inner.in_macros.len()
            && (self.spans().zip(inner.spans())).all(|(outer, inner)| outer.contains(inner))
    }
}

#[derive(Default)]
pub struct Coverage {
    pub files: BTreeMap<PathBuf, File>,
    /// How many functions have no known place. Each counts as a function and a line with unknown counts.
    pub unplaced: usize,
}

#[derive(Default)]
pub struct File {
    pub lines: BTreeMap<u32, Line>,
    pub regions: BTreeMap<Site, u64>,
    pub branches: BTreeMap<Site, Branch>,
    /// Those of them that have an arm whose count is unknown.
    pub doubted_branches: BTreeSet<Site>,
    pub decisions: BTreeMap<Site, Decision>,
    /// By the start of the body.
    pub functions: BTreeMap<Position, Function>,
    /// The lines with code that a marker took out of all the above.
    pub excluded: BTreeSet<u32>,
}

/// A function as it is written in the source. It ran if any of its instantiations did.
#[derive(Default)]
pub struct Function {
    pub last_line: u32,
    /// By symbol. One that was never compiled has a single one, with a symbol that stands in.
    pub instantiations: BTreeMap<String, Instantiation>,
}

/// A side that has no code on the line has no count.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub device: Option<u64>,
    pub host: Option<u64>,
    /// Some of its code has a count that is not known, and adds nothing.
    pub has_unknown: bool,
    /// No binary has code for it. Its count is 0 on the sides that it was written for.
    pub is_never_compiled: bool,
}

/// How often the condition was true, and false. An arm that a constant rules out has no count.
#[derive(Clone, Copy, Default)]
pub struct Branch(pub [Option<u64>; 2]);

/// An expression with `&&` or `||`, under MC/DC.
#[derive(Default)]
pub struct Decision {
    /// Whether each condition was shown to decide the result by itself. A constant has no answer.
    pub conditions: Vec<Option<bool>>,
    pub vectors: BTreeSet<TestVector>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct TestVector {
    /// A condition that was not evaluated has no value.
    pub conditions: Vec<Option<bool>>,
    pub result: bool,
}

/// A function, or one instantiation of a template.
#[derive(Default)]
pub struct Instantiation {
    /// Demangled.
    pub name: String,
    /// Without its return type, its parameters, and the casts in its template arguments.
    pub short_name: String,
    pub calls: Line,
    /// Whether each region ran.
    pub regions: BTreeMap<Site, bool>,
    /// Its own counts, in its own file.
    pub lines: BTreeMap<u32, Line>,
    pub branches: BTreeMap<Site, Branch>,
}

pub fn add_to(sum: &mut Option<u64>, count: u64) {
    *sum = Some(sum.unwrap_or(0).saturating_add(count));
}

impl Line {
    pub fn add(&mut self, side: &Side, count: u64) {
        match side {
            Side::Device(_) => add_to(&mut self.device, count),
            Side::Host => add_to(&mut self.host, count),
        }
    }

    pub fn count(self) -> u64 {
        let [device, host] = [self.device, self.host].map(|count| count.unwrap_or(0));
        device.saturating_add(host)
    }

    /// Whether it may have run, although it is not covered.
    pub fn is_unknown(self) -> bool {
        self.has_unknown && self.count() == 0
    }

    /// Whether it is known not to have run.
    pub fn is_idle(self) -> bool {
        !self.has_unknown && self.count() == 0
    }
}

impl Branch {
    /// "true" or "false", if the branch was reached and never took that arm.
    fn missed_arm(self) -> Option<&'static str> {
        match self.0 {
            [Some(0), Some(1..)] => Some("true"),
            [Some(1..), Some(0)] => Some("false"),
            _ => None,
        }
    }
}

impl Decision {
    /// Finds the pairs of vectors that differ in their result and in one condition. One side may
    /// have run one of a pair, and another side the other.
    pub fn pair_vectors(&mut self) {
        let with = |result| self.vectors.iter().filter(move |v| v.result == result);
        for (one, other) in with(true).flat_map(|one| with(false).map(move |other| (one, other))) {
            let pairs = one.conditions.iter().zip(&other.conditions).enumerate();
            let mut differing = pairs.filter(|(_, (a, b))| a.is_some() && b.is_some() && a != b);
            if let (Some((index, _)), None) = (differing.next(), differing.next())
                && let Some(Some(shown)) = self.conditions.get_mut(index)
            {
                *shown = true;
            }
        }
    }

    pub fn tally(&self) -> Tally {
        self.conditions.iter().flatten().copied().collect()
    }
}

impl Function {
    /// With its namespace and class, and without template arguments.
    pub fn name(&self) -> String {
        let first = self.instantiations.values().next();
        first.map_or(String::new(), |it| names::without_arguments(&it.short_name))
    }

    /// Each instantiation, with a name that is just long enough to tell it from the others.
    pub fn labelled(&self) -> impl Iterator<Item = (String, &Instantiation)> {
        let all = self.instantiations.values();
        let labels = names::labels(&Vec::from_iter(all.clone().map(|it| &*it.short_name)));
        labels.into_iter().zip(all)
    }

    pub fn is_template(&self) -> bool {
        let mut all = self.instantiations.values();
        all.len() > 1 || all.any(|it| it.short_name.contains('<') && it.short_name.contains('>'))
    }

    /// Of all its instantiations.
    pub fn calls(&self) -> Line {
        let mut sum = Line {
            is_never_compiled: true,
            ..Line::default()
        };
        for Instantiation { calls, .. } in self.instantiations.values() {
            calls.device.inspect(|&it| add_to(&mut sum.device, it));
            calls.host.inspect(|&it| add_to(&mut sum.host, it));
            sum.has_unknown |= calls.has_unknown;
            sum.is_never_compiled &= calls.is_never_compiled;
        }
        sum
    }

    /// "never compiled", or for a template "20 of 21 instantiations ran".
    pub fn status(&self) -> String {
        let (calls, Tally { covered, count }) = (self.calls(), self.tally());
        match covered {
            _ if calls.is_never_compiled => "never compiled".into(),
            _ if calls.is_unknown() => "unknown".into(),
            _ if count > 1 => format!("{covered} of {} ran", counted(count, "instantiation")),
            0 => "never ran".into(),
            _ => "ran".into(),
        }
    }

    /// How many of its instantiations ran.
    pub fn tally(&self) -> Tally {
        let all = self.instantiations.values();
        all.map(|it| it.calls.count() > 0).collect()
    }
}

impl Instantiation {
    pub fn missed_lines(&self) -> impl Iterator<Item = u32> {
        let missed = self.lines.iter().filter(|(_, line)| line.count() == 0);
        missed.map(|(&number, _)| number)
    }

    pub fn region_tally(&self) -> Tally {
        self.regions.values().copied().collect()
    }
}

impl Coverage {
    pub fn add_line(&mut self, path: &Path, line: u32, side: &Side, count: u64) {
        let lines = &mut self.file(path).lines;
        lines.entry(line).or_default().add(side, count);
    }

    pub fn file(&mut self, path: &Path) -> &mut File {
        self.files.entry(path.to_owned()).or_default()
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::of(self.files.values());
        summary.lines.count += self.unplaced;
        summary.unknown += self.unplaced;
        summary.functions.count += self.unplaced;
        summary.instantiations.count += self.unplaced;
        summary
    }
}

impl File {
    /// That of a branch, unless one of its counts is unknown.
    pub fn missed_arm(&self, site: &Site, branch: Branch) -> Option<&'static str> {
        let is_known = !self.doubted_branches.contains(site);
        branch.missed_arm().filter(|_| is_known)
    }

    pub fn summary(&self) -> Summary {
        Summary::of([self].into_iter())
    }

    /// The runs of lines that did not run. A line with no code does not end one.
    pub fn missed(&self) -> Vec<RangeInclusive<u32>> {
        let lines = Vec::from_iter(self.lines.iter().map(|(&at, it)| (at, it.count() == 0)));
        let runs = lines.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1);
        runs.map(|run| run[0].0..=run[run.len() - 1].0).collect()
    }

    /// Each with its line and symbol.
    pub fn instantiations(&self) -> impl Iterator<Item = (u32, &str, &Instantiation)> {
        self.functions.iter().flat_map(|(position, function)| {
            let symbols = function.instantiations.iter();
            symbols.map(|(symbol, instantiation)| (position.line, &**symbol, instantiation))
        })
    }
}

/// How many of something there are, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub covered: usize,
    pub count: usize,
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(items: I) -> Self {
        items.into_iter().fold(Self::default(), |sum, ran| Self {
            covered: sum.covered + usize::from(ran),
            count: sum.count + 1,
        })
    }
}

impl Tally {
    pub fn missed(self) -> usize {
        self.count - self.covered
    }

    pub fn percent(self) -> Option<f64> {
        (self.count > 0).then(|| 100.0 * self.covered as f64 / self.count as f64)
    }

    pub fn reaches(self, percent: f64) -> bool {
        self.percent().is_some_and(|own| own >= percent)
    }

    /// Rounded down, so that 100% means all.
    pub fn percent_text(self) -> String {
        match (1000 * self.covered).checked_div(self.count) {
            Some(tenths) => format!("{}.{}%", tenths / 10, tenths % 10),
            None => "-".to_owned(),
        }
    }
}

pub struct Summary {
    pub lines: Tally,
    pub device_lines: Tally,
    pub host_lines: Tally,
    /// How many of the lines are so.
    pub never_compiled: usize,
    /// How many of the missed lines may have run.
    pub unknown: usize,
    pub functions: Tally,
    pub instantiations: Tally,
    pub regions: Tally,
    pub branches: Tally,
    pub mcdc: Tally,
}

impl Summary {
    pub fn of<'a>(files: impl Iterator<Item = &'a File> + Clone) -> Self {
        let files = || files.clone();
        let lines = || files().flat_map(|file| file.lines.values());
        let functions = || files().flat_map(|file| file.functions.values());
        let called = |instantiation: &Instantiation| instantiation.calls.count() > 0;
        let branches = files().flat_map(|file| file.branches.values());
        let decisions = files().flat_map(|file| file.decisions.values());
        Self {
            lines: ran(lines().map(|line| line.count())),
            device_lines: ran(lines().filter_map(|line| line.device)),
            host_lines: ran(lines().filter_map(|line| line.host)),
            never_compiled: lines().filter(|line| line.is_never_compiled).count(),
            unknown: lines().filter(|line| line.is_unknown()).count(),
            functions: functions().map(|it| it.tally().covered > 0).collect(),
            instantiations: (functions().flat_map(|it| it.instantiations.values()))
                .map(called)
                .collect(),
            regions: ran(files().flat_map(|file| file.regions.values().copied())),
            branches: ran(branches.flat_map(|branch| branch.0).flatten()),
            mcdc: (decisions.flat_map(|decision| &decision.conditions))
                .filter_map(|&shown| shown)
                .collect(),
        }
    }

    /// All that have something to count, with the sides apart if there are both.
    pub fn figures(&self) -> impl Iterator<Item = (&'static str, Tally)> + use<> {
        let [lines, others @ ..] = self.columns();
        let sides = [
            ("Device lines", self.device_lines),
            ("Host lines", self.host_lines),
        ];
        let has_both = sides.iter().all(|(_, tally)| tally.count > 0);
        let sides = sides.into_iter().filter(move |_| has_both);
        let all = [lines].into_iter().chain(sides).chain(others);
        all.filter(|(_, tally)| tally.count > 0)
    }

    /// The figures that tables show, under their headings.
    pub fn columns(&self) -> [(&'static str, Tally); 5] {
        [
            ("Lines", self.lines),
            ("Functions", self.functions),
            ("Regions", self.regions),
            ("Branches", self.branches),
            ("MC/DC", self.mcdc),
        ]
    }
}

fn ran(counts: impl Iterator<Item = u64>) -> Tally {
    counts.map(|count| count > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearly_all_is_not_all() {
        let tally = |covered, count| Tally { covered, count };
        assert_eq!(tally(9999, 10_000).percent_text(), "99.9%");
        assert!(!tally(9999, 10_000).reaches(100.0));
        assert!(tally(29, 100).reaches(29.0) && tally(573, 1000).reaches(57.3));
        assert!(!tally(0, 0).reaches(0.0));
    }
}
