//! A table in a module that the program has loaded by itself.

use std::ffi::{c_char, c_int, c_void};
use std::io;

use gpupgo_format::module::Memory;

pub type ReadFn = unsafe extern "C" fn(*mut c_void, u64, *mut c_void, usize) -> c_int;

/// The arguments of `gpupgo_add_table`.
#[repr(C)]
pub struct OwnTable {
    pub target: *const c_char,
    pub address: u64,
    pub read: Option<ReadFn>,
    pub context: *mut c_void,
}

impl Memory for OwnTable {
    fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read = (self.read).ok_or_else(|| io::Error::other("the read function is null"))?;
        let (to, size) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the program gave this function and context for the length of its call.
        match unsafe { read(self.context, address, to, size) } {
            0 => Ok(()),
            status => Err(io::Error::other(format!(
                "the read function returned {status}"
            ))),
        }
    }
}
