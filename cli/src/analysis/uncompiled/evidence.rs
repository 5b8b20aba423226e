//! What the coverage mappings show of one file: which functions and lines clang saw.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use gpupgo_format::coverage::{Kind, Position, Span};

use crate::analysis::function::Function;
use crate::side::Side;

#[derive(Default)]
pub struct Evidence<'a> {
    /// By their last lines.
    functions: BTreeMap<u32, BTreeSet<(Span, &'a Side, State)>>,
    /// What `#if` left out of those functions.
    skipped: BTreeMap<Position, BTreeSet<(Span, &'a Side)>>,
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
        let ending_there = self.functions.entry(own.extent.end.line).or_default();
        ending_there.insert((own.extent, side, state));
        let is_directive = |span: &Span| {
            let text = own.file.text();
            text.is_some_and(|text| text.directive(span.start.line).is_some())
        };
        let skipped = own.regions.iter().filter(|it| it.kind == Kind::Skipped);
        let spans = skipped.map(|region| region.span).filter(is_directive);
        for span in spans {
            self.skipped
                .entry(span.start)
                .or_default()
                .insert((span, side));
        }
    }

    pub fn has_side(&self, side: &Side) -> bool {
        self.functions.values().flatten().any(|it| it.1 == side)
    }

    /// Whether a side took the arm of an `#if` that lies between these two directives' lines.
    pub fn took(&self, side: &Side, arm: Range<u32>) -> Option<bool> {
        let covers = |span: Span| span.start.line <= arm.start && arm.end <= span.end.line + 1;
        let functions = self.functions.values().flatten().filter(|it| it.1 == side);
        let mut compiled = functions.clone().filter(|it| it.2 == State::Compiled);
        if functions.clone().any(|it| arm.contains(&it.0.start.line)) {
            Some(true)
        } else if compiled.any(|it| covers(it.0)) {
            Some(
                !self
                    .skipped
                    .values()
                    .flatten()
                    .any(|it| it.1 == side && covers(it.0)),
            )
        } else {
            None
        }
    }

    /// What became of the function that has this body, on any side. A file that is not the very
    /// one that was compiled may have other columns.
    pub fn state(&self, body: Span, by_lines: bool) -> Option<State> {
        self.with_body(body, by_lines).map(|it| it.2).max()
    }

    /// Whether it is the body of a function that has code, and of which `#if` skipped nothing.
    pub fn has_whole(&self, body: Span) -> bool {
        self.state(body, false) == Some(State::Compiled) && self.skipped_in(body).next().is_none()
    }

    /// The lines of a function that `#if` kept from the sides that compiled it, if `side` is none.
    pub fn skipped_for(&self, side: &Side, body: Span) -> Vec<RangeInclusive<u32>> {
        let mut own = self.with_body(body, true);
        let is_compiled = own.any(|it| it.1 == side && it.2 == State::Compiled);
        let skipped = self.skipped_in(body).filter(|_| !is_compiled);
        skipped.map(|it| it.start.line..=it.end.line).collect()
    }

    fn skipped_in(&self, body: Span) -> impl Iterator<Item = Span> {
        let later = self.skipped.range(body.start..);
        let inside = later.take_while(move |it| *it.0 < body.end);
        inside.flat_map(|it| it.1).map(|it| it.0)
    }

    fn with_body(
        &self,
        body: Span,
        by_lines: bool,
    ) -> impl Iterator<Item = &(Span, &'a Side, State)> {
        let ending_there = self.functions.get(&body.end.line).into_iter().flatten();
        ending_there.filter(move |(extent, ..)| match by_lines {
            true => extent.start.line <= body.start.line,
            false => extent.start <= body.start && extent.end == body.end,
        })
    }
}
