//! Brings the simulator into a process.
