//! A wave-level interpreter of AMDGPU code. It models results and counts instructions; it does not model time.
//!
//! - [`Processor`] is one kind of GPU, such as gfx1100.
//! - [`AddressSpace`] is the caller's map from device addresses to host memory.
//! - [`Code`] is one loaded code object, and keeps its decoded instructions.
//! - [`Code::run`] executes one [`Dispatch`] and returns its [`Stats`] or a [`Fault`].
//!
//! Inside, each module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `launch` | starts waves, and gives them turns |
//! | `code` | keeps each instruction once it has been lowered |
//! | `lower`, with `scalar`, `vector` and `memory` | turn each family of instructions into closures |
//! | `action` | the type of those closures, and the machine that they work on |
//! | `decode` | has LLVM print an instruction, and parses the text |
//! | `wave`, `storage`, `workbench`, `row` | registers and memory |
//! | `mode`, `stop`, `value`, `small_float` | rounding modes, why a wave stops, and the types of operands |
//! | `model` | the features of each processor |

mod action;
mod address_space;
mod code;
mod decode;
mod dispatch;
mod fault;
mod launch;
mod lower;
mod memory;
mod mode;
mod model;
mod processor;
mod row;
mod scalar;
mod small_float;
mod stop;
mod storage;
mod value;
mod vector;
mod wave;
mod workbench;

pub use address_space::{AddressSpace, PRIVATE_APERTURE, Region, SHARED_APERTURE};
pub use code::Code;
pub use dispatch::{Dispatch, MemoryAccess, Stats, Tracer};
pub use fault::{Culprit, Fault, FaultKind};
pub use processor::{Processor, ProcessorError};
pub use storage::Space;
