//! What a kernel's launches had in common, from sums that each launch adds to.
//!
//! Sums can be merged over GPUs and runs. Those of a number and of its square tell whether it ever
//! changed: only then is the mean of the squares more than the square of the mean.

/// The sizes of a launch that come before the kernel's integer arguments: those of a block in x, y
/// and z, the blocks, the GPU's multiprocessors, and the bytes of dynamic shared memory.
pub const SIZES: usize = 6;

/// The launches, and then two sums for each size and argument.
pub fn counter_count(arguments: usize) -> usize {
    1 + 2 * (SIZES + arguments)
}

/// A mean launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub block_lanes: u32,
    pub blocks_per_multiprocessor: f64,
    pub shared_bytes: u32,
}

#[derive(Debug, PartialEq)]
pub struct Usual {
    /// Unless the target does not record its sizes.
    pub shape: Option<Shape>,
    /// Each of these is there if it had one value in every launch.
    pub block: [Option<u64>; 3],
    pub arguments: Vec<Option<u64>>,
}

impl Usual {
    pub fn of(counters: &[u64]) -> Option<Self> {
        let (&launches, sums) = counters.split_first().filter(|it| *it.0 > 0)?;
        let (sizes, arguments) = sums.as_chunks::<2>().0.split_first_chunk::<SIZES>()?;
        let constant = |&[sum, squares]: &[u64; 2]| {
            let mean = sum / launches;
            let fits = sum % launches == 0 && mean.wrapping_mul(sum) == squares;
            fits.then_some(mean)
        };
        let [x, y, z, blocks, multiprocessors, shared] =
            sizes.map(|[sum, _]| sum as f64 / launches as f64);
        Some(Self {
            shape: (multiprocessors > 0.0).then(|| Shape {
                block_lanes: (x * y * z) as u32,
                blocks_per_multiprocessor: blocks / multiprocessors,
                shared_bytes: shared as u32,
            }),
            block: [0, 1, 2].map(|axis| constant(&sizes[axis]).filter(|&size| size > 0)),
            arguments: arguments.iter().map(constant).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summed(launches: &[[u64; SIZES + 3]]) -> Option<Usual> {
        let mut counters = vec![launches.len() as u64];
        for column in 0..SIZES + 3 {
            let values = || launches.iter().map(|launch| launch[column]);
            let squares = values().map(|it| it.wrapping_mul(it));
            counters.extend([values().sum(), squares.fold(0, u64::wrapping_add)]);
        }
        assert_eq!(counters.len(), counter_count(3));
        Usual::of(&counters)
    }

    #[test]
    fn only_what_never_changed_is_usual() {
        let most = u64::from(u32::MAX);
        let usual = summed(&[
            [32, 2, 1, 100, 10, 0, 7, 5, most],
            [32, 4, 1, 200, 10, 0, 7, 4, most],
            [32, 6, 1, 300, 10, 96, 7, 6, most],
        ]);
        let expected = Usual {
            shape: Some(Shape {
                block_lanes: 128,
                blocks_per_multiprocessor: 20.0,
                shared_bytes: 32,
            }),
            block: [Some(32), None, Some(1)],
            arguments: vec![Some(7), None, Some(most)],
        };
        assert_eq!(usual, Some(expected));
        assert_eq!(summed(&[]), None);
    }
}
