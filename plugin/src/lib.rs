//! `libgpupgo_passes.so`: the LLVM passes. Compilers reach them through the front door and a shim.
//!
//! The passes look at the IR and change it. Most of what they decide is in `gpupgo-plan`, which needs
//! no LLVM. Each module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `entry` | the functions that the shim calls |
//! | `pipeline` | runs the passes that belong at each point of LLVM's pipeline |
//! | `passes` | one module for each thing that is done to the IR |
//! | `table`, `helper` | the module's table of counters, and the calls that stand for counting |
//! | `target` | what differs between AMD's and NVIDIA's GPUs |
//! | `llvm` | safe wrappers of what inkwell lacks |
//!
//! Beside `src`, `shim` holds the C++ that is compiled for each version of LLVM:
//!
//! | Folder | Job |
//! |---|---|
//! | `shim/pipeline` | puts the passes into LLVM's optimiser and code generator, and decides what a profile inlines and specialises |
//! | `shim/ir` | the analyses and edits that LLVM's C API lacks |
//! | `shim/faults` | one workaround for each known fault of LLVM or `ptxas` |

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
