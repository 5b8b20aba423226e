//! Reads LLVM's offload binaries, in which an OpenMP program keeps its code objects.
//!
//! Each is a header, an entry, strings and one image. A section holds several, with padding between.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U32, U64};

use crate::Error;
use crate::cursor::Cursor;

/// The section of a host binary that holds them.
pub const SECTION: &str = ".llvm.offloading";

pub const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    version: U32,
    size: U64,
    entry_offset: U64,
    _entry_size: U64,
}

#[derive(FromBytes)]
#[repr(C)]
struct Entry {
    _kinds_and_strings: [U64; 3],
    image_offset: U64,
    image_size: U64,
}

/// The images of all the offload binaries in `bytes`.
pub fn read(bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut images = Vec::new();
    let mut rest = Cursor(bytes);
    while let Some(start) = rest.0.windows(MAGIC.len()).position(|at| at == MAGIC) {
        rest.take("padding", start as u64, 1)?;
        let header: Header = Cursor(rest.0).value("offload binary header")?;
        if header.version != 1 {
            let problem = format!("offload binary format {} is not 1", header.version);
            return Err(Error::invalid("Version", problem));
        }
        let binary = rest.take("Size", header.size.get(), 1)?;
        let from = |field, offset: U64| {
            let mut cursor = Cursor(binary);
            cursor.take(field, offset.get(), 1).map(|_| cursor)
        };
        let entry: Entry = from("EntryOffset", header.entry_offset)?.value("Entry")?;
        let mut image = from("ImageOffset", entry.image_offset)?;
        images.push(image.take("ImageSize", entry.image_size.get(), 1)?);
    }
    Ok(images)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binary(version: u64, image: &[u8]) -> Vec<u8> {
        let (magic, size) = (u64::from(u32::from_le_bytes(MAGIC)), image.len() as u64);
        let words = [magic | version << 32, 72 + size, 32, 40, 0, 0, 0, 72, size];
        [words.map(u64::to_le_bytes).as_flattened(), image].concat()
    }

    #[test]
    fn several_are_read_from_one_section() {
        let section = [binary(1, &MAGIC), binary(1, b"code")].join(&[0; 4][..]);
        assert_eq!(read(&section).unwrap(), [&MAGIC, b"code"]);
    }

    #[test]
    fn one_that_is_cut_short_or_newer_is_refused() {
        let whole = binary(1, b"code");
        for length in MAGIC.len()..whole.len() {
            assert!(read(&whole[..length]).is_err(), "{length} bytes");
        }
        let error = read(&binary(2, b"code")).unwrap_err().to_string();
        assert_eq!(error, "Version: offload binary format 2 is not 1");
    }
}
