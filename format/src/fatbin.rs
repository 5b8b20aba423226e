//! Reads NVIDIA's fat binaries, which hold a cubin or PTX for each processor.
//!
//! NVIDIA does not publish the layout. This is what `fatbinary` writes: a header, then entries of a
//! header and a payload each. A binary's section holds one fat binary for each linked file.

use std::borrow::Cow;
use std::io::Read;

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use crate::cursor::Cursor;
use crate::{Error, UNPACKED_LIMIT};

/// The section of a host binary that holds its fat binaries.
pub const SECTION: &str = ".nv_fatbin";

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

/// How much of a fat binary [`size`] needs.
pub const HEADER_SIZE: usize = size_of::<Header>();

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;

/// LZ4 cannot shrink anything by more than this.
const LZ4_RATIO: u64 = 255;

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    _version: U16,
    header_size: U16,
    entries_size: U64,
}

#[derive(FromBytes)]
#[repr(C)]
struct EntryHeader {
    kind: U16,
    _version: U16,
    header_size: U32,
    padded_size: U64,
    packed_size: U32,
    _about_the_code: [U32; 5],
    flags: U64,
    _reserved: U64,
    plain_size: U64,
}

/// A cubin or PTX, as it is stored.
pub struct Entry<'a> {
    header: EntryHeader,
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn is_compressed(&self) -> bool {
        self.header.flags.get() & (FLAG_LZ4 | FLAG_ZSTD) != 0
    }

    /// An ELF file, or text.
    pub fn code(&self) -> Result<Cow<'a, [u8]>, Error> {
        if !self.is_compressed() {
            return Ok(self.payload.into());
        }
        let packed_size = u64::from(self.header.packed_size);
        let packed = Cursor(self.payload).take("compressed size", packed_size, 1)?;
        let size = self.header.plain_size.get();
        Error::check_limit("uncompressed size", size, UNPACKED_LIMIT)?;
        let plain = if self.header.flags.get() & FLAG_LZ4 == 0 {
            unzstd(packed, size)
        } else {
            lz4_flex::block::decompress(packed, size.min(packed_size * LZ4_RATIO) as usize).ok()
        };
        let whole = plain.filter(|plain| plain.len() as u64 == size);
        whole.map(Cow::Owned).ok_or_else(|| {
            Error::invalid(
                "compressed code",
                format!("does not unpack to {size} bytes"),
            )
        })
    }
}

fn unzstd(packed: &[u8], size: u64) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
    let mut plain = Vec::new();
    let limit = size.saturating_add(1);
    decoder.take(limit).read_to_end(&mut plain).ok()?;
    Some(plain)
}

/// The size of the fat binary that `start` begins, if it begins one.
pub fn size(start: &[u8]) -> Option<u64> {
    let (header, _) = Header::read_from_prefix(start).ok()?;
    let size = (header.entries_size.get()).checked_add(header.header_size.into());
    size.filter(|_| header.magic == MAGIC)
}

/// The cubins and PTX of all the fat binaries in `bytes`.
pub fn read(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut entries = Vec::new();
    let mut rest = Cursor(bytes);
    while let Some(start) = rest.0.windows(MAGIC.len()).position(|at| at == MAGIC) {
        rest.take("padding", start as u64, 1)?;
        let header: Header = rest.value("fat binary header")?;
        skip_rest_of::<Header>(&mut rest, header.header_size.into())?;
        let mut body = Cursor(rest.take("fat binary size", header.entries_size.get(), 1)?);
        while !body.0.is_empty() {
            let header: EntryHeader = body.value("entry header")?;
            skip_rest_of::<EntryHeader>(&mut body, header.header_size.into())?;
            let payload = body.take("entry size", header.padded_size.get(), 1)?;
            if [KIND_PTX, KIND_CUBIN].contains(&header.kind.get()) {
                entries.push(Entry { header, payload });
            }
        }
    }
    Ok(entries)
}

fn skip_rest_of<T>(cursor: &mut Cursor, header_size: u64) -> Result<(), Error> {
    let extra = header_size.checked_sub(size_of::<T>() as u64);
    let extra = extra.ok_or(Error::invalid("header size", "is less than its fields"))?;
    cursor.take("header size", extra, 1).map(drop)
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    const CODE: &[u8] = b"a kernel, a kernel, a kernel....";

    fn fat_binary(flags: u64, payload: &[u8]) -> Vec<u8> {
        let padded = payload.len().next_multiple_of(8) as u64;
        let header = [
            u64::from(u32::from_le_bytes(MAGIC)) | 1 << 32 | 16 << 48,
            64 + padded,
        ];
        let (kind, packed) = (u64::from(KIND_CUBIN) | 64 << 32, payload.len() as u64);
        let entry = [kind, padded, packed, 0, 0, flags, 0, CODE.len() as u64];
        let words = header.iter().chain(&entry);
        let mut bytes: Vec<u8> = words.flat_map(|word| word.to_le_bytes()).collect();
        bytes.extend(payload);
        bytes.resize(80 + padded as usize, 0);
        bytes
    }

    fn every_kind() -> [Vec<u8>; 3] {
        [
            fat_binary(0, CODE),
            fat_binary(FLAG_LZ4, &lz4_flex::block::compress(CODE)),
            fat_binary(FLAG_ZSTD, &compress_to_vec(CODE, CompressionLevel::Fastest)),
        ]
    }

    #[test]
    fn every_kind_of_entry_is_read_from_one_section() {
        let section = every_kind().join(&[0; 8][..]);
        let entries = read(&section).unwrap();
        let code: Vec<_> = entries.iter().map(|entry| entry.code().unwrap()).collect();
        assert_eq!(code, [CODE; 3]);
    }

    #[test]
    fn a_fat_binary_that_is_cut_short_is_refused() {
        for bytes in every_kind() {
            assert_eq!(size(&bytes[..HEADER_SIZE]), Some(bytes.len() as u64));
            for length in MAGIC.len()..bytes.len() {
                assert!(read(&bytes[..length]).is_err(), "{length} bytes");
            }
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn damage_is_refused_or_yields_code_of_a_likely_size(
            kind in 0..3usize,
            changes: [(proptest::sample::Index, u8); 2],
        ) {
            let mut bytes = every_kind()[kind].clone();
            changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            for code in read(&bytes).into_iter().flatten().filter_map(|e| e.code().ok()) {
                assert!(code.len() <= bytes.len() * LZ4_RATIO as usize);
            }
        }
    }

    #[test]
    fn damaged_code_is_refused() {
        for flags in [FLAG_LZ4, FLAG_ZSTD] {
            assert!(read(&fat_binary(flags, CODE)).unwrap()[0].code().is_err());
        }
    }
}
