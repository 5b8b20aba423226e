//! Reads a merged profile's functions and counters, through `llvm-profdata`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use gpupgo_format::{coverage, names};

use crate::toolchain::{llvm_tool, process};

/// What ties a function's counters to its code. The hash changes with the control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub name_ref: u64,
    pub hash: u64,
}

impl Key {
    pub fn of(&coverage::Record { name_ref, hash, .. }: &coverage::Record) -> Self {
        Self { name_ref, hash }
    }
}

/// Another name for a function's counts.
pub struct Alias {
    pub key: Key,
    pub name: Vec<u8>,
}

#[derive(Debug)]
pub struct Record {
    pub key: Key,
    /// Demangled.
    pub name: String,
    pub counters: Vec<u64>,
}

impl Record {
    pub fn highest_count(&self) -> u64 {
        self.counters.iter().copied().max().unwrap_or(0)
    }

    pub fn ran(&self) -> bool {
        self.highest_count() > 0
    }
}

const UNREADABLE: &str = "llvm-profdata printed a profile that cannot be read";

pub fn read(merged: &Path) -> Result<Vec<Record>> {
    parse(&as_text(merged)?).context(UNREADABLE)
}

/// Adds a copy of a record to `merged` for each alias.
pub fn add_aliases(merged: &Path, aliases: &[Alias]) -> Result<()> {
    let text = as_text(merged)?;
    let lines = lines(&text);
    let records = records(&lines).map(|lines| Some((parse_record(lines)?.key, lines)));
    let records: HashMap<_, _> = records.collect::<Option<_>>().context(UNREADABLE)?;
    let mut extended = text.clone();
    for Alias { key, name } in aliases {
        let copy = [&[&name[..]], &records[key][1..], &[b"\n"]].concat();
        extended.extend(copy.join(&b'\n'));
    }
    let input = merged.with_extension("proftext");
    fs_err::write(&input, extended)?;
    let mut command = Command::new(llvm_tool::PROFDATA.find(None)?);
    process::capture(command.arg("merge").arg(input).arg("-o").arg(merged)).map(drop)
}

fn as_text(merged: &Path) -> Result<Vec<u8>> {
    let mut command = Command::new(llvm_tool::PROFDATA.find(None)?);
    Ok(process::capture(command.args(["merge", "--text", "-o", "-"]).arg(merged))?.output)
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split(|&byte| byte == b'\n').collect()
}

/// The lines of each.
fn records<'a>(lines: &'a [&'a [u8]]) -> impl Iterator<Item = &'a [&'a [u8]]> {
    lines.split(|line| line.is_empty()).filter_map(|lines| {
        let hash = lines.iter().position(|line| line == b"# Func Hash:")?;
        Some(&lines[hash.checked_sub(1)?..])
    })
}

fn parse(text: &[u8]) -> Option<Vec<Record>> {
    records(&lines(text)).map(parse_record).collect()
}

/// A name, then comments and numbers: the hash, the number of counters, and these.
fn parse_record(lines: &[&[u8]]) -> Option<Record> {
    let (name, rest) = lines.split_first()?;
    let mut numbers = (rest.iter())
        .filter(|line| !line.starts_with(b"#"))
        .map(|line| str::from_utf8(line).ok()?.parse::<u64>().ok());
    let (hash, count) = (numbers.next()??, numbers.next()??);
    Some(Record {
        key: Key {
            name_ref: names::name_ref(name),
            hash,
        },
        name: readable(&String::from_utf8_lossy(name)),
        counters: numbers.take(count as usize).collect::<Option<_>>()?,
    })
}

/// A profile's name for a function with internal linkage starts with its file's.
pub fn file_and_symbol(name: &str) -> (&str, &str) {
    name.rsplit_once([';', ':']).unwrap_or(("", name))
}

pub fn demangle(symbol: &str) -> String {
    // A C function called `f` would be read as the type `float`.
    Some(symbol)
        .filter(|symbol| symbol.starts_with("_Z"))
        .and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok())
        .unwrap_or_else(|| symbol.to_owned())
}

fn readable(name: &str) -> String {
    match file_and_symbol(name) {
        ("", symbol) => demangle(symbol),
        (file, symbol) => format!("{} [{file}]", demangle(symbol)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_read_past_flags_and_value_sites() {
        let text = "# IR level Instrumentation Flag\n:ir\n\
            a.hip;_Z1fi\n# Func Hash:\n7\n# Num Counters:\n2\n# Counter Values:\n0\n5000000000\n\
            # Num Value Kinds:\n1\n# ValueKind = IPVK_IndirectCallTarget:\n0\n\n\
            f\n# Func Hash:\n0\n# Num Counters:\n1\n# Counter Values:\n0\n\n";
        let functions = parse(text.as_bytes()).unwrap();
        let seen: Vec<_> = functions
            .iter()
            .map(|f| (&f.name[..], f.key.hash, &f.counters[..]))
            .collect();
        assert_eq!(
            seen,
            [
                ("f(int) [a.hip]", 7, &[0, 5_000_000_000][..]),
                ("f", 0, &[0][..])
            ]
        );
    }
}
