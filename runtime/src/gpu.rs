//! Reads tables from the GPU libraries that the program has started, behind one trait.

pub mod cuda;
pub mod gather;
pub mod hip;
pub mod hsa;
pub mod own;
pub mod stack;

mod backend;

pub use self::backend::*;

/// The back ends that the program has started. Finding out loads and starts nothing.
pub fn started() -> Vec<&'static dyn Backend> {
    let hsa = hsa::Hsa::started().map(|hsa| hsa as &dyn Backend);
    let cuda = cuda::Cuda::started().map(|cuda| cuda as &dyn Backend);
    let started: Vec<_> = hsa.into_iter().chain(cuda).collect();
    if !started.is_empty() {
        Sighting::Gpu.note();
    }
    started
}
