//! Runs a program's builds in turn, and takes their kernels' costs and their counts.

use std::collections::BTreeMap;
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpupgo_format::profraw;
use serde::Serialize;

use super::{Build, Built, TIMER, executable, launcher, manifest, shell, table};
use crate::results::median;
use crate::run::Counts;
use crate::toolchain::{self, execute};
use crate::{json, simulate};

/// HIP's own kernels, which fill and copy memory.
const RUNTIME_KERNELS: &str = "__amd_rocclr_";

#[derive(clap::Args)]
pub struct Arguments {
    /// Count instructions in the simulator, and time nothing
    #[arg(long, value_name = "ARCH")]
    sim: Option<String>,
    /// How often to time each build; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// NVIDIA's profiling library
    #[arg(long, value_name = "FILE", default_value = "libcupti.so.13")]
    cupti: PathBuf,
}

#[derive(Default)]
struct Run {
    /// Nanoseconds or instructions, by kernel.
    kernels: BTreeMap<String, u64>,
    scratch_accesses: u64,
    counts: Counts,
}

#[derive(Serialize)]
pub struct Measured {
    pub program: String,
    pub builds: Vec<Row>,
    /// What failed, or differed from the oracle.
    pub faults: Vec<String>,
    /// The program does different work from run to run, so its counts cannot be checked.
    pub races: bool,
}

#[derive(Serialize)]
pub struct Row {
    pub build: String,
    pub compile_seconds: f64,
    /// The median of the rounds' sums over all kernels.
    pub cost: f64,
    pub scratch_accesses: u64,
    /// Of the last round.
    pub kernels: BTreeMap<String, u64>,
}

pub fn run(dir: &Path, arguments: &Arguments) -> Result<()> {
    let mut all = Vec::new();
    for built in json::read::<Vec<Built>>(&manifest(dir))? {
        eprintln!("running {}", built.program.name);
        let mut measured = Measured {
            program: built.program.name.clone(),
            builds: Vec::new(),
            faults: Vec::new(),
            races: false,
        };
        if let Err(error) = measure(dir, &built, arguments, &mut measured) {
            measured.faults.push(format!("{error:#}"));
        }
        all.push(measured);
        json::write(&dir.join("programs-results.json"), &all)?;
    }
    print!("{}", table::markdown(&all, arguments.sim.as_deref()));
    let failed = all.iter().filter(|it| !it.faults.is_empty()).count();
    ensure!(failed == 0, "{failed} of {} programs failed", all.len());
    Ok(())
}

fn measure(dir: &Path, built: &Built, arguments: &Arguments, into: &mut Measured) -> Result<()> {
    let once = |build: &Build| {
        run_once(dir, built, build, arguments).with_context(|| format!("{} failed", build.name))
    };
    let (oracles, timed): (Vec<_>, Vec<_>) = built.builds.iter().partition(|it| it.is_oracle());
    let mut runs = Vec::from_iter(timed.iter().map(|_| Vec::new()));
    for _ in 0..arguments.sim.as_ref().map_or(arguments.rounds, |_| 1) {
        for (build, runs) in iter::zip(&timed, &mut runs) {
            runs.push(once(build)?);
        }
    }
    for oracle in oracles {
        let right = once(oracle)?.counts;
        ensure!(!right.is_empty(), "{} counted nothing", oracle.name);
        let alike = iter::zip(&timed, &runs).filter(|(build, _)| build.mode() == oracle.mode());
        let mut wrong = Vec::from_iter(alike.filter_map(|(build, runs)| {
            let how = runs.iter().find_map(|run| run.counts.difference(&right))?;
            Some(format!("{}: {how}", build.name))
        }));
        if !wrong.is_empty() && once(oracle)?.counts != right {
            into.races = true;
        } else {
            into.faults.append(&mut wrong);
        }
    }
    for (build, mut runs) in iter::zip(timed, runs) {
        let sum = |run: &Run| run.kernels.values().sum::<u64>() as f64;
        let cost = median(&Vec::from_iter(runs.iter().map(sum))).unwrap_or_default();
        ensure!(cost > 0.0, "no kernel of {} was measured", build.name);
        let last = runs.pop().unwrap_or_default();
        into.builds.push(Row {
            build: build.name.clone(),
            compile_seconds: build.compile_seconds,
            cost,
            scratch_accesses: last.scratch_accesses,
            kernels: last.kernels,
        });
    }
    Ok(())
}

fn run_once(dir: &Path, built: &Built, build: &Build, arguments: &Arguments) -> Result<Run> {
    let scratch = tempfile::tempdir()?;
    let (profiles, costs) = (scratch.path().join("p"), scratch.path().join("costs"));
    let mut command = launcher(dir, &profiles, arguments.sim.as_deref())?;
    if arguments.sim.is_some() {
        command.arg("--sim-stats").arg(&costs);
    } else {
        command
            .env("CUDA_INJECTION64_PATH", dir.join(TIMER))
            .env("GPUPGO_CUPTI", &arguments.cupti)
            .env("GPUPGO_KERNEL_TIMES", &costs);
    }
    let program = executable(dir, &built.program, &build.name);
    command.args(["--", "sh"]).current_dir(scratch.path());
    let said = execute(shell(&mut command, &built.program.run, &program))?.stderr;
    let said = String::from_utf8_lossy(&said);
    ensure!(costs.exists(), "no kernel was measured:\n{said}");

    let mut run = Run::default();
    if arguments.sim.is_some() {
        let kernels = simulate::statistics(&costs)?.into_iter();
        for (name, executed) in kernels.filter(|(name, _)| !name.starts_with(RUNTIME_KERNELS)) {
            run.kernels.insert(name, executed.instructions);
            run.scratch_accesses += executed.scratch_accesses;
        }
    } else {
        for line in fs_err::read_to_string(&costs)?.lines() {
            let (time, name) = line
                .split_once(' ')
                .context("a kernel's time has no name")?;
            *run.kernels.entry(name.into()).or_default() += time.parse::<u64>()?;
        }
    }
    run.counts = device_counts(&profiles)?;
    Ok(run)
}

fn device_counts(profiles: &Path) -> Result<Counts> {
    let mut counts = Counts::default();
    for entry in fs_err::read_dir(profiles)? {
        let entry = entry?;
        let file = entry.file_name().to_string_lossy().into_owned();
        if toolchain::Vendor::of(&file).is_err() || !file.ends_with(".profraw") {
            continue;
        }
        counts.add_profile(&profraw::read(&fs_err::read(entry.path())?)?);
    }
    Ok(counts)
}
