//! Puts wave data on the source, and ranks the branches.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gpupgo_format::blocks::BranchId;
use gpupgo_format::names::name_ref;
use gpupgo_format::waves::{Branch, Counts, Function, Placement, Waves};

use super::kernels::Waste;
use super::mismatch::Fit;
use super::sources::{File, Sources};
use crate::model::divergence::Divergence;
use crate::profiles::records::{self, Key};

/// The branches that have a place in the source.
pub struct Ranking<'a> {
    sources: &'a Sources<'a>,
    /// By file, line, column, repeat and function.
    sums: BTreeMap<(&'a Path, u32, u32, u32, String), Divergence>,
}

pub fn file_of(branch: &Branch) -> &Path {
    OsStr::from_bytes(&branch.file).as_ref()
}

impl<'a> Ranking<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        let sums = BTreeMap::new();
        Self { sources, sums }
    }

    /// Where the side has coverage, a function that changed since it ran is left out.
    pub fn add(&mut self, waves: &Waves, fit: Option<&Fit>, mut waste: Option<Waste>) {
        let names = fit.filter(|_| waves.has_branches());
        let names = names.map_or_else(HashSet::new, Fit::names);
        for (function, counts) in waves.functions() {
            let (name_ref, hash) = (name_ref(&function.name), function.hash);
            let now = fit.and_then(|fit| fit.paired.placed.get(&Key { name_ref, hash }));
            if now.is_some() || !names.contains(&name_ref) {
                let wasted = |index| {
                    Some(waste.as_mut()?.take(BranchId {
                        name_ref,
                        hash,
                        index,
                    }))
                };
                self.add_function(function, counts, now.copied(), wasted);
            }
        }
    }

    /// `now` is the function's file, and the line that it starts on in the build that is reported.
    fn add_function(
        &mut self,
        function: &Function,
        counts: Vec<Counts>,
        now: Option<(&File, u32)>,
        mut wasted: impl FnMut(usize) -> Option<u128>,
    ) {
        let name = String::from_utf8_lossy(&function.name);
        let symbol = records::file_and_symbol(&name).1;
        let (name, short_name) = (records::demangle(symbol), records::demangle_briefly(symbol));
        let mut seen = BTreeMap::new();
        for (index, (branch, counts)) in function.branches.iter().zip(counts).enumerate() {
            let file = self.sources.file(file_of(branch));
            let Some(path) = file.shown().filter(|_| branch.line > 0) else {
                continue;
            };
            let line = match (function.first_line, now) {
                (Some(then), Some((own, now))) if own.id == file.id && branch.line >= then => {
                    now.saturating_add(branch.line - then)
                }
                _ => branch.line,
            };
            let earlier = seen.entry((file.id, line, branch.column)).or_insert(0);
            let repeat = *earlier;
            // In the IR they are copies, made by inlining.
            *earlier += u32::from(function.placement == Placement::Source);
            let own = Divergence {
                repeat,
                file: path.to_owned(),
                line,
                column: branch.column,
                function: name.clone(),
                short_name: short_name.clone(),
                waves: counts.waves,
                lanes: counts.lanes,
                diverged: counts.diverged,
                capacity: u128::from(counts.waves) * u128::from(function.wave_size),
                wasted: wasted(index),
            };
            let sum = (self.sums).entry((path, line, branch.column, repeat, name.clone()));
            sum.and_modify(|sum| sum.add(&own)).or_insert(own);
        }
    }

    /// The worst first.
    pub fn finish(self) -> Vec<Divergence> {
        let mut branches: Vec<_> = self.sums.into_values().collect();
        branches.sort_by_key(Divergence::rank);
        branches
    }
}
