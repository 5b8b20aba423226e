//! The simulator's settings, from the environment.

use std::env;
use std::path::PathBuf;

use crate::target::{Target, UnknownFeature};

/// With the CPU, the agents must fit the bits of an `AgentSet`.
const MAX_GPUS: usize = 63;
const DEFAULT_GPUS: &str = "gfx1100";

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("GPUPGO_SIM_GPUS: {0}")]
    Feature(#[from] UnknownFeature),
    #[error("GPUPGO_SIM_GPUS: {0}")]
    Processor(#[from] gpupgo_isa::ProcessorError),
    #[error("GPUPGO_SIM_GPUS: {0} GPUs are too many; the limit is {MAX_GPUS}")]
    TooMany(usize),
    #[error("gfx950 needs HIP 6.4 or later, but the program uses HIP {}.{}", .0[0], .0[1])]
    OldHip([u32; 2]),
    #[error("GPUPGO_SIM_STATS: {0}")]
    Stats(#[from] crate::stats::StatsError),
    #[error(transparent)]
    Trace(#[from] crate::trace::TraceError),
}

pub struct Config {
    pub gpus: Vec<Target>,
    pub stats: Option<PathBuf>,
    pub trace: Option<PathBuf>,
}

impl Config {
    pub fn from_environment() -> Result<Self, ConfigError> {
        let text = |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let mut gpus = parse_gpus(text("GPUPGO_SIM_GPUS").as_deref().unwrap_or(DEFAULT_GPUS))?;
        if let Some(indices) = text("ROCR_VISIBLE_DEVICES") {
            gpus = visible(&gpus, &indices);
        }
        let path = |name| {
            env::var_os(name)
                .filter(|it| !it.is_empty())
                .map(PathBuf::from)
        };
        Ok(Self {
            gpus,
            stats: path("GPUPGO_SIM_STATS"),
            trace: path("GPUPGO_SIM_TRACE"),
        })
    }

    /// HIP passes over a GPU that it does not know, and the program's calls then fail with no reason given.
    pub fn check_hip(&self, release: Option<[u32; 2]>) -> Result<(), ConfigError> {
        let has_gfx950 = self.gpus.iter().any(|gpu| gpu.processor == "gfx950");
        match release {
            Some(release) if has_gfx950 && release < [6, 4] => Err(ConfigError::OldHip(release)),
            _ => Ok(()),
        }
    }
}

fn parse_gpus(list: &str) -> Result<Vec<Target>, ConfigError> {
    let names = list.split_terminator(',').map(|name| name.trim().parse());
    let gpus: Vec<Target> = names.collect::<Result<_, _>>()?;
    if gpus.len() > MAX_GPUS {
        return Err(ConfigError::TooMany(gpus.len()));
    }
    Ok(gpus)
}

/// As in ROCr, the list ends at its first invalid or repeated index.
fn visible(gpus: &[Target], indices: &str) -> Vec<Target> {
    let mut unused: Vec<_> = gpus.iter().cloned().map(Some).collect();
    let take = |index: &str| unused.get_mut(index.trim().parse::<usize>().ok()?)?.take();
    indices.split(',').map_while(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(gpus: &[Target]) -> Vec<&str> {
        gpus.iter().map(|gpu| gpu.processor.as_str()).collect()
    }

    #[test]
    fn each_name_is_one_gpu() {
        let gpus = parse_gpus("gfx942, gfx1100,gfx942").unwrap();
        assert_eq!(names(&gpus), ["gfx942", "gfx1100", "gfx942"]);
        assert!(parse_gpus("").unwrap().is_empty());
        assert!(matches!(
            parse_gpus(&"gfx942,".repeat(64)),
            Err(ConfigError::TooMany(64))
        ));
    }

    #[test]
    fn visible_devices_select_and_reorder() {
        let gpus = parse_gpus("gfx942,gfx1100").unwrap();
        assert_eq!(names(&visible(&gpus, "1,0")), ["gfx1100", "gfx942"]);
        assert_eq!(names(&visible(&gpus, "1,1,0")), ["gfx1100"]);
        assert!(visible(&gpus, "2,0").is_empty());
    }
}
