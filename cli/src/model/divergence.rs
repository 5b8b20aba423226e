//! How waves behaved at a branch, and how much that wastes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::names;

/// One branch of one function, summed over the GPUs.
#[derive(Clone, Default)]
pub struct Divergence {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
    /// Tells apart a function's branches at one place, such as those of a macro.
    pub repeat: u32,
    /// Demangled.
    pub function: String,
    /// As an [instantiation](super::coverage::Instantiation) has.
    pub short_name: String,
    pub waves: u64,
    pub lanes: u64,
    pub diverged: u64,
    /// The lanes that those waves have, active or not. GPUs differ in the size of their waves.
    pub capacity: u128,
    /// The lanes that it left idle, times the instructions that they sat out. That takes a block map.
    pub wasted: Option<u128>,
}

impl Divergence {
    pub fn add(&mut self, other: &Self) {
        self.waves = self.waves.saturating_add(other.waves);
        self.lanes = self.lanes.saturating_add(other.lanes);
        self.diverged = self.diverged.saturating_add(other.diverged);
        self.capacity += other.capacity;
        self.wasted = self
            .wasted
            .into_iter()
            .chain(other.wasted)
            .reduce(u128::saturating_add);
    }

    /// The worst branch has the lowest.
    pub fn rank(&self) -> impl Ord + use<> {
        (
            Reverse((self.wasted.unwrap_or(0), self.diverged)),
            self.waves == 0,
        )
    }

    /// "12.5 of 64": the lanes that are active on average.
    pub fn active_text(&self) -> String {
        let per_wave = |total: f64| total / self.waves.max(1) as f64;
        let size = per_wave(self.capacity as f64);
        format!("{:.1} of {size:.0}", per_wave(self.lanes as f64))
    }

    /// From 0 to 1.
    pub fn active_share(&self) -> f64 {
        (self.lanes as f64 / self.capacity.max(1) as f64).min(1.0)
    }

    /// "uniform", or the share of the waves that diverged.
    pub fn diverged_text(&self) -> String {
        let percent = 100.0 * self.diverged as f64 / self.waves.max(1) as f64;
        match self.diverged {
            0 => "uniform".to_owned(),
            _ if percent < 0.1 => "<0.1%".to_owned(),
            _ => format!("{percent:.1}%"),
        }
    }
}

/// A branch as it is written in the source, over all instantiations.
pub struct Summed<'a> {
    pub sum: Divergence,
    /// The worst first.
    pub parts: Vec<&'a Divergence>,
}

/// The worst first, as `ranked` has them.
pub fn by_branch(ranked: &[Divergence]) -> Vec<Summed<'_>> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for own in ranked {
        let place = (&own.file, own.line, own.column, own.repeat);
        places.entry(place).or_default().push(own);
    }
    let mut branches = Vec::from_iter(places.into_values().map(|parts| {
        let mut sum = parts[0].clone();
        parts[1..].iter().for_each(|part| sum.add(part));
        Summed { sum, parts }
    }));
    branches.sort_by_key(|branch| branch.sum.rank());
    branches
}

impl Summed<'_> {
    /// That of its function, without template arguments.
    pub fn name(&self) -> String {
        names::without_arguments(&self.sum.short_name)
    }

    /// Each part, with a name that is just long enough to tell it from the others.
    pub fn labelled(&self) -> impl Iterator<Item = (String, &Divergence)> {
        let labels = names::labels(&Vec::from_iter(self.parts.iter().map(|it| &*it.short_name)));
        labels.into_iter().zip(self.parts.iter().copied())
    }
}
