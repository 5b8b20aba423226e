//! What a mapping's counters tell of code that the source does not show.

use gpupgo_format::coverage::{Counter, Expressions, Kind};

use super::statements::Word;
use crate::analysis::function::{Part, Region};

/// Tells the counts that clang derived from one, and that so hold its surplus.
pub struct Derivation<'a> {
    expressions: &'a Expressions,
    /// The oldest counter in that count, and its weight. No later count has it for another reason.
    oldest: Option<(usize, i128)>,
}

impl<'a> Derivation<'a> {
    pub fn from(expressions: &'a Expressions, counter: Counter) -> Self {
        let oldest = expressions.terms(counter).into_iter().find(|it| it.1 > 0);
        Self {
            expressions,
            oldest,
        }
    }

    pub fn holds_in(&self, counter: Counter) -> bool {
        let terms = self.expressions.terms(counter);
        (self.oldest).is_some_and(|(index, weight)| terms.get(&index) == Some(&weight))
    }
}

/// How often a statement was passed, by clang's count.
pub struct Passing {
    pub counter: Counter,
    pub count: i128,
}

impl Passing {
    pub fn of(region: &Region) -> Self {
        let (counter, count) = (region.counters[0], region.counts[0]);
        Self { counter, count }
    }
}

/// For a statement that is a system header's macro: that is at the `;` that ends it, or in the
/// macro's `while (0)`.
pub fn past_system_macro(part: &Part, name: &Word, last: &Word) -> Option<Passing> {
    let mut inside = part.regions.iter().filter(|it| it.span.is_empty());
    let is_its_branch =
        |it: &&Region| matches!(it.kind, Kind::Branch(_)) && it.span.start == name.span.start;
    let branch = inside
        .rfind(is_its_branch)
        .filter(|_| last.part == name.part)?;
    let at_end = (part.code_at(last.span.start)).map(|index| &part.regions[index]);
    // The region that starts just after the macro's name has the count from before the macro.
    match at_end.filter(|region| region.span.start == last.span.start) {
        Some(region) => Some(Passing::of(region)),
        None => {
            let ([yes, counter], count) = (branch.counters, branch.counts[1]);
            (yes == Counter::ZERO && counter != Counter::ZERO).then_some(Passing { counter, count })
        }
    }
}
