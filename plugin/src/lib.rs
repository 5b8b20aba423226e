//! The passes, with a shim for one version of LLVM. Compilers reach them through the front door.
//!
//! Each line imports only from the lines below it. The decisions are made in `gpupgo-plan`.
//!
//! ```text
//! entry, pipeline
//! passes
//! table, helper, target
//! llvm, and under it the shim
//! ```

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod entry;
mod error;
mod helper;
#[allow(unsafe_code)]
mod llvm;
mod passes;
mod pipeline;
mod table;
mod target;
