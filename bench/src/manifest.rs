//! What `build` leaves for `run`: a folder for each architecture, with a list of its images.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::resources::Resources;
use crate::selection::Mode;

#[derive(Debug, Deserialize, Serialize)]
pub struct Manifest {
    pub compiler: String,
    pub kernels: Vec<String>,
    pub images: Vec<Image>,
}

/// One source file in one mode and variant.
#[derive(Debug, Deserialize, Serialize)]
pub struct Image {
    pub source: String,
    pub mode: Mode,
    pub variant: String,
    /// If not, it is there only to check the others by.
    pub measured: bool,
    /// Beside the manifest.
    pub file: String,
    pub kernels: BTreeMap<String, Resources>,
    /// How its build departed from the usual one, as a sentence for the report.
    pub note: Option<String>,
}

pub fn path(dir: &Path, architecture: &str) -> PathBuf {
    dir.join(architecture).join("manifest.json")
}
