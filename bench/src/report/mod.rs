//! Turns stored results into one Markdown page, and a chart for each.

mod chart;
mod comparison;
mod tables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::comparison::figure;
pub use self::tables::{markdown, table};
use crate::json;
use crate::results::Results;

#[derive(clap::Args)]
pub struct Arguments {
    /// What `run` and `simulate` wrote
    #[arg(required = true, value_name = "JSON")]
    files: Vec<PathBuf>,
}

impl Arguments {
    pub fn new(files: Vec<PathBuf>) -> Self {
        Self { files }
    }
}

pub fn write(dir: &Path, arguments: &Arguments) -> Result<()> {
    fs_err::create_dir_all(dir)?;
    let mut page = String::from("# What counting costs\n\n");
    for file in &arguments.files {
        let results: Results = json::read(file)?;
        let stem = file.file_stem().context("a file has no name")?;
        let chart = format!("{}.svg", stem.display());
        fs_err::write(dir.join(&chart), chart::svg(&results))?;
        page += &markdown(&results);
        page += &format!("![{}]({chart})\n\n", tables::title(&results));
    }
    let path = dir.join("report.md");
    fs_err::write(&path, page)?;
    eprintln!("wrote {}", path.display());
    Ok(())
}
