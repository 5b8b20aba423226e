//! The `gpupgo` command: its subcommands, and how they end.
//!
//! Each module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | the options of each subcommand, and the order of its steps |
//! | `modes` | the compiler's flags for `--coverage`, `--use` and the other modes |
//! | `render` | writes a report in each format |
//! | `analysis` | pairs code with its counts, and works out the report |
//! | `model` | the report, as plain data |
//! | `containers` | finds binaries, and takes code objects and coverage mappings out of them |
//! | `profiles` | finds, merges and reads profiles |
//! | `toolchain` | runs the compiler, git and `llvm-profdata`, and finds our own libraries |
//! | `side`, `message` | the host or a GPU's architecture; notes and progress |
//!
//! It is a library only so that it can be fuzzed. Nothing here is an interface.

#![forbid(unsafe_code)]

mod analysis;
mod commands;
mod containers;
mod message;
mod model;
mod modes;
mod profiles;
mod render;
mod side;
mod toolchain;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::commands::{build_plugin, cc, doctor, examples, flags, merge, report, run, test};
use self::toolchain::{libraries, process};

/// Count what GPU kernels execute, for coverage, divergence and profile-guided optimisation.
#[derive(Parser)]
#[command(name = "gpupgo", version, after_help = examples::ALL)]
enum Command {
    /// Print the compiler flags for a mode
    #[command(after_help = examples::FLAGS)]
    Flags(flags::Arguments),
    /// Run a compiler with the flags for a mode
    #[command(after_help = examples::CC)]
    Cc(cc::Arguments),
    /// Run a program with the runtime loaded, on a GPU or in the simulator
    #[command(after_help = examples::RUN)]
    Run(run::Arguments),
    /// Merge profiles into <arch>.profdata and host.profdata
    #[command(after_help = examples::MERGE)]
    Merge(merge::Arguments),
    /// Run the tests, report their coverage, and apply the gates
    #[command(after_help = examples::TEST)]
    Test(test::Arguments),
    /// Report coverage and divergence, as text, HTML, Markdown, lcov, Cobertura or JSON
    #[command(after_help = examples::REPORT)]
    Report(report::Arguments),
    /// Try a compiler on a tiny kernel, or look into a binary, and say what is wrong
    #[command(after_help = examples::DOCTOR)]
    Doctor(doctor::Arguments),
    /// Build the plugin for another LLVM, such as ROCm's
    #[command(after_help = examples::BUILD_PLUGIN)]
    BuildPlugin(build_plugin::Arguments),
    /// Print a shell's completions for gpupgo
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: Shell },
    /// Print the directory of the CMake package
    #[command(after_help = examples::CMAKE_DIR)]
    CmakeDir,
    /// Print the path of the plugin, for opt or IREE
    #[command(after_help = examples::PLUGIN_PATH)]
    PluginPath,
}

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Flags(arguments) => flags::print(&arguments),
        Command::Cc(arguments) => cc::launch(&arguments),
        Command::Run(arguments) => run::launch(&arguments),
        Command::Merge(arguments) => merge::write(&arguments),
        Command::Report(arguments) => report::write(&arguments),
        Command::Test(arguments) => match test::run(&arguments) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Completions { shell } => print_completions(shell),
        Command::Doctor(arguments) => doctor::examine(&arguments),
        Command::BuildPlugin(arguments) => build_plugin::build(&arguments),
        Command::CmakeDir => print_cmake_dir(),
        Command::PluginPath => print_plugin_path(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if report::reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpupgo: error: {error:#}");
            error
                .downcast_ref()
                .map_or(ExitCode::FAILURE, process::NotStarted::exit_code)
        }
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "gpupgo", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn print_cmake_dir() -> anyhow::Result<()> {
    let mut path = libraries::find(libraries::CMAKE_PACKAGE)?;
    path.pop();
    Ok(writeln!(io::stdout(), "{}", path.display())?)
}

fn print_plugin_path() -> anyhow::Result<()> {
    let path = libraries::find(libraries::PLUGIN)?;
    Ok(writeln!(io::stdout(), "{}", path.display())?)
}

/// Whether `report` would find instrumented code in a file of these bytes.
pub fn holds_gpu_code(file: &[u8]) -> bool {
    containers::code_object::read("input".as_ref(), file)
        .is_ok_and(|found| !found.objects.is_empty())
}

/// How many lines `report` would count for a function with this coverage mapping and this source.
pub fn count_lines(mapping: &[u8], source: &[u8], counters: Vec<u64>) -> usize {
    analysis::of_one_function(mapping, source, &counters)
        .summary()
        .lines
        .count
}

/// How many lines `report` would count in a source file that was never compiled.
pub fn count_uncompiled_lines(source: &[u8]) -> usize {
    analysis::lines_in(source)
}

/// How many lines a unified diff of these bytes adds.
pub fn count_added_lines(diff: &[u8]) -> usize {
    let files = containers::unified_diff::read(diff).unwrap_or_default();
    files.values().map(|lines| lines.len()).sum()
}
