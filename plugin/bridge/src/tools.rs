//! Runs the programs of LLVM 22. In processes of their own, they cannot meet IREE's LLVM.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use gpupgo_format::llvm::Version;
use gpupgo_plan::options;
use gpupgo_toolchain::profdata;
use gpupgo_toolchain::tools::{OPT, PROFDATA, Tool};
use tempfile::NamedTempFile;

use crate::error::Error;

fn find(tool: Tool) -> Result<PathBuf, Error> {
    let major = Version::BUILT_FOR.major;
    let fits = |_: &Path, version: Version| version.major == major;
    (tool.find(option_env!("LLVM_CONFIG"), major..=major, fits))
        .map_err(|error| Error::NoTool(error.to_string()))
}

/// Returns what the command prints, and passes its warnings on.
fn run(command: &mut Command) -> Result<String, Error> {
    let program = PathBuf::from(command.get_program());
    let output =
        (command.output()).map_err(Error::io(format!("cannot run {}", program.display())))?;
    if !output.status.success() {
        return Err(Error::Tool {
            program,
            status: output.status,
            output: String::from_utf8_lossy(&output.stderr)
                .trim_end()
                .to_owned(),
        });
    }
    let _ = std::io::stderr().write_all(&output.stderr);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn file_with(bytes: &[u8]) -> Result<NamedTempFile, Error> {
    let write = || {
        let mut file = NamedTempFile::new()?;
        file.write_all(bytes)?;
        file.rewind().map(|()| file)
    };
    write().map_err(Error::io("cannot write a temporary file"))
}

/// Has `opt` run the passes of `plugin` on a module's text. `parameters` override `options`.
pub fn run_passes(
    plugin: &Path,
    parameters: &str,
    options: &str,
    text: &str,
) -> Result<String, Error> {
    run(Command::new(find(OPT)?)
        .arg("-load-pass-plugin")
        .arg(plugin)
        .arg("-S")
        .arg(format!(
            "-passes=gpupgo-lower,gpupgo-launches,gpupgo{parameters},globaldce,function(instnamer)"
        ))
        .env(options::VARIABLE, options)
        .stdin(file_with(text.as_bytes())?.into_file()))
}

/// The processor's profile, in LLVM's text format.
pub fn profile_as_text(directory: &Path, processor: &str) -> Result<String, Error> {
    let merged = directory.join(format!("{processor}.profdata"));
    let inputs = if merged.is_file() {
        vec![merged]
    } else {
        raw_profiles(directory, processor)?
    };
    if inputs.is_empty() {
        let (directory, processor) = (directory.to_owned(), processor.to_owned());
        return Err(Error::NoProfile {
            directory,
            processor,
        });
    }
    let list = profdata::input_list(&inputs).map_err(Error::io("cannot write a temporary file"))?;
    run(merge()?
        .args(["--text", "-o", "-", "--input-files"])
        .arg(list.path()))
}

fn merge() -> Result<Command, Error> {
    let mut command = Command::new(find(PROFDATA)?);
    command.arg("merge");
    Ok(command)
}

/// A profile's text in an indexed format that every IREE reads.
pub fn profile_for_iree(text: &str) -> Result<NamedTempFile, Error> {
    let (input, output) = (file_with(text.as_bytes())?, file_with(&[])?);
    run(merge()?.arg(input.path()).arg("-o").arg(output.path()))?;
    profdata::open_to_older_compilers(output.path())
        .map_err(Error::io("cannot use the merged profile"))?;
    Ok(output)
}

/// The files in a directory, in the order of their names.
fn file_names(directory: &Path) -> Result<BTreeSet<OsString>, Error> {
    let list = || {
        (directory.read_dir()?.map(|entry| Ok(entry?.file_name()))).collect::<std::io::Result<_>>()
    };
    list().map_err(Error::io(format!("cannot read {}", directory.display())))
}

fn raw_profiles(directory: &Path, processor: &str) -> Result<Vec<PathBuf>, Error> {
    let is_wanted = |name: &OsString| {
        let name = name.to_string_lossy();
        name.starts_with(&format!("{processor}.")) && name.ends_with(".profraw")
    };
    let wanted = file_names(directory)?.into_iter().filter(is_wanted);
    Ok(wanted.map(|name| directory.join(name)).collect())
}
