//! Puts one side's profile on its coverage mapping, through `llvm-cov export`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::coverage::{Position, Span, TestVector};
use super::mapping::Mapping;
use crate::message::note;
use crate::toolchain::{llvm_tool, process};

#[derive(Deserialize)]
struct Document {
    data: (Export,),
}

#[derive(Deserialize)]
pub struct Export {
    pub files: Vec<File>,
    pub functions: Vec<Function>,
}

#[derive(Deserialize)]
pub struct File {
    pub filename: PathBuf,
    segments: Vec<Segment>,
}

/// Where the count changes.
#[derive(Deserialize)]
struct Segment {
    line: u32,
    _column: u32,
    count: u64,
    has_count: bool,
    starts_region: bool,
    is_gap: bool,
}

#[derive(Deserialize)]
pub struct Function {
    pub name: String,
    pub count: u64,
    /// The function's own file, then one for each macro that it expands.
    pub filenames: Vec<PathBuf>,
    pub regions: Vec<Region>,
    pub branches: Vec<Branch>,
    #[serde(default)]
    pub mcdc_records: Vec<Decision>,
}

#[derive(Deserialize)]
#[serde(from = "[u64; 8]")]
pub struct Region {
    pub span: Span,
    pub count: u64,
    pub file: usize,
    pub kind: RegionKind,
}

#[derive(PartialEq, Eq)]
pub enum RegionKind {
    Code,
    /// The use of a macro, whose regions are in this file.
    Expansion(usize),
    Other,
}

impl From<[u64; 8]> for Region {
    fn from([span @ .., count, file, expanded, kind]: [u64; 8]) -> Self {
        Self {
            span: span_of(span),
            count,
            file: file as usize,
            kind: match kind {
                0 => RegionKind::Code,
                1 => RegionKind::Expansion(expanded as usize),
                _ => RegionKind::Other,
            },
        }
    }
}

#[derive(Deserialize)]
#[serde(from = "[u64; 9]")]
pub struct Branch {
    pub span: Span,
    /// True, then false.
    pub counts: [u64; 2],
    pub file: usize,
    pub is_in_decision: bool,
}

impl From<[u64; 9]> for Branch {
    fn from([span @ .., taken, not_taken, file, _, kind]: [u64; 9]) -> Self {
        Self {
            span: span_of(span),
            counts: [taken, not_taken],
            file: file as usize,
            is_in_decision: kind == 6,
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<Value>")]
pub struct Decision {
    pub span: Span,
    pub file: usize,
    /// For each condition, whether it was shown to decide the result by itself.
    pub shown: Vec<bool>,
    pub vectors: Vec<TestVector>,
}

/// Each version of LLVM has added numbers before the lists. The file and the vectors came with 22.
impl TryFrom<Vec<Value>> for Decision {
    type Error = &'static str;

    fn try_from(fields: Vec<Value>) -> Result<Self, Self::Error> {
        const DAMAGED: &str = "an MC/DC record of an unknown form";
        let numbers: Vec<_> = fields.iter().map_while(Value::as_u64).collect();
        let mut lists = fields.into_iter().skip(numbers.len());
        let mut list = || lists.next().unwrap_or(Value::Array(Vec::new()));
        let (shown, vectors) = (list(), list());
        let vectors = vectors.as_array().into_iter().flatten();
        Ok(Self {
            span: span_of(*numbers.first_chunk().ok_or(DAMAGED)?),
            file: numbers.get(6..9).map_or(0, |file| file[0] as usize),
            shown: serde_json::from_value(shown).or(Err(DAMAGED))?,
            vectors: vectors
                .filter(|vector| vector["executed"] != false)
                .map(|vector| TestVector::deserialize(vector).or(Err(DAMAGED)))
                .collect::<Result<_, _>>()?,
        })
    }
}

fn span_of(numbers: [u64; 4]) -> Span {
    let [start, end] = [0, 2].map(|at| Position {
        line: numbers[at] as u32,
        column: numbers[at + 1] as u32,
    });
    Span { start, end }
}

impl File {
    /// The lines that have code, by `llvm-cov`'s rule: each has the highest count of the regions
    /// that start on it and the one that runs into it.
    pub fn lines(&self) -> BTreeMap<u32, u64> {
        let mut lines = BTreeMap::new();
        let mut open: Option<&Segment> = None;
        for own in self.segments.chunk_by(|a, b| a.line == b.line) {
            let (number, counted) = (own[0].line, open.filter(|open| open.has_count));
            if let Some(open) = counted {
                lines.extend((open.line + 1..number).map(|between| (between, open.count)));
            }
            let is_skipped = own[0].starts_region && !own[0].has_count;
            let starts = own.iter().filter(|s| s.starts_region && s.has_count);
            if (counted.is_some() && !is_skipped) || starts.clone().next().is_some() {
                let counts = starts.filter(|s| !s.is_gap).chain(open).map(|s| s.count);
                lines.insert(number, counts.max().unwrap_or(0));
            }
            open = own.last();
        }
        lines
    }
}

pub fn read(merged: &Path, mapping: &Mapping) -> Result<Export> {
    let object = merged.with_extension("o");
    fs_err::write(&object, mapping.to_object()?)?;
    // Otherwise llvm-cov takes the fresh copy for a build that is newer than the profile.
    (fs_err::File::open(&object)?.file()).set_modified(UNIX_EPOCH)?;
    let mut command = Command::new(llvm_tool::COV.find(None)?);
    command.args(["export", "--skip-expansions", "--instr-profile"]);
    let printed = process::capture(command.arg(merged).arg(object))?;
    for warning in printed.warnings.lines() {
        note(format!("llvm-cov: {warning}"));
    }
    let document: Document = serde_json::from_slice(&printed.output)
        .context("llvm-cov printed counts that cannot be read")?;
    Ok(document.data.0)
}
