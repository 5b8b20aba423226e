//! Finds OpenMP's directives in a function's text, and the statements under them.

use gpupgo_format::coverage::{Position, Span, Text, Token, Tokens};

/// A directive that starts with one of these has no statement, whatever follows.
const STANDING_ALONE: [&[u8]; 3] = [b"cancel", b"cancellation", b"declare"];
/// As a word of a macro's name, or as the end of one in camel case.
const OPENMP: [&[u8]; 4] = [b"OMP", b"Omp", b"OPENMP", b"OpenMP"];
const HEADS: [&[u8]; 5] = [b"if", b"for", b"while", b"switch", b"catch"];
const BEFORE_STATEMENT: [&[u8]; 6] = [b";", b"{", b"}", b":", b"else", b"do"];
const BEFORE_LAMBDA: [&[u8]; 7] = [b"(", b",", b"=", b";", b"{", b"}", b"return"];

pub struct Directive<'a> {
    pub span: Span,
    /// Its words up to the first parenthesis, such as `parallel`, `for` and `private`, or all of a macro's.
    pub words: Vec<&'a [u8]>,
}

impl Directive<'_> {
    pub fn has_any(&self, words: &[&[u8]]) -> bool {
        (self.words.iter()).any(|own| words.iter().any(|it| it.eq_ignore_ascii_case(own)))
    }
}

pub struct Statement {
    pub span: Span,
    pub branches: bool,
}

/// In all three spellings: `#pragma omp`, `_Pragma("omp")` and `[[omp::directive()]]`.
pub fn directives(text: &Text, span: Span) -> Vec<Directive<'_>> {
    let mut found = Vec::new();
    if !mentions_openmp(text, span) {
        return found;
    }
    let mut tokens = Tokens::new(text, span);
    while let Some(Token { text: first, span }) = tokens.next() {
        let read = match first {
            b"#" => {
                let end = end_of_preprocessor_line(text, span.start);
                tokens.skip_to(end);
                pragma(Tokens::new(text, Span { end, ..span })).map(|words| (words, end))
            }
            b"_Pragma" => pragma_operator(tokens.clone()),
            b"[" => attribute(tokens.clone()),
            _ => None,
        };
        found.extend(read.map(|(words, end)| Directive {
            span: Span { end, ..span },
            words,
        }));
    }
    found.retain(|it| (it.words.first()).is_some_and(|word| !STANDING_ALONE.contains(word)));
    found
}

/// Much faster than reading the tokens, which most code does not need.
fn mentions_openmp(text: &Text, span: Span) -> bool {
    (text.within(span)).any(|line| memchr::memmem::find(line, b"omp").is_some())
}

fn end_of_preprocessor_line(text: &Text, start: Position) -> Position {
    let is_continued = |&line: &u32| text.line(line).trim_ascii_end().ends_with(b"\\");
    let last = (start.line..).find(|line| !is_continued(line));
    Position::new(last.unwrap_or(start.line) + 1, 1)
}

fn pragma(tokens: Tokens<'_>) -> Option<Vec<&[u8]>> {
    let mut words = tokens.map(|it| it.text).take_while(|&it| it != b"(");
    let is_openmp = (words.by_ref().take(3)).eq([&b"#"[..], b"pragma", b"omp"]);
    is_openmp.then(|| words.collect())
}

/// Of a string, the words up to the first parenthesis.
fn words_in(token: &[u8]) -> impl Iterator<Item = &[u8]> {
    let head = token.split(|&byte| byte == b'(').next().unwrap_or_default();
    let words = head.split(|byte| byte.is_ascii_whitespace() || *byte == b'"');
    words.filter(|word| !word.is_empty())
}

fn pragma_operator(mut tokens: Tokens<'_>) -> Option<(Vec<&[u8]>, Position)> {
    let mut words = words_in(tokens.clone().nth(1)?.text);
    words.next().filter(|&first| first == b"omp")?;
    Some((words.collect(), tokens.skip_arguments()?))
}

/// `tokens` start after the first bracket. A `sequence` has the words of all its directives.
fn attribute(mut tokens: Tokens<'_>) -> Option<(Vec<&[u8]>, Position)> {
    tokens.next().filter(|it| it.text == b"[")?;
    (tokens.find(|it| it.text != b"using")).filter(|it| it.text == b"omp")?;
    let mut words = Vec::new();
    loop {
        match tokens.next()?.text {
            b"directive" => {
                let inside = tokens.clone().skip(1).map(|it| it.text);
                words.extend(inside.take_while(|&it| !matches!(it, b"(" | b")")));
                tokens.skip_arguments();
            }
            b"]" => return Some((words, tokens.next()?.span.end)),
            _ => {}
        }
    }
}

/// The directive that the macro used at `span` puts before the next statement. `definitions` are its
/// own, and then those of the macros in it. The words may come from any of them, or from its arguments.
pub fn directive_in_macro<'a>(
    text: &'a Text,
    span: Span,
    definitions: &[(&'a Text, Span)],
) -> Option<Directive<'a>> {
    let span = macro_use(text, span)?;
    let texts = || definitions.iter().copied().chain([(text, span)]);
    texts().find(|&(text, span)| mentions_openmp(text, span))?;
    let tokens = texts().flat_map(|(text, span)| Tokens::new(text, span));
    let words = Vec::from_iter(tokens.flat_map(|it| words_in(it.text)));
    let has = |word: &[u8]| words.contains(&word);
    let is_directive = has(b"omp") && (has(b"_Pragma") || has(b"directive"));
    let &(own, extent) = definitions.first()?;
    let ends_statement = |it: Token| matches!(it.text, b";" | b"}");
    let holds_its_statement = ends_statement(Tokens::new(own, extent).last()?)
        || Tokens::new(text, span).any(ends_statement);
    let has_more = !holds_its_statement || open_braces(definitions) > 0;
    let stands_alone = STANDING_ALONE.into_iter().any(has);
    (is_directive && has_more && !stands_alone).then_some(Directive { span, words })
}

/// The mapping lacks the text of a system header's macro, so the words are those of its use, as in
/// `LIB_OMP_SINGLE`, `LibOmp(single)` or `PRAGMA(omp single)`.
pub fn directive_in_system_macro(text: &Text, span: Span) -> Option<Directive<'_>> {
    let span = macro_use(text, span)?;
    let tokens = Tokens::new(text, span).flat_map(|it| words_in(it.text));
    let words = Vec::from_iter(tokens.flat_map(|it| it.split(|&byte| byte == b'_')));
    let names_openmp = |word: &&[u8]| {
        let mut heads = OPENMP.iter().filter_map(|it| word.strip_suffix(*it));
        *word == b"omp" || heads.any(|head| head.last().is_none_or(u8::is_ascii_lowercase))
    };
    let is_directive = words.iter().any(names_openmp);
    let directive = Directive { span, words };
    (is_directive && !directive.has_any(&STANDING_ALONE)).then_some(directive)
}

/// The name that `span` starts with, and its arguments.
fn macro_use(text: &Text, span: Span) -> Option<Span> {
    let mut tokens = Tokens::new(text, span);
    let name = tokens.next()?.span;
    let end = tokens.skip_arguments().unwrap_or(name.end);
    Some(Span { end, ..name })
}

/// How many more blocks the definitions open than they close.
pub fn open_braces(definitions: &[(&Text, Span)]) -> isize {
    let tokens = (definitions.iter()).flat_map(|&(text, span)| Tokens::new(text, span));
    let change = |it: Token| isize::from(it.text == b"{") - isize::from(it.text == b"}");
    tokens.map(change).sum()
}

/// Where a `for` follows a macro. A system header's may hold a directive, and the mapping lacks its text.
pub fn loops_after_macros(text: &Text, span: Span) -> Vec<Position> {
    let (mut found, mut before_parentheses) = (Vec::new(), Vec::new());
    let (mut previous, mut may_be_macro) = (&b""[..], false);
    for token in code(text, span) {
        may_be_macro = match token.text {
            b"for" if may_be_macro => {
                found.push(token.span.start);
                false
            }
            b"(" => {
                before_parentheses.push(previous);
                false
            }
            b")" => (before_parentheses.pop()).is_some_and(|it| !HEADS.contains(&it)),
            word => !BEFORE_STATEMENT.contains(&word),
        };
        previous = token.text;
    }
    found
}

/// A mapping has no record of a lambda that nothing instantiates, or that only the other side compiles.
pub fn lambda_bodies(text: &Text, span: Span) -> Vec<Span> {
    let (mut bodies, mut open) = (Vec::new(), Vec::new());
    let (mut previous, mut is_in_head) = (&b""[..], false);
    for token in code(text, span) {
        match token.text {
            b"[" if previous == b"[" => is_in_head = false,
            b"[" => is_in_head |= BEFORE_LAMBDA.contains(&previous),
            b";" => is_in_head = false,
            b"{" => open.push(std::mem::take(&mut is_in_head).then_some(token.span)),
            b"}" => bodies.extend(open.pop().flatten().map(|it| it.joined(token.span))),
            _ => {}
        }
        previous = token.text;
    }
    bodies
}

pub fn first_statement(text: &Text, span: Span) -> Option<Statement> {
    let mut tokens = code(text, span).peekable();
    let (start, mut depth, mut open_dos) = (tokens.peek()?.span.start, 0_u32, 0_u32);
    let mut branches = false;
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map_or(&b""[..], |it| it.text);
        match token.text {
            b"(" | b"{" => depth += 1,
            b")" | b"}" => depth = depth.checked_sub(1)?,
            b"do" if depth == 0 => open_dos += 1,
            b"?" => branches = true,
            b"&" | b"|" => branches |= next == token.text,
            word => branches |= HEADS.contains(&word) && next == b"(",
        }
        if depth > 0 || !matches!(token.text, b";" | b"}") || matches!(next, b"else" | b"catch") {
            continue;
        }
        if next == b"while" && open_dos > 0 {
            open_dos -= 1;
            continue;
        }
        let end = token.span.end;
        let span = Span { start, end };
        return Some(Statement { span, branches });
    }
    None
}

/// Where each statement starts, up to the brace that closes the block or the end of `span`.
pub fn statements_in_block(text: &Text, span: Span) -> impl Iterator<Item = Position> {
    let from = move |start| Some(first_statement(text, Span { start, ..span })?.span);
    std::iter::successors(from(span.start), move |it| from(it.end)).map(|it| it.start)
}

/// The tokens that are in no line of the preprocessor's.
fn code(text: &Text, span: Span) -> impl Iterator<Item = Token<'_>> {
    let mut tokens = Tokens::new(text, span);
    std::iter::from_fn(move || {
        loop {
            match tokens.next()? {
                hash if hash.text == b"#" => {
                    tokens.skip_to(end_of_preprocessor_line(text, hash.span.start));
                }
                token => return Some(token),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Span = Span {
        start: Position { line: 1, column: 1 },
        end: Position {
            line: u32::MAX,
            column: 1,
        },
    };

    #[test]
    fn every_spelling_gives_its_words_and_its_statement() {
        for (directive, words) in [
            ("#pragma omp for // not a parallel region\n", "for"),
            (
                "# pragma omp \\\n  single private(task)\n",
                "single private",
            ),
            (
                "_Pragma(\"omp parallel for if(master)\") ",
                "parallel for if",
            ),
            ("[[omp::directive(single)]] ", "single"),
            (
                "[[using omp: sequence(directive(task if(a[b[0]])), directive(simd))]]\n",
                "task if simd",
            ),
        ] {
            let text = Text::new(format!("{directive}x++; y++;").into());
            let [found] = &directives(&text, ALL)[..] else {
                panic!("{directive}");
            };
            assert_eq!(found.words.join(&b' '), words.as_bytes());
            let start = found.span.end;
            let statement = first_statement(&text, Span { start, ..ALL }).unwrap();
            assert!(text.within(statement.span).eq([b"x++;"]), "{directive}");
        }
    }

    #[test]
    fn what_only_looks_like_a_directive_is_none() {
        let text = "#define ONCE _Pragma(\"omp single\")\n// #pragma omp for\n#pragma unroll\n\
                    #pragma omp cancel sections\n[[likely]] omp[[]{ return 1; }()]++;";
        assert!(directives(&Text::new(text.into()), ALL).is_empty());
    }

    #[test]
    fn a_system_macro_is_a_directive_if_its_use_names_openmp() {
        for (used, is_directive) in [
            ("LIB_OMP_SINGLE", true),
            ("LibPragmaOMP(single)", true),
            ("PRAGMA(\"omp single\")", true),
            ("COMP_SINGLE", false),
            ("decomp(single)", false),
            ("OMP_CANCEL_SECTIONS", false),
        ] {
            let text = Text::new(format!("{used} omp++;").into());
            let found = directive_in_system_macro(&text, ALL);
            let is_single = found.map(|it| it.has_any(&[b"single"]));
            assert_eq!(is_single, is_directive.then_some(true), "{used}");
        }
    }

    #[test]
    fn a_statement_holds_all_its_parts() {
        for (statement, branches) in [
            ("{ a; b; }", false),
            ("a = b ? c : d;", true),
            ("if (a) b; else { c; }", true),
            ("try { a; } catch (...) { b; }", true),
            ("do { a; } while (b);", true),
        ] {
            let text = Text::new(format!("{statement} while (z) {{}}").into());
            let found = first_statement(&text, ALL).unwrap();
            assert!(text.within(found.span).eq([statement.as_bytes()]));
            assert_eq!(found.branches, branches, "{statement}");
        }
    }

    #[test]
    fn only_a_lambdas_block_is_its_body() {
        let text = Text::new("f([&](int a[2]) { b; }); if (c[0]) { d; } [[likely]] { e; }".into());
        let bodies = lambda_bodies(&text, ALL).into_iter();
        assert!(bodies.flat_map(|it| text.within(it)).eq([b"{ b; }"]));
    }

    #[test]
    fn a_loop_follows_a_macro_but_not_another_statements_head() {
        let text = "if (f(a)) for (;;) for (;;) b;\nOMP(for) for (;;) b;\nSHARED\nfor (;;) b;";
        let found = loops_after_macros(&Text::new(text.into()), ALL);
        assert_eq!(found, [Position::new(2, 10), Position::new(4, 1)]);
    }
}
