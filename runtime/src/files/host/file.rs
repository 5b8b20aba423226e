//! Adds a binary's counts to a host profile, beside LLVM's own writes and under the same lock.
//!
//! A file that starts with this binary's profile is updated in place. Any other gets the profile
//! at its end, which LLVM's tools sum. Nothing here allocates, so a signal handler may call it.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use memmap2::MmapMut;
use zerocopy::IntoBytes;

use super::llvm::{Llvm, Part};
use crate::os::sys;

const LOCK_POLL: Duration = Duration::from_millis(2);

/// Where every header gives the size of the build IDs, which come before the counters.
const IDS_SIZE: usize = 16;

pub fn add(path: &CStr, llvm: &Llvm, counts: &[u64], limit: Duration) -> io::Result<()> {
    let file = locked(path, limit)?;
    let size = file.metadata()?.len();
    match mapped(&file) {
        Some(mut old) if llvm.owns(&old) => add_in_place(&mut old, llvm, counts),
        _ => append(&file, size, llvm, counts).inspect_err(|_| drop(file.set_len(size))),
    }
}

/// The lock lasts until the process closes any descriptor of the file.
pub fn locked(path: &CStr, limit: Duration) -> io::Result<File> {
    let file = sys::open(path, libc::O_RDWR | libc::O_CREAT)?;
    lock(&file, limit).map(|()| file)
}

/// Whether the file holds something that LLVM would refuse to merge this binary's counts into.
pub fn is_anothers(path: &CStr, llvm: &Llvm) -> bool {
    let is_anothers = |file: File| {
        lock(&file, Duration::from_secs(1)).ok()?;
        mapped(&file).map(|old| !llvm.owns(&old))
    };
    sys::open(path, libc::O_RDWR).ok().and_then(is_anothers) == Some(true)
}

/// Value profiles vary in size, so they stay in memory for LLVM's own merge at exit.
fn add_in_place(old: &mut [u8], llvm: &Llvm, counts: &[u64]) -> io::Result<()> {
    let ids_size = |header: &[u8]| {
        let field = header.get(IDS_SIZE..).and_then(<[u8]>::first_chunk);
        field.map_or(0, |field| usize::from_le_bytes(*field))
    };
    let mut at = 0usize;
    llvm.serialise(|part| {
        let length = match part {
            Part::Bytes(header) if at == 0 => {
                (header.len().wrapping_add(ids_size(old))).wrapping_sub(ids_size(header))
            }
            Part::Bytes(bytes) => bytes.len(),
            Part::Zeros(length) => length,
            Part::Counters => {
                let sums = within(old, at, size_of_val(counts))?.as_chunks_mut().0;
                for (sum, count) in sums.iter_mut().zip(counts) {
                    *sum = u64::from_le_bytes(*sum).wrapping_add(*count).to_le_bytes();
                }
                size_of_val(counts)
            }
            Part::Bitmap(bits) => {
                let sums = within(old, at, bits.len())?;
                (sums.iter_mut().zip(bits)).for_each(|(sum, bits)| *sum |= bits);
                bits.len()
            }
        };
        at = at.wrapping_add(length);
        Ok(())
    })
}

fn within(file: &mut [u8], start: usize, length: usize) -> io::Result<&mut [u8]> {
    let part = file.get_mut(start..start.saturating_add(length));
    part.ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn append(file: &File, mut end: u64, llvm: &Llvm, counts: &[u64]) -> io::Result<()> {
    let mut put = |bytes: &[u8]| {
        let start = end;
        end += bytes.len() as u64;
        sys::check_file_size(end)?;
        file.write_all_at(bytes, start)
    };
    llvm.serialise(|part| match part {
        Part::Counters => put(counts.as_bytes()),
        Part::Bytes(bytes) | Part::Bitmap(bytes) => put(bytes),
        Part::Zeros(length) => (0..length).try_for_each(|_| put(&[0])),
    })?;
    llvm.clear_values();
    Ok(())
}

/// As LLVM does, it goes on without a lock on a file system that has none.
fn lock(file: &File, limit: Duration) -> io::Result<()> {
    let whole = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    let start = Instant::now();
    // SAFETY: the call only reads the structure.
    while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &whole) } != 0 {
        match io::Error::last_os_error().raw_os_error() {
            Some(libc::EAGAIN | libc::EACCES) if start.elapsed() >= limit => {
                return Err(io::ErrorKind::TimedOut.into());
            }
            Some(libc::EAGAIN | libc::EACCES) => std::thread::sleep(LOCK_POLL),
            _ => break,
        }
    }
    Ok(())
}

/// There is none of an empty file.
fn mapped(file: &File) -> Option<MmapMut> {
    // SAFETY: other writers wait for the file's lock.
    (unsafe { MmapMut::map_mut(file) }.ok()).filter(|bytes| !bytes.is_empty())
}
