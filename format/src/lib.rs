//! Layouts, readers and writers of what gpupgo stores.
//!
//! - The plugin emits a [`table`], with [`names`], and calls to the runtime ([`host`]), which it may
//!   ask for more [`stack`].
//! - [`module::Module`] reads a table from a GPU's memory, and turns its cells into counters.
//! - [`profile::Profile`] sums the counters by function, for one [`kind::Kind`] of profile.
//! - [`values`] does the same for the targets of indirect calls.
//! - [`profraw`] writes that as LLVM's raw profile, and reads it back.
//! - [`waves`] holds what branches counted under `--divergence`, and has a file of its own.
//! - [`binaries`] lists the files that ran, for the report, and [`test_names`] the tests.
//! - [`unfinished`] names the processes that lost counts.
//! - `bundle`, behind the feature of that name, takes code objects out of offload bundles.
//! - [`offload_binary`] does the same for OpenMP programs.
//! - `fatbin` does the same for NVIDIA's fat binaries, in whose code [`nvptx`] names the symbols.
//! - `coverage` reads clang's coverage mappings, and gives their functions an identity.
//! - `blocks` describes the optimised code, from which a report gets costs.
//! - [`llvm`] says which versions of LLVM are served, and how they differ.
//!
//! Readers refuse bad input with an [`Error`] that names the field, and never panic.

#![forbid(unsafe_code)]

pub mod binaries;
#[cfg(feature = "blocks")]
pub mod blocks;
#[cfg(feature = "bundle")]
pub mod bundle;
#[cfg(feature = "coverage")]
pub mod coverage;
mod cursor;
mod error;
#[cfg(feature = "fatbin")]
pub mod fatbin;
pub mod host;
pub mod kind;
pub mod llvm;
pub mod module;
pub mod names;
pub mod nvptx;
pub mod offload_binary;
pub mod profile;
pub mod profraw;
pub mod stack;
mod sums;
pub mod table;
pub mod test_names;
pub mod unfinished;
pub mod values;
pub mod waves;

pub use error::Error;

/// The most that a compressed bundle, cubin or list of names may unpack to.
pub const UNPACKED_LIMIT: u64 = 1 << 34;

#[cfg(all(test, any(feature = "bundle", feature = "fatbin")))]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 5000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
