//! Runs the training builds, and gives their profiles to the builds that use one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Built, Program, executable, launcher, manifest, shell};
use crate::json;
use crate::toolchain::{self, execute};

pub const USE: &str = "use";
pub const STOCK: &str = "stock";

/// Each build that uses a profile, and the build that trains it.
const TRAININGS: [(&str, &str); 2] = [
    (USE, "generate.divergence"),
    (STOCK, "generate.count-library"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Train in the simulator
    #[arg(long, value_name = "ARCH")]
    sim: Option<String>,
}

fn raw_profiles(dir: &Path, program: &Program, build: &str) -> PathBuf {
    dir.join("profiles").join(&program.name).join(build)
}

pub fn train(dir: &Path, arguments: &Arguments) -> Result<()> {
    for Built { program, builds } in json::read::<Vec<Built>>(&manifest(dir))? {
        eprintln!("training {}", program.name);
        let is_built = |(_, training): &(_, &str)| builds.iter().any(|it| it.name == *training);
        let trainings = Vec::from_iter(TRAININGS.into_iter().filter(is_built));
        let [ours, stock] = TRAININGS.map(|it| it.1);
        ensure!(
            !trainings.is_empty(),
            "build with `--builds plain,{ours},{stock}` first"
        );
        for (build, training) in trainings {
            let (profiles, scratch) = (raw_profiles(dir, &program, build), tempfile::tempdir()?);
            if profiles.exists() {
                fs_err::remove_dir_all(&profiles)?;
            }
            let mut command = launcher(dir, &profiles, arguments.sim.as_deref())?;
            command.args(["--", "sh"]).current_dir(scratch.path());
            let line = program.train.as_ref().unwrap_or(&program.run);
            execute(shell(
                &mut command,
                line,
                &executable(dir, &program, training),
            ))
            .with_context(|| format!("cannot train {} as {training}", program.name))?;
        }
    }
    Ok(())
}

/// Merges the profiles for the `build`, and returns their folder.
pub fn merged(dir: &Path, program: &Program, build: &str) -> Result<PathBuf> {
    let raw = raw_profiles(dir, program, build);
    ensure!(raw.exists(), "run `programs train` first");
    let merged = raw.with_extension("merged");
    let mut merge = Command::new(toolchain::product("gpupgo")?);
    merge.env(
        "LLVM_PROFDATA",
        toolchain::llvm_tool("llvm-profdata")?.get_program(),
    );
    execute(merge.arg("merge").arg(&raw).arg("-o").arg(&merged))?;
    Ok(merged)
}

/// A value of `CCC_OVERRIDE_OPTIONS` that gives each GPU's profile to clang, with no plugin.
pub fn stock_options(merged: &Path) -> Result<String> {
    let mut options = String::from("#");
    for entry in fs_err::read_dir(merged)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(side) = name.strip_suffix(".profdata").filter(|&it| it != "host") {
            let front_end = "-Wp,-fprofile-instrument-use=llvm,-fprofile-instrument-use-path";
            options += &format!(" +-Xarch_{side} +{front_end}={}", path.display());
        }
    }
    Ok(options)
}
