//! Says why a program under `gpupgo run` measured nothing.

use std::env;
use std::sync::atomic::{AtomicU8, Ordering};

use gpupgo_format::blocks;
use gpupgo_format::host::RUN_VARIABLE;

use crate::log::{self, error};
use crate::{binaries, sys};

/// How far the process got towards a count.
#[derive(Clone, Copy)]
pub enum Progress {
    GpuStarted = 1,
    KernelLoaded,
    /// Counters that LLVM lowered, which nothing can find the records of.
    StockCountersLoaded,
    TableLoaded,
    Counted,
}

static FURTHEST: AtomicU8 = AtomicU8::new(0);

pub fn reach(progress: Progress) {
    FURTHEST.fetch_max(progress as u8, Ordering::Relaxed);
}

pub fn has_reached(progress: Progress) -> bool {
    FURTHEST.load(Ordering::Relaxed) >= progress as u8
}

/// The process is ending.
pub fn if_nothing_was_measured() {
    let Some(started) = env::var_os(RUN_VARIABLE) else {
        return;
    };
    if has_reached(Progress::Counted) || log::has_reported() {
        return;
    }
    let reason = if has_reached(Progress::TableLoaded) {
        "its instrumented GPU code was loaded, but none of it ran"
    } else if has_reached(Progress::GpuStarted) && binaries::include_iree() {
        &format!("it loaded no dispatch with counters; {}", blocks::REMEDY)
    } else if has_reached(Progress::StockCountersLoaded) {
        "its kernels were built with LLVM's profile flags but no plugin; build with `gpupgo cc`"
    } else if has_reached(Progress::KernelLoaded) {
        "its kernels were built without counters; build with `gpupgo cc --coverage` or `--generate`"
    } else if has_reached(Progress::GpuStarted) {
        "it loaded no kernel with counters; either it launched none, or they were built for \
         another GPU, or without `gpupgo cc`"
    } else if started == *std::process::id().to_string() && !sys::has_had_children() {
        // A script's work may be its children's, and its other children are of no interest.
        "it never started a GPU; either it launched no kernel, or it found no GPU, which \
         `--sim ARCH` simulates"
    } else {
        return;
    };
    let program = env::current_exe().unwrap_or_default();
    error!("nothing was measured in {}: {reason}", program.display());
}
