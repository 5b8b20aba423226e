//! Charges the instructions that idle lanes sat out to the branches that idled them.
//!
//! Each mask's waves and lanes give its idle lanes for each wave. Those that were idle in its parent
//! already stay with the parent's branches, and the rest go to its own.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{BranchId, Callee};
use gpupgo_format::names::name_ref;
use gpupgo_format::waves::Waves;

use super::Ran;

pub struct Waste {
    /// How often each branch diverged, if it ever did.
    diverged: HashMap<BranchId, f64>,
    charged: HashMap<BranchId, f64>,
}

/// The idle lanes of a wave, by their branch. Those of a partial wave, or of a caller, have none.
type Idle = BTreeMap<Option<BranchId>, f64>;

impl Waste {
    pub fn new(waves: &Waves) -> Self {
        let mut diverged = HashMap::new();
        for (function, counts) in waves.functions() {
            let (name_ref, hash) = (name_ref(&function.name), function.hash);
            for (index, counts) in counts.iter().enumerate().filter(|it| it.1.diverged > 0) {
                *diverged
                    .entry(BranchId {
                        name_ref,
                        hash,
                        index,
                    })
                    .or_default() += counts.diverged as f64;
            }
        }
        let charged = HashMap::new();
        Self { diverged, charged }
    }

    /// Once taken, a branch's waste is gone, so that two records of it do not both show it.
    pub fn take(&mut self, branch: BranchId) -> u128 {
        self.charged
            .remove(&branch)
            .map_or(0, |it| it.round() as u128)
    }

    pub(super) fn add(&mut self, ran: &Ran, wave_size: u32, cost_of_call: impl Fn(&Callee) -> f64) {
        let masks = &ran.function.masks;
        let mut costs = vec![0.0; masks.len()];
        for (block, lanes) in ran.blocks() {
            let calls: f64 = block.calls.iter().map(&cost_of_call).sum();
            costs[block.mask] += lanes as f64 * (block.instructions() as f64 + calls);
        }
        let mut lanes = HashMap::<_, f64>::new();
        for mask in masks {
            *lanes.entry(mask.counter).or_default() +=
                ran.lanes.get(mask.start).map_or(0.0, |&it| it as f64);
        }

        let mut all = Vec::<Idle>::new();
        for (mask, cost) in masks.iter().zip(costs) {
            let waves = ran.counters.get(mask.counter).copied().unwrap_or(0);
            let size = f64::from(wave_size);
            let active = (lanes[&mask.counter] / waves.max(1) as f64)
                .max(1.0)
                .min(size);
            let inherited = mask
                .parent
                .map_or_else(|| Idle::from([(None, size - active)]), |it| all[it].clone());
            let idle = self.share_out(size - active, inherited, &mask.branches);
            for (branch, lanes) in idle
                .iter()
                .filter_map(|(branch, lanes)| Some(((*branch)?, lanes)))
            {
                *self.charged.entry(branch).or_default() += lanes * cost / active;
            }
            all.push(idle);
        }
    }

    fn share_out(&self, lanes: f64, mut idle: Idle, branches: &[BranchId]) -> Idle {
        let earlier: f64 = idle.values().sum();
        let guilty = Vec::from_iter(
            branches
                .iter()
                .filter_map(|it| Some((*it, *self.diverged.get(it)?))),
        );
        let all: f64 = guilty.iter().map(|it| it.1).sum();
        if lanes > earlier && all > 0.0 {
            for (branch, diverged) in guilty {
                *idle.entry(Some(branch)).or_default() += (lanes - earlier) * diverged / all;
            }
        } else if earlier > 0.0 {
            // The waves that came here were fuller or emptier than the parent's were on average.
            idle.values_mut().for_each(|it| *it *= lanes / earlier);
        }
        idle
    }
}
