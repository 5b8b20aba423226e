//! Reads from `__llvm_covfun` what `llvm-cov export` leaves out.
//!
//! A record is a name's hash (8 bytes), the mapping's size (4), the function's hash (8), the file
//! table's hash (8) and the mapping, padded to 8 bytes. A mapping is numbers in LEB128: its files,
//! its expressions, and each file's regions.

use std::ops::Range;

use zerocopy::little_endian::{U32, U64};

use crate::Error;
use crate::cursor::Cursor;

/// The counter that stands for a count that is known to be 0.
const ZERO: u64 = 0;

// A region with no counter has its kind in the counter's place.
const BRANCH: u64 = 4 << 3;
const DECISION: u64 = 5 << 3;
const DECISION_BRANCH: u64 = 6 << 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub name_ref: u64,
    pub hash: u64,
    /// Where it lies in the section, without padding.
    pub bytes: Range<usize>,
    /// The hash of its module's list of files, and its own file's index there.
    pub file: (u64, u64),
    /// The compiler saw the function and made no code for it. Its one region covers the whole
    /// body, with comments and whatever the preprocessor skipped.
    pub is_placeholder: bool,
    pub branches: Vec<Branch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub line: u64,
    pub column: u64,
    /// Whether the condition can be true, and false. A constant has only one way.
    pub possible: [bool; 2],
}

pub fn records(section: &[u8]) -> Result<Vec<Record>, Error> {
    let mut rest = Cursor(section);
    let mut records = Vec::new();
    while !rest.0.is_empty() {
        let start = section.len() - rest.0.len();
        let name_ref = rest.value::<U64>("NameRef")?.get();
        let size = rest.value::<U32>("DataSize")?.get();
        let [hash, files] = rest.value::<[U64; 2]>("FuncHash")?.map(U64::get);
        let mapping = Cursor(rest.take("CoverageMapping", size.into(), 1)?);
        let end = section.len() - rest.0.len();
        records.push(read_mapping([name_ref, hash, files], start..end, mapping)?);
        rest = Cursor(section.get(end.next_multiple_of(8)..).unwrap_or_default());
    }
    Ok(records)
}

fn read_mapping(
    [name_ref, hash, files]: [u64; 3],
    bytes: Range<usize>,
    mut mapping: Cursor,
) -> Result<Record, Error> {
    let file_count = mapping.uleb128("NumFileMappings")?;
    let file = (files, Cursor(mapping.0).uleb128("FilenameIndex")?);
    skip(&mut mapping, file_count)?;
    let expression_count = mapping.uleb128("NumExpressions")?;
    skip(&mut mapping, 2 * expression_count)?;

    let (mut branches, mut is_placeholder) = (Vec::new(), hash == 0);
    for _ in 0..file_count {
        let mut line = 0u64;
        for _ in 0..mapping.uleb128("NumRegions")? {
            let header = mapping.uleb128("Counter")?;
            is_placeholder &= header == ZERO;
            let mut way = || Ok::<_, Error>(mapping.uleb128("Counter")? != ZERO);
            let possible = match header {
                BRANCH | DECISION_BRANCH => Some([way()?, way()?]),
                _ => None,
            };
            match header {
                DECISION => skip(&mut mapping, 2)?,
                DECISION_BRANCH => skip(&mut mapping, 3)?,
                _ => {}
            }
            line = line.saturating_add(mapping.uleb128("LineStartDelta")?);
            let column = mapping.uleb128("ColumnStart")?;
            skip(&mut mapping, 2)?;
            branches.extend(possible.map(|possible| Branch {
                line,
                column,
                possible,
            }));
        }
    }
    Ok(Record {
        name_ref,
        hash,
        bytes,
        file,
        is_placeholder,
        branches,
    })
}

fn skip(mapping: &mut Cursor, count: u64) -> Result<(), Error> {
    (0..count).try_for_each(|_| mapping.uleb128("CoverageMapping").map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(hash: u8, mapping: &[u8]) -> Vec<u8> {
        let mut record = vec![0; 28];
        (record[0], record[8], record[12]) = (9, mapping.len() as u8, hash);
        record.extend(mapping);
        record
    }

    #[test]
    fn placeholders_and_constant_conditions_are_told() {
        let unused = record(0, &[1, 1, 0, 1, 0, 3, 12, 4, 2]);
        let body = [1, 3, 12, 4, 2];
        let never_true = [32, 0, 1, 2, 7, 0, 9];
        let used = record(5, &[&[1, 1, 0, 2][..], &body, &never_true].concat());
        let section = [&unused[..], &[0; 3], &used].concat();
        let [unused, used] = &records(&section).unwrap()[..] else {
            panic!("there are two records");
        };
        assert!(unused.is_placeholder && !used.is_placeholder);
        assert_eq!((used.bytes.clone(), used.file), (40..section.len(), (0, 1)));
        let branch = Branch {
            line: 5,
            column: 7,
            possible: [false, true],
        };
        assert_eq!((used.hash, &used.branches[..]), (5, &[branch][..]));
        for length in 41..section.len() {
            assert!(records(&section[..length]).is_err(), "{length} bytes");
        }
    }
}
