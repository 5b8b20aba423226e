//! The passes, with a shim for one version of LLVM. Compilers reach them through the front door.
//!
//! [`lower`], [`promote`] and [`define`] work on a GPU module, in that order, and tell each other
//! all that they need through the module: its [`table`] and its calls of the [`helper`]. [`host`]
//! works on the CPU's module. The decisions are made in `gpupgo-plan`.

#![deny(unsafe_code)]

mod block_sizes;
mod branches;
mod callers;
mod coverage;
mod define;
mod error;
mod helper;
mod host;
#[allow(unsafe_code)]
mod llvm;
mod lower;
mod modes;
mod pipeline;
mod profile_use;
mod promote;
mod table;
mod target;
mod unsectioned;
mod upstream;

/// All of `shim/` as one C++ file.
pub const SHIM_SOURCE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.cpp"));
