//! One vector register: a value for each lane, in blocks that the host's vector unit works on.

/// What registers, LDS and scratch memory hold before a kernel writes them. Hardware does not zero them either.
pub const POISON: u32 = 0xdead_beef;

pub const BLOCK_LANES: usize = 32;

/// The unit of vector arithmetic: all of a wave32 register, or half of a wave64 one.
pub type Block = [u32; BLOCK_LANES];

/// One vector register.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u32; 64]);

impl Default for Row {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Row {
    pub const POISON: Self = Self([POISON; 64]);
    pub const ZERO: Self = Self([0; 64]);

    #[inline(always)]
    pub fn block(&self, block: usize) -> &Block {
        &self.0.as_chunks().0[block & 1]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, block: usize) -> &mut Block {
        &mut self.0.as_chunks_mut().0[block & 1]
    }

    #[inline(always)]
    pub fn blocks_mut(&mut self) -> &mut [Block; 2] {
        self.0
            .as_chunks_mut()
            .0
            .first_chunk_mut()
            .expect("a row is two blocks")
    }

    /// Takes the values of `lanes` from `other`.
    #[inline(always)]
    pub fn merge(&mut self, other: &Row, lanes: u64) {
        for block in 0..2 {
            merge(
                self.block_mut(block),
                other.block(block),
                block_mask(lanes, block),
            );
        }
    }
}

/// Copies the values of `lanes`.
#[inline(always)]
pub fn merge(into: &mut Block, from: &Block, lanes: u32) {
    if lanes == u32::MAX {
        *into = *from;
    } else if lanes != 0 {
        let selected = expand(lanes);
        for lane in 0..BLOCK_LANES {
            into[lane] = from[lane] & selected[lane] | into[lane] & !selected[lane];
        }
    }
}

/// All ones in each lane whose bit is set.
#[inline(always)]
pub fn expand(lanes: u32) -> Block {
    let mut block = [0; BLOCK_LANES];
    for (lane, value) in block.iter_mut().enumerate() {
        *value = ((lanes << (31 - lane)) as i32 >> 31) as u32;
    }
    block
}

#[inline(always)]
pub fn block_mask(lanes: u64, block: usize) -> u32 {
    (lanes >> (block * BLOCK_LANES)) as u32
}
