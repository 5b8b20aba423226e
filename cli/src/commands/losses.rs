//! Names the processes whose counts are not all in the profiles.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use gpupgo_format::unfinished::{self, Process};

use crate::message::{counted, note};
use crate::profiles::{NO_DEVICE_PROFILE, NO_PROFILES};

const MOST_NAMED: usize = 10;
const LONGEST_COMMAND: usize = 100;

/// Notes each loss, then reads the profiles. If those are missing, the build is not to blame.
pub fn note_before<T>(directories: &[PathBuf], read: impl FnOnce() -> Result<T>) -> Result<T> {
    // `read` says what is wrong with a directory.
    let records = directories.iter().flat_map(|it| unfinished::read_all(it));
    let processes: BTreeSet<Process> = records.flatten().collect();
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
                 limit or for want of memory, or ended by a sanitizer or a raw system call"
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
