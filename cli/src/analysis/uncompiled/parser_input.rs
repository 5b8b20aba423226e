//! Turns preprocessed words into text that tree-sitter's grammar of C++ can read.

use std::ops::Range;

use gpupgo_format::coverage::Span;
use tree_sitter::Node;

use super::words::{self, Word};

/// What the grammar does not know, or does not know in every place. Some take a parenthesis.
const DECORATIONS: [&str; 16] = [
    "__global__",
    "__device__",
    "__host__",
    "__shared__",
    "__constant__",
    "__managed__",
    "__forceinline__",
    "__noinline__",
    "__grid_constant__",
    "__restrict",
    "__restrict__",
    "__launch_bounds__",
    "__align__",
    "__attribute__",
    "__declspec",
    "_Pragma",
];
const FIRST_WITH_PARENTHESIS: usize = 11;

/// These keep their names, whatever a header defines them as.
pub fn is_gpu_keyword(name: &str) -> bool {
    DECORATIONS.contains(&name)
}

/// The text that is parsed, and the way back from it to the file.
pub struct Source<'a> {
    pub text: String,
    /// Each with where it starts in the text.
    words: Vec<(usize, &'a Word)>,
    /// The words of the decorations that were left out, each with where it would have been.
    pub left_out: Vec<(usize, &'a str)>,
}

impl<'a> Source<'a> {
    pub fn new(mut rest: &'a [Word]) -> Self {
        let (mut text, mut words, mut left_out) = (String::new(), Vec::new(), Vec::new());
        let mut last: Option<&Word> = None;
        while let Some(word) = rest.first() {
            if let Some(length) = decoration(rest) {
                left_out.extend(rest[..length].iter().map(|it| (text.len() + 1, &*it.text)));
                (rest, last) = (&rest[length..], None);
                continue;
            }
            if let Some(length) = last.filter(|it| it.is("template")).and(parameters(rest)) {
                text += "<class T>";
                (rest, last) = (&rest[length..], None);
                continue;
            }
            let is_operator = |it: &Word| !it.is_name() && it.origin == word.origin;
            if !(word.is_glued && !word.is_name() && last.is_some_and(is_operator)) {
                text.push(' ');
            }
            words.push((text.len(), word));
            text += match &*word.text {
                "consteval" if last.is_some_and(|it| it.is("if")) => "(is_constant_evaluated())",
                "!" if rest.get(1).is_some_and(|it| it.is("consteval")) => {
                    rest = &rest[1..];
                    "(!is_constant_evaluated())"
                }
                // The prefix of a literal.
                "L" | "u" | "U" | "u8" if rest.get(1).is_some_and(is_glued_literal) => "",
                literal if literal.starts_with('\'') => "0",
                literal if literal.contains('"') => "\"\"",
                other => other,
            };
            (rest, last) = (&rest[1..], Some(word));
        }
        Self {
            text,
            words,
            left_out,
        }
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    pub fn words_in(&self, bytes: Range<usize>) -> impl DoubleEndedIterator<Item = &'a Word> {
        let index = |byte| self.words.partition_point(|it| it.0 < byte);
        let own = self.words.get(index(bytes.start)..index(bytes.end));
        own.unwrap_or_default().iter().map(|it| it.1)
    }

    pub fn span(&self, node: Node) -> Span {
        let mut spans = self.words_in(node.byte_range()).map(|word| word.span);
        let first = spans.next().unwrap_or_default();
        first.joined(spans.next_back().unwrap_or(first))
    }
}

/// How many of the first words are a decoration, or the `<<<...>>>` of a launch.
fn decoration(words: &[Word]) -> Option<usize> {
    let is_triple = |words: &[Word], sign| matches!(words, [a, b, c, ..] if [a, b, c].iter().all(|it| it.is(sign)) && b.is_glued && c.is_glued);
    if is_triple(words, "<") {
        let mut statement = (0..words.len()).take_while(|&at| !words[at].is(";"));
        let opens = |at: usize| words.get(at + 3).is_some_and(|it| it.is("("));
        return Some(statement.find(|&at| is_triple(&words[at..], ">") && opens(at))? + 3);
    }
    if matches!(words, [a, b, ..] if a.is("[") && b.is("[")) {
        let closes = |pair: &[Word]| pair.iter().all(|word| word.is("]"));
        return Some(words.windows(2).position(closes)? + 2);
    }
    match DECORATIONS.iter().position(|name| words[0].is(name))? {
        ..FIRST_WITH_PARENTHESIS => Some(1),
        _ => Some(1 + words::parenthesis(&words[1..]).unwrap_or(0)),
    }
}

/// How many words a template's parameters take, if it has any. The grammar loses its way in
/// conditions there, and nothing in them runs.
fn parameters(words: &[Word]) -> Option<usize> {
    words.first().filter(|word| word.is("<"))?;
    let (mut depth, mut at) = (1, 1);
    while depth > 0 {
        let is_before = |sign| {
            words
                .get(at + 1)
                .is_some_and(|it| it.is_glued && it.is(sign))
        };
        at += match &*words.get(at)?.text {
            ";" | "{" => return None,
            "(" => words::parenthesis(&words[at..])?,
            "<" | ">" if is_before("=") => 2,
            "-" if is_before(">") => 2,
            sign => {
                depth += i32::from(sign == "<") - i32::from(sign == ">");
                1
            }
        };
    }
    (at > 2).then_some(at)
}

fn is_glued_literal(word: &Word) -> bool {
    word.is_glued && word.text.starts_with(['"', '\''])
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}
