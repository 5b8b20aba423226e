//! One launch of a kernel, with its inputs, and the random numbers that those are made of.

use zerocopy::{Immutable, IntoBytes};

/// The largest block that either vendor launches.
pub const WIDE_THREADS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// Fills a large GPU, and overflows its caches.
    Full,
    /// Has a few blocks, whose threads each do as much as at full size.
    Small,
}

impl Size {
    pub fn pick(self, full: u32, small: u32) -> u32 {
        match self {
            Self::Full => full,
            Self::Small => small,
        }
    }
}

pub enum Argument {
    Buffer(Vec<u8>),
    Integer(u32),
    Float(f32),
}

impl Argument {
    pub fn buffer<T: Immutable + IntoBytes>(items: &[T]) -> Self {
        Self::Buffer(items.as_bytes().to_vec())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub threads: [u32; 2],
    pub block: [u32; 2],
}

impl Shape {
    pub fn grid(self) -> [u32; 2] {
        [0, 1].map(|axis| self.threads[axis].div_ceil(self.block[axis]))
    }

    pub fn block_threads(self) -> u32 {
        self.block[0] * self.block[1]
    }

    /// The same threads, in the largest blocks.
    pub fn widened(self) -> Self {
        let [_, rows] = self.block;
        let block = [WIDE_THREADS / rows, rows];
        Self { block, ..self }
    }
}

pub struct Workload {
    pub shape: Shape,
    /// The 32-bit words of the result, which is the kernel's first argument.
    pub result_words: u32,
    /// The arguments after it.
    pub arguments: Vec<Argument>,
    /// The kernel adds to its result, which so starts as zeros.
    pub accumulates: bool,
    /// The kernel is written for its block's size, and no other.
    pub fixed_block: bool,
    /// Launches that are timed as one, for a kernel too short to time alone.
    pub burst: u32,
}

impl Workload {
    /// A thread and a word of result for each of `count` items, in blocks of 256.
    pub fn linear(count: u32, arguments: Vec<Argument>) -> Self {
        Self::planar([count, 1], [256, 1], arguments)
    }

    pub fn planar(threads: [u32; 2], block: [u32; 2], arguments: Vec<Argument>) -> Self {
        Self {
            shape: Shape { threads, block },
            result_words: threads[0] * threads[1],
            arguments,
            accumulates: false,
            fixed_block: false,
            burst: 1,
        }
    }
}

/// SplitMix64. The inputs are part of the benchmark, so no crate's next version may change them.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(limit)) >> 32) as u32
    }

    /// Uniform, above 0 and up to 1.
    pub fn fraction(&mut self) -> f32 {
        (self.below(1 << 24) + 1) as f32 / (1 << 24) as f32
    }

    pub fn fractions(&mut self, count: u32) -> Argument {
        self.floats(count, Self::fraction)
    }

    /// Close to the standard normal distribution: each is a sum of four uniform numbers.
    pub fn normals(&mut self, count: u32) -> Argument {
        self.floats(count, |random| {
            let bits = random.bits();
            let sum: u32 = (0..4)
                .map(|part| u32::from((bits >> (16 * part)) as u16))
                .sum();
            (sum as f32 / 65536.0 - 2.0) * 3f32.sqrt()
        })
    }

    fn floats(&mut self, count: u32, draw: impl Fn(&mut Self) -> f32) -> Argument {
        let words = Vec::from_iter((0..count).map(|_| draw(self).to_le_bytes()));
        Argument::Buffer(words.into_flattened())
    }
}
