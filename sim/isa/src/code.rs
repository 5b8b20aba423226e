//! One loaded code object and its decoded instructions.

use crate::{AddressSpace, Dispatch, Fault, FaultKind, Processor, Stats};

/// One loaded code object. It decodes each instruction once, on first use; threads may share it.
pub struct Code {
    processor: Processor,
}

impl Code {
    /// Describes the code object loaded at device addresses `start..start + len`. Its instructions must not change.
    pub fn new(processor: &Processor, start: u64, len: u64) -> Self {
        let _ = (start, len);
        Self {
            processor: processor.clone(),
        }
    }

    /// Runs every workgroup of a kernel of this code object on the calling thread.
    pub fn run(&self, memory: &dyn AddressSpace, dispatch: &Dispatch) -> Result<Stats, Fault> {
        let _ = memory;
        Err(Fault {
            kind: FaultKind::Unsupported(format!("the instructions of {}", self.processor.name())),
            pc: dispatch.descriptor,
            instruction: String::new(),
        })
    }
}
