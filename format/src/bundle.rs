//! Reads clang's offload bundles, which hold one code object for each target.
//!
//! A plain bundle is its magic, a 64-bit count, and for each entry a 64-bit offset, size and ID
//! length, then the ID. A compressed bundle is a header, then a plain bundle in zlib or zstd. A
//! binary's `.hip_fatbin` section holds one bundle for each linked file, with padding between.

use std::io::Read;

use zerocopy::little_endian::{U16, U32, U64};

use crate::cursor::Cursor;
use crate::{Error, UNPACKED_LIMIT};

/// The section of a host binary that holds its bundles.
pub const SECTION: &str = ".hip_fatbin";

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

/// The code for one target. The host's entry is there too, and empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx942:xnack-`.
    pub id: String,
    pub code: Vec<u8>,
}

/// Whether `bytes` start with a bundle.
pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN_MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// The entries of all the bundles in `bytes`.
pub fn read(mut bytes: &[u8]) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    while let Some(start) = (0..bytes.len()).find(|&at| is_bundle(&bytes[at..])) {
        let bundle = &bytes[start..];
        let size = if bundle.starts_with(PLAIN_MAGIC) {
            read_plain(bundle, &mut entries)?
        } else {
            let (plain, size) = decompress(bundle)?;
            read_plain(&plain, &mut entries)?;
            size
        };
        bytes = &bundle[size..];
    }
    Ok(entries)
}

/// Returns the bundle's size.
fn read_plain(bundle: &[u8], entries: &mut Vec<Entry>) -> Result<usize, Error> {
    let fields = bundle.strip_prefix(PLAIN_MAGIC);
    let mut header = Cursor(fields.ok_or(Error::invalid("Magic", "not an offload bundle"))?);
    let (mut end, mut total) = (0, 0);
    for _ in 0..header.value::<U64>("Number Of Bundle Entries")?.get() {
        let [offset, size, id_length] = header.value::<[U64; 3]>("Bundle Entry")?.map(U64::get);
        let id = header.take("Bundle Entry ID", id_length, 1)?;
        let mut body = Cursor(bundle);
        body.take("Code Object Offset", offset, 1)?;
        let code = body.take("Code Object Size", size, 1)?;
        end = end.max(bundle.len() - body.0.len());
        // Otherwise a small file could fill the memory with copies of itself.
        total += code.len();
        if total > end {
            return Err(Error::invalid("Code Object Offset", "entries overlap"));
        }
        entries.push(Entry {
            id: String::from_utf8_lossy(id).into_owned(),
            code: code.to_vec(),
        });
    }
    Ok(end.max(bundle.len() - header.0.len()))
}

/// Returns the plain bundle, and the size of the compressed one.
fn decompress(bundle: &[u8]) -> Result<(Vec<u8>, usize), Error> {
    let mut header = Cursor(&bundle[COMPRESSED_MAGIC.len()..]);
    let [version, method] = header.value::<[U16; 2]>("Version")?.map(U16::get);
    let [total_size, plain_size] = match version {
        2 => header.value::<[U32; 2]>("Total File Size")?.map(u64::from),
        3 => header.value::<[U64; 2]>("Total File Size")?.map(u64::from),
        _ => {
            return Err(Error::invalid(
                "Version",
                format!("{version} is not 2 or 3"),
            ));
        }
    };
    Error::check_limit("Uncompressed Size", plain_size, UNPACKED_LIMIT)?;
    header.take("Hash", 8, 1)?;
    let whole = Cursor(bundle).take("Total File Size", total_size, 1)?;
    let packed = whole
        .get(bundle.len() - header.0.len()..)
        .ok_or(Error::invalid(
            "Total File Size",
            "is less than the header's",
        ))?;

    let damaged = |cause: String| Error::invalid("Compressed Data", cause);
    let decoder: Box<dyn Read> = match method {
        0 => Box::new(flate2::read::ZlibDecoder::new(packed)),
        1 => Box::new(
            ruzstd::decoding::StreamingDecoder::new(packed).map_err(|e| damaged(e.to_string()))?,
        ),
        _ => {
            return Err(Error::invalid(
                "Method",
                format!("{method} is not zlib or zstd"),
            ));
        }
    };
    let mut plain = Vec::new();
    decoder
        .take(plain_size.saturating_add(1))
        .read_to_end(&mut plain)
        .map_err(|cause| damaged(cause.to_string()))?;
    if plain.len() as u64 != plain_size {
        return Err(damaged(format!("does not unpack to {plain_size} bytes")));
    }
    Ok((plain, whole.len()))
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn entry(id: &str, code: &[u8]) -> Entry {
        Entry {
            id: id.to_owned(),
            code: code.to_vec(),
        }
    }

    fn plain(entries: &[Entry]) -> Vec<u8> {
        let mut bundle = [PLAIN_MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
        let mut offset = bundle.len() + entries.iter().map(|e| 24 + e.id.len()).sum::<usize>();
        for Entry { id, code } in entries {
            bundle.extend(
                [offset, code.len(), id.len()]
                    .map(|n| (n as u64).to_le_bytes())
                    .concat(),
            );
            bundle.extend(id.bytes());
            offset += code.len();
        }
        bundle.extend(entries.iter().flat_map(|entry| &entry.code));
        bundle
    }

    fn compressed(version: u8, method: u8, plain: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        if method == 0 {
            let mut encoder = flate2::read::ZlibEncoder::new(plain, Default::default());
            encoder.read_to_end(&mut packed).unwrap();
        } else {
            packed = compress_to_vec(plain, CompressionLevel::Fastest);
        }
        let width = if version == 2 { 4 } else { 8 };
        let size = |size: usize| (size as u64).to_le_bytes()[..width].to_vec();
        let sizes = [size(16 + 2 * width + packed.len()), size(plain.len())].concat();
        [
            COMPRESSED_MAGIC,
            &[version, 0, method, 0],
            &sizes,
            &[0; 8],
            &packed,
        ]
        .concat()
    }

    #[test]
    fn every_kind_of_bundle_is_read_from_one_section() {
        // A magic inside a code object is no bundle.
        let entries = [
            entry("host", b""),
            entry("gfx942", b"code CCOB"),
            entry("gfx1100", b"more"),
        ];
        let bundle = plain(&entries);
        let kinds = [
            compressed(2, 0, &bundle),
            compressed(3, 1, &bundle),
            bundle.clone(),
            bundle,
        ];
        assert_eq!(
            read(&kinds.join(&[0; 5][..])).unwrap(),
            [&entries[..]; 4].concat()
        );
    }

    #[test]
    fn a_bundle_that_is_cut_short_is_refused() {
        let bundle = plain(&[entry("gfx942", b"code")]);
        for bundle in [compressed(2, 1, &bundle), compressed(3, 0, &bundle), bundle] {
            for length in PLAIN_MAGIC.len()..bundle.len() {
                assert!(read(&bundle[..length]).is_err(), "{length} bytes");
            }
        }
    }

    #[test]
    fn absurd_sizes_are_named() {
        let mut huge = compressed(3, 1, &plain(&[]));
        huge[16..24].fill(0xff);
        let error = read(&huge).unwrap_err().to_string();
        assert!(error.starts_with("Uncompressed Size: 1844"), "{error}");

        let mut twice = plain(&[entry("a", &[1; 200]), entry("b", &[2; 200])]);
        twice.copy_within(32..40, 57);
        let error = read(&twice).unwrap_err().to_string();
        assert_eq!(error, "Code Object Offset: entries overlap");
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn damage_is_refused_or_yields_no_more_than_was_stored(
            kind in 0..3usize,
            changes: [(proptest::sample::Index, u8); 2],
        ) {
            let whole = plain(&[entry("host", b""), entry("gfx942", b"code, code, code")]);
            let kinds = [compressed(2, 0, &whole), compressed(3, 1, &whole), whole.clone()];
            let mut bytes = kinds[kind].clone();
            changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            let size: usize = read(&bytes).into_iter().flatten().map(|e| e.code.len()).sum();
            assert!(size <= whole.len());
        }
    }

    #[test]
    fn an_unknown_version_is_named() {
        let error = read(&compressed(4, 1, &plain(&[]))).unwrap_err();
        assert_eq!(error.to_string(), "Version: 4 is not 2 or 3");
    }
}
