//! Runs assembled snippets and compiled kernels. Expected values come from arithmetic, or from the host's own build.

mod compiled;
mod device;
mod faults;
mod lanes;
mod matrix;
mod memory;
mod modifiers;
mod narrow;
mod scalar;
mod snippet;
