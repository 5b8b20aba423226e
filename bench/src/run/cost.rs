//! Asks `gpupgo report` for a kernel's cost, to set it beside what the simulator ran.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use gpupgo_format::module::Module;
use gpupgo_format::profile::Profile;
use gpupgo_format::{profraw, waves};
use serde_json::Value;

use crate::gpu::Gpu;
use crate::toolchain::{self, execute};

/// The cost of what `work` has the kernel do. `table` is that of the loaded `image`.
pub fn of(
    gpu: &Gpu,
    table: &Module,
    image: &Path,
    kernel: &str,
    work: impl FnOnce() -> Result<()>,
) -> Result<u64> {
    let before = table.read_counts(gpu)?;
    work()?;
    let mut profile = Profile::new(table.kind());
    table.add_to(&mut profile, &table.read_counts(gpu)?.since(&before))?;

    let folder = tempfile::tempdir()?;
    let path = folder
        .path()
        .join(format!("{}.cost.profraw", gpu.architecture));
    fs_err::write(&path, profraw::write(&profile))?;
    fs_err::write(waves::path_beside(&path), waves::write(&profile.waves))?;
    let mut report = Command::new(toolchain::product("gpupgo")?);
    report
        .arg("report")
        .arg(folder.path())
        .arg("--object")
        .arg(image);
    let report = execute(report.args(["--format", "json", "--summary-only", "--compiled-only"]))?;
    let report: Value = serde_json::from_slice(&report.stdout)?;
    let mut kernels = report["kernels"].as_array().into_iter().flatten();
    let own = kernels.find(|it| it["symbol"] == kernel);
    (own.and_then(|it| it["cost"].as_u64())).context("the report does not list the kernel")
}
