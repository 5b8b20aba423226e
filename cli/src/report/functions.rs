//! Reads a merged profile's functions and counters, through `llvm-profdata`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use gpupgo_format::names;

use crate::{llvm_tool, process};

/// What ties a function's counters to its code. The hash changes with the control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name_ref: u64,
    pub hash: u64,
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

pub fn read(merged: &Path) -> Result<Vec<Record>> {
    let mut command = Command::new(llvm_tool::PROFDATA.find(None)?);
    let printed = process::capture(command.args(["merge", "--text", "-o", "-"]).arg(merged))?;
    parse(&printed.output).context("llvm-profdata printed a profile that cannot be read")
}

/// Each record is a name, then comments and numbers: the hash, the number of counters, and these.
fn parse(text: &[u8]) -> Option<Vec<Record>> {
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').collect();
    let starts = (1..lines.len()).filter(|&at| lines[at] == b"# Func Hash:");
    starts
        .map(|start| {
            let name = lines[start - 1];
            let mut numbers = lines[start..]
                .iter()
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
        })
        .collect()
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
