//! Clang's coverage mapping, and the [`identity`] that the plugin gives each function in it.
//!
//! A module's part of `__llvm_covmap` is a header, then a list of names that starts with the
//! directory that the others are relative to. Each of its [`records`] in `__llvm_covfun` holds a
//! hash of the list, and one function's [`Regions`].

mod counters;
pub mod identity;
mod records;
mod regions;
mod strings;
mod text;
mod tokens;
pub mod unit;

use std::ops::Range;

use zerocopy::IntoBytes;
use zerocopy::little_endian::U32;

pub use self::counters::{Counter, Expressions};
pub use self::records::{Record, records};
pub use self::regions::{Condition, Kind, Region, Regions, extent};
pub use self::strings::{file_list, file_lists, function_names};
pub use self::text::{Position, Span, Text};
pub use self::tokens::{Token, Tokens};
use crate::Error;
use crate::cursor::Cursor;
use crate::names::{name_ref, push_uleb128};

/// Where a function's record holds the hash of its file names.
const FILES_HASH: Range<usize> = 20..28;

/// The contents of the two sections, for any number of modules.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub files: Vec<u8>,
    pub functions: Vec<u8>,
}

impl Mapping {
    /// Adds one module, and gives it `directory` unless it has one.
    pub fn add(
        &mut self,
        files: &[u8],
        functions: &[&[u8]],
        directory: &[u8],
    ) -> Result<(), Error> {
        let mut files = Cursor(files);
        let mut header: [U32; 4] = files.value("coverage header")?;
        let list = files.take("FilenamesSize", header[1].into(), 1)?;
        let list = with_directory(list, directory)?;
        header[1] = (list.len() as u32).into();
        push_padded(&mut self.files, &[header.as_bytes(), &list].concat());
        for &record in functions {
            Cursor(record).take("function record", FILES_HASH.end as u64, 1)?;
            let mut record = record.to_vec();
            record[FILES_HASH].copy_from_slice(&name_ref(&list).to_le_bytes());
            let size = u32::from_le_bytes([record[8], record[9], record[10], record[11]]);
            // The variable may have been padded, and a reader would take that for a record.
            record.truncate(FILES_HASH.end + size as usize);
            push_padded(&mut self.functions, &record);
        }
        Ok(())
    }
}

/// Appends a module's list, or a function's record, to its section.
fn push_padded(section: &mut Vec<u8>, bytes: &[u8]) {
    section.extend(bytes);
    section.resize(section.len().next_multiple_of(8), 0);
}

fn with_directory(list: &[u8], directory: &[u8]) -> Result<Vec<u8>, Error> {
    let mut list = Cursor(list);
    let count = list.uleb128("NumFilenames")?;
    let mut names = strings::unpack(&mut list)?;
    if let [0, others @ ..] = &names[..] {
        let mut first = Vec::new();
        push_uleb128(&mut first, directory.len() as u64);
        names = [&first, directory, others].concat();
    }
    let mut encoded = Vec::new();
    for number in [count, names.len() as u64, 0] {
        push_uleb128(&mut encoded, number);
    }
    encoded.extend(names);
    Ok(encoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_directory_is_filled_in() {
        let filled = b"\x02\x08\0\x02/d\x04k.cu";
        let compressed = b"\x02\x06\x0ex\xdac`\xc9\xd6K.\x05\0\x03\x8b\x01v";
        assert_eq!(with_directory(compressed, b"/d").unwrap(), filled);
        assert_eq!(with_directory(filled, b"/other").unwrap(), filled);
        for length in 0..compressed.len() {
            assert!(with_directory(&compressed[..length], b"/d").is_err());
        }
    }
}
