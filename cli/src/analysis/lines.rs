//! From the counts of regions to the counts of lines.
//!
//! Within a function this is `llvm-cov`'s rule: a line has the highest count of the regions that
//! start on it and the one that runs into it. Instantiations, builds and sides are summed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use gpupgo_format::coverage::{Kind, Position, Span};

use super::function::{Function, Part};
use super::sources::File;
use crate::model::Doubt;
use crate::model::coverage::Coverage;
use crate::side::Side;

/// Of regions with one span, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Role {
    /// A lambda, or another function or macro, that is defined inside and has counts of its own.
    Nested,
    Skipped,
    Code,
    Expansion,
    Gap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count {
    pub known: u64,
    pub has_unknown: bool,
}

impl Count {
    fn add(&mut self, other: Self) {
        self.known = self.known.saturating_add(other.known);
        self.has_unknown |= other.has_unknown;
    }
}

/// A function or a macro in its file. `#if` may give it several beginnings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Definition {
    end: Position,
    is_function: bool,
}

/// Instantiations that have the same regions are summed before lines are, as in `llvm-cov`.
#[derive(PartialEq, Eq, Hash)]
struct Layout<'a> {
    side: &'a Side,
    definition: Definition,
    extent: Span,
    regions: Vec<(Span, Role)>,
}

#[derive(Default)]
struct FileLines<'a> {
    layouts: HashMap<Layout<'a>, Vec<Count>>,
    /// Of every side: the host's function must not cover a lambda that only the device compiles.
    definitions: BTreeSet<(Position, Definition)>,
}

#[derive(Default)]
pub struct Lines<'a> {
    files: BTreeMap<usize, (&'a File, FileLines<'a>)>,
}

impl<'a> Lines<'a> {
    pub fn add(&mut self, side: &'a Side, function: &Function<'a>) {
        for (index, part) in function.parts.iter().enumerate() {
            if part.file.is_ignored || part.regions.is_empty() {
                continue;
            }
            let regions = entries(part).map(|(span, role, count)| ((span, role), count));
            let (regions, counts): (Vec<_>, Vec<_>) = regions.unzip();
            let definition = Definition {
                end: part.extent.end,
                is_function: index == 0,
            };
            let file = self.files.entry(part.file.id);
            let (_, file) = file.or_insert_with(|| (part.file, FileLines::default()));
            if function.doubt != Some(Doubt::Edited) {
                file.definitions.insert((part.extent.start, definition));
            }
            let layout = Layout {
                side,
                definition,
                extent: part.extent,
                regions,
            };
            let sums = file.layouts.entry(layout).or_default();
            sums.resize(counts.len(), Count::default());
            (sums.iter_mut().zip(counts)).for_each(|(sum, count)| sum.add(count));
        }
    }

    /// For some of the functions of `all`: one that is not here must still get no other's counts.
    pub fn nest_as(&mut self, all: &Self) {
        for (id, (_, own)) in &mut self.files {
            let known = all.files.get(id).into_iter();
            own.definitions
                .extend(known.flat_map(|it| &it.1.definitions));
        }
    }

    pub fn enter_in(&self, coverage: &mut Coverage) {
        for (file, lines) in self.files.values() {
            let last = file.text().map_or(u32::MAX, |text| text.line_count());
            let mut counts = lines.counts();
            counts.retain(|&(number, _, _), _| (1..=last).contains(&number));
            let counts = Vec::from_iter(counts);
            let own = &mut coverage.file(&file.path).lines;
            // Functions that share a line do not add up.
            for sharing in counts.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
                let ((number, side, _), _) = sharing[0];
                let count = sharing.iter().map(|it| it.1).max().unwrap_or_default();
                let line = own.entry(number).or_default();
                line.add(side, count.known);
                line.has_unknown |= count.has_unknown;
            }
        }
    }
}

impl<'a> FileLines<'a> {
    fn counts(&self) -> BTreeMap<(u32, &'a Side, Definition), Count> {
        let mut sums = BTreeMap::<_, Count>::new();
        for (layout, counts) in &self.layouts {
            let own = layout.regions.iter().zip(counts);
            let own = own.map(|(&(span, role), &count)| (span, role, count));
            let nested = self.nested_in(layout);
            let nested = nested.map(|span| (span, Role::Nested, Count::default()));
            for (number, count) in lines(own.chain(nested).collect()) {
                let sum = sums.entry((number, layout.side, layout.definition));
                sum.or_default().add(count);
            }
        }
        sums
    }

    fn nested_in(&self, layout: &Layout) -> impl Iterator<Item = Span> {
        let (Span { start, end }, own) = (layout.extent, layout.definition);
        let later = self.definitions.range((start, own)..);
        let inside = later.take_while(move |it| it.0 < end);
        let inside = inside.filter(move |it| it.0 > start && it.1.end <= end && it.1 != own);
        inside.map(|&(start, Definition { end, .. })| Span { start, end })
    }
}

type Entry = (Span, Role, Count);

fn entries(part: &Part) -> impl Iterator<Item = Entry> {
    part.regions.iter().filter_map(|region| {
        let role = match region.kind {
            Kind::Skipped => Role::Skipped,
            _ if region.span.is_empty() => return None,
            Kind::Code => Role::Code,
            Kind::Expansion(_) => Role::Expansion,
            Kind::Gap => Role::Gap,
            Kind::Branch(_) | Kind::Decision { .. } => return None,
        };
        let count = Count {
            known: region.count(0),
            has_unknown: region.counts[0] < 0,
        };
        Some((region.span, role, count))
    })
}

/// The counts of one function in its own file, with those of the lambdas inside still its own.
pub fn of(function: &Function) -> Vec<(u32, Count)> {
    lines(entries(&function.parts[0]).collect())
}

/// The lines that have code.
fn lines(mut regions: Vec<Entry>) -> Vec<(u32, Count)> {
    regions.sort_by_key(|&(span, role, _)| (span.start, Reverse(span.end), role));
    regions.dedup_by_key(|(span, ..)| *span);
    // An included file's region ends after its last newline.
    let last_line = |&(span, role, _): &Entry| {
        (span.end.line).saturating_sub((role == Role::Code && span.end.column == 1).into())
    };
    let first = regions.first().map_or(1, |it| it.0.start.line);
    let last = regions.iter().map(last_line).max().unwrap_or(0);

    let (mut lines, mut open, mut rest) = (Vec::new(), Vec::new(), &regions[..]);
    for number in first..=last {
        open.retain(|region| last_line(region) >= number);
        let starting;
        (starting, rest) = rest.split_at(rest.partition_point(|it| it.0.start.line <= number));
        // Of those that start together, the innermost.
        let starts = starting.chunk_by(|a, b| a.0.start == b.0.start);
        let mut starts = starts.map(|together| together[together.len() - 1]);

        let is_counted = |role| !matches!(role, Role::Skipped | Role::Nested);
        // Clang may give a gap the count of an earlier statement, so the code after it decides.
        let has_led_here =
            |&&(span, role, _): &&Entry| role == Role::Gap && span.end.line == number;
        let running_in = match open.last().filter(has_led_here) {
            Some(gap) if starting.iter().any(|it| it.0.start == gap.0.end) => None,
            _ => open.iter().rfind(|it| !has_led_here(it)),
        };
        let running_in = running_in.filter(|it| is_counted(it.1)).map(|it| it.2);
        let is_skipped = starts.clone().next().is_some_and(|(span, role, _)| {
            role == Role::Skipped && open.iter().all(|it| it.0.end >= span.start)
        });
        let own = starts
            .by_ref()
            .filter(|it| is_counted(it.1) && it.1 != Role::Gap);
        let count = match own.map(|it| it.2).max() {
            None if is_skipped => None,
            own => own.max(running_in),
        };
        lines.extend(count.map(|count| (number, count)));
        open.extend_from_slice(starting);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_highest_count_that_starts_on_it_or_runs_into_it() {
        let regions = [
            ([1, 10, 11, 2], Role::Code, 9),
            ([2, 9, 3, 5], Role::Gap, 4),
            ([3, 5, 3, 9], Role::Code, 4),
            ([4, 1, 4, 20], Role::Skipped, 0),
            ([5, 12, 5, 17], Role::Code, 30),
            ([6, 12, 8, 4], Role::Nested, 0),
            ([9, 1, 9, 1], Role::Skipped, 0),
        ];
        let regions = regions.map(|([line, column, end_line, end_column], role, known)| {
            let (start, end) = (
                Position::new(line, column),
                Position::new(end_line, end_column),
            );
            let has_unknown = false;
            (Span { start, end }, role, Count { known, has_unknown })
        });
        let seen = lines(regions.into()).into_iter();
        let seen = Vec::from_iter(seen.map(|(line, count)| (line, count.known)));
        let expected = [(1, 9), (2, 9), (3, 4), (5, 30), (6, 9), (10, 9), (11, 9)];
        assert_eq!(seen, expected);
    }
}
