//! A function's identity: the hash that ties its counts to the very code that made them.
//!
//! Clang's own hash, the function's *shape*, covers only its control flow. The identity takes its
//! place in the coverage mapping and in the profile. It covers the function's name, files, regions
//! and text, but not the line that it starts on.
//!
//! Each module lists its identities in a note, which travels among the names of its functions. So
//! the note reaches every raw profile, and LLVM's tools pass over it.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use md5::{Digest, Md5};

use super::regions::{Kind, Regions, extent};
use super::text::{Position, Span, Text};
use super::tokens::{Token, Tokens};

const NOTE_PREFIX: &str = "gpupgo.identities";

/// The top 16 bits of an identity. LLVM keeps the highest four of a hash for itself.
const TAG: u64 = 0x0fd5 << 48;
const DIGEST_BITS: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub hash: u64,
    pub shape: u64,
    /// The [`text_digest`] of what was compiled, if the source could be read.
    pub text: Option<u64>,
}

/// What an identity is made from.
pub struct Function<'a> {
    pub name_ref: u64,
    pub shape: u64,
    pub counter_count: u64,
    pub regions: &'a Regions,
    /// One for each of `regions.files`.
    pub paths: &'a [&'a Path],
    pub text: Option<u64>,
    /// The `#if`, `#elif` and `#else` lines that lead to it. Two arms may hold the same text.
    pub conditions: &'a [&'a [u8]],
}

impl Identity {
    pub fn of(function: &Function) -> Self {
        let mut digest = Md5Hasher::default();
        (function.name_ref, function.shape, function.counter_count).hash(&mut digest);
        (function.text, function.conditions).hash(&mut digest);
        for path in function.paths {
            path.as_os_str().as_bytes().hash(&mut digest);
        }
        function.regions.expressions.hash(&mut digest);
        for list in &function.regions.lists {
            let origin = extent(list).start;
            let relative = |at: Position| match at.line - origin.line {
                0 => (0, at.column - origin.column),
                lines => (lines, at.column),
            };
            for region in list {
                let span = [region.span.start, region.span.end].map(relative);
                (region.kind, region.counters, span).hash(&mut digest);
            }
        }
        Self {
            hash: TAG | digest.finish() & DIGEST_BITS,
            shape: function.shape,
            text: function.text,
        }
    }

    /// True of every identity, and of one shape in 4,096 at most.
    pub fn may_be(hash: u64) -> bool {
        hash & !DIGEST_BITS == TAG
    }
}

/// A digest of a function's tokens, with its declaration, and those of the macros and files that it expands. `texts` has
/// one for each of `regions.files`.
///
/// Comments and what `#if` skipped are left out, since a compiler cache may give the old object for
/// a source that differs only in those.
pub fn text_digest(regions: &Regions, texts: &[&Text]) -> u64 {
    // Where a list is missing, only the first is sure of its file.
    let known = match regions.lists.len() == regions.files.len() {
        true => texts,
        false => &texts[..texts.len().min(1)],
    };
    let mut digest = Md5::new();
    for (list, text) in regions.lists.iter().zip(known).take(1) {
        let tokens = declaration(text, extent(list).start);
        tokens.iter().for_each(|token| digest.update(token));
    }
    for (list, text) in regions.lists.iter().zip(known) {
        let skipped = list.iter().filter(|region| region.kind == Kind::Skipped);
        let skipped = HashMap::<_, _>::from_iter(skipped.map(|it| (it.span.start, it.span.end)));
        let extent = extent(list);
        let mut tokens = Tokens::new(text, extent);
        while let Some(Token { text: own, span }) = tokens.next() {
            if own == b"#" {
                tokens.skip_to(skipped.get(&span.start).copied().unwrap_or_default());
            }
            digest.update((span.start.line - extent.start.line).to_le_bytes());
            text.within(span).for_each(|line| digest.update(line));
        }
    }
    Md5Hasher(digest).finish()
}

/// The tokens that lead up to a body at `end`, since whatever came before it ended.
fn declaration(text: &Text, end: Position) -> Vec<&[u8]> {
    const MOST_LINES: usize = 40;
    let goes_on = |&line: &u32| {
        !text.line(line).trim_ascii().is_empty()
            && text.directive(line).is_none()
            && !text.line(line).ends_with(b"\\")
    };
    let earlier = (1..end.line).rev().take(MOST_LINES).take_while(goes_on);
    let start = Position::new(earlier.last().unwrap_or(end.line), 1);
    let mut tokens = Vec::new();
    for Token { text, .. } in Tokens::new(text, Span { start, end }) {
        // Those lines may start inside a comment.
        let ends_comment = text == b"/" && tokens.last() == Some(&&b"*"[..]);
        tokens.push(text);
        if ends_comment
            || matches!(
                tokens[..],
                [.., b";" | b"{" | b"}"] | [b"public" | b"protected" | b"private", b":"]
            )
        {
            tokens.clear();
        }
    }
    tokens
}

/// The name that stands for a module's identities.
pub fn note(identities: &[Identity]) -> Vec<u8> {
    let mut note = NOTE_PREFIX.to_owned();
    for Identity { hash, shape, text } in identities {
        let text = text.map_or(String::new(), |text| format!("{text:x}"));
        let _ = write!(note, " {hash:x},{shape:x},{text}");
    }
    note.into()
}

/// The identities in a name, if it is a note.
pub fn in_note(name: &[u8]) -> impl Iterator<Item = Identity> {
    let entries = name
        .strip_prefix(NOTE_PREFIX.as_bytes())
        .unwrap_or_default();
    entries.split(|&byte| byte == b' ').filter_map(|entry| {
        let mut numbers = str::from_utf8(entry).ok()?.split(',');
        let mut next = || u64::from_str_radix(numbers.next()?, 16).ok();
        Some(Identity {
            hash: next()?,
            shape: next()?,
            text: next(),
        })
    })
}

#[derive(Default)]
struct Md5Hasher(Md5);

impl Hasher for Md5Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u128::from_le_bytes(self.0.clone().finalize().into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of `{ a; }`, as the body of a function that starts at this line and column.
    fn identity(source: &str, line: u8, column: u8, path: &str) -> u64 {
        let regions = Regions::read(&[1, 1, 0, 1, 1, line, column, 0, column + 6]).unwrap();
        let text = text_digest(&regions, &[&Text::new(source.into())]);
        let identity = Identity::of(&Function {
            name_ref: 1,
            shape: 0,
            counter_count: 1,
            regions: &regions,
            paths: &[path.as_ref()],
            text: Some(text),
            conditions: &[],
        });
        assert!(Identity::may_be(identity.hash));
        identity.hash
    }

    #[test]
    fn a_function_may_move_but_not_change_its_text_or_file() {
        let first = identity("f() { a; }\n", 1, 5, "/a.hip");
        assert_eq!(identity("\r\n  f() { a; } // b", 2, 7, "/a.hip"), first);
        assert_eq!(
            identity("int g() {} // c\nf() { a; }", 2, 5, "/a.hip"),
            first
        );
        assert_ne!(identity("long\nf() { a; }", 2, 5, "/a.hip"), first);
        assert_ne!(identity("f() { b; }\n", 1, 5, "/a.hip"), first);
        assert_ne!(identity("f() { a; }\n", 1, 5, "/b/a.hip"), first);
    }

    #[test]
    fn comments_and_skipped_lines_are_no_part_of_the_text() {
        let (body, skipped) = ([1, 1, 1, 4, 2], [16, 1, 1, 2, 7]);
        let regions = Regions::read(&[&[1, 1, 0, 2][..], &body, &skipped].concat()).unwrap();
        let digest = |source: &str| text_digest(&regions, &[&Text::new(source.into())]);
        let first = digest("{ a; // one\n#if 0\nb;\n#endif\n}");
        assert_eq!(digest("{  a; /* two */\n#if 0\nc;\n#endif\n}"), first);
        assert_ne!(digest("{ a; b;\n#if 0\nb;\n#endif\n}"), first);
    }

    #[test]
    fn a_note_gives_back_its_identities() {
        let identities = [Some(u64::MAX), None].map(|text| Identity {
            hash: TAG | 7,
            shape: 0,
            text,
        });
        assert_eq!(Vec::from_iter(in_note(&note(&identities))), identities);
        assert_eq!(in_note(b"_Z1fv 1,2,3").count(), 0);
    }
}
