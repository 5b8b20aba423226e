//! The program and the shared libraries that are loaded now.

use std::ffi::{CStr, CString, c_int, c_void};
use std::{fs, slice};

pub struct LinkedObject {
    /// Empty for the program itself.
    pub path: CString,
    base: u64,
    segments: Vec<libc::Elf64_Phdr>,
}

impl LinkedObject {
    /// Where in the object's file the byte at `address` came from.
    pub fn file_offset(&self, address: u64) -> Option<u64> {
        self.segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD)
            .find_map(|segment| {
                let offset = address.checked_sub(self.base + segment.p_vaddr)?;
                (offset < segment.p_filesz).then_some(segment.p_offset + offset)
            })
    }
}

/// The major and minor version of the HIP that is loaded, if its file's name gives them.
pub fn hip_release() -> Option<[u32; 2]> {
    linked_objects().iter().find_map(|object| {
        let path = object
            .path
            .to_str()
            .ok()
            .filter(|path| path.contains("libamdhip64"))?;
        let file = fs::canonicalize(path).ok()?;
        let version = file
            .file_name()?
            .to_str()?
            .strip_prefix("libamdhip64.so.")?;
        let mut numbers = version.split('.').map(str::parse);
        Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
    })
}

pub fn linked_objects() -> Vec<LinkedObject> {
    extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the dynamic loader describes one object, and `list` is the vector below.
        unsafe {
            let info = &*info;
            (*list.cast::<Vec<LinkedObject>>()).push(LinkedObject {
                path: CStr::from_ptr(info.dlpi_name).to_owned(),
                base: info.dlpi_addr,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec(),
            });
        }
        0
    }

    let mut list = Vec::new();
    // SAFETY: `collect` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut list).cast()) };
    list
}
