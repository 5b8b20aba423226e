//! Code object readers: a file's bytes, and a URI that says where they came from.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io, process, slice};

use super::arguments::{Out, require};
use super::lifetime::system;
use super::link_map::linked_objects;
use crate::loader::handle;
use crate::lock::Mutex;
use crate::status::{Error, Status};

static READERS: Mutex<BTreeMap<u64, Arc<Reader>>> = Mutex::new(BTreeMap::new());

enum Bytes {
    /// The program's own. ROCr makes no copy, so neither do we.
    Lent {
        address: u64,
        len: usize,
    },
    Read(Vec<u8>),
}

pub struct Reader {
    bytes: Bytes,
    pub uri: String,
}

impl Reader {
    pub fn find(handle: u64) -> Result<Arc<Self>, Error> {
        READERS
            .lock()
            .get(&handle)
            .cloned()
            .ok_or(Error::INVALID_READER)
    }

    pub fn bytes(&self) -> &[u8] {
        match self.bytes {
            // SAFETY: the program keeps its buffer until it destroys the reader.
            Bytes::Lent { address, len } => unsafe {
                slice::from_raw_parts(address as *const u8, len)
            },
            Bytes::Read(ref bytes) => bytes,
        }
    }

    fn publish(self) -> u64 {
        let reader = Arc::new(self);
        READERS.lock().insert(handle(&reader), Arc::clone(&reader));
        handle(&reader)
    }
}

pub unsafe extern "C" fn from_memory(address: u64, len: usize, out: Out<u64>) -> Status {
    system()?;
    require(address != 0 && len != 0)?;
    let uri = match file_behind(address) {
        Some((path, offset)) => format!("{}#offset={offset}&size={len}", file_uri(&path)),
        None => format!("memory://{}#offset={address:#x}&size={len}", process::id()),
    };
    out.set_with(|| {
        Ok(Reader {
            bytes: Bytes::Lent { address, len },
            uri,
        }
        .publish())
    })
}

pub extern "C" fn from_file(descriptor: c_int, out: Out<u64>) -> Status {
    system()?;
    out.set_with(|| {
        read(descriptor, None)
            .map(Reader::publish)
            .or(Err(Error::INVALID_FILE))
    })
}

pub extern "C" fn from_part_of_file(
    descriptor: c_int,
    offset: u64,
    len: u64,
    out: Out<u64>,
) -> Status {
    system()?;
    let part = Some((offset, len));
    out.set_with(|| {
        read(descriptor, part)
            .map(Reader::publish)
            .or(Err(Error::INVALID_FILE))
    })
}

pub extern "C" fn destroy(reader: u64) -> Status {
    system()?;
    READERS
        .lock()
        .remove(&reader)
        .map(drop)
        .ok_or(Error::INVALID_READER)
}

fn read(descriptor: c_int, part: Option<(u64, u64)>) -> io::Result<Reader> {
    let mut uri = file_uri(&fs::read_link(format!("/proc/self/fd/{descriptor}"))?);
    // SAFETY: the descriptor is open, as it has a link, and the caller keeps it so for this call.
    let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
    let size = file.metadata()?.len();
    let (offset, len) = part.unwrap_or((0, size));
    if offset.saturating_add(len) > size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    if len != size {
        uri += &format!("#offset={offset}&size={len}");
    }
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(Reader {
        bytes: Bytes::Read(bytes),
        uri,
    })
}

/// The program or library that holds `address`, and the offset in its file.
fn file_behind(address: u64) -> Option<(PathBuf, u64)> {
    linked_objects().iter().find_map(|object| {
        let offset = object.file_offset(address)?;
        let path = match object.path.as_bytes() {
            [] => env::current_exe().ok()?,
            path => OsStr::from_bytes(path).into(),
        };
        Some((path, offset))
    })
}

fn file_uri(path: &Path) -> String {
    let escape = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    format!(
        "file://{}",
        path.as_os_str()
            .as_bytes()
            .iter()
            .map(escape)
            .collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_escapes_its_path() {
        assert_eq!(
            file_uri(Path::new("/a b/é#.co")),
            "file:///a%20b/%C3%A9%23.co"
        );
    }

    #[test]
    fn constant_data_is_traced_to_its_place_in_the_program() {
        static DATA: [u8; 8] = *b"a marker";
        let (path, offset) = file_behind(DATA.as_ptr() as u64).unwrap();
        assert_eq!(fs::read(path).unwrap()[offset as usize..][..8], DATA);
    }
}
