//! Clang maps the statement of most OpenMP directives only if it makes a function of it.

use std::collections::BTreeSet;

use gpupgo_format::coverage::{Kind, Position, Span, Text, Tokens};

use super::directives::{
    Directive, directive_in_macro, directive_in_system_macro, directives, first_statement,
    lambda_bodies, loops_after_macros, open_braces, statements_in_block,
};
use crate::analysis::function::{Function, Part, Region};
use crate::model::Doubt;

/// Their statement is a loop, even where a macro hides that.
const LOOPING: [&[u8]; 5] = [b"for", b"simd", b"distribute", b"loop", b"taskloop"];
/// Their statement runs in one thread of a team, or in all.
const THREADING: [&[u8]; 7] = [
    b"single",
    b"master",
    b"masked",
    b"sections",
    b"section",
    b"parallel",
    b"teams",
];

/// The name of the function that calls this outlined one. A combined directive makes a function for
/// each of its words, all with the statement's extent, and only the innermost holds the statement.
pub fn openmp_caller(symbol: &str) -> Option<&str> {
    symbol
        .rsplit_once("omp_outlined")?
        .0
        .strip_suffix(['.', '_'])
}

fn starts_with(text: &Text, span: Span, word: &[u8]) -> bool {
    (Tokens::new(text, span).next()).is_some_and(|it| it.text == word)
}

/// `nested` lists the functions that are defined inside, and is given if the binary uses OpenMP's
/// runtime. Without that, a directive is ignored, or at most makes a loop `simd`.
pub fn forget_under_directives(function: &mut Function, nested: Option<&[Span]>) {
    let part = &function.parts[0];
    let Some(text) = part.file.text() else {
        return;
    };
    let unmapped = unmapped_statements(&function.parts, text, nested);
    // The body of a lambda starts with a brace, and shares that line with the code around it.
    let outlined = (nested.into_iter().flatten()).filter(|&&it| !starts_with(text, it, b"{"));
    let statements = unmapped.iter().map(|it| &it.span).chain(outlined);
    let gaps = Vec::from_iter((statements.clone()).filter_map(|it| gap_before(part, it.start)));
    for &statement in statements {
        drop_stubs(&mut function.parts, statement);
    }
    if !unmapped.is_empty() {
        function.doubt.get_or_insert(Doubt::UnderOpenMp);
    }
    (function.parts[0].regions).extend(unmapped.into_iter().chain(gaps));
}

/// The parts of a macro's use, if nothing in it has a count of its own. Clang leaves such a stub, with
/// the count of the code around, for a macro at either end of a statement that it passes over.
fn stub(parts: &[Part], region: &Region) -> Option<BTreeSet<usize>> {
    let Kind::Expansion(first) = region.kind else {
        return is_system_stub(&parts[0], region).then(BTreeSet::new);
    };
    let (mut all, mut waiting) = (BTreeSet::new(), vec![first as usize]);
    let mut counter = None;
    while let Some(index) = waiting.pop() {
        let is_new = all.insert(index);
        for inner in parts[index].regions.iter().filter(|_| is_new) {
            match inner.kind {
                Kind::Expansion(deeper) => waiting.push(deeper as usize),
                Kind::Code if inner.counters == *counter.get_or_insert(inner.counters) => {}
                _ => return None,
            }
        }
    }
    Some(all)
}

/// A system header's macro has no part. Its regions are empty, but for the one that was added over its use.
fn is_system_stub(part: &Part, region: &Region) -> bool {
    let is_inside = |it: &&Region| it.span.is_empty() && it.span.start == region.span.start;
    let mut inside = part.regions.iter().filter(is_inside).peekable();
    (region.span.is_empty() || region.is_added)
        && inside.peek().is_some()
        && inside.all(|it| it.kind == Kind::Code && it.counters == region.counters)
}

/// Also drops the region of a `_Pragma` that stands before the statement on its line.
fn drop_stubs(parts: &mut [Part], statement: Span) {
    let start = Position::new(statement.start.line, 1);
    let lines = Span { start, ..statement };
    let text = parts[0].file.text();
    let is_pragma = |it: &Region| {
        let is_short = it.span.end <= statement.end;
        is_short && text.is_some_and(|text| starts_with(text, it.span, b"_Pragma"))
    };
    let (mut kept, mut emptied) = (Vec::new(), Vec::new());
    for region in &parts[0].regions {
        match lines.holds(region.span.start).then(|| stub(parts, region)) {
            Some(Some(indices)) => emptied.extend(indices),
            Some(None) if is_pragma(region) => {}
            _ => kept.push(*region),
        }
    }
    (emptied.into_iter()).for_each(|index| parts[index].regions.clear());
    parts[0].regions = kept;
}

/// Each directive that a macro holds, and where the statements under it start.
fn directives_in_macros<'a>(
    parts: &[Part<'a>],
    text: &'a Text,
) -> Vec<(Directive<'a>, Vec<Position>)> {
    let Part {
        regions, extent, ..
    } = &parts[0];
    let definitions = |region: &Region| {
        let is_expansion = matches!(region.kind, Kind::Expansion(_)) && !region.is_added;
        let used = is_expansion.then(|| stub(parts, region))??.into_iter();
        let defined = |index: usize| Some((parts[index].file.text()?, parts[index].extent));
        Some(Vec::from_iter(used.filter_map(defined)))
    };
    let in_block = |start| {
        let closing = regions.iter().filter(|it| {
            it.span.start >= start && definitions(it).is_some_and(|it| open_braces(&it) < 0)
        });
        let end = closing.map(|it| it.span.start).min().unwrap_or(extent.end);
        Vec::from_iter(statements_in_block(text, Span { start, end }))
    };
    let found = regions.iter().filter_map(|region| {
        let onwards = Span {
            end: extent.end,
            ..region.span
        };
        let (directive, opens_block) = if region.span.is_empty() {
            (directive_in_system_macro(text, onwards)?, false)
        } else {
            let definitions = definitions(region)?;
            let directive = directive_in_macro(text, onwards, &definitions)?;
            (directive, open_braces(&definitions) > 0)
        };
        let end = directive.span.end;
        Some((
            directive,
            if opens_block {
                in_block(end)
            } else {
                vec![end]
            },
        ))
    });
    let mut found = Vec::from_iter(found);
    found.dedup_by_key(|it| it.0.span);
    found
}

fn unmapped_statements<'a>(
    parts: &[Part<'a>],
    text: &'a Text,
    nested: Option<&[Span]>,
) -> Vec<Region> {
    let part = &parts[0];
    // Where each statement may start, and whether even one without branches has a count of its own.
    let mut candidates = Vec::new();
    let written = directives(text, part.extent).into_iter().map(|it| {
        let starts = vec![it.span.end];
        (it, starts)
    });
    for (directive, starts) in written.chain(directives_in_macros(parts, text)) {
        if !is_skipped(part, directive.span.start) {
            let has_own_count =
                directive.has_any(&LOOPING) || directive.has_any(&THREADING) && nested.is_some();
            candidates.extend(starts.into_iter().map(|start| (start, has_own_count)));
        }
    }
    if nested.is_some() {
        let loops = loops_after_macros(text, part.extent);
        candidates.extend(loops.into_iter().map(|start| (start, true)));
    }
    if candidates.is_empty() {
        return Vec::new();
    }
    let mut others = lambda_bodies(text, part.extent);
    others.extend(nested.unwrap_or_default());
    let unmapped = candidates.into_iter().filter_map(|(start, has_own_count)| {
        let end = part.extent.end;
        let statement = first_statement(text, Span { start, end })?;
        let span = statement.span;
        let has_region = |it: &Region| {
            it.kind != Kind::Skipped && span.holds(it.span.start) && stub(parts, it).is_none()
        };
        let is_mapped = part.regions.iter().any(has_region)
            || is_skipped(part, span.start)
            || others.iter().any(|it| it.holds(span.start));
        let around = part.regions[part.code_at(span.start)?];
        let is_wrong = (has_own_count || statement.branches) && around.counts[0] > 0;
        let is_empty = starts_with(text, span, b";");
        // After a jump, the code around starts anew beside the directive, and would count for its line.
        let shares_line = around.span.start.line == span.start.line;
        let start = if shares_line { around.span } else { span }.start;
        (is_wrong && !is_mapped && !is_empty).then_some(Region {
            span: Span { start, ..span },
            counts: [-1; 2],
            is_added: true,
            ..around
        })
    });
    unmapped.collect()
}

fn is_skipped(part: &Part, at: Position) -> bool {
    (part.regions.iter()).any(|it| it.kind == Kind::Skipped && it.span.holds(at))
}

/// Keeps the count of the code around a statement from running into that statement's first line.
fn gap_before(part: &Part, end: Position) -> Option<Region> {
    let around = part
        .code_at(end)
        .filter(|_| end.line > part.extent.start.line)?;
    let start = Position::new(end.line - 1, u32::MAX);
    Some(Region {
        kind: Kind::Gap,
        span: Span { start, end },
        is_added: true,
        ..part.regions[around]
    })
}
