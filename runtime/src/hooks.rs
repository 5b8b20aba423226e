//! Gets between the program and the libraries that would take its counts away.

pub mod c_library;
pub mod cuda;
pub mod hip;
pub mod hiprtc;
pub mod hsa;
