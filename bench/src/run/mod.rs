//! Loads every image in one process, checks each kernel's builds, and measures the right ones.

mod check;
mod cost;
mod counters;
mod launch;
mod timing;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::check::{Verdict, check};
use self::counters::Counters;
pub use self::counters::{Counts, table_symbol};
pub use self::launch::Launch;
use crate::gpu::{Function, Gpu, Module};
use crate::kernels::Kernel;
use crate::manifest::{self, Image, Manifest};
use crate::results::{self, Measure, Results, Row, WideLaunch};
use crate::selection::{DEFAULT, Mode, NOISE, PLAIN, STOCK, Selection};
use crate::workload::{Random, Size};
use crate::{json, report, simulate};

const ROUNDS: u32 = 7;
const SEED: u64 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// How often to time each build
    #[arg(long, default_value_t = ROUNDS, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The seed of the inputs
    #[arg(long, default_value_t = SEED)]
    seed: u64,
    /// Use the simulator's sizes, to try the harness
    #[arg(long)]
    small: bool,
    /// Where to write the results [default: DIR/ARCH-time.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Default for Arguments {
    fn default() -> Self {
        Self {
            selection: Selection::default(),
            rounds: ROUNDS,
            seed: SEED,
            small: false,
            output: None,
        }
    }
}

struct Loaded<'a> {
    image: &'a Image,
    path: PathBuf,
    variant: &'a str,
    measured: bool,
    module: Module,
    counters: Counters,
}

/// One kernel of a loaded image.
struct Build<'a> {
    function: Function,
    image: &'a Path,
    counters: &'a Counters,
    measured: bool,
    row: Row,
}

pub fn time(dir: &Path, gpu: &Gpu, arguments: &Arguments) -> Result<()> {
    let measure = if arguments.small {
        Measure::TimeOfSmallLaunches
    } else {
        Measure::Time
    };
    let usual = results::times_path(dir, &gpu.architecture);
    let output = arguments.output.as_ref().unwrap_or(&usual);
    let run = Run {
        gpu,
        arguments,
        measure,
    };
    run.all_kernels(dir, output)
}

pub fn count(dir: &Path, gpu: &Gpu, selection: &Selection) -> Result<()> {
    let arguments = &Arguments {
        selection: selection.clone(),
        ..Arguments::default()
    };
    let run = Run {
        gpu,
        arguments,
        measure: Measure::Instructions,
    };
    run.all_kernels(dir, &results::instructions_path(dir, &gpu.architecture))
}

struct Run<'a> {
    gpu: &'a Gpu,
    arguments: &'a Arguments,
    measure: Measure,
}

impl Run<'_> {
    fn all_kernels(&self, dir: &Path, output: &Path) -> Result<()> {
        let (start, architecture) = (Instant::now(), &self.gpu.architecture);
        let manifest: Manifest = json::read(&manifest::path(dir, architecture))
            .with_context(|| format!("run `build --arch {architecture}` first"))?;
        let mut kernels = self.arguments.selection.all_kernels()?;
        kernels.retain(|kernel| manifest.kernels.iter().any(|built| built == kernel.name));
        let loaded = self.load(&dir.join(architecture), &manifest)?;
        ensure!(
            !kernels.is_empty() && !loaded.is_empty(),
            "none of the chosen kernels and modes was built for {architecture}"
        );

        let mut results = Results {
            device: self.gpu.name.clone(),
            architecture: architecture.clone(),
            compiler: manifest.compiler.clone(),
            notes: Vec::from_iter(loaded.iter().filter_map(|it| it.image.note.clone())),
            measure: self.measure,
            rows: Vec::new(),
            unfinished: kernels.iter().map(|kernel| kernel.name.into()).collect(),
        };
        for kernel in kernels {
            let rows = self.one_kernel(kernel, &loaded);
            results.rows.extend(
                rows.with_context(|| format!("cannot run {} on {architecture}", kernel.name))?,
            );
            results.unfinished.remove(0);
            // A later fault of the GPU should not cost what was measured.
            json::write(output, &results)?;
        }
        print!("{}", report::markdown(&results));
        let seconds = start.elapsed().as_secs();
        eprintln!("wrote {} after {seconds} s", output.display());

        // Stock's refused launches are a finding, not a failure of ours.
        let ours = |row: &&Row| row.variant != STOCK || row.fault.is_some();
        let failures = Vec::from_iter(results.rows.iter().filter(ours).flat_map(Row::failures));
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }

    fn load<'m>(&self, folder: &Path, manifest: &'m Manifest) -> Result<Vec<Loaded<'m>>> {
        let (gpu, selection) = (self.gpu, &self.arguments.selection);
        let mut known = Vec::from_iter(manifest.images.iter().map(|image| &*image.variant));
        known.sort_unstable();
        known.dedup();
        selection.check_variants(known.into_iter())?;

        let mut loaded = Vec::new();
        for image in (manifest.images.iter()).filter(|image| selection.has_mode(image.mode)) {
            let measured = image.measured && selection.has_variant(&image.variant);
            let variants = match &*image.variant {
                PLAIN if self.measure != Measure::Instructions => vec![PLAIN, NOISE],
                variant if measured || image.mode.has_oracle(variant) => vec![variant],
                _ => continue,
            };
            for variant in variants {
                let load = || {
                    let bytes = fs_err::read(folder.join(&image.file))?;
                    let table = table_symbol(&bytes);
                    let module = gpu.load(bytes)?;
                    let counters = match variant {
                        PLAIN | NOISE => Counters::None,
                        _ if image.mode == Mode::Use => Counters::None,
                        STOCK => Counters::of_stock(gpu, module)?,
                        _ => Counters::of_table(gpu, module, &table?)?,
                    };
                    anyhow::Ok((module, counters))
                };
                let (module, counters) =
                    load().with_context(|| format!("cannot load {}", image.file))?;
                loaded.push(Loaded {
                    image,
                    path: folder.join(&image.file),
                    variant,
                    measured,
                    module,
                    counters,
                });
            }
        }
        Ok(loaded)
    }

    fn one_kernel(&self, kernel: &Kernel, loaded: &[Loaded]) -> Result<Vec<Row>> {
        let workload = |size| (kernel.workload)(size, &mut Random::new(self.arguments.seed));
        let launch = match self.measure {
            Measure::Time => Launch::new(self.gpu, &workload(Size::Full))?,
            _ => Launch::new(self.gpu, &workload(Size::Small))?,
        };
        let mut builds = Vec::new();
        for loaded in loaded.iter().filter(|it| it.image.source == kernel.source) {
            builds.push(self.find(kernel, loaded, &launch)?);
        }

        let mut wide = workload(Size::Small);
        if !wide.fixed_block {
            wide.shape = wide.shape.widened();
            check_wide(&Launch::new(self.gpu, &wide)?, &mut builds)?;
        }
        let verdicts = check(&launch, &builds)?;
        let mut right: Vec<(&mut Build, Duration)> = Vec::new();
        for (build, verdict) in builds.iter_mut().zip(verdicts) {
            build.row.fault = verdict.fault();
            if let (true, Verdict::Right(rough)) = (build.measured, verdict) {
                right.push((build, rough));
            }
        }
        if self.measure == Measure::Instructions {
            for (build, _) in right {
                let work = || (launch.start(build.function)).and_then(|()| self.gpu.synchronize());
                build.row.executed = Some(simulate::executed_by(kernel.name, work)?);
                if let (Counters::Table(table), DEFAULT) = (build.counters, &*build.row.variant) {
                    let cost = cost::of(self.gpu, table, build.image, kernel.name, work)?;
                    build.row.reported_cost = Some(cost);
                }
            }
        } else {
            timing::time(&launch, &mut right, self.arguments.rounds)?;
        }
        builds.retain(|build| build.measured || build.row.fault.is_some());
        Ok(builds.into_iter().map(|build| build.row).collect())
    }

    fn find<'l>(&self, kernel: &Kernel, loaded: &'l Loaded, launch: &Launch) -> Result<Build<'l>> {
        let image = loaded.image;
        let resources = (image.kernels.get(kernel.name))
            .with_context(|| format!("{} lacks the kernel", image.file))?;
        Ok(Build {
            function: self.gpu.function(loaded.module, kernel.name)?,
            image: &loaded.path,
            counters: &loaded.counters,
            measured: loaded.measured,
            row: Row {
                kernel: kernel.name.into(),
                mode: image.mode,
                variant: loaded.variant.into(),
                resources: *resources,
                block_threads: launch.shape.block_threads(),
                fault: None,
                wide_launch: None,
                microseconds: Vec::new(),
                executed: None,
                reported_cost: None,
            },
        })
    }
}

/// Wherever the plain build can launch the largest blocks, every other must.
fn check_wide(launch: &Launch, builds: &mut [Build]) -> Result<()> {
    let verdicts = check(launch, builds).context("in blocks of 1,024 threads")?;
    let mut plain_works = false;
    for (build, verdict) in builds.iter_mut().zip(verdicts) {
        if build.row.variant == PLAIN {
            plain_works = !matches!(verdict, Verdict::Refused(_));
        }
        let outcome = verdict.fault().map_or(WideLaunch::Works, WideLaunch::Fails);
        build.row.wide_launch = plain_works.then_some(outcome);
    }
    Ok(())
}
