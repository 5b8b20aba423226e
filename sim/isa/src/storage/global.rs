//! Global memory: the caller's allocations, and the only code that touches them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::segment::Segment;
use crate::stop::Stop;
use crate::{AddressSpace, FaultKind, Region};

/// The region that was used last.
#[derive(Clone, Copy)]
struct Window {
    start: u64,
    len: u64,
    /// Zero in a read-only region, so that one comparison checks a write.
    writable_len: u64,
    host: *mut u8,
}

impl Window {
    #[inline(always)]
    fn find(&self, address: u64, bytes: usize, write: bool) -> Option<*mut u8> {
        let (offset, len) = (
            address.wrapping_sub(self.start),
            if write { self.writable_len } else { self.len },
        );
        (offset < len && len - offset >= bytes as u64)
            .then(|| self.host.wrapping_add(offset as usize))
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned(u64);

pub struct Global<'a> {
    space: &'a dyn AddressSpace,
    /// Sorted by address. Holding them keeps their host memory alive.
    regions: Vec<Region>,
    window: Window,
}

impl<'a> Global<'a> {
    pub fn new(space: &'a dyn AddressSpace) -> Self {
        let window = Window {
            start: 0,
            len: 0,
            writable_len: 0,
            host: std::ptr::null_mut(),
        };
        Self {
            space,
            regions: Vec::new(),
            window,
        }
    }

    pub fn interrupt(&self, payload: u32) {
        self.space.interrupt(payload);
    }

    /// Moves the window to `address`, and returns its host pointer and the bytes left in its region.
    fn seek(&mut self, address: u64, write: bool) -> Result<(*mut u8, usize), FaultKind> {
        let holds = |region: &Region| address.wrapping_sub(region.start) < region.len;
        let mut after = self
            .regions
            .partition_point(|region| region.start <= address);
        if after == 0 || !holds(&self.regions[after - 1]) {
            let Some(region) = self.space.region(address).filter(holds) else {
                return Err(FaultKind::Unmapped { address });
            };
            let index = self
                .regions
                .partition_point(|known| known.start <= region.start);
            self.regions.insert(index, region);
            after = index + 1;
        }
        let Region {
            start,
            len,
            host,
            writable,
            ..
        } = self.regions[after - 1];
        if write && !writable {
            return Err(FaultKind::ReadOnly { address });
        }
        self.window = Window {
            start,
            len,
            writable_len: if writable { len } else { 0 },
            host,
        };
        Ok((
            host.wrapping_add((address - start) as usize),
            (len - (address - start)) as usize,
        ))
    }

    /// The host pointer of an access that lies in one region.
    #[inline(always)]
    fn locate(&mut self, address: u64, bytes: usize, write: bool) -> Result<Option<*mut u8>, Stop> {
        match self.window.find(address, bytes, write) {
            Some(host) => Ok(Some(host)),
            None => self.locate_elsewhere(address, bytes, write),
        }
    }

    #[cold]
    fn locate_elsewhere(
        &mut self,
        address: u64,
        bytes: usize,
        write: bool,
    ) -> Result<Option<*mut u8>, Stop> {
        let (host, left) = self.seek(address, write)?;
        Ok((left >= bytes).then_some(host))
    }

    /// Fills `bytes` as far as the region of `address` goes, and returns how far that is.
    pub fn read_prefix(&mut self, address: u64, bytes: &mut [u8]) -> Result<usize, FaultKind> {
        let (host, left) = self.seek(address, false)?;
        let len = left.min(bytes.len());
        // SAFETY: the region is valid for `left` bytes from `host`.
        unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), len) };
        Ok(len)
    }

    pub fn read_exact(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        let mut done = 0;
        while done < bytes.len() {
            done += self.read_prefix(address.wrapping_add(done as u64), &mut bytes[done..])?;
        }
        Ok(())
    }

    #[cold]
    fn read_across_regions<const N: usize>(&mut self, address: u64) -> Result<[u8; N], Stop> {
        let mut bytes = [0; N];
        self.read_exact(address, &mut bytes)?;
        Ok(bytes)
    }

    #[cold]
    fn write_across_regions<const N: usize>(
        &mut self,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop> {
        for (offset, byte) in (0..).zip(bytes) {
            let (host, _) = self.seek(address.wrapping_add(offset), true)?;
            // SAFETY: the byte lies in a writable region.
            unsafe { host.write(byte) };
        }
        Ok(())
    }
}

impl Segment for Global<'_> {
    #[inline(always)]
    fn read<const N: usize>(&mut self, _: usize, address: u64) -> Result<[u8; N], Stop> {
        let Some(host) = self.locate(address, N, false)? else {
            return self.read_across_regions(address);
        };
        // SAFETY: the N bytes lie in one region. Eight are read at once, as kernels use such loads as atomic ones.
        Ok(unsafe {
            match N {
                8 => std::mem::transmute_copy(&host.cast::<Unaligned>().read_volatile()),
                _ => host.cast::<[u8; N]>().read(),
            }
        })
    }

    #[inline(always)]
    fn write<const N: usize>(
        &mut self,
        _: usize,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop> {
        let Some(host) = self.locate(address, N, true)? else {
            return self.write_across_regions(address, bytes);
        };
        // SAFETY: the N bytes lie in one writable region. Eight are written at once, as in `read`.
        unsafe {
            match N {
                8 => host
                    .cast::<Unaligned>()
                    .write_volatile(std::mem::transmute_copy(&bytes)),
                _ => host.cast::<[u8; N]>().write(bytes),
            }
        }
        Ok(())
    }

    fn update(
        &mut self,
        _: usize,
        address: u64,
        wide: bool,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Stop> {
        let bytes = if wide { 8 } else { 4 };
        if !address.is_multiple_of(bytes as u64) {
            return Err(FaultKind::Misaligned { address }.into());
        }
        let host = self
            .locate(address, bytes, true)?
            .ok_or(FaultKind::Unmapped { address })?;
        // SAFETY: the bytes lie in one writable region, whose host pointer is aligned as its device address is.
        Ok(unsafe {
            if wide {
                AtomicU64::from_ptr(host.cast()).update(SeqCst, SeqCst, change)
            } else {
                AtomicU32::from_ptr(host.cast())
                    .update(SeqCst, SeqCst, |old| change(old.into()) as u32)
                    .into()
            }
        })
    }
}
