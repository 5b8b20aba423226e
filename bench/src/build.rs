//! Compiles every variant of the kernels to device-only images.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

use anyhow::{Context, Result};

use crate::kernels::Kernel;
use crate::manifest::{self, Image, Manifest};
use crate::resources::{self, Resources};
use crate::selection::{Counting, Extra, Mode, Selection, Variant};
use crate::toolchain::{self, Vendor, execute};
use crate::{json, results, skewed, stock};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");
const USE_SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/use-kernels");

/// On gfx11, clang 22 crashes on a 64-bit scalar addition that is laid out after a trap
/// (llvm/llvm-project#174774). Its usual sum over the lanes has one, and this other sum has none.
const OTHER_SCAN: &str = "-mllvm=-amdgpu-atomic-optimizer-strategy=DPP";

#[derive(clap::Args)]
pub struct Arguments {
    /// The GPUs to build for, such as sm_90,gfx942
    #[arg(long, required = true, value_delimiter = ',', value_name = "ARCH,...")]
    arch: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_name = Extra::FORM, help = Extra::HELP)]
    extra: Vec<Extra>,
    /// Take the kernels' sources from another folder
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
}

impl Arguments {
    pub fn new(arch: Vec<String>, selection: Selection, extra: Vec<Extra>) -> Self {
        Self {
            arch,
            selection,
            extra,
            sources: None,
        }
    }
}

pub struct Job<'a> {
    pub source: &'a str,
    pub mode: Mode,
    pub variant: &'a Variant,
    pub measured: bool,
    /// Whether multiplications may be fused with additions.
    pub fuses: bool,
}

pub fn build(dir: &Path, arguments: &Arguments) -> Result<()> {
    let selection = &arguments.selection;
    let kernels = selection.kernels()?;
    let modes = Mode::ALL.into_iter().filter(|&it| selection.has_mode(it));
    let modes = modes.map(|mode| Ok((mode, selection.variants(mode, &arguments.extra)?)));
    let modes: Vec<_> = modes.collect::<Result<_>>()?;
    let mut jobs = Vec::new();
    for source in BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.source)) {
        for &(mode, ref variants) in &modes {
            jobs.extend(variants.iter().map(|(variant, measured)| Job {
                source,
                mode,
                variant,
                measured: *measured,
                fuses: true,
            }));
        }
    }

    for architecture in &arguments.arch {
        compile(
            dir,
            architecture,
            &kernels,
            &jobs,
            arguments.sources.as_deref(),
        )?;
    }
    copy_program(dir)
}

/// Fills an architecture's folder. The `sources` are by default the benchmark's own.
pub fn compile(
    dir: &Path,
    architecture: &str,
    kernels: &[&Kernel],
    jobs: &[Job],
    sources: Option<&Path>,
) -> Result<()> {
    let version = execute(toolchain::llvm_tool("clang++")?.arg("--version"))?.stdout;
    let version = String::from_utf8_lossy(&version);
    Vendor::of(architecture)?;
    eprintln!("building {} images for {architecture}", jobs.len());
    let folder = dir.join(architecture);
    fs_err::create_dir_all(&folder)?;
    // Nothing may describe images that are gone, even if this build fails.
    let list = manifest::path(dir, architecture);
    let times = results::times_path(dir, architecture);
    let instructions = results::instructions_path(dir, architecture);
    for stale in [&list, &times, &instructions] {
        if stale.exists() {
            fs_err::remove_file(stale)?;
        }
    }
    let run = |job: &Job| {
        let own = if skewed::KERNELS.iter().any(|it| it.source == job.source) {
            USE_SOURCES
        } else {
            SOURCES
        };
        job.run(architecture, sources.unwrap_or(own.as_ref()), &folder)
    };
    let manifest = Manifest {
        compiler: version.lines().next().unwrap_or_default().into(),
        kernels: kernels.iter().map(|kernel| kernel.name.into()).collect(),
        images: in_parallel(jobs, run)?,
    };
    json::write(&list, &manifest)
}

impl Job<'_> {
    fn run(&self, architecture: &str, sources: &Path, folder: &Path) -> Result<Image> {
        let (source, mode, variant) = (self.source, self.mode, &self.variant.name);
        let vendor = Vendor::of(architecture)?;
        let extension = match vendor {
            Vendor::Amd => "hsaco",
            Vendor::Nvidia => "cubin",
        };
        let file = format!("{source}.{mode}.{variant}.{extension}");
        let (path, image) = (
            sources.join(source).with_extension("hip"),
            folder.join(&file),
        );
        let mut note = None;
        let kernels = (self.generator(architecture, &path, &image)).and_then(|mut clang| {
            if vendor == Vendor::Nvidia {
                return cubin(architecture, mode, clang, &image);
            }
            let mut linked = execute(clang.arg("-o").arg(&image));
            if linked.is_err() && self.variant.counting == Counting::Stock {
                linked = execute(clang.arg(OTHER_SCAN));
                note = Some(format!(
                    "Stock clang cannot compile `{source}.hip` for `--{mode}`, \
                     so that one build has `{OTHER_SCAN}`."
                ));
            }
            linked.and_then(|_| code_object_resources(&image))
        });
        Ok(Image {
            kernels: kernels.with_context(|| format!("cannot build {file} for {architecture}"))?,
            source: source.into(),
            mode,
            variant: variant.clone(),
            measured: self.measured,
            file,
            note,
        })
    }

    /// The command that generates a code object or PTX, but for its output's name.
    fn generator(&self, architecture: &str, source: &Path, image: &Path) -> Result<Command> {
        let counting = &self.variant.counting;
        let mut clang = toolchain::device_compiler(architecture, self.mode, counting, source)?;
        clang.args((!self.fuses).then_some("-ffp-contract=off"));
        if *counting == Counting::Stock {
            let ir = execute(clang.args(["-S", "-emit-llvm", "-o-"]))?.stdout;
            let repaired = image.with_extension("ll");
            fs_err::write(&repaired, stock::repair(&String::from_utf8(ir)?)?)?;
            return toolchain::back_end(architecture, self.mode, &repaired);
        }
        clang.arg(match Vendor::of(architecture)? {
            Vendor::Amd => "-c",
            Vendor::Nvidia => "-S",
        });
        Ok(clang)
    }
}

type KernelResources = BTreeMap<String, Resources>;

fn code_object_resources(image: &Path) -> Result<KernelResources> {
    let mut readelf = toolchain::llvm_tool("llvm-readelf")?;
    let notes = execute(readelf.arg("--notes").arg(image))?.stdout;
    resources::from_notes(&String::from_utf8_lossy(&notes))
}

fn cubin(
    architecture: &str,
    mode: Mode,
    mut clang: Command,
    image: &Path,
) -> Result<KernelResources> {
    let ptx = image.with_extension("ptx");
    execute(clang.arg("-o").arg(&ptx))?;
    let mut ptxas = toolchain::ptxas(architecture, mode, &ptx)?;
    let log = execute(ptxas.arg("-o").arg(image))?.stderr;
    resources::from_ptxas(&String::from_utf8_lossy(&log))
}

/// Maps `jobs` on every core, keeps their order, and starts no more after a failure.
fn in_parallel<J: Sync, T: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let done = Mutex::new(BTreeMap::new());
    let waiting = Mutex::new(jobs.iter().enumerate());
    let next = || waiting.lock().expect("no worker panics").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((index, job)) = next() {
                    let outcome = work(job);
                    while outcome.is_err() && next().is_some() {}
                    let mut done = done.lock().expect("no worker panics");
                    done.insert(index, outcome);
                }
            });
        }
    });
    let done = done.into_inner().expect("no worker panics");
    done.into_values().collect()
}

/// Makes the folder all that a machine with a GPU needs.
pub fn copy_program(dir: &Path) -> Result<()> {
    let (program, copy) = (env::current_exe()?, dir.join(env!("CARGO_PKG_NAME")));
    if !copy.canonicalize().is_ok_and(|copy| copy == program) {
        fs_err::copy(program, copy)?;
    }
    Ok(())
}
