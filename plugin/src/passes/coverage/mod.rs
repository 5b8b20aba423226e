//! Under `-fcoverage-mapping`, on the host as on a GPU, ties each count to the code that made it.
//!
//! `mappings` reads what clang says of each function, and `sources` the text that it compiled.
//! `identity` then gives each function a hash of its own, and `places` tells `branches` where in
//! that text a branch is.

mod entries;
mod identity;
mod mappings;
mod places;
mod sources;

pub use identity::identify;
pub use mappings::Mappings;
