//! Cuts LLVM IR into tokens that, put side by side, are the text again.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `#0`
    Group,
    /// `!0` or `!name`
    Metadata,
    /// A keyword, a type or a number.
    Word,
    Quoted,
    Space,
    /// Any other character.
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// How many brackets of any shape are open around it. A bracket is outside itself.
    pub depth: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The tokens before any comment.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut start, mut open) = (0, 0usize);
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let first = rest.chars().next().filter(|&first| first != ';')?;
        let named = |kind| (kind, 1 + name_length(&rest[1..]));
        let (kind, length) = match first {
            '%' => named(Kind::Local),
            '@' => named(Kind::Global),
            '#' => named(Kind::Group),
            '!' => named(Kind::Metadata),
            '"' => (Kind::Quoted, name_length(rest)),
            ' ' | '\n' => (Kind::Space, 1),
            _ if is_in_name(first) => (Kind::Word, name_length(rest)),
            _ => (Kind::Sign, first.len_utf8()),
        };
        open = open.saturating_sub(")]}>".contains(first).into());
        let token = Token {
            kind,
            text: &rest[..length],
            start,
            depth: open,
        };
        open += usize::from("([{<".contains(first));
        start += length;
        Some(token)
    })
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-$._".contains(character)
}

/// A quote inside quotes is written `\22`.
fn name_length(text: &str) -> usize {
    let length = match text.strip_prefix('"') {
        Some(inside) => inside.find('"').map(|end| end + 2),
        None => text.find(|character| !is_in_name(character)),
    };
    length.unwrap_or(text.len())
}

/// The trimmed, non-empty parts between separators that are outside all brackets and quotes.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let cuts = tokens(text).filter(|token| token.depth == 0 && token.text == separator);
    let mut start = 0;
    let parts = (cuts.map(|cut| cut.start).chain([text.len()])).map(|end| {
        let part = text[start..end].trim();
        start = end + separator.len();
        part
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The text with those tokens replaced for which `replacement` has one.
pub fn replace<'a>(
    text: &'a str,
    mut replacement: impl FnMut(Token<'a>) -> Option<String>,
) -> String {
    let mut result = String::with_capacity(text.len());
    for token in tokens(text) {
        result += replacement(token).as_deref().unwrap_or(token.text);
    }
    result
}

pub fn first(text: &str, kind: Kind) -> Option<Token<'_>> {
    tokens(text).find(|token| token.kind == kind)
}

/// The name or string that a token spells, with no sigil, quotes or escapes.
pub fn unquote(text: &str) -> String {
    let mut rest = (text.trim_start_matches(['%', '@']).trim_matches('"')).as_bytes();
    let mut bytes = Vec::with_capacity(rest.len());
    while let [first, after @ ..] = rest {
        let digits = after
            .get(..2)
            .and_then(|digits| str::from_utf8(digits).ok());
        let code = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        let (byte, skipped) = match (first, code) {
            (b'\\', Some(code)) => (code, 2),
            (b'\\', None) => (b'\\', after.len().min(1)),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[skipped..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}
