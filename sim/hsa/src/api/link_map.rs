//! The program and the shared libraries that are loaded now.

use std::ffi::{CStr, CString, c_int, c_void};
use std::slice;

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
