//! Splits `__llvm_covfun` into its records.
//!
//! A record is a name's hash (8 bytes), the mapping's size (4), the function's hash (8), the file
//! list's hash (8) and the mapping, padded to 8 bytes.

use std::ops::Range;

use zerocopy::little_endian::{U32, U64};

use crate::Error;
use crate::cursor::Cursor;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub name_ref: u64,
    pub hash: u64,
    /// The hash of its module's list of files.
    pub files: u64,
    /// Where its [`Regions`](super::Regions) lie in the section.
    pub regions: Range<usize>,
}

pub fn records(section: &[u8]) -> Result<Vec<Record>, Error> {
    let mut rest = Cursor(section);
    let mut records = Vec::new();
    while !rest.0.is_empty() {
        let name_ref = rest.value::<U64>("NameRef")?.get();
        let size = rest.value::<U32>("DataSize")?.get();
        let [hash, files] = rest.value::<[U64; 2]>("FuncHash")?.map(U64::get);
        let start = section.len() - rest.0.len();
        let end = start + rest.take("CoverageMapping", size.into(), 1)?.len();
        records.push(Record {
            name_ref,
            hash,
            files,
            regions: start..end,
        });
        rest = Cursor(section.get(end.next_multiple_of(8)..).unwrap_or_default());
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(hash: u8, size: u8) -> Vec<u8> {
        let mut record = vec![0; 28 + usize::from(size)];
        (record[0], record[8], record[12], record[20]) = (9, size, hash, 7);
        record
    }

    #[test]
    fn records_are_found_past_their_padding() {
        let section = [&record(0, 9)[..], &[0; 3], &record(5, 2)].concat();
        let expected = [(0, 28..37), (5, 68..70)].map(|(hash, regions)| Record {
            name_ref: 9,
            hash,
            files: 7,
            regions,
        });
        assert_eq!(records(&section).unwrap(), expected);
        for length in 41..section.len() {
            assert!(records(&section[..length]).is_err(), "{length} bytes");
        }
    }
}
