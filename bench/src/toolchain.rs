//! Command lines of the compiler, and the project's build products.

use std::env;
use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};

use crate::selection::{Counting, Mode};

/// Where set-up names the tools, for a run outside `make`.
const SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/toolchain.env");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Amd,
    Nvidia,
}

impl Vendor {
    pub fn of(architecture: &str) -> Result<Self> {
        match architecture {
            name if name.starts_with("gfx") => Ok(Self::Amd),
            name if name.starts_with("sm_") => Ok(Self::Nvidia),
            name => bail!("{name} is not an architecture like gfx942 or sm_90"),
        }
    }
}

/// A path from the environment, or else from set-up's file.
pub fn setting(name: &str) -> Result<PathBuf> {
    let from_file = || {
        let settings = fs_err::read_to_string(SETTINGS).ok()?;
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        Some(pairs.find(|(key, _)| *key == name)?.1.into())
    };
    let value = env::var_os(name).or_else(from_file);
    let value = value
        .with_context(|| format!("{name} is not set; docs/contributing/building.md says how"))?;
    Ok(value.into())
}

/// A file that `make build` leaves in the directory above this program's.
pub fn product(name: &str) -> Result<PathBuf> {
    let mut path = env::current_exe()?;
    path.pop();
    path.set_file_name(name);
    ensure!(
        path.exists(),
        "{} is missing; run `make build`",
        path.display()
    );
    Ok(path)
}

pub fn llvm_tool(name: &str) -> Result<Command> {
    Ok(Command::new(setting("LLVM_BIN")?.join(name)))
}

/// Clang, set to compile the device side of `source`. The caller adds the kind of output.
pub fn device_compiler(
    architecture: &str,
    mode: Mode,
    counting: &Counting,
    source: &Path,
) -> Result<Command> {
    let vendor = Vendor::of(architecture)?;
    let mut clang = llvm_tool("clang++")?;
    match vendor {
        Vendor::Amd => clang
            .args(["-xhip", "--no-gpu-bundle-output"])
            .arg(joined("--rocm-path=", &setting("ROCM_PATH")?)),
        Vendor::Nvidia => clang
            .args(["-xcuda", "-Wno-unknown-cuda-version"])
            .arg(joined("--cuda-path=", &setting("CUDA_PATH")?)),
    };
    // By default the back end also fuses across statements, where counters can get in the way.
    // This keeps fused multiply-adds, but the same ones in every build.
    clang
        .args(["--offload-device-only", "-ffp-contract=on", mode.level()])
        .arg(format!("--offload-arch={architecture}"))
        .arg(source);

    // The driver passes none of its profile flags on to NVPTX.
    let instrument: &[&str] = match mode {
        Mode::Generate => &["-Xclang=-fprofile-instrument=llvm"],
        Mode::Use => &[],
        Mode::Coverage => &[
            "-Xclang=-fprofile-instrument=clang",
            "-Xclang=-fcoverage-mapping",
        ],
    };
    match counting {
        Counting::None => {}
        Counting::Use {
            merged,
            with_plugin,
        } => {
            let profile = merged.join(format!("{architecture}.profdata"));
            clang.arg("-Xclang=-fprofile-instrument-use=llvm");
            clang.arg(joined("-Xclang=-fprofile-instrument-use-path=", &profile));
            clang.arg("-Werror=backend-plugin");
            if *with_plugin {
                clang.arg(joined("-fpass-plugin=", &product("libgpupgo.so")?));
                clang.arg("-Xclang=-default-function-attr");
                clang.arg(joined("-Xclang=gpupgo-use=", merged));
            }
        }
        Counting::Stock => {
            clang.args(instrument);
            clang.arg("-Xclang=-fprofile-update=atomic");
        }
        Counting::Plugin { options, path } => {
            let path = path.clone().map_or_else(|| product("libgpupgo.so"), Ok)?;
            clang.args(instrument).arg(joined("-fpass-plugin=", &path));
            clang.env("GPUPGO_OPTIONS", options);
            // As `gpupgo flags` does, for the branches' places in the source.
            clang.args(
                options
                    .contains("divergence")
                    .then_some("-Rpass-missed=gpupgo"),
            );
        }
    }
    Ok(clang)
}

/// Clang, set to generate code from optimised IR without optimising it again.
pub fn back_end(architecture: &str, mode: Mode, ir: &Path) -> Result<Command> {
    let mut clang = llvm_tool("clang++")?;
    match Vendor::of(architecture)? {
        Vendor::Amd => clang
            .args(["--target=amdgcn-amd-amdhsa", "-nogpulib"])
            .arg(format!("-mcpu={architecture}")),
        Vendor::Nvidia => clang
            .args(["--target=nvptx64-nvidia-cuda", "-S"])
            .args([
                "-Wno-unknown-cuda-version",
                &format!("-march={architecture}"),
            ])
            .arg(joined("--cuda-path=", &setting("CUDA_PATH")?)),
    };
    clang.args([mode.level(), "-Xclang=-disable-llvm-passes"]);
    clang.arg("-fno-crash-diagnostics").arg(ir);
    Ok(clang)
}

/// NVIDIA's assembler, set as clang sets it, and to print each kernel's resources.
pub fn ptxas(architecture: &str, mode: Mode, ptx: &Path) -> Result<Command> {
    let mut ptxas = Command::new(setting("CUDA_PATH")?.join("bin/ptxas"));
    ptxas.args(["-m64", "-v", mode.level(), "--gpu-name", architecture]);
    ptxas.arg(ptx);
    Ok(ptxas)
}

/// Runs a tool that must succeed.
pub fn execute(command: &mut Command) -> Result<Output> {
    let output = (command.output()).with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output)
}

/// Runs a tool that must succeed, and returns its processor time, which a busy machine disturbs less
/// than it does the clock's.
pub fn processor_seconds(command: &mut Command) -> Result<f64> {
    let before = children_seconds();
    execute(command)?;
    Ok(children_seconds() - before)
}

fn children_seconds() -> f64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call writes one structure, for which zeros are valid too.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}

fn joined(option: &str, path: &Path) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str()])
}
