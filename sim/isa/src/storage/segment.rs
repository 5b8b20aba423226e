//! The kinds of memory that a lane can reach, behind one trait, and the two that the interpreter owns: LDS and scratch.

use crate::row::{POISON, Row};
use crate::stop::Stop;
use crate::{FaultKind, PRIVATE_APERTURE, SHARED_APERTURE};

pub trait Segment {
    /// Whether an address means the same to every lane.
    const SHARED: bool = true;

    fn read<const N: usize>(&mut self, lane: usize, address: u64) -> Result<[u8; N], Stop>;
    fn write<const N: usize>(
        &mut self,
        lane: usize,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop>;

    /// Changes a dword or two, and returns the old value. Only global memory is shared with other threads.
    fn update(
        &mut self,
        lane: usize,
        address: u64,
        wide: bool,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Stop> {
        let offset = address as u32;
        if !offset.is_multiple_of(if wide { 8 } else { 4 }) {
            return Err(FaultKind::MisalignedOffset { offset }.into());
        }
        if wide {
            let old = u64::from_le_bytes(self.read(lane, address)?);
            self.write(lane, address, change(old).to_le_bytes())
                .map(|()| old)
        } else {
            let old = u32::from_le_bytes(self.read(lane, address)?).into();
            self.write(lane, address, (change(old) as u32).to_le_bytes())
                .map(|()| old)
        }
    }
}

/// A workgroup's local data share.
pub struct Lds(Vec<u8>);

impl Lds {
    pub fn new(size: u32) -> Self {
        Self(vec![0; size as usize])
    }

    pub fn poison(&mut self) {
        self.0.as_chunks_mut().0.fill(POISON.to_le_bytes());
    }

    #[inline(always)]
    fn at<const N: usize>(&mut self, address: u64) -> Result<&mut [u8; N], Stop> {
        let (offset, size) = (address as u32 as usize, self.0.len() as u32);
        match self
            .0
            .get_mut(offset..offset + N)
            .and_then(<[u8]>::first_chunk_mut)
        {
            Some(bytes) => Ok(bytes),
            None => Err(FaultKind::OutsideLds {
                offset: offset as u64,
                size,
            }
            .into()),
        }
    }
}

impl Segment for Lds {
    #[inline(always)]
    fn read<const N: usize>(&mut self, _: usize, address: u64) -> Result<[u8; N], Stop> {
        self.at(address).copied()
    }

    #[inline(always)]
    fn write<const N: usize>(
        &mut self,
        _: usize,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop> {
        self.at(address).map(|place| *place = bytes)
    }
}

/// A wave's private memory. As on hardware, the lanes' dwords of one address lie together, so a spill is one copy.
pub struct Scratch {
    /// Grown on first use, as kernels use little of their stacks.
    rows: Vec<Row>,
    size: u32,
}

impl Scratch {
    pub fn new(size: u32) -> Self {
        Self {
            rows: Vec::new(),
            size: size.saturating_add(3) & !3,
        }
    }

    pub fn poison(&mut self) {
        self.rows.clear();
    }

    /// The rows that hold `bytes` bytes from `offset`.
    #[inline(always)]
    pub fn rows(&mut self, offset: u32, bytes: usize) -> Result<&mut [Row], Stop> {
        let end = (offset as usize + bytes).div_ceil(4);
        if end > self.rows.len() {
            self.grow(offset, end)?;
        }
        Ok(&mut self.rows[offset as usize / 4..end])
    }

    #[cold]
    fn grow(&mut self, offset: u32, rows: usize) -> Result<(), Stop> {
        if rows * 4 > self.size as usize {
            return Err(FaultKind::OutsideScratch {
                offset: offset.into(),
                size: self.size,
            }
            .into());
        }
        self.rows.resize(rows, Row::POISON);
        Ok(())
    }
}

impl Segment for Scratch {
    const SHARED: bool = false;

    #[inline(always)]
    fn read<const N: usize>(&mut self, lane: usize, address: u64) -> Result<[u8; N], Stop> {
        let (rows, skew) = (self.rows(address as u32, N)?, address as usize % 4);
        let mut bytes = [0; N];
        if skew == 0 && N >= 4 {
            bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(rows)
                .for_each(|(dword, row)| *dword = row.0[lane].to_le_bytes());
        } else {
            (skew..)
                .zip(&mut bytes)
                .for_each(|(at, byte)| *byte = (rows[at / 4].0[lane] >> (at % 4 * 8)) as u8);
        }
        Ok(bytes)
    }

    #[inline(always)]
    fn write<const N: usize>(
        &mut self,
        lane: usize,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop> {
        let (rows, skew) = (self.rows(address as u32, N)?, address as usize % 4);
        if skew == 0 && N >= 4 {
            bytes
                .as_chunks()
                .0
                .iter()
                .zip(rows)
                .for_each(|(dword, row)| row.0[lane] = u32::from_le_bytes(*dword));
        } else {
            for (at, byte) in (skew..).zip(bytes) {
                let (dword, shift) = (&mut rows[at / 4].0[lane], at % 4 * 8);
                *dword = *dword & !(0xff << shift) | u32::from(byte) << shift;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Lds,
    Scratch,
}

impl Space {
    #[inline(always)]
    pub fn of_flat(address: u64) -> Self {
        match address & !u64::from(u32::MAX) {
            SHARED_APERTURE => Self::Lds,
            PRIVATE_APERTURE => Self::Scratch,
            _ => Self::Global,
        }
    }
}
