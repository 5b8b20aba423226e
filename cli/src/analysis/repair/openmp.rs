//! Clang maps the statement of an OpenMP directive only if it makes a function of it, and does not
//! count the iterations of a loop that it shares out.

use gpupgo_format::coverage::{Kind, Position, Span, Text, Token, Tokens};

use crate::analysis::function::{Function, Part, Region};
use crate::model::Doubt;

const OUTLINING: [&[u8]; 5] = [b"parallel", b"teams", b"target", b"task", b"taskloop"];
/// Their statement runs in one thread of a team.
const SINGLING: [&[u8]; 5] = [b"single", b"master", b"masked", b"sections", b"section"];
const BEFORE_STATEMENT: [&[u8]; 6] = [b";", b"{", b"}", b":", b"else", b"do"];
const BRANCHING: [&[u8]; 4] = [b"if", b"for", b"while", b"switch"];

/// The name of the function that calls this outlined one. A combined directive makes a function for
/// each of its words, all with the statement's extent, and only the innermost holds the statement.
pub fn openmp_caller(symbol: &str) -> Option<&str> {
    symbol
        .rsplit_once("omp_outlined")?
        .0
        .strip_suffix(['.', '_'])
}

/// `nested` is given if the binary uses OpenMP's runtime. The functions in it have their own counts.
pub fn forget_under_openmp(function: &mut Function, nested: Option<&[Span]>) {
    let has_lost_iterations = forget_iterations(function);
    let part = &mut function.parts[0];
    let unmapped = unmapped_statements(part, nested);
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

/// Without `-fopenmp` a directive is ignored. A statement that branches then has regions, and no
/// function is outlined.
fn unmapped_statements(part: &Part, nested: Option<&[Span]>) -> Vec<Region> {
    let Some(text) = part.file.text() else {
        return Vec::new();
    };
    let Span { start, end } = part.extent;
    let lines = start.line..end.line.min(text.line_count());
    let written = lines.filter_map(|line| {
        let is_single = directive(text, line)?
            .iter()
            .any(|it| SINGLING.contains(it));
        Some((line, from(line + 1, end), is_single && nested.is_some()))
    });
    let in_macros = nested
        .into_iter()
        .flat_map(|_| loops_after_macros(text, part.extent));
    let in_macros = in_macros.map(|start| (start.line, Span { start, end }, false));
    let unmapped = written
        .chain(in_macros)
        .filter_map(|(line, rest, is_single)| {
            let (span, branches) = first_statement(text, rest)?;
            let has_function = (line..span.start.line).any(|line| outlines(text, line))
                || (nested.into_iter().flatten()).any(|it| it.holds(span.start));
            let is_explained = |it: &Region| match it.kind {
                Kind::Skipped => it.span.holds(span.start),
                _ => span.holds(it.span.start),
            };
            let around = part.regions[part.code_at(span.start)?];
            let is_mapped = has_function || part.regions.iter().any(is_explained);
            ((branches || is_single) && !is_mapped && around.counts[0] > 0).then_some(Region {
                span: from(line, span.end),
                counts: [-1; 2],
                is_added: true,
                ..around
            })
        });
    unmapped.collect()
}

/// Where a `for` follows what may be a macro that holds a directive.
fn loops_after_macros(text: &Text, span: Span) -> impl Iterator<Item = Position> {
    let mut previous: &[u8] = b"{";
    code(text, span).filter_map(move |token| {
        let before = std::mem::replace(&mut previous, token.text);
        (token.text == b"for" && !BEFORE_STATEMENT.contains(&before)).then_some(token.span.start)
    })
}

/// The tokens that are in no directive of the preprocessor's.
fn code(text: &Text, span: Span) -> impl Iterator<Item = Token<'_>> {
    let mut known = (0, false);
    Tokens::new(text, span).filter(move |token| {
        let line = token.span.start.line;
        if line != known.0 {
            known = (line, text.directive(directive_start(text, line)).is_none());
        }
        known.1
    })
}

fn from(line: u32, end: Position) -> Span {
    let start = Position::new(line, 1);
    Span { start, end }
}

/// The first of the lines that backslashes join to this one.
fn directive_start(text: &Text, line: u32) -> u32 {
    let is_continued = |&before: &u32| text.line(before).trim_ascii_end().ends_with(b"\\");
    let first = (1..line).rev().take_while(is_continued).last();
    first.unwrap_or(line)
}

/// The words after `omp`, if the line is a directive in either spelling.
fn directive(text: &Text, line: u32) -> Option<Vec<&[u8]>> {
    let pragma = text
        .directive(line)
        .and_then(|it| it.strip_prefix(b"pragma"));
    let pragma = pragma.or_else(|| text.line(line).trim_ascii().strip_prefix(b"_Pragma("))?;
    let words = pragma.split(|it| it.is_ascii_whitespace() || *it == b'"');
    let mut words = words.filter(|word| !word.is_empty());
    (words.next()? == b"omp").then(|| words.collect())
}

/// Whether the line is a directive whose statement clang makes a function of.
fn outlines(text: &Text, line: u32) -> bool {
    match directive(text, line).unwrap_or_default()[..] {
        [b"target", b"data", ..] => false,
        ref words => words.iter().any(|it| OUTLINING.contains(it)),
    }
}

/// The first statement in `span`, and whether it branches.
fn first_statement(text: &Text, span: Span) -> Option<(Span, bool)> {
    let mut tokens = code(text, span).peekable();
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
            return Some((Span { start, end }, branches));
        }
    }
    None
}
