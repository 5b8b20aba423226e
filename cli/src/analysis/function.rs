//! One function's mapping, with its own counters put on it.

use std::cmp::Reverse;

use gpupgo_format::coverage::{Counter, Expressions, Kind, Position, Span};

use super::sources::File;
use crate::model::Doubt;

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
    pub fn count(&self, arm: usize) -> u64 {
        self.counts[arm].clamp(0, u64::MAX.into()) as u64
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

impl Function<'_> {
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
    pub fn count_expansions(&mut self) {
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
