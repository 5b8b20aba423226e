//! Runs a program on simulated GPUs, in a directory of its own.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::process::{Invocation, Output, text};
use crate::profile::Profile;
use crate::scratch::{file_name, files_under, recreate_dir};
use crate::stats::Stats;
use crate::tools;

const STATS_FILE: &str = "stats.json";

/// A run, by default under `gpupgo run --sim gfx1100` and with `LLVM_PROFILE_FILE` unset.
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    program: PathBuf,
    args: Vec<String>,
    variables: Vec<(String, String)>,
    gpus: String,
    launcher_args: Option<Vec<String>>,
    dir: Option<PathBuf>,
}

impl Run {
    pub fn new(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            args: Vec::new(),
            variables: Vec::new(),
            gpus: "gfx1100".to_owned(),
            launcher_args: Some(Vec::new()),
            dir: None,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(text));
        self
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((key.to_owned(), text(value)));
        self
    }

    /// One simulated GPU for each entry.
    pub fn gpus(mut self, arches: &[&str]) -> Self {
        self.gpus = arches.join(",");
        self
    }

    /// Runs under `gpupgo run`, with these further arguments for it.
    pub fn with_launcher(mut self, args: &[&str]) -> Self {
        self.launcher_args = Some(args.iter().map(text).collect());
        self
    }

    /// Preloads the simulator alone, so that the runtime is there only if the program links it.
    pub fn without_launcher(mut self) -> Self {
        self.launcher_args = None;
        self
    }

    /// Runs in an existing directory, not in a fresh one beside the program.
    pub fn in_dir(mut self, dir: &Path) -> Self {
        self.dir = Some(dir.to_owned());
        self
    }

    /// Runs the program, whatever its status.
    pub fn output(&self) -> Outcome {
        let dir = self.dir.clone().unwrap_or_else(|| self.fresh_dir());
        let output = self.invocation(&dir).output();
        Outcome { output, dir }
    }

    /// Runs the program, which must succeed.
    pub fn succeed(&self) -> Outcome {
        let outcome = self.output();
        assert!(outcome.status.success(), "a run failed\n{}", outcome.output);
        outcome
    }

    fn fresh_dir(&self) -> PathBuf {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        let dir = self.program.with_added_extension(format!("run{number}"));
        recreate_dir(&dir);
        dir
    }

    fn invocation(&self, dir: &Path) -> Invocation {
        let stats = dir.join(STATS_FILE);
        let mut invocation = match &self.launcher_args {
            Some(args) => Invocation::new(tools::product("gpupgo"))
                .args(["run", "--sim", &self.gpus, "--sim-stats"])
                .arg(stats)
                .args(args)
                .arg("--")
                .arg(&self.program),
            None => Invocation::new(&self.program)
                .env("LD_PRELOAD", tools::product("libgpupgo_sim_preload.so"))
                .env("GPUPGO_SIM_GPUS", &self.gpus)
                .env("GPUPGO_SIM_STATS", stats),
        };
        for (key, value) in &self.variables {
            invocation = invocation.env(key, value);
        }
        invocation.args(&self.args).current_dir(dir)
    }
}

/// What a run printed, and the directory that it left its files in.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub output: Output,
    pub dir: PathBuf,
}

impl Outcome {
    /// Every raw profile under the directory, sorted.
    pub fn raw_profiles(&self) -> Vec<PathBuf> {
        let mut files = files_under(&self.dir);
        files.retain(|path| file_name(path).ends_with(".profraw"));
        files
    }

    /// The sum of the raw profiles named `<arch>.*`, of which there must be one at least.
    pub fn profile(&self, arch: &str) -> Profile {
        self.merge(arch, |name| name.starts_with(&format!("{arch}.")))
    }

    /// The sum of the raw profiles that are no device's.
    pub fn host_profile(&self) -> Profile {
        self.merge("host", |name| !name.starts_with("gfx"))
    }

    /// The simulator's statistics.
    pub fn stats(&self) -> Stats {
        Stats::read(&self.dir.join(STATS_FILE))
    }

    fn merge(&self, label: &str, wanted: impl Fn(&str) -> bool) -> Profile {
        let mut files = self.raw_profiles();
        files.retain(|path| wanted(file_name(path)));
        assert!(
            !files.is_empty(),
            "no {label} profile among {:?}\n{}",
            files_under(&self.dir),
            self.output
        );
        Profile::merge(&files, &self.dir.join(format!("{label}.profdata")))
    }
}

impl Deref for Outcome {
    type Target = Output;

    fn deref(&self) -> &Output {
        &self.output
    }
}
