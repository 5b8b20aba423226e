//! What the coverage mappings show of one file: which functions and lines clang saw.

use std::collections::BTreeSet;
use std::ops::Range;

use gpupgo_format::coverage::{Kind, Span};

use crate::analysis::function::Function;
use crate::side::Side;

#[derive(Default)]
pub struct Evidence<'a> {
    functions: BTreeSet<(Span, &'a Side, State)>,
    /// What `#if` left out of those functions.
    skipped: BTreeSet<(Span, &'a Side)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Clang mapped its body, and made no code, since nothing calls it at run time.
    Unused,
    Compiled,
}

impl<'a> Evidence<'a> {
    pub fn add(&mut self, side: &'a Side, function: &Function, state: State) {
        let own = &function.parts[0];
        self.functions.insert((own.extent, side, state));
        let is_directive = |span: &Span| {
            let text = own.file.text();
            text.is_some_and(|text| text.directive(span.start.line).is_some())
        };
        let skipped = own.regions.iter().filter(|it| it.kind == Kind::Skipped);
        let spans = skipped.map(|region| region.span).filter(is_directive);
        self.skipped.extend(spans.map(|span| (span, side)));
    }

    pub fn has_side(&self, side: &Side) -> bool {
        self.functions.iter().any(|it| it.1 == side)
    }

    /// Whether a side took the arm of an `#if` that lies between these two directives' lines.
    pub fn took(&self, side: &Side, arm: Range<u32>) -> Option<bool> {
        let covers = |span: Span| span.start.line <= arm.start && arm.end <= span.end.line + 1;
        let functions = self.functions.iter().filter(|it| it.1 == side);
        let mut compiled = functions.clone().filter(|it| it.2 == State::Compiled);
        if functions.clone().any(|it| arm.contains(&it.0.start.line)) {
            Some(true)
        } else if compiled.any(|it| covers(it.0)) {
            Some(!self.skipped.iter().any(|it| it.1 == side && covers(it.0)))
        } else {
            None
        }
    }

    /// What became of the function that has this body, on any side. A file that is not the very
    /// one that was compiled may have other columns.
    pub fn state(&self, body: Span, by_lines: bool) -> Option<State> {
        let fits = |extent: Span| match by_lines {
            true => extent.start.line <= body.start.line && extent.end.line == body.end.line,
            false => extent.start <= body.start && extent.end == body.end,
        };
        let own = self.functions.iter().filter(|it| fits(it.0));
        own.map(|it| it.2).max()
    }
}
