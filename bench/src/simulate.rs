//! Runs the images in the simulator, a process for each architecture, and reads its statistics.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::results::Executed;
use crate::selection::Selection;
use crate::{json, toolchain};

pub const ARCHITECTURES: [&str; 2] = ["gfx942", "gfx1100"];

const STATISTICS: &str = "GPUPGO_SIM_STATS";

#[derive(clap::Args)]
pub struct Arguments {
    /// The GPUs to simulate
    #[arg(long, value_delimiter = ',', value_name = "ARCH,...", default_values = ARCHITECTURES)]
    arch: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

impl Arguments {
    pub fn new(arch: Vec<String>) -> Self {
        let selection = Selection::default();
        Self { arch, selection }
    }
}

pub fn simulate(dir: &Path, arguments: &Arguments) -> Result<()> {
    let simulator = toolchain::product("libgpupgo_sim_preload.so")?;
    let scratch = tempfile::tempdir()?;
    let mut children = Vec::new();
    for architecture in &arguments.arch {
        let child = Command::new(env::current_exe()?)
            .args(["count".as_ref(), "--dir".as_ref(), dir.as_os_str()])
            .args(arguments.selection.arguments())
            .env("LD_PRELOAD", &simulator)
            .env("GPUPGO_SIM_GPUS", architecture)
            .env(STATISTICS, scratch.path().join(architecture))
            .spawn()?;
        children.push((architecture, child));
    }
    let mut failed = Vec::new();
    for (architecture, mut child) in children {
        let status = child.wait()?;
        if !status.success() {
            failed.push(format!("{architecture} ({status})"));
        }
    }
    ensure!(failed.is_empty(), "failed on {}", failed.join(" and "));
    Ok(())
}

/// Inside the simulator, what `work` makes `kernel` execute.
pub fn executed_by(kernel: &str, work: impl FnOnce() -> Result<()>) -> Result<Executed> {
    let before = totals(kernel)?;
    work()?;
    let after = totals(kernel)?;
    ensure!(after.waves > before.waves, "the simulator ran no wave");
    Ok(Executed {
        waves: after.waves - before.waves,
        instructions: after.instructions - before.instructions,
        lane_instructions: after.lane_instructions - before.lane_instructions,
        global_atomics: after.global_atomics - before.global_atomics,
        scratch_accesses: after.scratch_accesses - before.scratch_accesses,
    })
}

fn totals(kernel: &str) -> Result<Executed> {
    let path = env::var_os(STATISTICS).context("this is not the simulator; use `simulate`")?;
    Ok(statistics(path.as_ref())?
        .remove(kernel)
        .unwrap_or_default())
}

/// What each kernel has executed, from the simulator's file.
pub fn statistics(path: &Path) -> Result<BTreeMap<String, Executed>> {
    #[derive(Deserialize)]
    struct Statistics {
        kernels: BTreeMap<String, Executed>,
    }
    Ok(json::read::<Statistics>(path)?.kernels)
}
