//! `libgpupgo_bridge.so`: lets the passes work on the modules of IREE, whose LLVM they cannot call.
//!
//! ```text
//! IREE:    pgo-instr-gen → text                            text → verify → link
//! bridge:                    └→ stand-in            splice ─┘
//! opt 22:                           └→ -passes=gpupgo ─┘
//! ```
//!
//! No released LLVM reads every IREE's text, so the passes get a [`stand_in`] for the module, and
//! what they make of it is [`splice`]d into the original. All that touches IREE is in [`iree`].

#![deny(unsafe_code)]

mod attributes;
mod block_map;
mod error;
#[allow(unsafe_code)]
mod iree;
mod job;
mod selects;
mod splice;
mod stand_in;
#[cfg(test)]
mod tests;
mod text;
mod tools;
