//! What a run measured, as it is stored.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::resources::Resources;
use crate::selection::Mode;

#[derive(Debug, Deserialize, Serialize)]
pub struct Results {
    pub device: String,
    pub architecture: String,
    pub compiler: String,
    #[serde(default)]
    pub notes: Vec<String>,
    pub measure: Measure,
    pub rows: Vec<Row>,
    /// The kernels that were still to run when this was written.
    #[serde(default)]
    pub unfinished: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Time,
    /// At the simulator's sizes, which leave a GPU idle.
    TimeOfSmallLaunches,
    Instructions,
}

/// One kernel in one mode and variant.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub kernel: String,
    pub mode: Mode,
    pub variant: String,
    pub resources: Resources,
    pub block_threads: u32,
    /// How the results or counts were wrong. Such a build is not measured.
    pub fault: Option<String>,
    /// The launch in blocks of 1,024 threads, if the plain build can do it.
    pub wide_launch: Option<WideLaunch>,
    /// Each round's median.
    pub microseconds: Vec<f64>,
    pub executed: Option<Executed>,
    /// What `gpupgo report` gives for the launch that was simulated.
    #[serde(default)]
    pub reported_cost: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WideLaunch {
    Works,
    Fails(String),
}

/// The simulator's totals.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Executed {
    pub waves: u64,
    pub instructions: u64,
    #[serde(default)]
    pub lane_instructions: u64,
    pub global_atomics: u64,
    pub scratch_accesses: u64,
}

impl Row {
    /// Everything that went wrong, each as a sentence that names the build.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let wide = match &self.wide_launch {
            Some(WideLaunch::Fails(why)) => Some(format!("in blocks of 1,024 threads, {why}")),
            _ => None,
        };
        (self.fault.clone().into_iter().chain(wide))
            .map(|why| format!("{} ({}, {}): {why}", self.kernel, self.mode, self.variant))
    }
}

pub fn times_path(dir: &Path, architecture: &str) -> PathBuf {
    dir.join(format!("{architecture}-time.json"))
}

pub fn instructions_path(dir: &Path, architecture: &str) -> PathBuf {
    dir.join(format!("{architecture}-instructions.json"))
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let (lower, upper) = (sorted.len().checked_sub(1)? / 2, sorted.len() / 2);
    Some(sorted[lower].midpoint(sorted[upper]))
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}
