//! Pages from the operating system.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;

pub const PAGE: u64 = 4096;
/// Fills fresh device memory, so that a program which counts on zeros goes wrong.
pub const GARBAGE: u8 = 0xa5;
const GARBAGE_TILE: u64 = 4 << 20;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const PRIVATE: i32 = libc::MAP_PRIVATE | libc::MAP_NORESERVE;

/// A mapping, which ends when this is dropped.
pub struct Pages {
    start: u64,
    len: u64,
}

impl Pages {
    /// Addresses that nothing else will use, and that the host cannot touch.
    pub fn reserved(len: u64) -> io::Result<Self> {
        Self::anonymous(len, libc::PROT_NONE)
    }

    pub fn zeroed(len: u64) -> io::Result<Self> {
        Self::anonymous(len, READ_WRITE)
    }

    /// Pages full of [`GARBAGE`]. Many of them share one tile of it until they are written.
    pub fn garbage(len: u64) -> io::Result<Self> {
        let pages = Self::zeroed(len)?;
        if len <= 2 * GARBAGE_TILE {
            // SAFETY: the pages are ours alone, and writable.
            unsafe { ptr::write_bytes(pages.start as *mut u8, GARBAGE, len as usize) };
            return Ok(pages);
        }
        let tile = garbage_tile()?;
        for offset in (0..len).step_by(GARBAGE_TILE as usize) {
            let address = (pages.start + offset) as *mut _;
            let size = GARBAGE_TILE.min(len - offset) as usize;
            let flags = PRIVATE | libc::MAP_FIXED;
            // SAFETY: this replaces only a part of our own fresh mapping.
            let part = unsafe { libc::mmap(address, size, READ_WRITE, flags, tile.as_raw_fd(), 0) };
            if part == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(pages)
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    fn anonymous(len: u64, protection: i32) -> io::Result<Self> {
        let flags = PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a mapping at an address of the kernel's choice disturbs nothing.
        match unsafe { libc::mmap(ptr::null_mut(), len as usize, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                start: start as u64,
                len,
            }),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and all who use it keep this value alive.
        unsafe { libc::munmap(self.start as *mut _, self.len as usize) };
    }
}

/// The whole pages that hold some bytes.
pub fn around(start: u64, len: u64) -> Option<Range<u64>> {
    Some(start / PAGE * PAGE..start.checked_add(len)?.checked_next_multiple_of(PAGE)?)
}

/// Tells the program's mapping of a page from a later one at the same address, by a lock that ends with it.
pub struct Mark {
    page: u64,
    /// Past the limit on locked memory, only an unmapped page shows.
    is_locked: bool,
}

impl Mark {
    pub fn new(page: u64) -> Self {
        // SAFETY: a lock changes no byte.
        let is_locked = unsafe { libc::mlock(page as *const _, PAGE as usize) } == 0;
        Self { page, is_locked }
    }

    pub fn remains(&self) -> bool {
        let flags = libc::MS_ASYNC | libc::MS_INVALIDATE;
        // SAFETY: on Linux this call only checks the range, and refuses a locked page.
        match unsafe { libc::msync(self.page as *mut _, PAGE as usize, flags) } {
            0 => !self.is_locked,
            _ => io::Error::last_os_error().raw_os_error() == Some(libc::EBUSY),
        }
    }
}

/// Whether the process has every page of `range`, which starts at one.
pub fn are_mapped(range: &Range<u64>) -> bool {
    let len = (range.end - range.start) as usize;
    // SAFETY: on Linux this call only checks the range.
    unsafe { libc::msync(range.start as *mut _, len, libc::MS_ASYNC) == 0 }
}

fn garbage_tile() -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let mut tile = unsafe {
        match libc::memfd_create(c"gpupgo-sim".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    tile.write_all(&vec![GARBAGE; GARBAGE_TILE as usize])?;
    Ok(tile)
}
