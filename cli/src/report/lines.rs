//! Puts a profile's counts on source lines, through `llvm-cov`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};

use super::code_object::CodeObject;
use crate::message::note;
use crate::{llvm_tool, process};

#[derive(Debug, Default)]
pub struct SourceFile {
    pub path: PathBuf,
    /// How many times a lane ran each line that has GPU code. Lines are numbered from 1.
    pub counts: BTreeMap<usize, u64>,
    /// Empty if the file cannot be read.
    pub text: String,
}

impl SourceFile {
    pub fn lines_run(&self) -> usize {
        self.counts.values().filter(|&&count| count > 0).count()
    }
}

pub fn read(merged: &Path, objects: &[&CodeObject]) -> Result<Vec<SourceFile>> {
    // `llvm-cov show` would round the counts to three digits.
    let mut command = Command::new(llvm_tool::COV.find(None)?);
    command
        .args([
            "export",
            "--format=lcov",
            "--skip-functions",
            "--instr-profile",
        ])
        .arg(merged);
    let scratch = tempfile::tempdir()?;
    for (index, object) in objects
        .iter()
        .enumerate()
        .filter(|(_, o)| !o.mapped.is_empty())
    {
        let path = scratch.path().join(format!("{index}.co"));
        fs_err::write(&path, &object.bytes)?;
        // Otherwise llvm-cov takes the fresh copy for a build that is newer than the profile.
        fs_err::File::open(&path)?.file().set_modified(UNIX_EPOCH)?;
        command.arg("--object").arg(path);
    }
    let printed = process::capture(&mut command)?;
    // It also calls a function mismatched that one file uses and another only sees. The caller
    // has named the true mismatches.
    for warning in printed
        .warnings
        .lines()
        .filter(|line| !line.contains("mismatched data"))
    {
        note(format!("llvm-cov: {warning}"));
    }

    let mut files =
        parse(&printed.output).context("llvm-cov printed counts that cannot be read")?;
    for file in &mut files {
        load_text(file, objects);
    }
    Ok(files)
}

fn parse(lcov: &[u8]) -> Option<Vec<SourceFile>> {
    let mut files = Vec::<SourceFile>::new();
    for line in lcov.split(|&byte| byte == b'\n') {
        if let Some(path) = line.strip_prefix(b"SF:") {
            files.push(SourceFile {
                path: OsStr::from_bytes(path).into(),
                ..Default::default()
            });
        } else if let Some(entry) = line.strip_prefix(b"DA:") {
            let (number, count) = str::from_utf8(entry).ok()?.split_once(',')?;
            files
                .last_mut()?
                .counts
                .insert(number.parse().ok()?, count.parse().ok()?);
        }
    }
    files.retain(|file| !file.counts.is_empty());
    Some(files)
}

fn load_text(file: &mut SourceFile, objects: &[&CodeObject]) {
    match fs_err::read(&file.path) {
        Ok(bytes) => file.text = String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => return note(format!("{error}; its counts are shown without source")),
    }
    let modified = |path: &Path| path.metadata().and_then(|data| data.modified()).ok();
    if modified(&file.path)
        > objects
            .iter()
            .filter_map(|object| modified(&object.origin))
            .max()
    {
        let path = file.path.display();
        note(format!(
            "{path} changed after the build, so its counts may be on the wrong lines"
        ));
    }
}
