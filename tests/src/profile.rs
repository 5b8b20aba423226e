//! Reads profiles through stock `llvm-profdata`.

use std::path::{Path, PathBuf};

use crate::process::Invocation;
use crate::tools;

/// One function's counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub name: String,
    pub hash: u64,
    pub counts: Vec<u64>,
}

/// An indexed profile.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The file, for `llvm-cov` and `-fprofile-use`.
    pub path: PathBuf,
    /// Header lines of the text format without their colon, such as `ir`.
    pub flags: Vec<String>,
    pub records: Vec<Record>,
}

impl Profile {
    /// Merges raw or indexed profiles into `output`. A warning is a failure.
    pub fn merge(inputs: &[impl AsRef<Path>], output: &Path) -> Self {
        let merged = Invocation::new(profdata_for(inputs[0].as_ref()))
            .args(["merge", "--num-threads=1", "-o"])
            .arg(output)
            .args(inputs.iter().map(AsRef::as_ref))
            .succeed();
        assert!(merged.stderr.is_empty(), "llvm-profdata warns\n{merged}");
        Self::read(output)
    }

    /// Reads one raw or indexed profile.
    pub fn read(path: &Path) -> Self {
        let text = Invocation::new(profdata_for(path))
            .args(["merge", "--text", "-o", "-"])
            .arg(path)
            .succeed()
            .stdout;
        let flags = text.lines().filter_map(|line| line.strip_prefix(':'));
        Self {
            path: path.to_owned(),
            flags: flags.map(str::to_owned).collect(),
            records: text.split("\n\n").filter_map(parse_record).collect(),
        }
    }

    /// The records whose name is `name` or, if there are none, contains it. The copies that
    /// `gpupgo merge` makes of those with an identity are left out.
    pub fn find(&self, name: &str) -> Vec<&Record> {
        let is_copy = |record: &Record| {
            let mut all = self.records.iter();
            !record.has_identity() && all.any(|it| it.has_identity() && it.name == record.name)
        };
        let named = self
            .records
            .iter()
            .filter(|record| record.name.contains(name));
        let named = Vec::from_iter(named.filter(|record| !is_copy(record)));
        let records = || named.iter().copied();
        let exact: Vec<_> = records().filter(|record| record.name == name).collect();
        if exact.is_empty() { named } else { exact }
    }

    /// The counters of the one record that [`Profile::find`] finds.
    pub fn counts(&self, name: &str) -> &[u64] {
        match self.find(name)[..] {
            [record] => &record.counts,
            ref found => panic!(
                "{} records match {name} in {}: {:?}",
                found.len(),
                self.path.display(),
                self.records
            ),
        }
    }

    /// Asserts that both profiles hold the same records, among those whose name is `wanted`, and
    /// returns them.
    pub fn assert_matches(&self, oracle: &Self, wanted: impl Fn(&str) -> bool) -> Vec<Record> {
        let select = |profile: &Self| -> Vec<Record> {
            let records = profile.records.iter();
            records.filter(|r| wanted(&r.name)).cloned().collect()
        };
        let (ours, theirs) = (select(self), select(oracle));
        assert!(!theirs.is_empty(), "{} is empty", oracle.path.display());
        assert_eq!(self.flags, oracle.flags, "{}", self.path.display());
        let mut differences = Vec::new();
        for expected in &theirs {
            // Stock LLVM sums namesakes, which identities keep apart.
            let own = ours.iter().filter(|it| it.is_of(expected)).cloned();
            match own.reduce(Record::plus) {
                Some(sum) => differences.extend(sum.differences(expected)),
                None => differences.push(format!("missing: {expected:?}")),
            }
        }
        let unexpected =
            (ours.iter()).filter(|it| !theirs.iter().any(|expected| it.is_of(expected)));
        differences.extend(unexpected.map(|record| format!("unexpected: {record:?}")));
        assert!(
            differences.is_empty(),
            "{} differs from {} in {} places:\n{}",
            self.path.display(),
            oracle.path.display(),
            differences.len(),
            differences[..differences.len().min(40)].join("\n")
        );
        ours
    }
}

impl Record {
    /// Under coverage the plugin puts one in the place of clang's hash.
    fn has_identity(&self) -> bool {
        self.hash >> 48 == 0x0fd5
    }

    fn is_of(&self, other: &Self) -> bool {
        (&self.name, self.counts.len()) == (&other.name, other.counts.len())
            && (self.hash == other.hash || self.has_identity() != other.has_identity())
    }

    fn plus(mut self, other: Self) -> Self {
        (self.counts.iter_mut().zip(other.counts)).for_each(|(sum, count)| *sum += count);
        self
    }

    fn differences(&self, expected: &Self) -> Vec<String> {
        let pairs = self.counts.iter().zip(&expected.counts).enumerate();
        pairs
            .filter(|(_, (got, right))| got != right)
            .map(|(index, (got, right))| format!("{}[{index}] is {got}, not {right}", self.name))
            .collect()
    }
}

/// That of the LLVM under test, unless the file is of raw version 10, as the stored ones are, and that
/// LLVM is too new for it.
fn profdata_for(profile: &Path) -> PathBuf {
    let is_version_10 = |bytes: Vec<u8>| bytes.starts_with(b"\x81rforpl\xff\x0a\0\0\0");
    match tools::raw_version() > 10 && std::fs::read(profile).is_ok_and(is_version_10) {
        true => tools::newest_llvm("llvm-profdata"),
        false => tools::llvm("llvm-profdata"),
    }
}

fn parse_record(paragraph: &str) -> Option<Record> {
    let mut lines = paragraph
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ':']));
    let name = lines.next()?.to_owned();
    let mut number = || -> u64 {
        let parsed = lines.next().and_then(|line| line.parse().ok());
        parsed.unwrap_or_else(|| panic!("not a record of a text profile:\n{paragraph}"))
    };
    let hash = number();
    let counts = (0..number()).map(|_| number()).collect();
    Some(Record { name, hash, counts })
}
