//! Reads the functions and counters of profiles. Merged ones are read through `llvm-profdata`.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use gpupgo_format::coverage::identity::Identity;
use gpupgo_format::{coverage, names};

use super::{Profile, merging, raw};
use crate::side::Side;
use crate::toolchain::{process, profdata};

/// What ties a function's counters to its code. The hash is its identity, or else its shape.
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

#[derive(Debug)]
pub struct Record {
    pub key: Key,
    /// The key that it would have with no file before its name.
    pub bare_key: Key,
    /// Demangled.
    pub name: String,
    pub counters: Vec<u64>,
    /// The test vectors that ran, under MC/DC.
    pub bitmap: Vec<u8>,
}

impl Record {
    pub(super) fn new(name: &[u8], hash: u64, counters: Vec<u64>, bitmap: Vec<u8>) -> Self {
        let text = String::from_utf8_lossy(name);
        let key_of = |name| Key {
            name_ref: names::name_ref(name),
            hash,
        };
        Self {
            key: key_of(name),
            bare_key: key_of(file_and_symbol(&text).1.as_bytes()),
            name: readable(&text),
            counters,
            bitmap,
        }
    }

    pub fn highest_count(&self) -> u64 {
        self.counters.iter().copied().max().unwrap_or(0)
    }

    pub fn ran(&self) -> bool {
        self.highest_count() > 0
    }
}

const UNREADABLE: &str = "llvm-profdata printed a profile that cannot be read";

/// The sum of one side's profiles.
pub fn read(side: &Side, profiles: &[Profile]) -> Result<Vec<Record>> {
    let mut sum = raw::sum(profiles).map_or_else(|| merge(side, profiles), Ok)?;
    sum.retain(|record| record.name != names::UNCOUNTED_LIBRARY);
    Ok(sum)
}

fn merge(side: &Side, profiles: &[Profile]) -> Result<Vec<Record>> {
    let scratch = tempfile::tempdir()?;
    let merged = scratch.path().join(side.merged_name());
    merging::sum(side, &Vec::from_iter(profiles), &merged)?;
    parse(&as_text(&merged)?).context(UNREADABLE)
}

/// The same without the copies that [`merging::merge`] makes, which code that has no identities would
/// take for its own counts.
pub fn read_without_copies(side: &Side, profiles: &[Profile]) -> Result<Vec<Record>> {
    let mut sum = read(side, profiles)?;
    let places = HashMap::<_, _>::from_iter((sum.iter().map(|record| record.key)).zip(0usize..));
    for merged in profiles.iter().filter(|it| it.raw_version.is_none()) {
        let own = parse(&as_text(&merged.path)?).context(UNREADABLE)?;
        let (identified, plain): (Vec<_>, Vec<_>) =
            own.iter().partition(|it| Identity::may_be(it.key.hash));
        let mut copied = HashMap::<_, Vec<u64>>::new();
        for Record { key, counters, .. } in identified {
            let sums = copied
                .entry((key.name_ref, counters.len()))
                .or_insert(vec![0; counters.len()]);
            (sums.iter_mut().zip(counters))
                .for_each(|(sum, count)| *sum = sum.saturating_add(*count));
        }
        for Record { key, counters, .. } in plain {
            let copy = copied.get(&(key.name_ref, counters.len()));
            let copy = copy.filter(|copy| copy.iter().zip(counters).all(|(a, b)| a <= b));
            if let Some((copy, &place)) = copy.zip(places.get(key)) {
                let sums = sum[place].counters.iter_mut().zip(copy);
                sums.for_each(|(sum, count)| *sum = sum.saturating_sub(*count));
            }
        }
    }
    Ok(sum)
}

/// A text profile of those records of `merged` that have one of these hashes, each with its new one.
pub(super) fn rehashed(merged: &Path, hashes: &HashMap<u64, u64>) -> Result<Vec<u8>> {
    let (text, mut copies) = (as_text(merged)?, b":fe\n".to_vec());
    for record in records(&lines(&text)) {
        let old = record
            .get(2)
            .and_then(|line| str::from_utf8(line).ok()?.parse().ok());
        if let Some(new) = hashes.get(&old.context(UNREADABLE)?) {
            let new = new.to_string();
            // A compiler reads no bitmap, and those of two builds may differ in size.
            let rest =
                (record[3..].iter()).filter(|it| !it.starts_with(b"$") && !it.starts_with(b"0x"));
            for line in [record[0], new.as_bytes()].iter().chain(rest) {
                copies.extend(*line);
                copies.push(b'\n');
            }
        }
    }
    Ok(copies)
}

/// Whether a record only repeats the counts of others, as those of [`merging::merge`] do.
pub fn is_copy_among(records: &[Record]) -> impl Fn(Key) -> bool + use<> {
    let keys = records.iter().map(|record| record.key);
    let identified = keys.filter(|key| Identity::may_be(key.hash));
    let identified = HashSet::<_>::from_iter(identified.map(|key| key.name_ref));
    move |key| !Identity::may_be(key.hash) && identified.contains(&key.name_ref)
}

fn as_text(merged: &Path) -> Result<Vec<u8>> {
    let indexed = super::Profile::open(merged)?.and_then(|profile| profile.indexed_version);
    let formats = profdata::Formats { raw: None, indexed };
    let mut command = Command::new(profdata::find(formats)?);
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

/// A name, then comments and numbers: the hash, the number of counters, and these. The bytes
/// of a bitmap are the only numbers in hexadecimal.
fn parse_record(lines: &[&[u8]]) -> Option<Record> {
    let (name, rest) = lines.split_first()?;
    let mut numbers = (rest.iter())
        .filter(|line| !line.starts_with(b"#"))
        .map(|line| str::from_utf8(line).ok()?.parse::<u64>().ok());
    let (hash, count) = (numbers.next()??, numbers.next()??);
    let bytes = rest.iter().filter_map(|line| line.strip_prefix(b"0x"));
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let bitmap = bytes.map(byte).collect::<Option<_>>()?;
    let counters = numbers.take(count as usize).collect::<Option<_>>()?;
    Some(Record::new(name, hash, counters, bitmap))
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

/// Without the return type, the parameters, and the casts in template arguments.
pub fn demangle_briefly(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let options = options.no_params().hide_expression_literal_types();
    let parsed = cpp_demangle::Symbol::new(symbol).ok();
    (parsed.filter(|_| symbol.starts_with("_Z")))
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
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
