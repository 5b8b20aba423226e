//! Programs that IREE compiles with the plugin, and runs under the real HIP runtime.

mod counts;
mod errors;
mod feedback;
mod maths;
mod overhead;
mod programs;
mod release;
mod report;
mod work;
