//! Function names as LLVM's profiles hold them.

use std::collections::BTreeMap;
use std::sync::Arc;

use md5::{Digest, Md5};

use crate::Error;
use crate::cursor::Cursor;

/// The record that says that the device libraries' branches were left out of an IR profile.
pub const UNCOUNTED_LIBRARY: &str = "__gpupgo_uncounted_library";

pub(crate) const SEPARATOR: u8 = 1;

/// What a record holds in place of its function's name: the low half of the name's MD5.
pub fn name_ref(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// One uncompressed chunk of a names section: its size, a compressed size of 0, and the names.
pub fn encode<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let joined = names.into_iter().collect::<Vec<_>>().join(&SEPARATOR);
    let mut chunk = Vec::with_capacity(joined.len() + 11);
    push_uleb128(&mut chunk, joined.len() as u64);
    chunk.push(0);
    chunk.extend(joined);
    chunk
}

pub(crate) fn push_uleb128(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// Names by their [`name_ref`].
pub(crate) type Names = BTreeMap<u64, Arc<[u8]>>;

/// Reads a whole names section, which came from `field`: chunks, with zeros allowed between them.
pub(crate) fn decode(section: &[u8], field: &'static str) -> Result<Names, Error> {
    let mut cursor = Cursor(section);
    let mut names = Vec::new();
    while !cursor.0.is_empty() {
        let size = cursor.uleb128(field)?;
        if size == 0 {
            continue;
        }
        if cursor.uleb128(field)? != 0 {
            return Err(Error::invalid(field, "compressed names are not supported"));
        }
        for name in cursor.take(field, size, 1)?.split(|&b| b == SEPARATOR) {
            if name.is_empty() {
                return Err(Error::invalid(field, "a name is empty"));
            }
            names.push((name_ref(name), Arc::from(name)));
        }
    }
    Ok(names.into_iter().collect())
}
