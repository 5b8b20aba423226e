//! Measures what counting costs. `bench/README.md` has the commands.

mod build;
mod gpu;
mod json;
mod kernels;
mod manifest;
mod occupancy;
mod report;
mod resources;
mod results;
mod run;
mod scale;
mod selection;
mod simulate;
mod stock;
mod toolchain;
mod workload;

use std::path::PathBuf;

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
    All {
        #[command(flatten)]
        selection: Selection,
        #[arg(long, value_name = Extra::FORM, help = Extra::HELP)]
        extra: Vec<Extra>,
    },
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
    /// Time device compilation of many kernels, and of many blocks
    CompileTime(scale::CompileTime),
    /// Measure the device memory of a library of 100,000 functions
    Library(scale::Library),
}

fn main() -> Result<()> {
    let Arguments { dir, command } = Arguments::parse();
    match command {
        Task::All { selection, extra } => all(dir, selection, extra),
        Task::Build(arguments) => build::build(&dir, &arguments),
        Task::Run(arguments) => run::time(&dir, &Gpu::open()?, &arguments),
        Task::Simulate(arguments) => simulate::simulate(&dir, &arguments),
        Task::Count(selection) => run::count(&dir, &Gpu::open()?, &selection),
        Task::Report(arguments) => report::write(&dir, &arguments),
        Task::CompileTime(arguments) => scale::compile_time(&arguments),
        Task::Library(arguments) => scale::library(&arguments),
    }
}

fn all(dir: PathBuf, selection: Selection, extra: Vec<Extra>) -> Result<()> {
    let gpu = Gpu::open();
    let simulated = Vec::from(simulate::ARCHITECTURES.map(String::from));
    let mut architectures = simulated.clone();
    let mut files = Vec::new();
    match &gpu {
        Ok(gpu) => {
            files.push(results::times_path(&dir, &gpu.architecture));
            if !architectures.contains(&gpu.architecture) {
                architectures.push(gpu.architecture.clone());
            }
        }
        Err(why) => eprintln!("{why:#}\nSo nothing is timed: the figures are the simulator's."),
    }
    files.extend((simulated.iter()).map(|name| results::instructions_path(&dir, name)));
    build::build(
        &dir,
        &build::Arguments::new(architectures, selection, extra),
    )?;

    // The selection was applied by the build. A failed check still leaves results to report.
    let timed = match &gpu {
        Ok(gpu) => run::time(&dir, gpu, &run::Arguments::default()),
        Err(_) => Ok(()),
    };
    let counted = simulate::simulate(&dir, &simulate::Arguments::new(simulated));
    let reported = report::write(&dir, &report::Arguments::new(files));
    timed.and(counted).and(reported)
}
