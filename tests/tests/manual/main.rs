//! The manual: its commands work, its links lead somewhere, and it has every option.

mod commands;
mod links;
mod options;

use std::fs;
use std::path::{Path, PathBuf};

use gpupgo_tests::{files_under, tools};

/// The Markdown files under a folder of the repository.
fn pages_under(folder: &str) -> Vec<PathBuf> {
    let mut pages = files_under(&tools::root().join(folder));
    pages.retain(|path| path.extension().is_some_and(|it| it == "md"));
    pages
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap_or_else(|error| panic!("{}: {error}", page.display()))
}
