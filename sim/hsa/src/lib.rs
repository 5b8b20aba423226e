//! An HSA runtime over simulated GPUs: a stand-in for ROCr, `libhsa-runtime64.so.1`.
//!
//! - `api` is the C interface: the exported functions, the table that they dispatch through, tools.
//! - `system` is all that lives between `hsa_init` and `hsa_shut_down`; `config` is its settings.
//! - `agent`, `pool` and `target` describe the machine.
//! - `memory` maps device addresses onto `pages`, some of them managed; `copy_engine` moves bytes
//!   in the background.
//! - `signal` and `handlers` are how threads wait for each other.
//! - `loader` places each `code_object` in device memory.
//! - `system::queue` takes each `packet` in turn; `system::launch` runs kernels and adds to the `stats`
//!   and the `trace`.
//! - `system::fault` explains why a kernel stopped, and where in its `source`.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the simulator stands in for ROCr on x86-64 Linux only");

mod agent;
mod api;
mod attribute;
mod code_object;
mod config;
mod copy_engine;
mod handlers;
mod loader;
mod lock;
mod memory;
mod os;
mod packet;
mod pages;
mod pool;
mod signal;
mod source;
mod stats;
mod status;
mod system;
mod target;
mod trace;
