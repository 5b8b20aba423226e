//! The targets of indirect calls: the one kind of LLVM's value data that a GPU records.
//!
//! On the device a site is a hash table of [`CallTarget`](crate::table::CallTarget)s, by address. A profile knows a target by
//! its [`name_ref`](crate::names::name_ref), and the tables' callees lead from one to the other.

use std::collections::BTreeMap;

/// Stands for the targets that have no name, and for those that a site has no room for.
pub const UNKNOWN: u64 = 0;

/// Calls, by the index of a site and a target's `name_ref`. No count is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets(BTreeMap<(u32, u64), u64>);

impl Targets {
    /// Adds modulo 2^64.
    pub fn add(&mut self, site: u32, target: u64, calls: u64) {
        let sum = self
            .0
            .remove(&(site, target))
            .unwrap_or(0)
            .wrapping_add(calls);
        if sum != 0 {
            self.0.insert((site, target), sum);
        }
    }

    /// Each target of the site, and its calls.
    pub fn of_site(&self, site: u32) -> impl Iterator<Item = (u64, u64)> {
        let own = self.0.range((site, 0)..=(site, u64::MAX));
        own.map(|(&(_, target), &calls)| (target, calls))
    }

    pub(crate) fn called(&self) -> impl Iterator<Item = u64> {
        self.0.keys().map(|&(_, target)| target)
    }

    /// Adds `count` of the other's sites, of which `first` becomes site 0.
    pub(crate) fn add_sites(&mut self, other: &Self, first: u32, count: u16) {
        for (&(site, target), &calls) in other.0.range((first, 0)..(first + u32::from(count), 0)) {
            self.add(site - first, target, calls);
        }
    }

    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let mut added = self.clone();
        for (&(site, target), &calls) in &earlier.0 {
            added.add(site, target, calls.wrapping_neg());
        }
        added
    }
}
