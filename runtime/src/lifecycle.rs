//! When to wait, read and write. `plan` decides, as a pure function, and `process` carries it out.

mod background;
pub mod ending;
pub mod explain;
pub mod plan;
pub mod process;
