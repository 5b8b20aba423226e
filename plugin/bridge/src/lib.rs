//! `libgpupgo_bridge.so`: lets the passes work on the modules of IREE, whose LLVM they cannot call.
//!
//! ```text
//! IREE:    pgo-instr-gen → text                            text → verify → link
//! bridge:                    └→ stand-in            splice ─┘
//! opt 22:                           └→ -passes=gpupgo ─┘
//! ```
//!
//! No released LLVM reads every IREE's text, so the passes get a [`stand_in`] for the module, and
//! what they make of it is [`splice`]d into the original.
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | the exported functions, and the pass that they put into IREE's pipeline |
//! | `job` | what that pass does to a module: count, or use a profile |
//! | `stand_in`, `splice`, `attributes` | translate the module for the passes, and back |
//! | `selects`, `block_map` | take out the counters of selects, and describe the blocks for the report |
//! | `iree` | calls IREE's own LLVM; only this and `entry` are unsafe |
//! | `tools` | runs `opt` and `llvm-profdata` |
//! | `text` | reads the outline of LLVM IR, as any version prints it |

#![deny(unsafe_code)]

mod attributes;
mod block_map;
#[allow(unsafe_code)]
mod entry;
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
