//! A wave-level interpreter of AMDGPU code. It models results and counts instructions; it does not model time.
//!
//! - [`Processor`] is one kind of GPU, such as gfx1100.
//! - [`AddressSpace`] is the caller's map from device addresses to host memory.
//! - [`Code`] is one loaded code object, and keeps its decoded instructions.
//! - [`Code::run`] executes one [`Dispatch`] and returns its [`Stats`] or a [`Fault`].
//!
//! Inside, `decode` has LLVM print an instruction and parses the text. `scalar`, `vector` and `memory` each lower their
//! families of instructions to an `Action`, which `launch` runs on waves.

mod action;
mod address_space;
mod code;
mod decode;
mod dispatch;
mod fault;
mod launch;
mod memory;
mod mode;
mod model;
mod processor;
mod scalar;
mod small_float;
mod value;
mod vector;
mod wave;

pub use address_space::{AddressSpace, PRIVATE_APERTURE, Region, SHARED_APERTURE};
pub use code::Code;
pub use dispatch::{Dispatch, MemoryAccess, Stats, Tracer};
pub use fault::{Culprit, Fault, FaultKind};
pub use memory::Space;
pub use processor::{Processor, ProcessorError};
