//! One wave's registers.

use crate::mode::Mode;
use crate::row::{BLOCK_LANES, POISON, Row};
use crate::storage::Scratch;

/// Where the accumulation registers start among [`Wave::vgprs`].
pub const FIRST_AGPR: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    #[inline(always)]
    pub fn lanes(self) -> usize {
        self.blocks() * BLOCK_LANES
    }

    #[inline(always)]
    pub fn blocks(self) -> usize {
        self as usize + 1
    }
}

/// The lanes whose bits are set, in rising order.
#[inline(always)]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize % 64;
            mask &= mask - 1;
            lane
        })
    })
}

/// A scalar register, special ones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sgpr(pub u8);

impl Sgpr {
    pub const FLAT_SCRATCH: Self = Self(102);
    pub const XNACK_MASK: Self = Self(104);
    pub const VCC: Self = Self(106);
    pub const TTMP: Self = Self(108);
    pub const M0: Self = Self(124);
    pub const EXEC: Self = Self(126);
    /// Takes the writes to `null`, and is never read.
    pub const DISCARD: Self = Self(128);

    #[inline(always)]
    pub fn plus(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset as u8))
    }
}

/// How many vector registers of each kind a kernel has, or an instruction needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterCounts {
    pub vgprs: u16,
    pub agprs: u16,
}

impl RegisterCounts {
    #[inline(always)]
    pub fn covers(self, needed: Self) -> bool {
        needed.vgprs <= self.vgprs && needed.agprs <= self.agprs
    }
}

pub struct Wave {
    /// While an instruction executes, the address of the next.
    pub pc: u64,
    pub size: WaveSize,
    pub scc: bool,
    pub mode: Mode,
    /// The wave's number in its dispatch, from which its place in the hardware is made up.
    pub serial: u64,
    /// At a barrier of global wave sync, the round whose end the wave awaits.
    pub awaited_round: Option<u64>,
    pub allocated: RegisterCounts,
    sgprs: [u32; 256],
    pub vgprs: Vec<Row>,
    pub scratch: Scratch,
}

impl Wave {
    pub fn new(size: WaveSize, allocated: RegisterCounts, scratch_size: u32) -> Self {
        let rows = match allocated.agprs {
            0 => usize::from(allocated.vgprs),
            agprs => FIRST_AGPR + usize::from(agprs),
        };
        Self {
            pc: 0,
            size,
            scc: true,
            mode: Mode::default(),
            serial: 0,
            awaited_round: None,
            allocated,
            sgprs: [POISON; 256],
            vgprs: vec![Row::POISON; rows],
            scratch: Scratch::new(scratch_size),
        }
    }

    /// Forgets what the last wave in this place left behind.
    pub fn poison(&mut self) {
        self.sgprs[..usize::from(Sgpr::DISCARD.0)].fill(POISON);
        self.scc = true;
        self.vgprs[..usize::from(self.allocated.vgprs)].fill(Row::POISON);
        self.vgprs
            .iter_mut()
            .skip(FIRST_AGPR)
            .for_each(|row| *row = Row::POISON);
        self.scratch.poison();
    }

    #[inline(always)]
    pub fn sgpr(&self, register: Sgpr) -> u32 {
        self.sgprs[usize::from(register.0)]
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, register: Sgpr, value: u32) {
        self.sgprs[usize::from(register.0)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, first: Sgpr) -> u64 {
        u64::from(self.sgpr(first)) | u64::from(self.sgpr(first.plus(1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, first: Sgpr, value: u64) {
        self.set_sgpr(first, value as u32);
        self.set_sgpr(first.plus(1), (value >> 32) as u32);
    }

    /// A bit for each lane: one register in wave32, two in wave64.
    #[inline(always)]
    pub fn mask(&self, register: Sgpr) -> u64 {
        match self.size {
            WaveSize::Wave32 => self.sgpr(register).into(),
            WaveSize::Wave64 => self.pair(register),
        }
    }

    #[inline(always)]
    pub fn set_mask(&mut self, register: Sgpr, value: u64) {
        match self.size {
            WaveSize::Wave32 => self.set_sgpr(register, value as u32),
            WaveSize::Wave64 => self.set_pair(register, value),
        }
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.mask(Sgpr::EXEC)
    }

    /// The register `index` places after `base`, if the kernel has it.
    pub fn indexed_vgpr(&self, base: usize, index: u32) -> Option<usize> {
        let end = match base {
            ..FIRST_AGPR => usize::from(self.allocated.vgprs),
            _ => self.vgprs.len(),
        };
        Some(base + index as usize).filter(|&register| register < end)
    }
}
