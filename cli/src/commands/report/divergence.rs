//! Where waves diverge, and how much that wastes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gpupgo_format::names::name_ref;
use gpupgo_format::waves::{Placement, Waves};

use super::functions::{self, Key};
use super::paths::Paths;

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
    pub waves: u64,
    pub lanes: u64,
    pub diverged: u64,
    /// The lanes that those waves have, active or not. GPUs differ in the size of their waves.
    pub capacity: u128,
}

impl Divergence {
    pub fn add(&mut self, other: &Self) {
        self.waves = self.waves.saturating_add(other.waves);
        self.lanes = self.lanes.saturating_add(other.lanes);
        self.diverged = self.diverged.saturating_add(other.diverged);
        self.capacity += other.capacity;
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

    /// The lanes that arrive idle, as those do that have left a loop, and the lanes of the waves
    /// that split, each of which then sits out one way. A uniform branch wastes none.
    pub fn wasted(&self) -> u128 {
        let (lanes, diverged) = (u128::from(self.lanes), u128::from(self.diverged));
        match diverged {
            0 => 0,
            _ => self.capacity.saturating_sub(lanes) + diverged * lanes / self.waves.max(1) as u128,
        }
    }
}

/// The branches that have a place in the source, the worst first. `stale` is left out.
pub fn ranked(waves: &Waves, stale: &[Key], paths: &Paths) -> Vec<Divergence> {
    let (mut shown, mut sums) = (BTreeMap::new(), BTreeMap::<_, Divergence>::new());
    for (function, counts) in waves.functions() {
        let (name_ref, hash) = (name_ref(&function.name), function.hash);
        if stale.contains(&Key { name_ref, hash }) {
            continue;
        }
        let name = String::from_utf8_lossy(&function.name);
        let name = functions::demangle(functions::file_and_symbol(&name).1);
        let mut seen = BTreeMap::new();
        for (branch, counts) in function.branches.iter().zip(counts) {
            let compiled = Path::new(OsStr::from_bytes(&branch.file));
            let file = shown
                .entry(compiled)
                .or_insert_with(|| paths.shown(compiled));
            let Some(file) = file.clone().filter(|_| branch.line > 0) else {
                continue;
            };
            let earlier = seen
                .entry((compiled, branch.line, branch.column))
                .or_insert(0);
            let repeat = *earlier;
            // In the IR they are copies, made by inlining.
            *earlier += u32::from(function.placement == Placement::Source);
            let own = Divergence {
                repeat,
                file: file.clone(),
                line: branch.line,
                column: branch.column,
                function: name.clone(),
                waves: counts.waves,
                lanes: counts.lanes,
                diverged: counts.diverged,
                capacity: u128::from(counts.waves) * u128::from(function.wave_size),
            };
            let sum = sums.entry((file, branch.line, branch.column, repeat, name.clone()));
            sum.and_modify(|sum| sum.add(&own)).or_insert(own);
        }
    }
    let mut branches: Vec<_> = sums.into_values().collect();
    rank(&mut branches);
    branches
}

fn rank(branches: &mut [Divergence]) {
    branches.sort_by_cached_key(|branch| (Reverse(branch.wasted()), branch.waves == 0));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_and_a_ragged_loop_waste_lanes_and_a_partial_wave_does_not() {
        let branch = |waves: u64, lanes, diverged| Divergence {
            waves,
            lanes,
            diverged,
            capacity: (32 * waves).into(),
            ..Divergence::default()
        };
        let (partial, split, ragged) = (branch(9, 9, 0), branch(2, 64, 2), branch(100, 200, 1));
        assert_eq!(ragged.active_text(), "2.0 of 32");
        let mut ranked = [partial, split, ragged];
        rank(&mut ranked);
        assert_eq!(ranked.map(|branch| branch.wasted()), [3000 + 2, 64, 0]);
    }
}
