//! Where both arms of a `?:` are constants, clang evaluates both and selects one. A `?:`, `&&` or
//! `||` inside an arm then counts every evaluation of the outer `?:`, whichever arm it chose.

use gpupgo_format::coverage::{Counter, Kind, Position, Span, Tokens};

use crate::analysis::function::{Function, Part, Region};

/// A constant condition takes its one arm as often as it is reached.
pub fn count_only_selected_arms(function: &mut Function, counters: &[u64]) {
    let mut repaired = None;
    for part in 0..function.parts.len() {
        for index in 0..function.parts[part].regions.len() {
            let Some((counter, reached)) = overcounted(function, part, index) else {
                continue;
            };
            let counters = repaired.get_or_insert_with(|| counters.to_vec());
            counters[counter] = reached;
            let value = function.expressions.evaluate(counters);
            for region in function.parts.iter_mut().flat_map(|it| &mut it.regions) {
                region.counts = region.counters.map(|it| value(it).unwrap_or(-1));
            }
        }
    }
}

/// If the region is such a condition: the index of its counter, and the count that it should have.
fn overcounted(function: &Function, part: usize, index: usize) -> Option<(usize, u64)> {
    let part = &function.parts[part];
    let branch = &part.regions[index];
    let (counted, arm) = match (branch.kind, branch.counters) {
        (Kind::Branch(_), [Counter::ZERO, Counter::ZERO]) => (code_after(part, branch.span)?, 0),
        (Kind::Branch(_), [_, Counter::ZERO]) => (branch, 0),
        (Kind::Branch(_), [Counter::ZERO, _]) => (branch, 1),
        _ => return None,
    };
    let (counter, count) = (counted.counters[arm], counted.counts[arm]);
    let reached = part.regions[part.code_at(branch.span.start)?].counts[0];
    let reached = u64::try_from(reached).ok().filter(|_| reached < count)?;
    // A call that returns twice also leaves a counter above the count of the code around it.
    let is_outer = |it: &Region| it.counts[0] == count && it.counters[0] != counter;
    let has_outer = function.regions().any(|it| is_outer(it.1));
    match Vec::from_iter(function.expressions.terms(counter))[..] {
        [(own, 1)] if has_outer && operators_around(part, branch.span).contains(&true) => {
            Some((own, reached))
        }
        _ => None,
    }
}

/// Clang 19 gives a constant condition no counter. If it is a first operand, the code that it leads
/// to has the same one.
fn code_after<'a>(part: &'a Part, condition: Span) -> Option<&'a Region> {
    (operators_around(part, condition) == [false, true]).then_some(())?;
    let later = |it: &&Region| it.kind == Kind::Code && it.span.start >= condition.end;
    part.regions
        .iter()
        .filter(later)
        .min_by_key(|it| it.span.start)
}

/// Whether `&&` or `||` comes before it, and whether one of those or `?` comes after. With neither,
/// it is the test of a statement.
fn operators_around(part: &Part, condition: Span) -> [bool; 2] {
    part.file.text().map_or([false; 2], |text| {
        let sign = |start: Position, end| {
            let tokens = Tokens::new(text, Span { start, end }).map(|it| it.text);
            tokens.filter(|it| !matches!(*it, b"(" | b")" | b"!"))
        };
        let before = sign(part.extent.start, condition.start).last();
        let after = sign(condition.end, part.extent.end).next();
        [
            matches!(before, Some(b"&" | b"|")),
            matches!(after, Some(b"?" | b"&" | b"|")),
        ]
    })
}
