//! Names the processes whose counts are not all in the profiles.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use gpupgo_format::names::name_ref;
use gpupgo_format::unfinished::{self, Process};

use crate::message::{counted, note};
use crate::profiles::{NO_DEVICE_PROFILE, NO_PROFILES};

const MOST_NAMED: usize = 10;
const LONGEST_COMMAND: usize = 100;

/// Starts the name of a record that a merge has copied.
const COPIED: &str = "copied-by-merge-";

/// Notes each loss, then reads the profiles. If those are missing, the build is not to blame.
pub fn note_before<T>(directories: &[PathBuf], read: impl FnOnce() -> Result<T>) -> Result<T> {
    let processes = recorded_in(directories);
    for process in processes.iter().take(MOST_NAMED) {
        note(describe(process));
    }
    if let Some(rest @ 1..) = processes.len().checked_sub(MOST_NAMED) {
        note(format!("{} more like those", counted(rest, "record")));
    }
    read().map_err(|error| {
        let text = error.to_string();
        let is_absence = [NO_PROFILES, NO_DEVICE_PROFILE].map(|it| text.starts_with(it));
        if processes.is_empty() || !is_absence.contains(&true) {
            return error;
        }
        anyhow!("there is no GPU profile, as no process that is named above wrote one")
    })
}

/// Gives a merge's output the records of its inputs, as its profiles lack the same counts. Those of
/// an earlier merge go, unless that is an input too.
pub fn copy(directories: &[PathBuf], output: &Path) -> Result<()> {
    let processes = recorded_in(directories);
    for entry in fs_err::read_dir(output)? {
        let entry = entry?;
        if (entry.file_name().to_string_lossy()).starts_with(&format!(".{COPIED}")) {
            fs_err::remove_file(entry.path())?;
        }
    }
    for process in processes.difference(&recorded_in(&[output.to_owned()])) {
        let mut process = process.clone();
        // Nothing will remove the copy when the process ends.
        if process.cause.is_none() && is_running(&process) {
            process.cause = Some("it was still running when its profiles were merged".into());
        }
        let record = process.encode();
        let name = format!("{COPIED}{:016x}", name_ref(&record));
        fs_err::write(unfinished::path(output, name.as_ref()), record)?;
    }
    Ok(())
}

pub fn recorded_in(directories: &[PathBuf]) -> BTreeSet<Process> {
    // The search for profiles says what is wrong with a directory.
    let records = directories.iter().flat_map(|it| unfinished::read_all(it));
    records.flatten().collect()
}

fn describe(process: &Process) -> String {
    let Process { host, pid, .. } = process;
    let command = process.command.replace(char::is_control, " ");
    let command = match command.char_indices().nth(LONGEST_COMMAND) {
        Some((end, _)) => format!("{}...", &command[..end]),
        None => command,
    };
    let fate = match &process.cause {
        Some(cause) => format!("lost counts: {cause}"),
        None if is_running(process) => "is still running, so its latest counts are missing".into(),
        None => "lost the counts since its last write: it was killed, as by SIGKILL from a time \
                 limit or for want of memory, or ended by a stack overflow, a sanitizer or a raw \
                 system call"
            .into(),
    };
    format!("process {pid} on {host} ({command}) {fate}")
}

/// Only this machine's processes can be seen. One that has died has no command line.
fn is_running(process: &Process) -> bool {
    let read =
        |path: &str| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let command = read(&format!("/proc/{}/cmdline", process.pid)).replace('\0', " ");
    read("/proc/sys/kernel/hostname").trim_end() == process.host
        && command.trim_end() == process.command
}
