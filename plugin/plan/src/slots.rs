//! How many copies of its cells a module gets, and how far apart they lie.

/// The size of a cell.
pub const CELL_BYTES: u64 = 8;

/// Atomics on one cache line run one after another, so slots never share one.
pub const LINE_BYTES: u64 = 128;

/// Beyond this, more slots gain nothing.
const MOST_SLOTS: u64 = 256;

/// From here on, a power of two is worth more than more slots, as it is quicker to choose among.
const PLENTY_OF_SLOTS: u64 = 64;

/// The budget grows with the counters, so that a library costs the same however it is cut into
/// files. The floor is for small modules, whose few cells take all of the GPU's waves.
const BYTES_PER_COUNTER: u64 = 80;
const FLOOR_BYTES: u64 = 40 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub slots: u32,
    /// Bytes from one slot to the next.
    pub stride: u32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{slots} slots of {cells} counters need more than 2 GiB; ask for fewer with slots=N")]
pub struct TooLarge {
    slots: u64,
    cells: u64,
}

impl Layout {
    pub fn new(cells: u64, counters: u64, requested: Option<u32>) -> Result<Self, TooLarge> {
        let stride = (cells.max(1) * CELL_BYTES).next_multiple_of(LINE_BYTES);
        let budget = FLOOR_BYTES.max(counters * BYTES_PER_COUNTER);
        let fitting = match (budget / stride).clamp(1, MOST_SLOTS) {
            many @ PLENTY_OF_SLOTS.. => 1 << many.ilog2(),
            few => few,
        };
        let slots = requested.map_or(fitting, u64::from);
        // Kernels compute a cell's offset in 32 bits.
        if slots * stride > 1 << 31 {
            return Err(TooLarge { slots, cells });
        }
        Ok(Self {
            slots: slots as u32,
            stride: stride as u32,
        })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.slots) * u64::from(self.stride)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_module_gets_every_slot_on_a_line_of_its_own() {
        let layout = Layout::new(3, 3, None).unwrap();
        assert_eq!((layout.slots, layout.stride), (256, 128));
    }

    #[test]
    fn a_library_costs_the_same_in_one_file_as_in_a_thousand() {
        let one = Layout::new(500_000, 500_000, None).unwrap();
        let each = Layout::new(500, 500, None).unwrap();
        assert_eq!((one.slots, each.slots), (10, 10));
        assert_eq!((one.bytes(), each.bytes() * 1000), (40_000_000, 40_960_000));
    }

    #[test]
    fn a_request_overrides_the_budget_until_offsets_overflow() {
        assert_eq!(Layout::new(17, 17, Some(1000)).unwrap().bytes(), 256_000);
        assert!(Layout::new(100_000, 100_000, Some(4096)).is_err());
    }
}
