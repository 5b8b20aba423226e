//! Reads the names of files from `__llvm_covmap`, and of functions from `__llvm_prf_names`.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zerocopy::little_endian::U32;

use crate::cursor::Cursor;
use crate::names::{SEPARATOR, name_ref};
use crate::{Error, UNPACKED_LIMIT};

/// Each module's files, by the hash that its records hold. The first of a list is the directory
/// that the module was compiled in, to which the others are joined.
pub fn file_lists(section: &[u8]) -> Result<HashMap<u64, Vec<PathBuf>>, Error> {
    let (mut rest, mut lists) = (Cursor(section), HashMap::new());
    while !rest.0.is_empty() {
        let header: [U32; 4] = rest.value("coverage header")?;
        let list = rest.take("FilenamesSize", header[1].into(), 1)?;
        lists.insert(name_ref(list), file_list(list)?);
        let end = section.len() - rest.0.len();
        rest = Cursor(section.get(end.next_multiple_of(8)..).unwrap_or_default());
    }
    Ok(lists)
}

/// One module's files, from what follows its header.
pub fn file_list(list: &[u8]) -> Result<Vec<PathBuf>, Error> {
    let mut list = Cursor(list);
    let count = list.uleb128("NumFilenames")?;
    let names = unpack(&mut list)?;
    let (mut names, mut paths) = (Cursor(&names), Vec::<PathBuf>::new());
    for _ in 0..count {
        let length = names.uleb128("Filenames")?;
        let name = OsStr::from_bytes(names.take("Filenames", length, 1)?);
        paths.push(paths.first().map_or(Path::new(""), |it| it).join(name));
    }
    Ok(paths)
}

/// The names by their hash. Unlike a table's, the host's may be compressed.
pub fn function_names(section: &[u8]) -> Result<HashMap<u64, Vec<u8>>, Error> {
    let (mut rest, mut names) = (Cursor(section), HashMap::new());
    while let Some(start) = rest.0.iter().position(|&byte| byte != 0) {
        rest = Cursor(&rest.0[start..]);
        let chunk = unpack(&mut rest)?;
        let own = chunk.split(|&byte| byte == SEPARATOR);
        names.extend(own.map(|name| (name_ref(name), name.to_vec())));
    }
    Ok(names)
}

/// A size, a compressed size or 0, and the bytes.
pub(super) fn unpack(packed: &mut Cursor) -> Result<Vec<u8>, Error> {
    let plain_size = packed.uleb128("UncompressedLen")?;
    Error::check_limit("UncompressedLen", plain_size, UNPACKED_LIMIT)?;
    let mut plain = Vec::new();
    match packed.uleb128("CompressedLen")? {
        0 => plain.extend(packed.take("UncompressedLen", plain_size, 1)?),
        size => {
            let decoder = flate2::read::ZlibDecoder::new(packed.take("CompressedLen", size, 1)?);
            (decoder.take(plain_size).read_to_end(&mut plain))
                .map_err(|cause| Error::invalid("Filenames", cause.to_string()))?;
        }
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_joined_to_their_directory() {
        let list = b"\x03\x0d\0\x02/d\x04k.cu\x04/a.h";
        let header = [0, list.len() as u32, 0, 6].map(u32::to_le_bytes).concat();
        let section = [&header[..], list].concat();
        let expected = ["/d", "/d/k.cu", "/a.h"].map(PathBuf::from);
        assert_eq!(file_lists(&section).unwrap()[&name_ref(list)], expected);
        for length in 1..section.len() {
            assert!(file_lists(&section[..length]).is_err(), "{length} bytes");
        }
    }

    #[test]
    fn names_are_read_from_every_chunk() {
        let names = function_names(b"\x03\0f\x01g\0\0\x01\0h\0").unwrap();
        assert_eq!(names.len(), 3);
        for name in [b"f", b"g", b"h"] {
            assert_eq!(names[&name_ref(name)], name);
        }
    }
}
