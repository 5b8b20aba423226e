//! Explains a kernel's fault: the instruction, its source, the lane, and the memory that it missed.

use gpupgo_isa::{Fault, FaultKind};

use crate::loader::LoadedObject;
use crate::memory::Extent;
use crate::packet::QueueError;
use crate::source;
use crate::status::Error;
use crate::system::System;

pub fn explain(system: &System, object: &LoadedObject, kernel: &str, fault: &Fault) -> QueueError {
    // The address that llvm-objdump shows for the code object.
    let pc = fault.pc.wrapping_sub(object.load_delta);
    let mut lines = vec![format!(
        "kernel {kernel} stopped {}",
        Fault {
            pc,
            ..fault.clone()
        }
    )];
    let nearest = fault
        .address()
        .and_then(|address| Some((address, system.memory.nearest(address)?)));
    if let (FaultKind::Unmapped { .. }, Some((address, extent))) = (&fault.kind, &nearest)
        && extent.bytes.contains(address)
        && !extent.is_freed
    {
        lines[0] += " that this GPU was given access to";
    }
    if let Some(culprit) = fault.culprit {
        for (depth, frame) in source::frames(&object.file, pc).iter().enumerate() {
            let relation = if depth == 0 { "in" } else { "inlined into" };
            lines.push(format!("{relation} {frame}"));
        }
        lines.push(format!("by {culprit}"));
    }
    lines.extend(nearest.map(|(address, extent)| locate(address, &extent)));
    let status = match fault.kind {
        FaultKind::Trap { .. } => Error::EXCEPTION,
        FaultKind::IllegalInstruction | FaultKind::Unsupported(_) => Error::ILLEGAL_INSTRUCTION,
        FaultKind::InvalidDispatch(_) => Error::INVALID_ARGUMENT,
        _ => Error::APERTURE_VIOLATION,
    };
    QueueError {
        status,
        message: lines.join("\n  "),
        page_fault: fault.address(),
    }
}

fn locate(address: u64, extent: &Extent) -> String {
    let (start, end) = (extent.bytes.start, extent.bytes.end);
    let (distance, relation) = match address {
        _ if address < start => (start - address, "before"),
        _ if address < end => (address - start, "into"),
        _ => (address - end, "past the end of"),
    };
    let state = if extent.is_freed { "freed " } else { "" };
    format!(
        "the address is {distance} bytes {relation} the {state}{} bytes of {} at {start:#x}",
        end - start,
        extent.kind
    )
}
