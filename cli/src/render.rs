//! The report's formats. Each writes the model, and works nothing out from binaries or profiles.

pub mod html;
pub mod json;
pub mod lcov;
pub mod text;

use std::path::{Path, PathBuf};

/// The deepest directory that holds all of `files`.
fn common_directory<'a>(mut files: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let first = files.next().and_then(|file| file.parent());
    files.fold(first.unwrap_or(Path::new("")), |common, file| {
        let mut ancestors = common.ancestors();
        (ancestors.find(|ancestor| file.starts_with(ancestor))).unwrap_or(Path::new(""))
    })
}
