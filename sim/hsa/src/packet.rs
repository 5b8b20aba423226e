//! The AQL packets that a queue accepts.

use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use crate::agent::MAX_WORKGROUP_SIZE;
use crate::signal::Condition;
use crate::status::Error;

/// The type in the header of an empty slot.
pub const INVALID: u8 = 1;

/// Why a queue halted.
#[derive(Debug, PartialEq, Eq)]
pub struct QueueError {
    pub status: Error,
    pub message: String,
    /// Set for a page fault, which ROCr treats apart from a queue's other errors.
    pub page_fault: Option<u64>,
}

impl QueueError {
    pub fn new(status: Error, message: String) -> Self {
        Self {
            status,
            message,
            page_fault: None,
        }
    }
}

/// `hsa_kernel_dispatch_packet_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(64))]
pub struct KernelDispatch {
    header: u16,
    setup: u16,
    pub workgroup_size: [u16; 3],
    reserved0: u16,
    pub grid_size: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    reserved2: u64,
    completion_signal: u64,
}

impl KernelDispatch {
    /// The checks of a GPU's command processor.
    pub fn check(&self, lds_size: u32) -> Result<(), QueueError> {
        let refuse = |status, message| Err(QueueError::new(status, message));
        let lanes: u64 = self.workgroup_size.map(u64::from).iter().product();
        let lds = self.group_segment_size;
        if self.setup & 3 == 0 {
            refuse(
                Error::INCOMPATIBLE_ARGUMENTS,
                "the grid has no dimensions".into(),
            )
        } else if !(1..=MAX_WORKGROUP_SIZE.into()).contains(&lanes) {
            let message = format!("a workgroup has {lanes} lanes, not 1 to {MAX_WORKGROUP_SIZE}");
            refuse(Error::INVALID_ARGUMENT, message)
        } else if lds > lds_size {
            let message = format!("a workgroup needs {lds} bytes of LDS; the limit is {lds_size}");
            refuse(Error::INVALID_ALLOCATION, message)
        } else {
            Ok(())
        }
    }
}

/// What a packet asks for. Signals are handles.
#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    Dispatch(KernelDispatch),
    /// Wait for each signal to be zero.
    BarrierAnd(Vec<u64>),
    /// Wait for any signal to be zero.
    BarrierOr(Vec<u64>),
    BarrierValue {
        signal: u64,
        mask: i64,
        condition: Condition,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Packet {
    pub work: Work,
    pub completion_signal: u64,
}

impl Packet {
    pub fn parse(slot: [u32; 16]) -> Result<Self, QueueError> {
        const BARRIER_VALUE: u8 = 2;
        let words: [u64; 8] = transmute!(slot);
        let [kind, _, vendor_kind, _] = slot[0].to_le_bytes();
        let dependencies = || {
            words[1..6]
                .iter()
                .copied()
                .filter(|&signal| signal != 0)
                .collect()
        };
        let work = match (kind, vendor_kind, Condition::new(slot[8], words[2] as i64)) {
            (2, ..) => Work::Dispatch(transmute!(slot)),
            (3, ..) => Work::BarrierAnd(dependencies()),
            (5, ..) => Work::BarrierOr(dependencies()),
            (0, BARRIER_VALUE, _) if words[1] == 0 => Work::BarrierAnd(Vec::new()),
            (0, BARRIER_VALUE, Ok(condition)) => Work::BarrierValue {
                signal: words[1],
                mask: words[3] as i64,
                condition,
            },
            _ => {
                let message = format!("cannot process a packet that starts {:#010x}", slot[0]);
                return Err(QueueError::new(Error::INVALID_PACKET_FORMAT, message));
            }
        };
        Ok(Self {
            work,
            completion_signal: words[7],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: [u64; 8]) -> Result<Packet, QueueError> {
        Packet::parse(transmute!(words))
    }

    #[test]
    fn barriers_skip_null_signals() {
        let packet = parse([0x1503, 0, 64, 0, 0, 128, 0, 192]).unwrap();
        let work = Work::BarrierAnd(vec![64, 128]);
        assert_eq!(
            packet,
            Packet {
                work,
                completion_signal: 192
            }
        );
    }

    #[test]
    fn a_value_barrier_has_a_mask_and_a_condition() {
        let packet = parse([0x2_0100, 64, 7, 0xff, 3, 0, 0, 0]).unwrap();
        let condition = Condition::AtLeast(7);
        assert_eq!(
            packet.work,
            Work::BarrierValue {
                signal: 64,
                mask: 0xff,
                condition
            }
        );
    }

    #[test]
    fn other_packets_are_malformed() {
        let error = parse([4, 0, 0, 0, 0, 0, 0, 0]).unwrap_err();
        assert_eq!(error.status, Error::INVALID_PACKET_FORMAT);
    }

    #[test]
    fn a_launch_must_fit_a_compute_unit() {
        let check = |workgroup_size, group_segment_size| {
            let dispatch = KernelDispatch {
                setup: 3,
                workgroup_size,
                group_segment_size,
                ..Default::default()
            };
            dispatch.check(65536).map_err(|error| error.status)
        };
        assert_eq!(check([32, 32, 1], 65536), Ok(()));
        assert_eq!(check([32, 32, 2], 0), Err(Error::INVALID_ARGUMENT));
        assert_eq!(check([32, 0, 1], 0), Err(Error::INVALID_ARGUMENT));
        assert_eq!(check([1, 1, 1], 65537), Err(Error::INVALID_ALLOCATION));
    }
}
