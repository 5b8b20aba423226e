//! Says why a program under `gpupgo run` measured nothing.

use std::env;

use gpupgo_format::blocks;
use gpupgo_format::host::RUN_VARIABLE;

use super::process::Process;
use crate::files::{binaries, claims};
use crate::gpu::Sighting;
use crate::os::log::{self, error, info};
use crate::os::{lock, sys};

/// The process is ending.
pub fn if_nothing_was_measured(process: &Process) {
    let (has_tables, has_counted) = {
        let ledger = lock(&process.ledger);
        (ledger.has_accounts(), ledger.has_counted())
    };
    if has_counted || log::has_reported() {
        return;
    }
    if !has_tables {
        info!("no instrumented GPU code has been loaded, so there is nothing to write");
    }
    let Some(started) = env::var_os(RUN_VARIABLE) else {
        return;
    };
    let reason = if has_tables {
        "its instrumented GPU code was loaded, but none of it ran"
    } else if Sighting::Gpu.was_made() && binaries::include_iree() {
        &format!("it loaded no dispatch with counters; {}", blocks::REMEDY)
    } else if Sighting::StockCounters.was_made() {
        "its kernels were built with LLVM's profile flags but no plugin; build with `gpupgo cc`"
    } else if Sighting::Kernel.was_made() {
        "its kernels were built without counters. Either they are all in system headers, which \
         --coverage does not count, or they need `gpupgo cc --coverage` or `--generate`"
    } else if Sighting::Gpu.was_made() {
        "it loaded no kernel with counters; either it launched none, or they were built for \
         another GPU, or without `gpupgo cc`"
    } else if started == *std::process::id().to_string()
        && !sys::has_had_children()
        && !claims::were_inherited()
    {
        // A script's work may be its children's, and its other children are of no interest.
        "it never started a GPU; either it launched no kernel, or it found no GPU, which \
         `--sim ARCH` simulates"
    } else {
        return;
    };
    let program = env::current_exe().unwrap_or_default();
    error!("nothing was measured in {}: {reason}", program.display());
}
