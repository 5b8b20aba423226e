//! As much of C++'s lexer as it takes to find where statements and arguments end, and comments.

use super::text::{Position, Span, Text};

/// A word, a number, a literal, `::`, or one other character.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// Of a literal, only its start.
    pub text: &'a [u8],
    pub span: Span,
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a Text,
    at: Position,
    end: Position,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a Text, span: Span) -> Self {
        let end_of_text = Position::new(text.line_count() + 1, 1);
        Self {
            text,
            at: span.start,
            end: span.end.min(end_of_text),
        }
    }

    pub fn skip_to(&mut self, at: Position) {
        self.at = self.at.max(at);
    }

    /// If a parenthesis comes next, passes the one that closes it, and says where that ends.
    pub fn skip_arguments(&mut self) -> Option<Position> {
        let (mut ahead, mut depth) = (self.clone(), 1);
        ahead.next().filter(|token| token.text == b"(")?;
        while depth > 0 {
            match ahead.next()?.text {
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => {}
            }
        }
        *self = ahead;
        Some(self.at)
    }

    fn rest(&self) -> &'a [u8] {
        self.text.split(self.at).1
    }

    fn advance(&mut self, bytes: usize) {
        self.at.column = self.at.column.max(1).saturating_add(bytes as u32);
    }

    fn next_line(&mut self) {
        self.at = Position::new(self.at.line + 1, 1);
    }

    /// Passes the next `mark`, on whichever line it is.
    fn skip_past(&mut self, mark: &[u8]) {
        while self.at < self.end {
            match memchr::memmem::find(self.rest(), mark) {
                Some(offset) => return self.advance(offset + mark.len()),
                None => self.next_line(),
            }
        }
    }

    fn skip_quoted(&mut self, quote: u8) {
        self.advance(1);
        loop {
            match self.rest() {
                [] => return,
                [b'\\'] => self.next_line(),
                [b'\\', ..] => self.advance(2),
                [byte, ..] if *byte == quote => return self.advance(1),
                _ => self.advance(1),
            }
        }
    }

    fn skip_word(&mut self) {
        let rest = self.rest();
        let is_number = rest[0].is_ascii_digit();
        let goes_on = |byte: &&u8| is_in_word(**byte) || is_number && matches!(byte, b'\'' | b'.');
        let (word, after) = rest.split_at(rest.iter().take_while(goes_on).count());
        self.advance(word.len());
        if let (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', raw @ ..]) = (word, after) {
            let delimiter = raw.split(|&byte| byte == b'(').next().unwrap_or_default();
            self.skip_past(&[b")", delimiter, b"\""].concat());
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        while self.at < self.end {
            let (start, rest) = (self.at, self.rest());
            match rest {
                [] | [b'/', b'/', ..] => self.next_line(),
                [b'/', b'*', ..] => {
                    self.advance(2);
                    self.skip_past(b"*/");
                }
                [byte, ..] if byte.is_ascii_whitespace() || *byte == b'\\' => self.advance(1),
                [first, ..] => {
                    match rest {
                        [b'"' | b'\'', ..] => self.skip_quoted(*first),
                        [b':', b':', ..] => self.advance(2),
                        _ if is_in_word(*first) => self.skip_word(),
                        _ => self.advance(1),
                    }
                    let span = Span {
                        start,
                        end: self.at,
                    };
                    let text = self.text.within(span).next().unwrap_or_default();
                    return Some(Token { text, span });
                }
            }
        }
        None
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_literals_hide_what_they_hold() {
        let source = "f(')', \"\\\")\", /* )\n) */ R\"x()\"\n)x\", 1'000) // )\n::g; \\\n}";
        let text = Text::new(source.into());
        let all = Span {
            start: Position::new(1, 1),
            end: Position::new(u32::MAX, 1),
        };
        let mut tokens = Tokens::new(&text, all);
        assert_eq!(tokens.skip_arguments(), None);
        assert_eq!(tokens.next().unwrap().text, b"f");
        assert_eq!(tokens.skip_arguments(), Some(Position::new(3, 12)));
        let rest = Vec::from_iter(tokens.map(|token| token.text));
        assert_eq!(rest.join(&b' '), b":: g ; }");
    }
}
