//! LLVM's raw profile, the `.profraw` file, for 64-bit little-endian targets.

mod layout;
mod read;
mod values;
mod write;

pub use read::{Part, Record, names, parts, read};
pub use write::write;
