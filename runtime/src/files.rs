//! What the runtime leaves on disk: profiles, the list of binaries, and word of lost counts.

pub mod binaries;
pub mod claims;
pub mod excerpt;
pub mod host;
pub mod naming;
pub mod output;
mod pattern;
mod store;
pub mod unfinished;
