//! What each kernel cost, where in the source, and what it takes of the GPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::{Place, names};
pub use crate::containers::resources::Resources;
use crate::message::counted;
use crate::side::Side;

pub const MEANING: &str = "Cost is the instructions that lanes ran. It measures work, not time.";

pub struct Kernel {
    pub symbol: String,
    /// Demangled.
    pub name: String,
    /// The same without its parameters.
    pub short_name: String,
    pub side: Side,
    pub place: Option<Place>,
    /// Not known for a module of an earlier release.
    pub launches: Option<u64>,
    pub lanes: u64,
    /// With that of the functions that it calls.
    pub cost: u128,
    /// The costliest first. Some of the cost may have no line.
    pub lines: Vec<(Place, u128)>,
    pub resources: Option<Resources>,
    pub occupancy: Option<Occupancy>,
}

/// Waves on one SIMD.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub waves: u32,
    pub most: u32,
}

impl Kernel {
    pub fn ran(&self) -> bool {
        self.lanes > 0
    }

    /// "with its counters: 40 registers, 2 spills, 8 bytes of scratch, occupancy 8 of 8 waves".
    pub fn resources_text(&self) -> Option<String> {
        let own = self.resources?;
        let if_any =
            |count: u32, noun, rest| (count > 0).then(|| counted(count as usize, noun) + rest);
        let parts = [
            Some(counted(own.registers as usize, "register")),
            if_any(own.spills.unwrap_or(0), "spill", ""),
            if_any(own.scratch_bytes, "byte", " of scratch"),
            if_any(own.shared_bytes, "byte", " shared"),
            (self.occupancy).map(|it| format!("occupancy {} of {} waves", it.waves, it.most)),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        Some(format!("with its counters: {}", parts.join(", ")))
    }
}

pub fn rank(kernels: &mut [Kernel]) {
    kernels.sort_by_key(|kernel| Reverse(kernel.cost));
}

/// For each, a name that is just long enough to tell it from the other instantiations of its template.
pub fn labels(kernels: &[&Kernel]) -> Vec<String> {
    let mut templates = HashMap::<_, Vec<_>>::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let template = names::without_arguments(&kernel.short_name);
        templates.entry(template).or_default().push(index);
    }
    let mut labels = vec![String::new(); kernels.len()];
    for indices in templates.into_values() {
        let own = Vec::from_iter(indices.iter().map(|&it| &*kernels[it].short_name));
        for (index, label) in indices.into_iter().zip(names::labels(&own)) {
            labels[index] = label;
        }
    }
    labels
}

/// The cost of each line, over all the kernels.
pub fn by_line(kernels: &[Kernel]) -> BTreeMap<&Place, u128> {
    let mut lines = BTreeMap::new();
    for (place, cost) in kernels.iter().flat_map(|kernel| &kernel.lines) {
        let sum: &mut u128 = lines.entry(place).or_default();
        *sum = sum.saturating_add(*cost);
    }
    lines
}

/// "12.5%", rounded down.
pub fn share_text(part: u128, whole: u128) -> String {
    let permille = (part as f64 * 1000.0 / whole.max(1) as f64).floor();
    format!("{:.1}%", permille / 10.0)
}

pub fn total<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> u128 {
    (kernels.into_iter().map(|it| it.cost)).fold(0, u128::saturating_add)
}
