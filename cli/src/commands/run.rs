//! `gpupgo run`: starts a program with the runtime loaded, and the simulator if asked.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use gpupgo_format::binaries;
use gpupgo_format::host::{ASAN_OPTION, COMGR_CACHE_VARIABLE, HIPRTC_VARIABLE, RUN_VARIABLE};

use crate::modes::{Mode, never_unused};
use crate::profiles::history;
use crate::toolchain::compiler_line::CompilerLine;
use crate::toolchain::{libraries, process};

/// The GPUs that the simulator can be.
pub const SIMULATED: [&str; 6] = [
    "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201",
];

/// Without it, ROCr loads no HSA tool where rocprofiler-sdk is present.
const TOOLS_BESIDE_ROCPROFILER: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

#[derive(clap::Args)]
pub struct Arguments {
    /// Write the profiles to DIR, under names that no other process or run uses
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run in the simulator, with one GPU for each ARCH
    #[arg(long, value_name = "ARCH[,ARCH...]", value_delimiter = ',', value_parser = SIMULATED)]
    sim: Vec<String>,
    /// Write what each kernel executed in the simulator to FILE, as JSON
    #[arg(long, value_name = "FILE", requires = "sim")]
    sim_stats: Option<PathBuf>,
    /// What to count in kernels that the program compiles with hiprtc
    #[arg(long, value_name = "MODE", default_value = "coverage")]
    hiprtc: Hiprtc,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM ARGS", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Hiprtc {
    Coverage,
    Divergence,
    Memory,
    Off,
}

pub fn launch(arguments: &Arguments) -> Result<()> {
    let mut program = Command::new(&arguments.command[0]);
    program.args(&arguments.command[1..]);

    let runtime = libraries::find(libraries::RUNTIME)?;
    append(&mut program, "HSA_TOOLS_LIB", " ", &tool_word(&runtime));
    preload(&mut program, &runtime)?;
    if env::var_os(TOOLS_BESIDE_ROCPROFILER).is_none() {
        program.env(TOOLS_BESIDE_ROCPROFILER, "1");
    }
    append(&mut program, "ASAN_OPTIONS", ":", ASAN_OPTION.as_ref());
    program.env(RUN_VARIABLE, std::process::id().to_string());
    if !arguments.sim.is_empty() {
        preload(&mut program, &libraries::find(libraries::SIMULATOR)?)?;
        program.env("GPUPGO_SIM_GPUS", arguments.sim.join(","));
    }
    if let Some(directory) = &arguments.out {
        program.env("LLVM_PROFILE_FILE", profile_pattern(directory)?);
        let list = path::absolute(directory)?.join(binaries::DIRECTORY);
        program.env(binaries::VARIABLE, list);
    }
    if let Some(file) = &arguments.sim_stats {
        program.env("GPUPGO_SIM_STATS", fresh_statistics(file)?);
    }
    match arguments.hiprtc {
        Hiprtc::Coverage => program.env(HIPRTC_VARIABLE, hiprtc_flags(&Mode::COVERAGE)),
        Hiprtc::Divergence => program.env(HIPRTC_VARIABLE, hiprtc_flags(&Mode::DIVERGENCE)),
        Hiprtc::Memory => program.env(HIPRTC_VARIABLE, hiprtc_flags(&Mode::MEMORY)),
        Hiprtc::Off => program.env_remove(HIPRTC_VARIABLE),
    };
    if env::var_os(COMGR_CACHE_VARIABLE).is_none_or(|it| it.is_empty()) {
        program.env(COMGR_CACHE_VARIABLE, "1");
    }
    process::replace_with(&mut program)
}

/// None if the plugin is missing, which the runtime reports if the program uses hiprtc.
fn hiprtc_flags(mode: &Mode) -> OsString {
    let flags = mode.driver_flags(&CompilerLine::default(), None);
    never_unused(flags.unwrap_or_default()).join("\n".as_ref())
}

/// Adds to the end of a list in the program's environment, after the user's own entries.
fn append(program: &mut Command, variable: &str, separator: &str, entry: &OsStr) {
    let already_set = program.get_envs().find(|(name, _)| *name == variable);
    let mut list = already_set
        .and_then(|(_, value)| value.map(OsStr::to_owned))
        .or_else(|| env::var_os(variable))
        .unwrap_or_default();
    if !list.is_empty() {
        list.push(separator);
    }
    list.push(entry);
    program.env(variable, list);
}

fn contains(path: &Path, byte: u8) -> bool {
    path.as_os_str().as_encoded_bytes().contains(&byte)
}

/// LD_PRELOAD has no way to quote a space, but the search path does not split at one.
fn preload(program: &mut Command, library: &Path) -> Result<()> {
    ensure!(
        !contains(library, b':'),
        "the dynamic loader cannot load {}; move gpupgo to a path without a colon",
        library.display(),
    );
    let entry = match (library.parent(), library.file_name()) {
        (Some(directory), Some(name)) if contains(directory, b' ') => {
            append(program, "LD_LIBRARY_PATH", ":", directory.as_os_str());
            name
        }
        _ => library.as_os_str(),
    };
    append(program, "LD_PRELOAD", ":", entry);
    Ok(())
}

/// A path as HSA_TOOLS_LIB wants it, where spaces separate and a backslash escapes.
fn tool_word(library: &Path) -> OsString {
    let mut word = Vec::new();
    for &byte in library.as_os_str().as_encoded_bytes() {
        if b" \"\\".contains(&byte) {
            word.push(b'\\');
        }
        word.push(byte);
    }
    OsString::from_vec(word)
}

/// The time tells runs apart, `%p` processes and `%m` the binaries of one process. Where a name
/// is met twice all the same, as when a process ID comes round again, `%m` adds to the file.
fn profile_pattern(directory: &Path) -> Result<PathBuf> {
    let directory = path::absolute(directory)?;
    ensure!(
        !contains(&directory, b'%'),
        "LLVM would read the % in {} as a pattern; give --out a path without one",
        directory.display(),
    );
    fs_err::create_dir_all(&directory)?;
    tempfile::tempfile_in(&directory)
        .with_context(|| format!("cannot write profiles to {}", directory.display()))?;
    let run = history::run_name(SystemTime::now());
    Ok(directory.join(format!("{run}-%p-%m.profraw")))
}

/// The simulator adds to this file, so it is valid even if no kernel ever runs.
fn fresh_statistics(file: &Path) -> Result<PathBuf> {
    let file = path::absolute(file)?;
    if let Some(directory) = file.parent() {
        fs_err::create_dir_all(directory)?;
    }
    fs_err::write(&file, "{\"kernels\": {}}\n")?;
    Ok(file)
}
