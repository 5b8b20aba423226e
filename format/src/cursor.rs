//! Takes fields off the front of untrusted bytes.

use zerocopy::FromBytes;

use crate::Error;

pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// Takes `count` items of `size` bytes.
    pub fn take(
        &mut self,
        field: &'static str,
        count: u64,
        size: usize,
    ) -> Result<&'a [u8], Error> {
        let needed = count.saturating_mul(size as u64);
        let left = self.0.len() as u64;
        if needed > left {
            return Err(Error::Truncated {
                field,
                needed,
                left,
            });
        }
        let (taken, rest) = self.0.split_at(needed as usize);
        self.0 = rest;
        Ok(taken)
    }

    pub fn value<T: FromBytes>(&mut self, field: &'static str) -> Result<T, Error> {
        let bytes = self.take(field, 1, size_of::<T>())?;
        T::read_from_bytes(bytes).map_err(|_| Error::invalid(field, "has the wrong size"))
    }

    pub fn uleb128(&mut self, field: &'static str) -> Result<u64, Error> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte: u8 = self.value(field)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::invalid(field, "a length does not fit in 63 bits"))
    }
}

/// The little-endian 64-bit words of `bytes`.
pub(crate) fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word))
}
