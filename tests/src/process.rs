//! Runs a command under a time limit, and remembers it for failure messages.

use std::env;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// Only a hang should reach this, even on a busy machine.
const DEFAULT_LIMIT_SECONDS: u32 = 300;

/// The status with which `timeout` reports that the time ran out.
const TIMED_OUT: i32 = 124;

/// A command. It inherits none of the variables that steer gpupgo or LLVM's profile runtime.
#[derive(Clone, Debug)]
#[must_use]
pub struct Invocation {
    words: Vec<String>,
    variables: Vec<String>,
    dir: Option<PathBuf>,
    limit_seconds: u32,
}

impl Invocation {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            words: vec![text(program)],
            variables: Vec::new(),
            dir: None,
            limit_seconds: DEFAULT_LIMIT_SECONDS,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(text));
        self
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push(format!("{key}={}", text(value)));
        self
    }

    pub fn current_dir(mut self, dir: &Path) -> Self {
        self.dir = Some(dir.to_owned());
        self
    }

    pub fn limit_seconds(mut self, seconds: u32) -> Self {
        self.limit_seconds = seconds;
        self
    }

    /// Runs the command to its end, whatever its status. Running out of time is a panic.
    pub fn output(&self) -> Output {
        // `timeout` ends the whole process group, and `env` keeps a preloaded library out of it.
        let mut command = Command::new("timeout");
        command
            .arg("--kill-after=5")
            .arg(self.limit_seconds.to_string())
            .arg("env")
            .args(&self.variables)
            .args(&self.words)
            .stdin(Stdio::null());
        for (key, _) in env::vars_os() {
            let name = key.to_string_lossy();
            if name.starts_with("GPUPGO_") || name.starts_with("LLVM_PROFILE_") {
                command.env_remove(&key);
            }
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        let raw = command
            .output()
            .unwrap_or_else(|error| panic!("cannot start `timeout` for {self}: {error}"));
        let output = Output {
            command: self.to_string(),
            status: raw.status,
            stdout: String::from_utf8_lossy(&raw.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&raw.stderr).into_owned(),
        };
        assert!(
            output.status.code() != Some(TIMED_OUT),
            "still running after {} s\n{output}",
            self.limit_seconds
        );
        output
    }

    /// Runs the command, which must succeed.
    pub fn succeed(&self) -> Output {
        let output = self.output();
        assert!(output.status.success(), "a command failed\n{output}");
        output
    }

    /// Runs the command, which must report an error and not crash.
    pub fn fail(&self) -> Output {
        let output = self.output();
        assert!(!output.status.success(), "expected an error\n{output}");
        assert!(
            output.status.code().is_some() && !output.stderr.contains("Stack dump"),
            "expected an error, not a crash\n{output}"
        );
        output
    }
}

/// The command as a shell would take it.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(dir) = &self.dir {
            write!(f, "cd {} && ", quoted(&text(dir)))?;
        }
        let words = self.variables.iter().chain(&self.words);
        let words: Vec<String> = words.map(|word| quoted(word)).collect();
        write!(f, "env {}", words.join(" "))
    }
}

/// What a command did. It displays as the command, its status and all that it printed.
#[derive(Clone, Debug)]
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that both commands printed the same on both streams, and printed something.
    pub fn assert_prints_as(&self, reference: &Self) {
        assert!(!reference.stdout.is_empty(), "no results\n{reference}");
        let mut pairs = self.stdout.lines().zip(reference.stdout.lines());
        assert!(
            (&self.stdout, &self.stderr) == (&reference.stdout, &reference.stderr),
            "the outputs differ, first in {:?}\n{self}{reference}",
            pairs.find(|(line, right)| line != right)
        );
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}\n{}", self.command, self.status)?;
        writeln!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

pub(crate) fn text(word: impl AsRef<OsStr>) -> String {
    word.as_ref().to_string_lossy().into_owned()
}

fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
