//! Answers to HSA's `get_info` calls, as the bytes to store.

use zerocopy::{Immutable, IntoBytes};

use crate::status::Error;

pub type Answer = Result<Vec<u8>, Error>;

pub const UNKNOWN: Answer = Err(Error::INVALID_ARGUMENT);

pub fn value<T: IntoBytes + Immutable>(value: T) -> Answer {
    Ok(value.as_bytes().to_vec())
}

/// Text in an array of `size` characters, which ends with at least one NUL.
pub fn text(text: &str, size: usize) -> Answer {
    let mut bytes: Vec<u8> = text.bytes().take(size - 1).collect();
    bytes.resize(size, 0);
    Ok(bytes)
}
