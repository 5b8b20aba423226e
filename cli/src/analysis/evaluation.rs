//! Puts a function's counters on its mapping, and makes the repairs in the order that they need.

use gpupgo_format::coverage::{Kind, Regions, Span, extent};

use super::function::{Function, Part, Region};
use super::repair;
use super::sources::File;
use crate::model::Doubt;

/// No source is this long, and a damaged mapping is not to fill the memory with lines.
const MOST_LINES: u32 = 1 << 22;

/// `files` has one for each of the mapping's. With no `counters`, the function never ran.
/// `may_fork` says that a call of `fork` is the C library's, and that the child counts from 0.
/// `nested` lists the functions that are defined inside this one, and is given only under OpenMP.
pub fn evaluate<'a>(
    mapping: Regions,
    files: &[&'a File],
    counters: Option<&[u64]>,
    may_fork: bool,
    nested: Option<&[Span]>,
) -> Function<'a> {
    let value = mapping.expressions.evaluate(counters.unwrap_or_default());
    let value = |counter| counters.map_or(Some(0), |_| value(counter));
    let (lists, mut is_whole) = repair::lists_by_file(&mapping, files);
    let mut parts = Vec::new();
    for (list, &file) in lists.into_iter().zip(files) {
        let is_sane = extent(list).end.line < MOST_LINES;
        let list = if is_sane { list } else { &[] };
        let counted = |region: &gpupgo_format::coverage::Region| Region {
            kind: region.kind,
            span: region.span,
            counters: region.counters,
            counts: region.counters.map(|counter| value(counter).unwrap_or(-1)),
            is_added: false,
        };
        let mut counters = list.iter().flat_map(|region| region.counters);
        is_whole &= is_sane && counters.all(|counter| value(counter).is_some());
        parts.push(Part {
            file,
            extent: extent(list),
            regions: list.iter().map(counted).collect(),
        });
    }
    let mut function = Function {
        parts,
        expressions: mapping.expressions,
        calls: counters.map_or(Some(0), |counters| counters.first().copied()),
        doubt: (!is_whole).then_some(Doubt::Damaged),
    };
    repair::count_only_selected_arms(&mut function, counters.unwrap_or_default());
    repair::end_skips_at_elif(&mut function);
    repair::drop_discarded_arms(&mut function);
    repair::widen_macros(&mut function);
    if function.calls > Some(0) && !repair::take_off_surplus(&mut function, may_fork) {
        function.forget(Doubt::Unfollowed);
    }
    repair::forget_uncounted_branches(&mut function);
    repair::forget_shared_entry(&mut function, nested.is_some());
    function.count_expansions();
    repair::forget_doubtful_arms(&mut function);
    repair::forget_macro_arguments(&mut function);
    repair::add_missing_gaps(&mut function);
    repair::forget_under_directives(&mut function, nested);
    let is_negative = |it: &Region| it.kind != Kind::Gap && it.counts.iter().any(|&n| n < 0);
    if function.regions().any(|(_, region)| is_negative(region)) {
        function.doubt.get_or_insert(Doubt::Contradictory);
    }
    function
}
