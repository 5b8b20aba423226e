//! Function names as LLVM's profiles hold them.

use md5::{Digest, Md5};

const SEPARATOR: u8 = 1;

/// What a record holds in place of its function's name: the low half of the name's MD5.
pub fn name_ref(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// One uncompressed chunk of a names section: its size, a compressed size of 0, and the names.
pub fn encode<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let joined = names.into_iter().collect::<Vec<_>>().join(&SEPARATOR);
    let mut chunk = Vec::with_capacity(joined.len() + 11);
    let mut size = joined.len();
    while size >= 0x80 {
        chunk.push(size as u8 | 0x80);
        size >>= 7;
    }
    chunk.extend([size as u8, 0]);
    chunk.extend(joined);
    chunk
}
