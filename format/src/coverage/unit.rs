//! How a translation unit was preprocessed, so that a report can find the code that clang left out
//! of the mapping.
//!
//! It is a note among the module's names, like that of the identities: a prefix, and then entries
//! that each start with the byte 2 and a letter.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const NOTE_PREFIX: &[u8] = b"gpupgo.unit";
const ENTRY: u8 = 2;

/// As the driver and the front end spell it.
pub const PREFIX_MAPS: [&str; 2] = ["-fcoverage-prefix-map=", "-ffile-prefix-map="];

const SYSTEM_FLAGS: [&str; 4] = [
    "-isystem",
    "-idirafter",
    "-internal-isystem",
    "-internal-externc-isystem",
];

/// Stands for a macro's value that is not a number. That may be a secret, and so is not stored.
pub const SOME_VALUE: &str = "?";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    pub source: PathBuf,
    /// As after `-x`.
    pub language: String,
    /// As after `-std=`.
    pub standard: String,
    /// Those of `-I` and `-iquote`. What is in a system directory is not counted.
    pub directories: Vec<PathBuf>,
    /// All the others that are searched, if the command line shows the compiler's own.
    pub system_directories: Vec<PathBuf>,
    /// The files of `-include`.
    pub forced: Vec<PathBuf>,
    /// `NAME=VALUE` for `-D`, and `NAME` for `-U`.
    pub macros: Vec<String>,
    /// The identifiers in the names of the functions that the user chose not to count.
    pub uncounted: BTreeSet<String>,
}

impl Unit {
    /// `arguments` are the compiler's, and `directory` is the first name in the mapping's list.
    pub fn new(directory: &Path, source: &[u8], arguments: &[&[u8]]) -> Self {
        let path = |typed: &[u8]| {
            let mapped = arguments.iter().rev().find_map(|argument| {
                let map =
                    (PREFIX_MAPS.iter()).find_map(|it| argument.strip_prefix(it.as_bytes()))?;
                let (old, new) = map.split_at(map.iter().position(|&byte| byte == b'=')?);
                Some([&new[1..], typed.strip_prefix(old)?].concat())
            });
            directory.join(OsStr::from_bytes(mapped.as_deref().unwrap_or(typed)))
        };
        let mut unit = Self {
            source: path(source),
            ..Self::default()
        };
        let mut rest = arguments.iter().copied();
        while let Some(argument) = rest.next() {
            let flags = ["-D", "-U", "-I", "-iquote", "-include", "-x", "-std="];
            let flags = flags.into_iter().chain(SYSTEM_FLAGS);
            let split = |flag: &'static str| Some((flag, argument.strip_prefix(flag.as_bytes())?));
            let (flag, value) = match flags.clone().find_map(split) {
                Some((flag, b"")) => (flag, rest.next().unwrap_or_default()),
                Some(joined) => joined,
                None => continue,
            };
            match flag {
                "-D" => unit.macros.push(definition(&text(value))),
                "-U" => unit.macros.push(text(value)),
                "-x" => unit.language = text(value),
                "-std=" => unit.standard = text(value),
                "-include" => unit.forced.push(path(value)),
                "-I" | "-iquote" => unit.directories.push(path(value)),
                _ => unit.system_directories.push(path(value)),
            }
        }
        if !arguments.contains(&&b"-cc1"[..]) {
            unit.system_directories.clear();
        }
        unit
    }

    /// Adds the identifiers of a mangled name, or the whole of another.
    pub fn add_uncounted(&mut self, symbol: &str) {
        let Some(mut rest) = symbol.strip_prefix("_Z") else {
            self.uncounted.insert(symbol.to_owned());
            return;
        };
        // A number that is no length only adds a word that names nothing.
        while let Some(start) = rest.find(|it: char| it.is_ascii_digit()) {
            let after = rest[start..].trim_start_matches(|it: char| it.is_ascii_digit());
            let length = rest[start..rest.len() - after.len()].parse().ok();
            let word = length.and_then(|length: usize| after.get(..length));
            self.uncounted.extend(word.map(str::to_owned));
            rest = after;
        }
    }

    pub fn note(&self) -> Vec<u8> {
        fn bytes(path: &Path) -> &[u8] {
            path.as_os_str().as_bytes()
        }
        let single = [
            (b'S', bytes(&self.source)),
            (b'X', self.language.as_bytes()),
            (b'V', self.standard.as_bytes()),
        ];
        let entries = (single.into_iter())
            .chain(self.directories.iter().map(|it| (b'I', bytes(it))))
            .chain(self.system_directories.iter().map(|it| (b'Y', bytes(it))))
            .chain(self.forced.iter().map(|it| (b'F', bytes(it))))
            .chain(self.macros.iter().map(|it| (b'D', it.as_bytes())))
            .chain(self.uncounted.iter().map(|it| (b'N', it.as_bytes())));
        let mut note = NOTE_PREFIX.to_vec();
        for (letter, value) in entries {
            note.extend([ENTRY, letter]);
            note.extend(value.iter().filter(|&&byte| byte > ENTRY));
        }
        note
    }

    /// None unless the name is such a note. Entries of unknown kinds are passed over.
    pub fn in_note(name: &[u8]) -> Option<Self> {
        let mut unit = Self::default();
        let entries = name.strip_prefix(NOTE_PREFIX)?.split(|&byte| byte == ENTRY);
        for (letter, value) in entries.filter_map(<[u8]>::split_first) {
            let path = || PathBuf::from(OsStr::from_bytes(value));
            match letter {
                b'S' => unit.source = path(),
                b'X' => unit.language = text(value),
                b'V' => unit.standard = text(value),
                b'I' => unit.directories.push(path()),
                b'Y' => unit.system_directories.push(path()),
                b'F' => unit.forced.push(path()),
                b'D' => unit.macros.push(text(value)),
                b'N' => unit.uncounted.extend([text(value)]),
                _ => {}
            }
        }
        Some(unit)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn definition(typed: &str) -> String {
    let (name, value) = typed.split_once('=').unwrap_or((typed, "1"));
    let digits = value.trim_end_matches(['u', 'U', 'l', 'L']);
    let number = match digits.strip_prefix("0x") {
        Some(digits) => i32::from_str_radix(digits, 16),
        None => digits.parse(),
    };
    let is_plain = matches!(value, "" | "true" | "false") || number.is_ok();
    format!("{name}={}", if is_plain { value } else { SOME_VALUE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_keeps_what_steers_the_preprocessor_and_no_other_value() {
        let line = "clang -cc1 -D A -DB=-7L -DC=0x1fu -DKEY=s3cret -U A -I inc -I/old/lib -isystem /sys -x hip \
            -include /old/all.h -std=c++20 -fcoverage-prefix-map=/old=/new";
        let arguments = Vec::from_iter(line.split(' ').map(str::as_bytes));
        let mut unit = Unit::new("/here".as_ref(), b"a.hip", &arguments);
        unit.add_uncounted("_ZN3lib5scaleIjEEvPj");
        let expected = Unit {
            source: "/here/a.hip".into(),
            language: "hip".into(),
            standard: "c++20".into(),
            directories: vec!["/here/inc".into(), "/new/lib".into()],
            system_directories: vec!["/sys".into()],
            forced: vec!["/new/all.h".into()],
            macros: ["A=1", "B=-7L", "C=0x1fu", "KEY=?", "A"]
                .map(String::from)
                .into(),
            uncounted: ["lib", "scale"].map(String::from).into(),
        };
        assert_eq!(Unit::in_note(&unit.note()), Some(expected));
        assert_eq!(Unit::in_note(b"_Z1fv"), None);
    }
}
