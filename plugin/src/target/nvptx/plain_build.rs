//! Asks `ptxas` how many registers kernels have in the plain build of this source file.
//!
//! Nothing else knows. Clang's driver lists its jobs, and the two that make the cubin run again
//! without the profile flags.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use inkwell::module::Module;
use inkwell::values::FunctionValue;
use tempfile::TempDir;

use crate::llvm::FunctionExt;

/// Beginnings of the front end's flags that make it count or use a profile, or write a file of the real compile's.
const LEFT_OUT: [&str; 4] = [
    "-fprofile-instrument",
    "-fcoverage-m",
    "-Rpass-missed=gpupgo",
    "-ftime-trace",
];

/// The same for those whose value is the next argument.
const LEFT_OUT_WITH_VALUE: [&str; 4] = [
    "-o",
    "-dependency-file",
    "-opt-record-file",
    "-serialize-diagnostic-file",
];

type Job = Vec<OsString>;

/// What `ptxas` says of a kernel.
pub struct Resources {
    pub registers: u32,
    pub shared_bytes: u32,
    /// Whether it, or a function that it calls, does.
    pub spills: bool,
}

/// The two jobs that make this module's cubin.
pub struct Jobs {
    compile: Job,
    assemble: Job,
    scratch: TempDir,
}

fn missing(what: &str) -> io::Error {
    io::Error::other(format!("the driver has no job for {what}"))
}

impl Jobs {
    pub fn of(module: &Module, kernel: FunctionValue) -> io::Result<Self> {
        let source = OsStr::from_bytes(module.get_source_file_name().to_bytes());
        let processor = kernel.string_attribute("target-cpu").unwrap_or_default();
        if !Path::new(source).is_file() {
            return Err(io::Error::other("the source cannot be read twice"));
        }
        let scratch = tempfile::tempdir()?;
        let jobs = jobs(scratch.path())?;
        let is_for = |job: &Job, flag: &str| job.windows(2).any(|it| it == [flag, &processor]);
        let compiles =
            |job: &&Job| is_for(job, "-target-cpu") && job.last().is_some_and(|it| it == source);
        let compile = jobs
            .iter()
            .find(compiles)
            .ok_or_else(|| missing("this file"))?;
        let assemble = jobs.iter().find(|job| is_for(job, "--gpu-name"));
        Ok(Self {
            compile: compile.clone(),
            assemble: assemble.ok_or_else(|| missing("ptxas"))?.clone(),
            scratch,
        })
    }

    /// By kernel.
    pub fn plain_registers(&self, kernels: &[String]) -> io::Result<HashMap<String, u32>> {
        let mut front_end = Command::new(&self.compile[0]);
        said_by(
            front_end
                .args(plain_flags(&self.compile[1..]))
                .arg("-o")
                .arg(self.ptx()),
        )?;
        let used = self.assemble(kernels, &[])?.into_iter();
        Ok(used
            .map(|(kernel, used)| (kernel, used.registers))
            .collect())
    }

    /// Also returns the cubin, which has a table of lines.
    pub fn assemble_with_lines(
        &self,
        ptx: &str,
        kernels: &[String],
    ) -> io::Result<(HashMap<String, Resources>, Vec<u8>)> {
        fs::write(self.ptx(), ptx)?;
        Ok((
            self.assemble(kernels, &["-lineinfo"])?,
            fs::read(self.cubin())?,
        ))
    }

    fn ptx(&self) -> PathBuf {
        self.scratch.path().join("kernels.s")
    }

    fn cubin(&self) -> PathBuf {
        self.scratch.path().join("kernels.o")
    }

    fn assemble(
        &self,
        kernels: &[String],
        flags: &[&str],
    ) -> io::Result<HashMap<String, Resources>> {
        // Clang gives the output's name and then the input, and after those the user's flags.
        let job = &self.assemble;
        let output = job.iter().position(|it| it == "--output-file");
        let output = output.ok_or_else(|| missing("ptxas"))?;
        let mut ptxas = Command::new(&job[0]);
        ptxas
            .args(&job[1..=output])
            .args([self.cubin(), self.ptx()]);
        ptxas
            .args(job.iter().skip(output + 3))
            .arg("-v")
            .args(flags);
        ptxas.args(kernels.iter().flat_map(|kernel| ["-e", kernel]));
        Ok(resources(&String::from_utf8_lossy(&said_by(&mut ptxas)?)))
    }
}

/// What the driver that this compile belongs to would run to make an object file.
fn jobs(scratch: &Path) -> io::Result<Vec<Job>> {
    let is_own_process = env::args_os().nth(1).is_some_and(|it| it == "-cc1");
    let process = match is_own_process {
        true => format!("/proc/{}", parent_id()),
        false => "/proc/self".into(),
    };
    let program = fs::read_link(format!("{process}/exe"))?;
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    if !name.contains("clang") {
        return Err(io::Error::other(format!("{name} is not clang's driver")));
    }
    let line = fs::read(format!("{process}/cmdline"))?;
    let line = line.strip_suffix(&[0]).unwrap_or(&line);
    let mut words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let mut driver = Command::new(&program);
    driver.arg0(words.next().unwrap_or_default()).arg("-###");
    let is_kept = |word: &&OsStr| {
        let word = word.to_string_lossy();
        !word.trim_start_matches('-').starts_with("save-temps") && word != "-emit-llvm"
    };
    let words = Vec::from_iter(words.filter(is_kept));
    let to_object = |&word| if word == "-S" { "-c".as_ref() } else { word };
    let flags = words.iter().take_while(|&&word| word != "--").count();
    driver.args(words[..flags].iter().map(to_object));
    // Even a listing deletes the last file named so, which must not be the user's.
    driver.arg("-MJ").arg(scratch.join("commands.json"));
    driver.args(&words[flags..]);
    let listing = said_by(&mut driver)?;
    let lines = listing.split(|&byte| byte == b'\n');
    let jobs = lines
        .filter(|line| line.starts_with(b" \""))
        .filter_map(shlex::bytes::split);
    Ok(jobs
        .map(|job| job.into_iter().map(OsString::from_vec).collect())
        .collect())
}

fn plain_flags(flags: &[OsString]) -> Vec<&OsString> {
    let (mut kept, mut flags) = (Vec::new(), flags.iter().peekable());
    while let Some(flag) = flags.next() {
        let text = flag.to_string_lossy();
        let next_is_ours = flags
            .peek()
            .is_some_and(|it| it.as_bytes().starts_with(b"gpupgo-"));
        if LEFT_OUT_WITH_VALUE.contains(&&*text) || text == "-default-function-attr" && next_is_ours
        {
            flags.next();
        } else if !(LEFT_OUT.iter().any(|start| text.starts_with(start))
            || text.starts_with("-fpass-plugin=") && text.contains("libgpupgo"))
        {
            kept.push(flag);
        }
    }
    kept
}

/// Runs a tool that must succeed, and returns its diagnostics.
fn said_by(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.stdin(Stdio::null()).output()?;
    match output.status.success() {
        true => Ok(output.stderr),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}

fn resources(log: &str) -> HashMap<String, Resources> {
    let entry = |text: &str| {
        let (name, rest) = text.split_once('\'')?;
        let numbers = |unit| {
            let places = rest.match_indices(unit);
            places.filter_map(|(end, _)| rest[..end].rsplit(' ').next()?.parse::<u32>().ok())
        };
        let used = Resources {
            registers: numbers(" registers").next()?,
            shared_bytes: numbers(" bytes smem").next().unwrap_or(0),
            spills: numbers(" bytes spill").any(|bytes| bytes > 0),
        };
        Some((name.to_owned(), used))
    };
    log.split("entry function '")
        .skip(1)
        .filter_map(entry)
        .collect()
}
