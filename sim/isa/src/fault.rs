//! Why a launch stopped before its end.

use std::fmt;

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("access to {address:#x}, which is outside every allocation")]
    Unmapped { address: u64 },
    #[error("write to {address:#x}, which is read-only")]
    ReadOnly { address: u64 },
    #[error("atomic access to {address:#x}, which is misaligned")]
    Misaligned { address: u64 },
    #[error("atomic access to offset {offset:#x} of LDS or scratch memory, which is misaligned")]
    MisalignedOffset { offset: u32 },
    #[error("global wave sync in a launch that is not cooperative")]
    NotCooperative,
    #[error("access to LDS offset {offset:#x}, but the workgroup has {size} bytes")]
    OutsideLds { offset: u64, size: u32 },
    #[error("access to scratch offset {offset:#x}, but a lane has {size} bytes")]
    OutsideScratch { offset: u64, size: u32 },
    #[error(
        "the instruction uses a vector register that the kernel's descriptor does not allocate"
    )]
    UnallocatedRegister,
    #[error("a jump outside the kernel's code object")]
    OutsideCode,
    #[error("the bytes there are no instruction")]
    IllegalInstruction,
    #[error("the simulator lacks {0}")]
    Unsupported(String),
    #[error("trap {id}")]
    Trap { id: u32 },
    #[error("invalid launch: {0}")]
    InvalidDispatch(String),
    #[error("the launch was cancelled")]
    Cancelled,
}

/// The lane that faulted, or the first active one if the whole wave did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Culprit {
    pub workgroup: [u32; 3],
    /// The wave's index in its workgroup.
    pub wave: usize,
    /// With its work-item's id. None if no lane was active.
    pub lane: Option<(usize, [u32; 3])>,
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.workgroup;
        write!(f, "workgroup ({x}, {y}, {z}), wave {}", self.wave)?;
        match self.lane {
            Some((lane, [x, y, z])) => write!(f, ", lane {lane}, which is thread ({x}, {y}, {z})"),
            None => write!(f, ", with no lane active"),
        }
    }
}

/// A stopped launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The instruction's address, or the descriptor's if no wave had started.
    pub pc: u64,
    /// The instruction's text; empty if there is none.
    pub instruction: String,
    /// None if no wave had started.
    pub culprit: Option<Culprit>,
}

impl Fault {
    /// The device address whose access failed.
    pub fn address(&self) -> Option<u64> {
        match self.kind {
            FaultKind::Unmapped { address }
            | FaultKind::ReadOnly { address }
            | FaultKind::Misaligned { address } => Some(address),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:#x}", self.pc)?;
        if !self.instruction.is_empty() {
            write!(f, ", `{}`", self.instruction)?;
        }
        write!(f, ": {}", self.kind)
    }
}

impl std::error::Error for Fault {}
