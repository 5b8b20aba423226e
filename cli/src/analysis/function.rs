//! One function's mapping, with its own counters put on it.

use std::cmp::Reverse;

use gpupgo_format::coverage::{Counter, Expressions, Kind, Position, Regions, Span, extent};

use super::repair;
use super::sources::File;
use crate::model::Doubt;

/// No source is this long, and a damaged mapping is not to fill the memory with lines.
const MOST_LINES: u32 = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub kind: Kind,
    pub span: Span,
    pub counters: [Counter; 2],
    /// Negative where it is not known.
    pub counts: [i128; 2],
    /// A repair made it, to put the counts of lines right. It is no region of the report's.
    pub is_added: bool,
}

impl Region {
    pub fn count(&self, way: usize) -> u64 {
        self.counts[way].clamp(0, u64::MAX.into()) as u64
    }
}

/// The function's own text, or that of one use of a macro or one `#include` in it.
pub struct Part<'a> {
    pub file: &'a File,
    pub extent: Span,
    pub regions: Vec<Region>,
}

impl Part<'_> {
    /// The index of the innermost region of code around a position.
    pub fn code_at(&self, at: Position) -> Option<usize> {
        self.innermost_code(at, |_| true)
    }

    /// The same among the regions whose index is `wanted`.
    pub fn innermost_code(&self, at: Position, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let regions = self.regions.iter().enumerate().filter(|it| wanted(it.0));
        let around = regions.filter(|(_, it)| it.kind == Kind::Code && it.span.holds(at));
        let innermost = around.min_by_key(|(_, it)| (Reverse(it.span.start), it.span.end));
        innermost.map(|(index, _)| index)
    }
}

pub struct Function<'a> {
    /// The first is its own. That of an included system header has no regions.
    pub parts: Vec<Part<'a>>,
    pub expressions: Expressions,
    /// None if that is not known.
    pub calls: Option<u64>,
    pub doubt: Option<Doubt>,
}

impl<'a> Function<'a> {
    /// `files` has one for each of the mapping's. With no `counters`, the function never ran.
    /// `may_fork` says that a call of `fork` is the C library's, and that the child counts from 0.
    pub fn new(
        mapping: Regions,
        files: &[&'a File],
        counters: Option<&[u64]>,
        may_fork: bool,
    ) -> Self {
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
        let mut function = Self {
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
        function.count_expansions();
        repair::forget_doubtful_arms(&mut function);
        repair::forget_macro_arguments(&mut function);
        repair::add_missing_gaps(&mut function);
        let is_negative = |it: &Region| it.kind != Kind::Gap && it.counts.iter().any(|&n| n < 0);
        if function.regions().any(|(_, region)| is_negative(region)) {
            function.doubt.get_or_insert(Doubt::Contradictory);
        }
        function
    }

    /// Makes every count unknown.
    pub fn forget(&mut self, doubt: Doubt) {
        (self.calls, self.doubt) = (None, Some(doubt));
        let regions = self.parts.iter_mut().flat_map(|part| &mut part.regions);
        regions.for_each(|region| region.counts = [-1; 2]);
    }

    /// Those that clang made, each with the index of its part.
    pub fn regions(&self) -> impl Iterator<Item = (usize, &Region)> {
        let parts = self.parts.iter().enumerate();
        let all = parts.flat_map(|(index, part)| part.regions.iter().map(move |it| (index, it)));
        all.filter(|(_, region)| !region.is_added)
    }

    /// A constructor's initialisers come before its body, so that is the region that ends last.
    pub fn body(&self) -> Option<Span> {
        let own = self.parts[0].regions.iter().filter(|it| !it.is_added);
        (own.map(|region| region.span)).max_by_key(|span| (span.end, Reverse(span.start)))
    }

    /// A macro's use has the count of the macro's first region. Deeper macros come later.
    fn count_expansions(&mut self) {
        let mut entries = vec![None; self.parts.len()];
        for (index, part) in self.parts.iter_mut().enumerate().rev() {
            part.regions.retain_mut(|region| match region.kind {
                Kind::Expansion(inner) => {
                    let entry = entries[inner as usize];
                    entry.map(|count| region.counts[0] = count).is_some()
                }
                _ => true,
            });
            let mut regions = part.regions.iter();
            let first = regions.find(|it| matches!(it.kind, Kind::Code | Kind::Expansion(_)));
            entries[index] = first.map(|region| region.counts[0]);
        }
    }
}
