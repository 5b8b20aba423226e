//! Runs the programs of LLVM 22. In processes of their own, they cannot meet IREE's LLVM.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpupgo_plan::options;
use tempfile::NamedTempFile;

use crate::error::Error;

fn find(name: &'static str, variable: &'static str) -> Result<PathBuf, Error> {
    if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let built_with =
        option_env!("LLVM_CONFIG").and_then(|config| Path::new(config).canonicalize().ok());
    let search_path = env::var_os("PATH").unwrap_or_default();
    let on_path =
        |program: String| env::split_paths(&search_path).map(move |place| place.join(&program));
    (built_with
        .map(|config| config.with_file_name(name))
        .into_iter())
    .chain(on_path(format!("{name}-22")))
    .chain([Path::new("/usr/lib/llvm-22/bin").join(name)])
    .chain(on_path(name.to_owned()))
    .find(|path| path.is_file())
    .ok_or(Error::NoTool { name, variable })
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
    run(Command::new(find("opt", "LLVM_OPT")?)
        .arg("-load-pass-plugin")
        .arg(plugin)
        .arg("-S")
        .arg(format!(
            "-passes=gpupgo{parameters},globaldce,function(instnamer)"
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
    // With a weight first, a comma in a path is not taken for the end of one.
    let lines =
        (inputs.iter()).map(|path| [b"1,", path.as_os_str().as_encoded_bytes(), b"\n"].concat());
    let list = file_with(&Vec::from_iter(lines).concat())?;
    run(merge()?
        .args(["--text", "-o", "-", "--input-files"])
        .arg(list.path()))
}

fn merge() -> Result<Command, Error> {
    let mut command = Command::new(find("llvm-profdata", "LLVM_PROFDATA")?);
    command.arg("merge");
    Ok(command)
}

/// A profile's text in an indexed format that every IREE reads.
pub fn profile_for_iree(text: &str) -> Result<NamedTempFile, Error> {
    let (input, output) = (file_with(text.as_bytes())?, file_with(&[])?);
    run(merge()?.arg(input.path()).arg("-o").arg(output.path()))?;
    mark_as_older(output.path()).map_err(Error::io("cannot use the merged profile"))?;
    Ok(output)
}

/// IREE reads no indexed profile newer than its own LLVM, and LLVM 20 and 21 end at version 12.
/// Version 13 differs only in how clang's front end hashes functions, which plays no part here.
fn mark_as_older(profile: &Path) -> std::io::Result<()> {
    const VERSION_OFFSET: u64 = 8;
    let file = File::options().read(true).write(true).open(profile)?;
    let mut version = [0; 4];
    file.read_exact_at(&mut version, VERSION_OFFSET)?;
    if u32::from_le_bytes(version) == 13 {
        file.write_all_at(&12u32.to_le_bytes(), VERSION_OFFSET)?;
    }
    Ok(())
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
