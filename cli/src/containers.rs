//! The files that hold instrumented code.
//!
//! `search` decides which files to read. `code_object` opens each, with `kpack`, `nvptx` and `vmfb`
//! for those kinds of file, and takes out every side's coverage `mapping` and each kernel's `resources`.

pub mod changes;
pub mod code_object;
mod kpack;
pub mod mapping;
mod nvptx;
pub mod resources;
pub mod search;
pub mod source_tree;
pub mod unified_diff;
mod vmfb;

pub use vmfb::Place;
