//! Splits a source file into directives and the code between them.

use std::rc::Rc;

use gpupgo_format::coverage::{Position, Span, Text, Tokens};

/// A token. An operator of two characters is two words, of which the second is glued.
#[derive(Clone, Debug)]
pub struct Word {
    pub text: Rc<str>,
    /// For a word of a macro's definition, the macro's use.
    pub span: Span,
    /// No space comes before it.
    pub is_glued: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Plain,
    MacroArgument,
    MacroBody,
}

impl Word {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_name(&self) -> bool {
        (self.text).starts_with(|first: char| first.is_alphabetic() || first == '_')
    }
}

pub struct Piece {
    /// A directive's start after its `#`.
    pub words: Vec<Word>,
    pub is_directive: bool,
    pub line: u32,
}

impl Piece {
    /// Empty for code.
    pub fn directive(&self) -> &str {
        let name = self.words.first().filter(|_| self.is_directive);
        name.map_or("", |name| &name.text)
    }
}

pub fn pieces(text: &Text) -> Vec<Piece> {
    const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
    let has_mark = text.line(1).starts_with(BYTE_ORDER_MARK);
    let all = Span {
        start: Position::new(1, if has_mark { 4 } else { 1 }),
        end: Position::new(u32::MAX, 1),
    };
    let (mut pieces, mut previous) = (Vec::<Piece>::new(), Position::default());
    for token in Tokens::new(text, all) {
        let start = token.span.start;
        let is_continued = |line| text.line(line).trim_ascii_end().ends_with(b"\\");
        let starts_line = !(previous.line..start.line).all(is_continued);
        let is_glued = std::mem::replace(&mut previous, token.span.end) == start;
        let is_directive = starts_line && token.text == b"#";
        if is_directive || starts_line && pieces.last().is_none_or(|it| it.is_directive) {
            pieces.push(Piece {
                words: Vec::new(),
                is_directive,
                line: start.line,
            });
        }
        if let Some(piece) = pieces.last_mut().filter(|_| !is_directive) {
            piece.words.push(Word {
                text: String::from_utf8_lossy(token.text).into(),
                span: token.span,
                is_glued,
                origin: Origin::Plain,
            });
        }
    }
    pieces
}

/// The words of one line of code.
pub fn of(code: &str) -> Vec<Word> {
    let pieces = pieces(&Text::new(code.into()));
    pieces.into_iter().flat_map(|piece| piece.words).collect()
}

/// Without spaces.
pub fn spelt(words: &[Word]) -> String {
    words.iter().map(|word| &*word.text).collect()
}

/// How many words the parenthesis at the start of `words` takes, with the one that closes it.
pub fn parenthesis(words: &[Word]) -> Option<usize> {
    words.first().filter(|word| word.is("("))?;
    let mut depth = 0;
    let last = words.iter().position(|word| {
        depth += i32::from(word.is("(")) - i32::from(word.is(")"));
        depth == 0
    });
    last.map(|last| last + 1)
}
