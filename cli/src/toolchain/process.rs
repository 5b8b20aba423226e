//! Starting other programs: in place of this one, or for their output.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};
use std::{fmt, io};

use anyhow::{Result, ensure};

/// A program that could not be started.
#[derive(Debug)]
pub struct NotStarted {
    program: OsString,
    cause: io::Error,
}

impl NotStarted {
    fn new(command: &Command, cause: io::Error) -> Self {
        let program = command.get_program().to_owned();
        Self { program, cause }
    }

    /// What a shell returns in the same case.
    pub fn exit_code(&self) -> ExitCode {
        match self.cause.kind() {
            io::ErrorKind::NotFound => 127.into(),
            _ => 126.into(),
        }
    }
}

impl fmt::Display for NotStarted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let program = self.program.display();
        write!(out, "cannot run `{program}`: {}", self.cause)?;
        let searched = !self.program.as_encoded_bytes().contains(&b'/');
        if searched && self.cause.kind() == io::ErrorKind::NotFound {
            write!(
                out,
                "; it is not on PATH, so give its path, such as ./{program}"
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for NotStarted {}

/// Becomes `command`, so that its exit status and its signals are this process's own.
pub fn replace_with(command: &mut Command) -> Result<()> {
    let cause = command.exec();
    Err(NotStarted::new(command, cause).into())
}

/// Runs `command` to its end. Returns its status as a shell would give it.
pub fn status(command: &mut Command) -> Result<u8> {
    let status = (command.status()).map_err(|cause| NotStarted::new(command, cause))?;
    let signalled = || 128 + status.signal().unwrap_or(0);
    Ok(status.code().unwrap_or_else(signalled) as u8)
}

/// What a program that succeeded printed.
pub struct Printed {
    pub output: Vec<u8>,
    pub warnings: String,
}

/// Runs `command` to its end. A failure is reported with the program's status and its own words.
pub fn capture(command: &mut Command) -> Result<Printed> {
    let finished = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| NotStarted::new(command, cause))?;
    let warnings = String::from_utf8_lossy(&finished.stderr)
        .trim_end()
        .to_owned();
    ensure!(
        finished.status.success(),
        "{} failed ({}):\n{warnings}",
        command.get_program().display(),
        finished.status,
    );
    Ok(Printed {
        output: finished.stdout,
        warnings,
    })
}
