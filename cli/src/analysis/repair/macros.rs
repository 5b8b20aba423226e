//! Clang's region for the use of a macro covers only its name, so the lines of its arguments take
//! the count of the code around. For a system header's macro it covers nothing at all: every region
//! inside the macro is moved to the place of its use, with no length.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::coverage::{Counter, Kind, Position, Span, Tokens};

use crate::analysis::function::{Function, Part, Region};
use crate::model::Doubt;

/// Adds a region over the whole of each use.
pub fn widen_macros(function: &mut Function) {
    for part in &mut function.parts {
        let mut added = Vec::from_iter(system_macros(part));
        let uses = (part.regions.iter()).filter(|it| matches!(it.kind, Kind::Expansion(_)));
        added.extend(uses.filter_map(|region| {
            let end = end_of_use(part, region.span.start)?;
            (end.line > region.span.end.line).then(|| widened(region, end))
        }));
        part.regions.extend(added);
    }
}

/// The outermost of a macro's regions is the last. After the body of a loop clang adds one more, so
/// the gap that leads to the macro decides, if one of the regions has its counter.
fn system_macros(part: &Part) -> impl Iterator<Item = Region> {
    let of_kind = |kind| part.regions.iter().filter(move |it| it.kind == kind);
    let gaps = of_kind(Kind::Gap).filter(|gap| gap.counters[0] != Counter::ZERO);
    let gaps = HashMap::<_, _>::from_iter(gaps.map(|gap| (gap.span.end, gap.counters)));
    let mut outermost = BTreeMap::<_, &Region>::new();
    for region in of_kind(Kind::Code).filter(|region| region.span.is_empty()) {
        let known = outermost.entry(region.span.start).or_insert(region);
        if gaps.get(&region.span.start) != Some(&known.counters) {
            *known = region;
        }
    }
    outermost.into_iter().map(|(start, region)| {
        let next = Position::new(start.line, start.column.saturating_add(1));
        widened(region, end_of_use(part, start).unwrap_or(next))
    })
}

/// Where such a macro is the last operand of `&&` or `||`, and has one of those inside, clang has no
/// counter for its branch. It takes the function's first, which nothing else is ever less by.
pub fn forget_uncounted_branches(function: &mut Function) {
    let regions = function.parts.iter_mut().flat_map(|part| &mut part.regions);
    for region in regions.filter(|it| matches!(it.kind, Kind::Branch(_)) && it.span.is_empty()) {
        let less_the_first =
            |counter| matches!(function.expressions.terms(counter).get(&0), Some(..0));
        if function.calls > Some(0) && region.counters.into_iter().any(less_the_first) {
            region.counts = [-1; 2];
            function.doubt.get_or_insert(Doubt::NoCounter);
        }
    }
}

fn widened(region: &Region, end: Position) -> Region {
    Region {
        span: Span { end, ..region.span },
        is_added: true,
        ..*region
    }
}

fn end_of_use(part: &Part, start: Position) -> Option<Position> {
    let end = part.extent.end;
    let mut tokens = Tokens::new(part.file.text()?, Span { start, end });
    let name = tokens.next()?;
    Some(tokens.skip_arguments().unwrap_or(name.span.end))
}
