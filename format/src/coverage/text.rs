//! Source text, and places in it, as clang numbers them.

use std::ops::Range;

/// Lines and columns are numbered from 1, and a column is a byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn new(line: u32, column: u32) -> Self {
        Self { line, column }
    }
}

/// The end is the first position after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn holds(self, position: Position) -> bool {
        (self.start..self.end).contains(&position)
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

#[derive(Default)]
pub struct Text {
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
}

impl Text {
    /// A line ends at LF, CRLF or CR.
    pub fn new(bytes: Vec<u8>) -> Self {
        let (mut lines, mut start) = (Vec::new(), 0);
        while start < bytes.len() {
            let rest = &bytes[start..];
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            lines.push(start..start + length);
            start += length + 1 + usize::from(rest[length..].starts_with(b"\r\n"));
        }
        Self { bytes, lines }
    }

    pub fn line_count(&self) -> u32 {
        self.lines.len() as u32
    }

    /// A line that is not there is empty.
    pub fn line(&self, number: u32) -> &[u8] {
        let range = self.lines.get((number as usize).wrapping_sub(1));
        range.map_or(&[], |range| &self.bytes[range.clone()])
    }

    /// The line's text before a position, and from there on.
    pub fn split(&self, at: Position) -> (&[u8], &[u8]) {
        let line = self.line(at.line);
        line.split_at((at.column.max(1) as usize - 1).min(line.len()))
    }

    /// The part of each line that lies in `span`.
    pub fn within(&self, Span { start, end }: Span) -> impl Iterator<Item = &[u8]> {
        (start.line..=end.line.min(self.line_count())).map(move |line| {
            let (before_end, _) = self.split(end.min(Position::new(line, u32::MAX)));
            let (before_start, _) = self.split(start.max(Position::new(line, 1)));
            before_end.get(before_start.len()..).unwrap_or_default()
        })
    }

    /// If the line starts with `#`, what follows that.
    pub fn directive(&self, number: u32) -> Option<&[u8]> {
        let rest = self.line(number).trim_ascii().strip_prefix(b"#")?;
        Some(rest.trim_ascii_start())
    }

    /// The numbers of all such lines.
    pub fn directives(&self) -> impl Iterator<Item = u32> {
        (1..=self.line_count()).filter(|&number| self.directive(number).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_ends_a_line() {
        let text = Text::new(b"int a\r\n # if b\rc\n\nd;".into());
        let span = Span {
            start: Position::new(1, 5),
            end: Position::new(5, 2),
        };
        let parts = Vec::from_iter(text.within(span));
        assert_eq!(parts.join(&b'|'), b"a| # if b|c||d");
        assert_eq!(Vec::from_iter(text.directives()), [2]);
        assert_eq!(text.directive(2).unwrap(), b"if b");
        assert_eq!((text.line_count(), text.line(6)), (5, &b""[..]));
    }
}
