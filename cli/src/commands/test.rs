//! `gpupgo test`: runs a command into a fresh directory, and reports on it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, io};

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::report::{self, Options};
use super::run::SIMULATED;
use crate::toolchain::process;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run in the simulator, with one GPU for each ARCH
    #[arg(long, value_name = "ARCH[,ARCH...]", value_delimiter = ',', value_parser = SIMULATED)]
    sim: Vec<String>,
    /// Keep the profiles in DIR, which must be new or empty, for more reports
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// The command that runs the tests, and its arguments
    #[arg(value_name = "COMMAND ARGS", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The status is the command's if that failed, and otherwise the report's.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let inputs = arguments.options.prepare()?;
    let scratch = tempfile::tempdir()?;
    let directory = (arguments.out.clone()).unwrap_or_else(|| scratch.path().to_owned());
    ensure!(
        !directory.exists() || fs_err::read_dir(&directory)?.next().is_none(),
        "{} is not empty, and counts in it would pass for this run's; remove it, or give --out \
         another directory",
        directory.display(),
    );

    let mut tests = Command::new(env::current_exe()?);
    tests
        .args(["run", "--out"])
        .arg(std::path::absolute(&directory)?);
    tests.args(arguments.sim.iter().flat_map(|it| ["--sim", it]));
    tests.arg("--").args(&arguments.command);
    if arguments.options.needs_standard_output() {
        tests.stdout(io::stderr());
    }
    let status = process::status(&mut tests)?;

    let has_run = fs_err::read_dir(&directory).is_ok_and(|mut it| it.next().is_some());
    let reported = match status == 0 || has_run {
        true => arguments.options.write(&[directory], &inputs),
        false => Ok(()),
    };
    if status == 0 {
        return reported.map(|()| ExitCode::SUCCESS);
    }
    if let Some(error) = reported.err().filter(|it| !report::reader_left(it)) {
        eprintln!("gpupgo: error: {error:#}");
    }
    let program = arguments.command[0].display();
    eprintln!("gpupgo: error: `{program}` failed with status {status}");
    Ok(status.into())
}
