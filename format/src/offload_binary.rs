//! Reads LLVM's offload binaries, in which OpenMP and the new offload driver keep GPU code.
//!
//! Each is a header, entries, strings and an image for each entry. A section holds several, with padding between.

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
    /// In format 1 this is the size of the only entry.
    entry_count: U64,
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
        let mut fields = Cursor(rest.0);
        let header: Header = fields.value("offload binary header")?;
        let count = match header.version.get() {
            1 => 1,
            2 => header.entry_count.get(),
            3 => {
                let inflated_size: U64 = fields.value("InflatedSize")?;
                if inflated_size != 0 {
                    let problem =
                        "the offload binary is compressed; build without --offload-compress";
                    return Err(Error::invalid("InflatedSize", problem));
                }
                header.entry_count.get()
            }
            found => {
                let problem = format!("offload binary format {found} is not 1, 2 or 3");
                return Err(Error::invalid("Version", problem));
            }
        };
        if count == 0 {
            return Err(Error::invalid("EntriesCount", "is 0"));
        }
        let binary = rest.take("Size", header.size.get(), 1)?;
        let from = |field, offset: U64| {
            let mut cursor = Cursor(binary);
            cursor.take(field, offset.get(), 1).map(|_| cursor)
        };
        let mut entries = from("EntryOffset", header.entry_offset)?;
        for _ in 0..count {
            let entry: Entry = entries.value("Entry")?;
            let mut image = from("ImageOffset", entry.image_offset)?;
            images.push(image.take("ImageSize", entry.image_size.get(), 1)?);
        }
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
    fn format_2_has_several_entries() {
        let header = [u64::from(u32::from_le_bytes(MAGIC)) | 2 << 32, 115, 32, 2];
        let words = [&header[..], &[0, 0, 0, 112, 1], &[0, 0, 0, 113, 2]].concat();
        let words = words.into_iter().flat_map(u64::to_le_bytes);
        let binary = Vec::from_iter(words.chain(*b"abc"));
        assert_eq!(read(&binary).unwrap(), [&b"a"[..], b"bc"]);
    }

    #[test]
    fn format_3_is_read_unless_it_is_compressed() {
        let [plain, compressed] = [0, 500].map(|inflated_size| {
            let start = u64::from(u32::from_le_bytes(MAGIC)) | 3 << 32;
            let words = [start, 82, 40, 1, inflated_size, 0, 0, 0, 80, 2];
            [words.map(u64::to_le_bytes).as_flattened(), b"ab"].concat()
        });
        assert_eq!(read(&plain).unwrap(), [b"ab"]);
        assert!(
            read(&compressed)
                .unwrap_err()
                .to_string()
                .contains("is compressed")
        );
    }

    #[test]
    fn one_that_is_cut_short_or_newer_is_refused() {
        let whole = binary(1, b"code");
        for length in MAGIC.len()..whole.len() {
            assert!(read(&whole[..length]).is_err(), "{length} bytes");
        }
        let error = read(&binary(4, b"code")).unwrap_err().to_string();
        assert_eq!(error, "Version: offload binary format 4 is not 1, 2 or 3");
    }
}
