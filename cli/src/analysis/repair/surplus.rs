//! Clang takes the count after an `if constexpr` to be the count before it, even where its arm
//! returns, breaks or continues. The lanes that left then stay in every count that clang derives
//! from that one: they are a *surplus*, which takes the arm of each later branch that has no counter.
//! A `fork` returns once more than it is called, which is a surplus below 0.
//!
//! The mapping does not show where statements end, so `statements` follows the surplus through the
//! source. Here it is taken off the regions.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::coverage::{Counter, Kind, Position, Span, Token, Tokens};

use super::hidden::Derivation;
use super::statements::{self, Role, Stretch, Word};
use crate::analysis::function::{Function, Part, Region};

/// Says whether the counts are right now. They may not be if the source is missing.
pub fn take_off_surplus(function: &mut Function, may_fork: bool) -> bool {
    let parts = &function.parts;
    let may_have_some = |part| has_constexpr_if(part) || may_fork && mentions(part, b"fork");
    if !parts.iter().any(may_have_some) {
        return !parts.iter().any(seems_to_jump_from_one);
    }
    let words = words(parts);
    let Some(stretches) = statements::surpluses(&words, function, may_fork) else {
        return false;
    };
    if !stretches.is_empty() {
        let mut repair = Repair::new(function, &words);
        stretches.iter().for_each(|it| repair.take_off(it));
    }
    true
}

/// Clang marks its test as skipped, except inside a macro.
fn has_constexpr_if(part: &Part) -> bool {
    let Some(text) = part.file.text() else {
        return false;
    };
    let mut skipped = part.regions.iter().filter(|it| it.kind == Kind::Skipped);
    skipped.any(|it| text.split(it.span.start).1.starts_with(b"if"))
        || mentions(part, b"if constexpr")
}

fn mentions(part: &Part, phrase: &[u8]) -> bool {
    let mut lines = part
        .file
        .text()
        .into_iter()
        .flat_map(|it| it.within(part.extent));
    lines.any(|line| memchr::memmem::find(line, phrase).is_some())
}

/// An arm that starts where a skipped test ends, and the gap that clang puts after a jump.
fn seems_to_jump_from_one(part: &Part) -> bool {
    let spans = |kind| {
        let regions = part.regions.iter().filter(move |it| it.kind == kind);
        regions.map(|region| region.span)
    };
    let tests = spans(Kind::Skipped).filter(|test| test.start.column > 1);
    let mut arms = tests.flat_map(|test| spans(Kind::Code).filter(move |it| it.start == test.end));
    arms.any(|arm| {
        let other = spans(Kind::Skipped).find(|it| it.start == arm.end);
        let end = other.unwrap_or(arm).end;
        spans(Kind::Gap).any(|gap| gap.start.line == end.line && gap.start >= end)
    })
}

/// The function's tokens, with its macros expanded as far as the mapping shows them.
fn words<'a>(parts: &[Part<'a>]) -> Vec<Word<'a>> {
    let mut words = Vec::new();
    let body = parts[0]
        .regions
        .iter()
        .map(|it| it.span)
        .filter(|it| it.end == parts[0].extent.end);
    let body = body.min().unwrap_or(parts[0].extent);
    add_words(parts, 0, body, &mut vec![false; parts.len()], &mut words);
    words
}

fn add_words<'a>(
    parts: &[Part<'a>],
    index: usize,
    span: Span,
    seen: &mut [bool],
    words: &mut Vec<Word<'a>>,
) {
    let part = &parts[index];
    let Some(text) = part
        .file
        .text()
        .filter(|_| !std::mem::replace(&mut seen[index], true))
    else {
        return;
    };
    let (mut expansions, mut skipped) = (BTreeMap::new(), HashMap::new());
    for &Region { kind, span, .. } in part.regions.iter().filter(|it| !it.is_added) {
        match kind {
            Kind::Expansion(inner) => _ = expansions.insert(span.start, (span.end, inner as usize)),
            Kind::Skipped => _ = skipped.insert(span.start, span.end.line),
            _ => {}
        }
    }
    let mut tokens = Tokens::new(text, span);
    while let Some(Token { text: own, span }) = tokens.next() {
        let start = span.start;
        let word = |text, end| Word {
            text,
            part: index,
            span: Span { start, end },
        };
        if let Some(&(end, inner)) = expansions.get(&start) {
            tokens.skip_to(end);
            words.push(word(b"", tokens.skip_arguments().unwrap_or(end)));
            add_words(parts, inner, parts[inner].extent, seen, words);
        } else if own == b"#" && text.split(start).0.trim_ascii().is_empty() {
            let mut last = skipped
                .get(&start)
                .copied()
                .unwrap_or(start.line)
                .max(start.line);
            while text.line(last).ends_with(b"\\") {
                last += 1;
            }
            let next_line = Position::new(last + 1, 1);
            let included = expansions.range(start..next_line).next();
            tokens.skip_to(included.map_or(next_line, |(&at, _)| at));
        } else {
            words.push(word(own, span.end));
        }
    }
}

struct Repair<'f, 'a> {
    function: &'f mut Function<'a>,
    words: &'f [Word<'a>],
    /// For each word, the regions that start with it: each one's part, and its index there.
    starts: Vec<Vec<(usize, usize)>>,
    /// How many regions each part had before any was split.
    sizes: Vec<usize>,
    /// How much has been taken off each region of code.
    taken: HashMap<(usize, usize), i128>,
}

impl<'f, 'a> Repair<'f, 'a> {
    fn new(function: &'f mut Function<'a>, words: &'f [Word<'a>]) -> Self {
        let mut by_part = vec![Vec::new(); function.parts.len()];
        for (index, word) in words.iter().enumerate() {
            by_part[word.part].push(index);
        }
        let mut starts = vec![Vec::new(); words.len()];
        for (part, own) in by_part.iter().enumerate() {
            for (index, region) in function.parts[part].regions.iter().enumerate() {
                if !matches!(region.kind, Kind::Code | Kind::Branch(_)) {
                    continue;
                }
                let at = region.span.start;
                if let Some(&word) = own.get(own.partition_point(|&it| words[it].span.start < at)) {
                    starts[word].push((part, index));
                }
            }
        }
        Self {
            sizes: function.parts.iter().map(|it| it.regions.len()).collect(),
            function,
            words,
            starts,
            taken: HashMap::new(),
        }
    }

    fn take_off(&mut self, stretch: &Stretch) {
        let words = &self.words[stretch.words.clone()];
        let starting = self.starts[stretch.words.clone()].concat();
        let kind =
            |&&(part, index): &&(usize, usize)| self.function.parts[part].regions[index].kind;
        let own = match stretch.role {
            Role::Apart => starting.iter().find(|it| kind(it) == Kind::Code).copied(),
            _ => (words.iter().find(|it| !it.text.is_empty())).and_then(|it| self.code_at(it)),
        };
        let Some((part, index)) = own else {
            return;
        };
        let own = self.function.parts[part].regions[index].counters[0];
        let derivation = Derivation::from(&self.function.expressions, own);
        for (part, index) in starting {
            let region = &mut self.function.parts[part].regions[index];
            let surplus = |counter| stretch.surplus * i128::from(derivation.holds_in(counter));
            let surpluses = match (region.kind, stretch.role) {
                (Kind::Branch(_), Role::Branching(surplus)) => [0, surplus],
                _ => region.counters.map(surplus),
            };
            region.counts = [0, 1].map(|arm| region.counts[arm] - surpluses[arm]);
            self.taken.insert((part, index), surpluses[0]);
        }
        for (offset, word) in words.iter().enumerate() {
            let is_first_here = words[..offset].last().is_none_or(|it| it.part != word.part);
            if is_first_here && stretch.role != Role::Apart {
                self.split_at(stretch.words.start + offset, own, stretch.surplus);
            }
        }
    }

    fn code_at(&self, word: &Word) -> Option<(usize, usize)> {
        let index = self.function.parts[word.part].code_at(word.span.start)?;
        Some((word.part, index))
    }

    /// Where a region of this counter started earlier, and runs on with another surplus, it is split.
    fn split_at(&mut self, at: usize, counter: Counter, surplus: i128) {
        let word = &self.words[at];
        let part = &self.function.parts[word.part];
        let is_of_macro =
            |index: usize| part.regions[index].is_added && index < self.sizes[word.part];
        let Some(index) = part.innermost_code(word.span.start, |index| !is_of_macro(index)) else {
            return;
        };
        let around = (word.part, index);
        let more = surplus - self.taken.get(&around).copied().unwrap_or(0);
        let regions = &mut self.function.parts[word.part].regions;
        let mut rest = regions[around.1];
        if more == 0 || rest.counters[0] != counter || rest.span.start == word.span.start {
            return;
        }
        rest.counts[0] -= more;
        (rest.span.start, rest.is_added) = (word.span.start, true);
        self.taken.insert((word.part, regions.len()), surplus);
        regions.push(rest);

        // Without a gap, the line that it starts on would keep the higher count.
        let before = self.words[..at].iter().rfind(|it| it.part == word.part);
        if let Some(before) = before {
            let (start, end) = (before.span.end, word.span.start);
            let (kind, span) = (Kind::Gap, Span { start, end });
            regions.push(Region { kind, span, ..rest });
        }
    }
}
