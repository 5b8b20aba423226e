//! Which test each process of a run belongs to.
//!
//! The [list of binaries](crate::binaries) has a file `<run>-<process ID>.test` for each. It holds
//! the test's name and a NUL, and more names if the ID was used again.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::binaries;

/// Names a process's test. Without it, the command line does.
pub const VARIABLE: &str = "GPUPGO_TEST";

/// The run and the process ID in the name that `gpupgo run --out` gives a profile.
fn run_and_process(profile: &Path) -> Option<(&str, &str)> {
    let mut parts = profile.file_name()?.to_str()?.split('.');
    let mut words = parts.find(|part| part.starts_with("run"))?.split('-');
    words.next().zip(words.next())
}

fn path(list: &Path, run: &str, process: &str) -> PathBuf {
    list.join(format!("{run}-{process}.test"))
}

/// Records the test of this process. `profile` is the path of any profile of its run.
pub fn add(list: &Path, profile: &Path, test: &[u8]) -> io::Result<()> {
    let Some((run, _)) = run_and_process(profile) else {
        return Ok(());
    };
    fs::create_dir_all(list)?;
    let path = path(list, run, &std::process::id().to_string());
    let mut file = fs::File::options().create(true).append(true).open(path)?;
    file.write_all(&[test, b"\0"].concat())
}

/// The tests of the process that wrote a raw profile.
pub fn of(profile: &Path) -> BTreeSet<String> {
    let list = profile.with_file_name(binaries::DIRECTORY);
    let file = run_and_process(profile).map(|(run, process)| path(&list, run, process));
    let contents = file.and_then(|file| fs::read(file).ok());
    let text = String::from_utf8_lossy(contents.as_deref().unwrap_or_default());
    text.split_terminator('\0').map(str::to_owned).collect()
}
