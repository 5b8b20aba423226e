//! The `gpupgo` command: its subcommands, and how they end.
//!
//! It is a library only so that it can be fuzzed. Nothing here is an interface.

#![forbid(unsafe_code)]

mod cc;
mod compiler_line;
mod flags;
mod libraries;
mod llvm_tool;
mod merge;
mod message;
mod process;
mod profiles;
mod report;
mod run;
mod side;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Count what GPU kernels execute, for coverage and for profile-guided optimisation.
#[derive(Parser)]
#[command(name = "gpupgo", version, after_help = EXAMPLE)]
enum Command {
    /// Print the compiler flags for a mode
    Flags(flags::Arguments),
    /// Run a compiler with the flags for a mode
    Cc(cc::Arguments),
    /// Run a program with the runtime loaded, on a GPU or in the simulator
    Run(run::Arguments),
    /// Merge profiles into <arch>.profdata and host.profdata
    Merge(merge::Arguments),
    /// Print the kernels' source with counts
    Report(report::Arguments),
}

const EXAMPLE: &str = "\
Example:
  gpupgo cc --coverage -- clang++ -O2 --offload-arch=gfx942 app.hip -o app
  gpupgo run --out profiles -- ./app
  gpupgo report profiles --object app";

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Flags(arguments) => flags::print(&arguments),
        Command::Cc(arguments) => cc::launch(&arguments),
        Command::Run(arguments) => run::launch(&arguments),
        Command::Merge(arguments) => merge::write(&arguments),
        Command::Report(arguments) => report::write(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpupgo: error: {error:#}");
            error
                .downcast_ref()
                .map_or(ExitCode::FAILURE, process::NotStarted::exit_code)
        }
    }
}

/// Whether `report` would find instrumented GPU code in a file of these bytes.
pub fn holds_gpu_code(file: &[u8]) -> bool {
    report::code_object::read("input".as_ref(), file.to_vec()).is_ok()
}

/// Whether the output went to a pipe that was closed early, as by `head`.
fn reader_left(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
