//! An empty library for `LD_PRELOAD` that depends on the simulator.
//!
//! Preloading the simulator itself would put its functions ahead of every library that the
//! program links, which ROCr's never are. As a dependency, it comes after them.
