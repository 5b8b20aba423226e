//! Finds the C and C++ files in a directory of source.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const ENDINGS: &str = "c cc cpp cxx c++ cu hip h hh hpp hxx h++ cuh inc inl ipp tpp tcc";

pub fn is_source(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    ENDINGS.split(' ').any(|it| ending.eq_ignore_ascii_case(it))
}

/// CMake writes source files of its own there, and fetches other projects'.
pub fn is_build_directory(directory: &Path) -> bool {
    directory.ends_with("CMakeFiles")
        || directory.join("CMakeCache.txt").exists() && !directory.join("CMakeLists.txt").exists()
}

pub fn absolute(directories: &[PathBuf]) -> Result<Vec<PathBuf>> {
    directories
        .iter()
        .map(|it| Ok(path::absolute(it)?))
        .collect()
}

/// At any depth, but not in hidden directories or those of a build.
pub fn files_in(directories: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for directory in directories {
        let (name, before) = (directory.display(), files.len());
        let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !is_hidden && !is_build_directory(entry.path())
        }) {
            let entry = entry.with_context(|| format!("cannot read --source {name}"))?;
            if is_source(entry.path()) && entry.path().is_file() {
                // One that cannot be read must not leave the total in silence.
                fs_err::File::open(entry.path())?;
                files.push(entry.into_path());
            }
        }
        ensure!(
            files.len() > before,
            "--source {name} holds no C, C++, HIP or CUDA file"
        );
    }
    Ok(files)
}
