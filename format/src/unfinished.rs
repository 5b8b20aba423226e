//! The record that a process keeps beside its profiles until all its counts are in them.
//!
//! It is a hidden file with a header, the host's name, the process ID and the command line, each
//! ended by a NUL. A process that knows why it has lost counts adds the cause. A record that is
//! left with no cause is of a process that still runs, or was given no chance to write.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

const HEADER: &str = "gpupgo process 1\0";
const ENDING: &str = ".unfinished";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub host: String,
    pub pid: u32,
    pub command: String,
    pub cause: Option<String>,
}

/// Where the record called `name` goes, in a directory of profiles.
pub fn path(directory: &Path, name: &OsStr) -> PathBuf {
    directory.join(OsString::from_iter([".".as_ref(), name, ENDING.as_ref()]))
}

/// The records in a directory of profiles, in order.
pub fn read_all(directory: &Path) -> io::Result<Vec<Process>> {
    let mut processes = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        // A process that ends meanwhile takes its record away.
        if (path.as_os_str().as_encoded_bytes()).ends_with(ENDING.as_bytes())
            && let Ok(contents) = fs::read(&path)
        {
            processes.extend(Process::decode(&contents));
        }
    }
    processes.sort();
    Ok(processes)
}

impl Process {
    pub fn encode(&self) -> Vec<u8> {
        let cause = self.cause.as_deref().unwrap_or_default();
        format!(
            "{HEADER}{}\0{}\0{}\0{cause}",
            self.host, self.pid, self.command
        )
        .into_bytes()
    }

    pub fn decode(contents: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(contents);
        let mut fields = text.strip_prefix(HEADER)?.splitn(4, '\0');
        Some(Self {
            host: fields.next()?.to_owned(),
            pid: fields.next()?.parse().ok()?,
            command: fields.next()?.to_owned(),
            cause: Some(fields.next()?.to_owned()).filter(|cause| !cause.is_empty()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_added_at_the_end_and_a_cut_record_is_none() {
        let stored = b"gpupgo process 1\0node7\x0012\0./app -v\0";
        let mut process = Process::decode(stored).unwrap();
        assert_eq!((process.pid, &*process.command), (12, "./app -v"));
        assert_eq!(
            (&process.cause, &process.encode()[..]),
            (&None, &stored[..])
        );
        process.cause = Some("why".to_owned());
        assert_eq!(
            Process::decode(&[stored, &b"why"[..]].concat()),
            Some(process)
        );
        assert!((0..stored.len()).all(|length| Process::decode(&stored[..length]).is_none()));
    }
}
