//! Measures what a profile gains: trains on one input, and compiles for a run on another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, slice};

use anyhow::{Context, Result, ensure};
use gpupgo_format::module::Module as Table;
use gpupgo_format::profile::Profile;
use gpupgo_format::{profraw, waves};

use crate::build::{self, Job};
use crate::gpu::Gpu;
use crate::manifest::{self, Manifest};
use crate::run::{self, Launch};
use crate::selection::{Counting, DEFAULT, DIVERGENCE, Mode, PLAIN, STOCK_USE, Selection, Variant};
use crate::toolchain::{self, execute};
use crate::workload::{Random, Size};
use crate::{json, report, results, simulate};

/// Not the seed that `run` and `simulate` measure with.
const TRAINING_SEED: u64 = 2;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// All steps, on the GPU that is present and in the simulator, and then the report
    All(Selection),
    /// Compile with --generate --divergence
    Instrument(Builds),
    /// Run that build on the first GPU, and keep its profile
    Train {
        /// Use the simulator's sizes
        #[arg(long)]
        small: bool,
    },
    /// Compile plainly, with stock -fprofile-use, and with --use, for `run` or `simulate`
    Optimise(Builds),
}

#[derive(clap::Args)]
struct Builds {
    #[arg(long, required = true, value_delimiter = ',', value_name = "ARCH,...")]
    arch: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

pub fn perform(dir: &Path, arguments: &Arguments) -> Result<()> {
    let each = |builds: &Builds, step: fn(&Path, &str, &Selection) -> Result<()>| {
        (builds.arch.iter()).try_for_each(|arch| step(dir, arch, &builds.selection))
    };
    match &arguments.step {
        Step::All(selection) => all(dir, selection),
        Step::Instrument(builds) => each(builds, instrument),
        Step::Train { small: true } => train(dir, &Gpu::open()?, Size::Small),
        Step::Train { small: false } => train(dir, &Gpu::open()?, Size::Full),
        Step::Optimise(builds) => each(builds, optimise),
    }
}

fn all(dir: &Path, selection: &Selection) -> Result<()> {
    let mut files = Vec::new();
    match Gpu::open() {
        Err(why) => eprintln!("{why:#}\nSo nothing is timed: all figures are the simulator's."),
        Ok(gpu) => {
            instrument(dir, &gpu.architecture, selection)?;
            train(dir, &gpu, Size::Full)?;
            optimise(dir, &gpu.architecture, selection)?;
            run::time(dir, &gpu, &Default::default())?;
            files.push(results::times_path(dir, &gpu.architecture));
        }
    }
    // The simulator's small profiles must not replace a real GPU's of the same architecture.
    let simulated = dir.join("simulated");
    for architecture in simulate::ARCHITECTURES {
        instrument(&simulated, architecture, selection)?;
        let mut training = Command::new(env::current_exe()?);
        training
            .args(["use", "train", "--small", "--dir"])
            .arg(&simulated);
        training.env(
            "LD_PRELOAD",
            toolchain::product("libgpupgo_sim_preload.so")?,
        );
        execute(training.env("GPUPGO_SIM_GPUS", architecture))?;
        optimise(&simulated, architecture, selection)?;
        files.push(results::instructions_path(&simulated, architecture));
    }
    let architectures = simulate::ARCHITECTURES.map(String::from).into();
    simulate::simulate(&simulated, &simulate::Arguments::new(architectures))?;
    report::write(dir, &report::Arguments::new(files))
}

fn training(dir: &Path) -> PathBuf {
    dir.join("training")
}

fn raw_profiles(dir: &Path, architecture: &str) -> PathBuf {
    dir.join("profiles").join(architecture)
}

fn instrument(dir: &Path, architecture: &str, selection: &Selection) -> Result<()> {
    let variant = Variant {
        name: DIVERGENCE.into(),
        // Stock clang reads this profile too.
        counting: Counting::plugin("divergence,count-library"),
    };
    let variants = slice::from_ref(&variant);
    compile(
        &training(dir),
        architecture,
        selection,
        Mode::Generate,
        variants,
    )?;
    build::copy_program(dir)
}

fn train(dir: &Path, gpu: &Gpu, size: Size) -> Result<()> {
    let (architecture, folder) = (&gpu.architecture, training(dir));
    let manifest: Manifest = json::read(&manifest::path(&folder, architecture))
        .with_context(|| format!("run `use instrument --arch {architecture}` first"))?;
    let mut sum = None;
    for image in &manifest.images {
        let bytes = fs_err::read(folder.join(architecture).join(&image.file))?;
        let symbol = run::table_symbol(&bytes)?;
        let module = gpu.load(bytes)?;
        for kernel in Selection::default().all_kernels()? {
            if kernel.source == image.source && manifest.kernels.iter().any(|it| it == kernel.name)
            {
                let workload = (kernel.workload)(size, &mut Random::new(TRAINING_SEED));
                let launch = Launch::new(gpu, &workload)?;
                launch.clear_result()?;
                launch.start(gpu.function(module, kernel.name)?)?;
                gpu.synchronize()?;
            }
        }
        let table = Table::read(gpu, gpu.global(module, &symbol)?.0)?;
        let profile = sum.get_or_insert_with(|| Profile::new(table.kind()));
        table.add_to(profile, &table.read_counts(gpu)?)?;
    }
    let profile = sum.context("nothing was built")?;
    let folder = raw_profiles(dir, architecture);
    fs_err::create_dir_all(&folder)?;
    let path = folder.join(format!("{architecture}.default.profraw"));
    fs_err::write(waves::path_beside(&path), waves::write(&profile.waves))?;
    Ok(fs_err::write(path, profraw::write(&profile))?)
}

fn optimise(dir: &Path, architecture: &str, selection: &Selection) -> Result<()> {
    let raw = raw_profiles(dir, architecture);
    ensure!(raw.exists(), "run `use train` on {architecture} first");
    let merged = std::path::absolute(raw.join("merged"))?;
    let mut merge = Command::new(toolchain::product("gpupgo")?);
    merge.env(
        "LLVM_PROFDATA",
        toolchain::llvm_tool("llvm-profdata")?.get_program(),
    );
    execute(merge.arg("merge").arg(&raw).arg("-o").arg(&merged))?;
    let using = |with_plugin| Counting::Use {
        merged: merged.clone(),
        with_plugin,
    };
    let variants = [
        (PLAIN, Counting::None),
        (STOCK_USE, using(false)),
        (DEFAULT, using(true)),
    ];
    let variants = variants.map(|(name, counting)| Variant {
        name: name.into(),
        counting,
    });
    compile(dir, architecture, selection, Mode::Use, &variants)?;
    build::copy_program(dir)
}

fn compile(
    dir: &Path,
    architecture: &str,
    selection: &Selection,
    mode: Mode,
    variants: &[Variant],
) -> Result<()> {
    let kernels = selection.all_kernels()?;
    let sources = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.source));
    let jobs = sources.into_iter().flat_map(|source| {
        variants.iter().map(move |variant| Job {
            source,
            mode,
            variant,
            measured: true,
            fuses: false,
        })
    });
    build::compile(dir, architecture, &kernels, &Vec::from_iter(jobs), None)
}
