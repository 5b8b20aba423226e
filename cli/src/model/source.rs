//! Source text, made fit to show.

use gpupgo_format::coverage::{Position, Text};

/// Empty if the file cannot be read.
#[derive(Default)]
pub struct Source(pub Text);

impl Source {
    pub fn line_count(&self) -> u32 {
        self.0.line_count()
    }

    /// Lines are numbered from 1. One that is not there is empty.
    pub fn bytes(&self, number: u32) -> &[u8] {
        self.0.line(number)
    }

    pub fn line(&self, number: u32) -> String {
        printable(self.bytes(number))
    }

    /// The line's text before a column.
    pub fn before(&self, number: u32, column: u32) -> String {
        printable(self.0.split(Position::new(number, column)).0)
    }
}

/// Reads UTF-8. Tabs stay. Other characters that would steer a terminal or turn the text round
/// become visible.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let visible = |character: char| match character {
        '\u{feff}' => None,
        '\t' => Some(character),
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some('\u{fffd}'),
        _ => Some(character),
    };
    let text = String::from_utf8_lossy(bytes.as_ref());
    text.chars().filter_map(visible).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_become_harmless_text() {
        let bytes = b"\xef\xbb\xbfa\r\n\tcaf\xe9\rcaf\xc3\xa9\n\n\x1b[2J";
        let source = Source(Text::new(bytes.into()));
        let lines: Vec<_> = (0..=6).map(|number| source.line(number)).collect();
        assert_eq!(lines, ["", "a", "\tcaf\u{fffd}", "café", "", "␛[2J", ""]);
        assert_eq!(source.before(2, 3), "\tc");
    }
}
