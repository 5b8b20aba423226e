//! Measures what counting costs. `bench/README.md` has the commands.
//!
//! The steps may run on different machines, so each leaves files for the next:
//!
//! 1. `build` compiles the `kernels` in each variant of the `selection`, and lists them in a
//!    `manifest`. It uses the `toolchain`, and `stock` makes stock clang's counters readable.
//! 2. `run` checks and times each `workload` on the `gpu`, and `simulate` does so in the simulator.
//!    Both store their `results`.
//! 3. `report` turns those into tables and charts, with each kernel's `resources` and `occupancy`.
//!
//! `programs` measures any whole programs instead, `profile_use` what a profile gains, also on the
//! `skewed` kernels, and `scale` the compile time and memory of large sources.

mod build;
mod gpu;
mod json;
mod kernels;
mod manifest;
mod occupancy;
mod profile_use;
mod programs;
mod report;
mod resources;
mod results;
mod run;
mod scale;
mod selection;
mod simulate;
mod skewed;
mod stock;
mod toolchain;
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::gpu::Gpu;
use crate::selection::{Extra, Selection};

/// Measures what counting costs
#[derive(Parser)]
struct Arguments {
    /// The folder of images, results and reports
    #[arg(long, global = true, default_value = "target/bench")]
    dir: PathBuf,
    #[command(subcommand)]
    command: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Build, run on the GPU that is present, simulate and report
    All(All),
    /// Compile every variant to device images, and put this program beside them
    Build(build::Arguments),
    /// Check and time the images on the first GPU
    Run(run::Arguments),
    /// Check the images and count their instructions in the simulator
    Simulate(simulate::Arguments),
    /// One GPU's share of `simulate`
    #[command(hide = true)]
    Count(Selection),
    /// Turn results into report.md and charts
    Report(report::Arguments),
    /// Measure what a profile gains
    Use(profile_use::Arguments),
    /// Measure any programs, from their own build commands
    Programs(programs::Arguments),
    /// Time device compilation of many kernels, and of many blocks
    CompileTime(scale::CompileTime),
    /// Measure the device memory of a library of 100,000 functions
    Library(scale::Library),
}

#[derive(clap::Args)]
struct All {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_name = Extra::FORM, help = Extra::HELP)]
    extra: Vec<Extra>,
    /// Only simulate, even if there is a GPU
    #[arg(long)]
    no_gpu: bool,
}

pub fn main() -> ExitCode {
    match perform(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpupgo-bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform(Arguments { dir, command }: Arguments) -> Result<()> {
    match command {
        Task::All(arguments) => all(&dir, arguments),
        Task::Build(arguments) => build::build(&dir, &arguments),
        Task::Run(arguments) => run::time(&dir, &Gpu::open()?, &arguments),
        Task::Simulate(arguments) => simulate::simulate(&dir, &arguments),
        Task::Count(selection) => run::count(&dir, &Gpu::open()?, &selection),
        Task::Report(arguments) => report::write(&dir, &arguments),
        Task::Use(arguments) => profile_use::perform(&dir, &arguments),
        Task::Programs(arguments) => programs::perform(&dir, &arguments),
        Task::CompileTime(arguments) => scale::compile_time(&arguments),
        Task::Library(arguments) => scale::library(&arguments),
    }
}

fn all(dir: &Path, arguments: All) -> Result<()> {
    let explain = |why| eprintln!("{why:#}\nSo nothing is timed: all figures are the simulator's.");
    let gpu = (!arguments.no_gpu).then(Gpu::open);
    let gpu = gpu.and_then(|opened| opened.map_err(explain).ok());
    let simulated = Vec::from(simulate::ARCHITECTURES.map(String::from));
    let mut architectures = simulated.clone();
    let mut files = Vec::new();
    if let Some(Gpu { architecture, .. }) = &gpu {
        files.push(results::times_path(dir, architecture));
        if !architectures.contains(architecture) {
            architectures.push(architecture.clone());
        }
    }
    files.extend((simulated.iter()).map(|name| results::instructions_path(dir, name)));
    let builds = build::Arguments::new(architectures, arguments.selection, arguments.extra);
    build::build(dir, &builds)?;

    // The selection was applied by the build. A failed check still leaves results to report.
    let timed = gpu.map_or(Ok(()), |gpu| run::time(dir, &gpu, &Default::default()));
    let counted = simulate::simulate(dir, &simulate::Arguments::new(simulated));
    let reported = report::write(dir, &report::Arguments::new(files));
    timed.and(counted).and(reported)
}
