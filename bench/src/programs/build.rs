//! Runs each program's build command once for each mode.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::train::{self, STOCK, USE};
use super::{Build, Built, PLAIN, Program, TIMER, executable, manifest, shell};
use crate::toolchain::{self, processor_seconds};
use crate::{build, json};

const BUILDS: [&str; 7] = [
    PLAIN,
    "generate",
    "coverage",
    "divergence",
    "generate.no-promote",
    "coverage.no-promote",
    "divergence.no-promote",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// A JSON array of {"name", "build", "run"}; the builds run in its folder
    list: PathBuf,
    /// Each is plain, stock, a mode, or MODE.OPTION
    #[arg(long, value_delimiter = ',', value_name = "BUILD,...", default_values = BUILDS)]
    builds: Vec<String>,
}

pub fn build(dir: &Path, arguments: &Arguments) -> Result<()> {
    let has_plain = arguments.builds.iter().any(|name| name == PLAIN);
    ensure!(has_plain, "--builds needs {PLAIN}, to measure against");
    let list = fs_err::canonicalize(&arguments.list)?;
    let sources = list.parent().expect("a file is in a folder");
    let mut all = Vec::new();
    for program in json::read::<Vec<Program>>(&list)? {
        eprintln!("building {}", program.name);
        let compile = |name: &String| {
            let compile_seconds = compile(&program, name, sources, dir)
                .with_context(|| format!("cannot build {} as {name}", program.name))?;
            let name = name.clone();
            Ok(Build {
                name,
                compile_seconds,
            })
        };
        let builds = arguments.builds.iter().map(compile);
        let builds = builds.collect::<Result<_>>()?;
        all.push(Built { program, builds });
    }
    json::write(&manifest(dir), &all)?;
    for name in ["gpupgo", "libgpupgo_rt.so", &format!("examples/{TIMER}")] {
        let product = toolchain::product(name)?;
        fs_err::copy(&product, dir.join(product.file_name().unwrap_or_default()))?;
    }
    build::copy_program(dir)
}

fn compile(program: &Program, build: &str, sources: &Path, dir: &Path) -> Result<f64> {
    let output = executable(dir, program, build);
    fs_err::create_dir_all(output.parent().expect("it is in the program's folder"))?;
    let (mode, options) = build.split_once('.').unwrap_or((build, ""));
    let (gpupgo, mut command) = (toolchain::product("gpupgo")?, Command::new("sh"));
    let merged = || train::merged(dir, program, mode);
    let launcher = match mode {
        PLAIN => String::new(),
        STOCK => {
            command.env("CCC_OVERRIDE_OPTIONS", train::stock_options(&merged()?)?);
            String::new()
        }
        USE => format!("{} cc --use {} --", gpupgo.display(), merged()?.display()),
        _ => format!("{} cc --{mode} --", gpupgo.display()),
    };
    shell(&mut command, &program.build, &output)
        .current_dir(sources)
        .env("LAUNCHER", launcher)
        .env("GPUPGO_OPTIONS", options);
    let seconds = processor_seconds(&mut command)?;
    ensure!(output.is_file(), "the command did not write $PROGRAM");
    Ok(seconds)
}
