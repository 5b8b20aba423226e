//! Reads line counts through stock `llvm-cov`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::process::Invocation;
use crate::profile::Profile;
use crate::tools;

/// How often each line ran.
#[derive(Clone, Debug)]
pub struct Coverage {
    files: BTreeMap<PathBuf, BTreeMap<usize, u64>>,
}

impl Coverage {
    /// Maps a profile onto the sources of some code objects. A warning is a failure.
    pub fn read(objects: &[PathBuf], profile: &Profile) -> Self {
        let exported = Invocation::new(tools::llvm("llvm-cov"))
            .args(["export", "--format=lcov", "--instr-profile"])
            .arg(&profile.path)
            .args(objects.iter().map(|o| format!("--object={}", o.display())))
            .succeed();
        assert!(exported.stderr.is_empty(), "llvm-cov warns\n{exported}");
        let mut files = BTreeMap::new();
        for section in exported.stdout.split("end_of_record") {
            if let Some(file) = section.lines().find_map(|line| line.strip_prefix("SF:")) {
                let lines = section.lines().filter_map(parse_line).collect();
                files.insert(PathBuf::from(file), lines);
            }
        }
        Self { files }
    }

    /// The count of a line, numbered from 1, of the file whose path ends in `file`. It is `None`
    /// where there is no code.
    pub fn line(&self, file: impl AsRef<Path>, line: usize) -> Option<u64> {
        let (_, lines) = self.files.iter().find(|(path, _)| path.ends_with(&file))?;
        lines.get(&line).copied()
    }
}

fn parse_line(line: &str) -> Option<(usize, u64)> {
    let (number, count) = line.strip_prefix("DA:")?.split_once(',')?;
    Some((number.parse().ok()?, count.parse().ok()?))
}
