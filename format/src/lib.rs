//! Layouts, readers and writers of what gpupgo stores.
//!
//! - The plugin emits a [`table`], with [`names`], and calls to the runtime ([`host`]).
//! - [`module::Module`] reads a table from a GPU's memory, and turns its cells into counters.
//! - [`profile::Profile`] sums the counters by function, for one [`kind::Kind`] of profile.
//! - [`profraw`] writes that as LLVM's raw profile, and reads it back.
//! - [`waves`] holds what branches counted under `--divergence`, and has a file of its own.
//! - `bundle`, behind the feature of that name, takes code objects out of offload bundles.
//! - `fatbin` does the same for NVIDIA's fat binaries, in whose code [`nvptx`] names the symbols.
//! - `coverage` joins the coverage mappings of such code.
//!
//! Readers refuse bad input with an [`Error`] that names the field, and never panic.

#![forbid(unsafe_code)]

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
pub mod module;
pub mod names;
pub mod nvptx;
pub mod profile;
pub mod profraw;
pub mod table;
pub mod waves;

pub use error::Error;
