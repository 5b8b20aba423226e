//! Compiles the shim against one LLVM's headers, and links it to the passes.
//!
//! The front door does that on a compiler's first use, into the user's [`cache`]. `gpupgo
//! build-plugin` does it beforehand, beside the passes.

#![forbid(unsafe_code)]

mod c_api;
pub mod cache;
mod llvm;
mod shim;
mod symbols;
mod toolchain;

pub use llvm::Llvm;
pub use shim::{PASSES, Shim};
pub use symbols::Symbols;
pub use toolchain::Toolchain;

/// If this is set, the front door prints the path of the library that it hands over to.
pub const PRINT_VARIABLE: &str = "GPUPGO_PRINT_PASSES";
