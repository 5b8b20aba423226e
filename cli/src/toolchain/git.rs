//! Asks git what has changed in the working tree. The repository is left as it is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::process;

/// Each undoes a setting that a user may have.
const DIFF: &str = "diff --no-ext-diff --no-textconv --no-color --no-relative --text --unified=0 \
    --find-renames -l0 --submodule=diff --src-prefix=a/ --dst-prefix=b/";

fn git(directory: &Path, words: &str) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).args(words.split(' '));
    command
}

fn line(command: &mut Command) -> Result<PathBuf> {
    let output = process::capture(command)?.output;
    Ok(OsStr::from_bytes(output.strip_suffix(b"\n").unwrap_or(&output)).into())
}

/// Of the repository that the current directory is in.
pub fn top_directory() -> Result<PathBuf> {
    line(&mut git(".".as_ref(), "rev-parse --show-toplevel"))
}

/// The commit at which `HEAD` parted from `revision`, so that what came later there is no change.
/// A shallow clone may not know, and then it is `revision` itself.
pub fn base(top: &Path, revision: &OsStr) -> Option<PathBuf> {
    let commit = [revision, "^{commit}".as_ref()].join("".as_ref());
    let commit = line(git(top, "rev-parse --verify --end-of-options").arg(commit)).ok()?;
    Some(line(git(top, "merge-base HEAD").arg(&commit)).unwrap_or(commit))
}

/// The files that git neither tracks nor ignores, from the top directory.
pub fn untracked(top: &Path) -> Result<Vec<PathBuf>> {
    let listed = process::capture(&mut git(top, "ls-files -z --others --exclude-standard"))?.output;
    let paths = listed.split(|&byte| byte == 0).filter(|it| !it.is_empty());
    Ok(paths.map(|it| OsStr::from_bytes(it).into()).collect())
}

/// From `base` to the working tree, with the untracked files `added`. They go into a copy of the
/// index, so that git sees a file that was moved without it.
pub fn diff(top: &Path, base: &Path, added: &[&PathBuf]) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let [index, objects, list] = ["index", "objects", "list"].map(|it| scratch.path().join(it));
    let own = |name| line(git(top, "rev-parse --git-path").arg(name)).map(|it| top.join(it));
    let (own_index, own_objects) = (own("index")?, own("objects")?);
    fs_err::copy(&own_index, &index)?;
    // Git goes by the index's age to tell whether a file's own can be trusted.
    let written = fs_err::metadata(&own_index)?.modified()?;
    fs_err::File::open(&index)?.file().set_modified(written)?;
    fs_err::create_dir_all(objects.join("info"))?;
    fs_err::write(
        objects.join("info/alternates"),
        own_objects.as_os_str().as_bytes(),
    )?;
    let aside = |words| {
        let mut command = git(top, words);
        command.env("GIT_INDEX_FILE", &index);
        command
    };
    if !added.is_empty() {
        let paths = Vec::from_iter(added.iter().map(|it| it.as_os_str().as_bytes()));
        fs_err::write(&list, paths.join(&0))?;
        let mut add = aside("--literal-pathspecs add -N --pathspec-file-nul --pathspec-from-file");
        process::capture(add.arg(list).env("GIT_OBJECT_DIRECTORY", &objects))?;
    }
    let printed = process::capture(aside(DIFF).arg(base).arg("--"));
    Ok(printed.context("cannot ask git for the changes")?.output)
}
