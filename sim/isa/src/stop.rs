//! Why a wave does not go on to its next instruction.

use crate::FaultKind;

pub enum Stop {
    End,
    Barrier,
    /// The wave waits for something else to happen.
    Sleep,
    Fault(Box<LaneFault>),
}

pub struct LaneFault {
    pub kind: FaultKind,
    /// None if it is the whole wave's.
    pub lane: Option<usize>,
}

impl Stop {
    /// Blames a fault on one lane.
    #[cold]
    pub fn in_lane(mut self, lane: usize) -> Self {
        if let Self::Fault(fault) = &mut self {
            fault.lane = Some(lane);
        }
        self
    }
}

impl From<FaultKind> for Stop {
    #[cold]
    fn from(kind: FaultKind) -> Self {
        Self::Fault(Box::new(LaneFault { kind, lane: None }))
    }
}
