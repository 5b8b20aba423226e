//! Sums functions into one coverage of the source: their calls, regions, branches and decisions.

use std::collections::HashMap;

use gpupgo_format::coverage::{Condition, Counter, Kind, Span};

use super::function::Function;
use super::{lines, test_vectors};
use crate::model::Doubt;
use crate::model::coverage::{File, Site, add_to};
use crate::profiles::records;
use crate::side::Side;

/// Adds only what lcov has of a test: the calls and the branches.
pub fn add_for_test(file: &mut File, side: &Side, symbol: &str, body: Span, function: &Function) {
    let own = &mut file.functions.entry(body.start).or_default().instantiations;
    let calls = &mut own.entry(symbol.to_owned()).or_default().calls;
    calls.add(side, function.calls.unwrap_or(0));
    let mut sites = Sites::of(function);
    for (part, region) in function.regions() {
        if let Kind::Branch(_) = region.kind {
            let sums = file
                .branches
                .entry(sites.next(part, region.span))
                .or_default();
            (0..2).for_each(|arm| add_to(&mut sums.0[arm], region.count(arm)));
        }
    }
}

/// `file` is the function's own, and `body` its place there.
pub fn add(
    file: &mut File,
    side: &Side,
    symbol: &str,
    body: Span,
    function: &mut Function,
    bitmap: &[u8],
) {
    let group = file.functions.entry(body.start).or_default();
    group.last_line = group.last_line.max(body.end.line);
    let instantiation = group.instantiations.entry(symbol.to_owned()).or_default();
    if instantiation.name.is_empty() {
        instantiation.name = records::demangle(symbol);
        instantiation.short_name = records::demangle_briefly(symbol);
    }
    for (number, count) in lines::of(function) {
        let line = instantiation.lines.entry(number).or_default();
        line.add(side, count.known);
        line.has_unknown |= count.has_unknown;
    }
    instantiation.calls.add(side, function.calls.unwrap_or(0));
    instantiation.calls.has_unknown |= function.calls.is_none();

    let mut sites = Sites::of(function);
    for (part, region) in function.regions().filter(|it| it.1.kind == Kind::Code) {
        let site = sites.next(part, region.span);
        *instantiation.regions.entry(site.clone()).or_default() |= region.count(0) > 0;
        let sum = file.regions.entry(site).or_default();
        *sum = sum.saturating_add(region.count(0));
    }

    sites.seen.clear();
    let mut conditions = Vec::new();
    for (part, region) in function.regions() {
        let Kind::Branch(condition) = region.kind else {
            continue;
        };
        let site = sites.next(part, region.span);
        if region.counts.iter().any(|&count| count < 0) {
            file.doubted_branches.insert(site.clone());
        }
        // A constant has only one arm.
        let is_possible = region.counters.map(|counter| counter != Counter::ZERO);
        for arm in (0..2).filter(|&arm| is_possible[arm]) {
            for branches in [&mut file.branches, &mut instantiation.branches] {
                let sums = &mut branches.entry(site.clone()).or_default().0;
                add_to(&mut sums[arm], region.count(arm));
            }
        }
        conditions.extend(condition.map(|it| (site, it, is_possible == [true, true])));
    }

    sites.seen.clear();
    let decisions = function
        .regions()
        .filter_map(|(part, region)| match region.kind {
            Kind::Decision {
                bitmap_end,
                conditions,
            } => Some((sites.next(part, region.span), bitmap_end, conditions)),
            _ => None,
        });
    let mut decisions = Vec::from_iter(decisions);
    // An inner decision takes its conditions first.
    decisions.sort_by_key(|(site, ..)| {
        (
            site.spans().map(|span| span.end).next(),
            usize::MAX - site.in_macros.len(),
        )
    });
    conditions.sort_by(|a, b| a.0.cmp(&b.0));
    for (mut site, bitmap_end, count) in decisions {
        let own = take_conditions(&mut conditions, &site, count);
        let (graph, varies): (Vec<_>, Vec<_>) = own.into_iter().unzip();
        let vectors = test_vectors::that_ran(&graph, bitmap_end, bitmap);
        let vectors = vectors.filter(|_| graph.len() == count as usize);
        if vectors.is_none() {
            function.doubt.get_or_insert(Doubt::Damaged);
        }
        let count = count.min(u16::MAX.into());
        // `#if` may give each side other conditions, and those are other decisions.
        site.repeat = site.repeat << 16 | count;
        let sum = file.decisions.entry(site).or_default();
        sum.conditions.resize(count as usize, None);
        for (index, shown) in sum.conditions.iter_mut().enumerate() {
            *shown = shown.or(varies.get(index).is_none_or(|&it| it).then_some(false));
        }
        sum.vectors.extend(vectors.into_iter().flatten());
    }
}

/// The first condition of each number that lies in `decision`, with whether it can take both arms.
fn take_conditions(
    conditions: &mut Vec<(Site, Condition, bool)>,
    decision: &Site,
    count: u32,
) -> Vec<(Condition, bool)> {
    let mut own = Vec::<(Condition, bool)>::new();
    conditions.retain(|(site, condition, varies)| {
        let is_new = own.iter().all(|it| it.0.number != condition.number);
        let is_own = decision.holds(site) && condition.number <= count && is_new;
        own.extend(is_own.then_some((*condition, *varies)));
        !is_own
    });
    own
}

/// Finds the sites of one function.
struct Sites {
    /// For each macro's part, where the macro is used.
    uses: HashMap<usize, (usize, Span)>,
    seen: HashMap<Site, u32>,
}

impl Sites {
    fn of(function: &Function) -> Self {
        let uses = function.regions().filter_map(|(part, it)| match it.kind {
            Kind::Expansion(inner) => Some((inner as usize, (part, it.span))),
            _ => None,
        });
        Self {
            uses: uses.collect(),
            seen: HashMap::new(),
        }
    }

    fn next(&mut self, mut part: usize, mut span: Span) -> Site {
        let mut in_macros = Vec::new();
        while let Some(&outer) = self.uses.get(&part)
            && in_macros.len() < self.uses.len()
        {
            in_macros.insert(0, span);
            (part, span) = outer;
        }
        let mut site = Site {
            span,
            in_macros,
            repeat: 0,
        };
        let earlier = self.seen.entry(site.clone()).or_default();
        site.repeat = std::mem::replace(earlier, *earlier + 1);
        site
    }
}
