//! Clang maps the statement of an OpenMP directive only if it makes a function of it, and does not
//! count the iterations of a loop that it shares out.

use gpupgo_format::coverage::{Kind, Position, Span, Text, Token, Tokens};

use crate::analysis::function::{Function, Part, Region};
use crate::model::Doubt;

const OUTLINING: [&[u8]; 5] = [b"parallel", b"teams", b"target", b"task", b"taskloop"];
const BRANCHING: [&[u8]; 4] = [b"if", b"for", b"while", b"switch"];

/// The name of the function that calls this outlined one. A combined directive makes a function for
/// each of its words, all with the statement's extent, and only the innermost holds the statement.
pub fn openmp_caller(symbol: &str) -> Option<&str> {
    symbol
        .rsplit_once("omp_outlined")?
        .0
        .strip_suffix(['.', '_'])
}

pub fn forget_under_openmp(function: &mut Function) {
    let has_lost_iterations = forget_iterations(function);
    let part = &mut function.parts[0];
    let unmapped = unmapped_statements(part);
    if has_lost_iterations || !unmapped.is_empty() {
        function.doubt.get_or_insert(Doubt::UnderOpenMp);
    }
    part.regions.extend(unmapped);
}

/// Where a function's whole body is a loop, clang gives its calls and the iterations one counter.
fn forget_iterations(function: &mut Function) -> bool {
    let part = &function.parts[0];
    let first = (part.file.text()).and_then(|text| Tokens::new(text, part.extent).next());
    let whole = part.regions.iter().find(|it| it.span == part.extent);
    let Some(&whole) = whole.filter(|_| first.is_some_and(|it| it.text == b"for")) else {
        return false;
    };
    if whole.counts[0] <= 0 {
        return false;
    }
    function.calls = Some(whole.count(0));
    let shared = function.expressions.terms(whole.counters[0]);
    for region in function.parts.iter_mut().flat_map(|it| &mut it.regions) {
        for (count, &counter) in region.counts.iter_mut().zip(&region.counters) {
            let terms = function.expressions.terms(counter);
            if terms.keys().any(|index| shared.contains_key(index)) {
                *count = -1;
            }
        }
    }
    true
}

/// Without `-fopenmp` the directive is ignored, and a statement that branches has regions.
fn unmapped_statements(part: &Part) -> Vec<Region> {
    let Some(text) = part.file.text() else {
        return Vec::new();
    };
    let Span { start, end } = part.extent;
    let lines = start.line..end.line.min(text.line_count());
    let directives = lines.filter(|&line| outlines(text, line) == Some(false));
    let unmapped = directives.filter_map(|line| {
        let start = Position::new(line, 1);
        let span = branching_statement(text, Span { start, end })?;
        if (line..span.start.line).any(|line| outlines(text, line) == Some(true)) {
            return None;
        }
        let is_explained = |it: &Region| match it.kind {
            Kind::Skipped => it.span.holds(span.start),
            _ => span.holds(it.span.start),
        };
        let around = part.regions[part.code_at(span.start)?];
        (around.counts[0] > 0 && !part.regions.iter().any(is_explained)).then_some(Region {
            span,
            counts: [-1; 2],
            is_added: true,
            ..around
        })
    });
    unmapped.collect()
}

/// If the line is an OpenMP directive, whether clang makes a function of its statement.
fn outlines(text: &Text, line: u32) -> Option<bool> {
    let words = text.directive(line)?.split(u8::is_ascii_whitespace);
    match Vec::from_iter(words.filter(|word| !word.is_empty()))[..] {
        [b"pragma", b"omp", b"target", b"data", ..] => Some(false),
        [b"pragma", b"omp", ref rest @ ..] => Some(rest.iter().any(|it| OUTLINING.contains(it))),
        _ => None,
    }
}

/// The first statement in `span`, if it branches.
fn branching_statement(text: &Text, span: Span) -> Option<Span> {
    let in_directive = |token: &Token| {
        let line = token.span.start.line;
        let is_continued = |&before: &u32| text.line(before).trim_ascii_end().ends_with(b"\\");
        let first = (1..line).rev().take_while(is_continued).last();
        text.directive(first.unwrap_or(line)).is_some()
    };
    let tokens = Tokens::new(text, span).filter(|token| !in_directive(token));
    let mut tokens = tokens.peekable();
    let (start, mut depth, mut branches) = (tokens.peek()?.span.start, 0_u32, false);
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map(|it| it.text);
        match token.text {
            b"(" | b"{" => depth += 1,
            b")" | b"}" => depth = depth.checked_sub(1)?,
            word => branches |= BRANCHING.contains(&word) && next == Some(b"("),
        }
        if depth == 0 && matches!(token.text, b";" | b"}") && next != Some(b"else") {
            let end = token.span.end;
            return branches.then_some(Span { start, end });
        }
    }
    None
}
