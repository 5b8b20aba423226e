//! Works with an LLVM that is installed on the user's machine, for the plugin and the command.
//!
//! Its main job is to build `libgpupgo_llvmN.so`: the [`Shim`], compiled against one LLVM's headers
//! and linked to the passes. The front door does that on a compiler's first use, into the user's
//! [`cache`]. `gpupgo build-plugin` does it beforehand, beside the passes.
//!
//! - [`Llvm`] tells one installation from another, and [`Toolchain`] finds its headers.
//! - `c_api` supplies LLVM's C API to a compiler that is linked statically, going by its [`Symbols`].
//! - [`tools`] finds `opt` and `llvm-profdata`, and [`profdata`] helps to run the second.

#![forbid(unsafe_code)]

mod c_api;
pub mod cache;
mod headers;
mod llvm;
pub mod profdata;
mod shim;
mod symbols;
pub mod tools;

pub use headers::Toolchain;
pub use llvm::Llvm;
pub use shim::{PASSES, Shim};
pub use symbols::Symbols;

/// If this is set, the front door prints the path of the library that it hands over to.
pub const PRINT_VARIABLE: &str = "GPUPGO_PRINT_PASSES";
