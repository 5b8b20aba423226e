//! The size of a kernel's mean launch, from sums that each launch adds to. Sums can be merged over GPUs
//! and runs.

/// The sizes of a launch: the lanes of a block, the blocks, the GPU's multiprocessors, and the bytes of
/// dynamic shared memory.
pub const SIZES: usize = 4;

/// The launches, and then the sum of each size.
pub const COUNTERS: usize = 1 + SIZES;

/// A mean launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub block_lanes: u32,
    pub blocks_per_multiprocessor: f64,
    pub shared_bytes: u32,
}

impl Shape {
    pub fn of(counters: &[u64]) -> Option<Self> {
        let [launches, lanes, blocks, multiprocessors, shared] = counters.try_into().ok()?;
        (launches > 0 && multiprocessors > 0).then(|| Self {
            block_lanes: (lanes / launches) as u32,
            blocks_per_multiprocessor: blocks as f64 / multiprocessors as f64,
            shared_bytes: (shared / launches) as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_is_the_mean_of_the_launches() {
        let expected = Shape {
            block_lanes: 128,
            blocks_per_multiprocessor: 20.0,
            shared_bytes: 32,
        };
        let sums = [3, 64 + 128 + 192, 100 + 200 + 300, 3 * 10, 96];
        assert_eq!(Shape::of(&sums), Some(expected));
        assert_eq!(Shape::of(&[0; COUNTERS]), None);
        assert_eq!(Shape::of(&sums[1..]), None);
    }
}
