//! Builds any programs side by side, times their kernels, and checks their counts against each other.

mod build;
mod measure;
mod table;
mod train;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::toolchain;

const PLAIN: &str = "plain";

/// Ends the name of a build that counts by the simple scheme, which is always right.
const ORACLE: &str = ".no-promote";

const TIMER: &str = "libgpupgo_kernel_timer.so";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Build each program of a list in every mode, and put this program beside them
    Build(build::Arguments),
    /// Run the training builds, and keep their profiles for the builds `use` and `stock`
    Train(train::Arguments),
    /// Run what was built, on the first NVIDIA GPU or in the simulator, and print the table
    Run(measure::Arguments),
}

/// An entry of the user's list.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Program {
    name: String,
    /// A shell command that writes `$PROGRAM`, with `$LAUNCHER` before each call of the compiler.
    build: String,
    /// A shell command that runs `$PROGRAM`.
    run: String,
    /// The same, with the input to train on.
    train: Option<String>,
}

/// What `build` leaves for `run`.
#[derive(Deserialize, Serialize)]
struct Built {
    program: Program,
    builds: Vec<Build>,
}

#[derive(Deserialize, Serialize)]
struct Build {
    /// `plain`, `stock`, a mode, or a mode, a dot and the plugin's options.
    name: String,
    compile_seconds: f64,
}

impl Build {
    fn mode(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |it| it.0)
    }

    fn is_oracle(&self) -> bool {
        self.name.ends_with(ORACLE)
    }
}

pub fn perform(dir: &Path, arguments: &Arguments) -> Result<()> {
    fs_err::create_dir_all(dir)?;
    let dir = fs_err::canonicalize(dir)?;
    match &arguments.step {
        Step::Build(arguments) => build::build(&dir, arguments),
        Step::Train(arguments) => train::train(&dir, arguments),
        Step::Run(arguments) => measure::run(&dir, arguments),
    }
}

fn manifest(dir: &Path) -> PathBuf {
    dir.join("programs.json")
}

fn executable(dir: &Path, program: &Program, build: &str) -> PathBuf {
    dir.join("programs").join(&program.name).join(build)
}

/// `gpupgo run`, which still takes options.
fn launcher(dir: &Path, profiles: &Path, simulated: Option<&str>) -> Result<Command> {
    // The copy has only the runtime beside it.
    let mut command = match simulated {
        Some(_) => Command::new(toolchain::product("gpupgo")?),
        None => Command::new(dir.join("gpupgo")),
    };
    command.arg("run").arg("--out").arg(profiles);
    if let Some(architecture) = simulated {
        command.args(["--sim", architecture]);
    } else {
        let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = iter::once(dir.into()).chain(env::split_paths(&libraries));
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
    }
    Ok(command)
}

fn shell<'a>(command: &'a mut Command, line: &str, executable: &Path) -> &'a mut Command {
    command.args(["-c", line]).env("PROGRAM", executable)
}
