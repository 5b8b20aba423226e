//! Source text as the compiler numbered it, made fit to show.

use std::ops::Range;

/// Empty if the file cannot be read.
#[derive(Default)]
pub struct Source {
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
}

impl Source {
    /// As in clang, a line ends at LF, CRLF or CR.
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

    /// Lines are numbered from 1. One that is not there is empty.
    pub fn bytes(&self, number: u32) -> &[u8] {
        let range = self.lines.get((number as usize).wrapping_sub(1));
        range.map_or(&[], |range| &self.bytes[range.clone()])
    }

    pub fn line(&self, number: u32) -> String {
        printable(self.bytes(number))
    }

    /// The line's text before a column, and from there on.
    pub fn split(&self, number: u32, column: u32) -> (String, String) {
        let line = self.bytes(number);
        let (before, after) = line.split_at((column.max(1) as usize - 1).min(line.len()));
        (printable(before), printable(after))
    }
}

/// Reads UTF-8, and Latin-1 where it is not that. Tabs stay. Other characters that would steer a
/// terminal or turn the text round become visible.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let characters = bytes.as_ref().utf8_chunks().flat_map(|chunk| {
        let latin = chunk.invalid().iter().copied().map(char::from);
        chunk.valid().chars().chain(latin)
    });
    let visible = |character: char| match character {
        '\u{feff}' => None,
        '\t' => Some(character),
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some('\u{fffd}'),
        _ => Some(character),
    };
    characters.filter_map(visible).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_and_encoding_is_read() {
        let source = Source::new(b"\xef\xbb\xbfa\r\n\tcaf\xe9\rcaf\xc3\xa9\n\n\x1b[2J".into());
        let lines: Vec<_> = (0..=6).map(|number| source.line(number)).collect();
        assert_eq!(lines, ["", "a", "\tcafé", "café", "", "␛[2J", ""]);
        assert_eq!(source.split(2, 3), ("\tc".into(), "afé".into()));
    }
}
