//! What the bridge does to each of the host's modules.

use std::path::{Path, PathBuf};

use gpupgo_plan::options::{self, Options};

use crate::error::Error;
use crate::host::{self, HostModule};
use crate::stand_in::{Processor, StandIn};
use crate::text::Module;
use crate::{block_map, splice, tools};

#[derive(Debug, PartialEq, Eq)]
pub enum Job {
    /// With the options for the passes.
    Count(String),
    /// With the directory of the profile.
    Use(PathBuf),
}

impl Job {
    pub fn from_environment() -> Result<Self, Error> {
        Self::parse(
            &std::env::var_os(options::VARIABLE)
                .unwrap_or_default()
                .to_string_lossy(),
        )
    }

    pub fn parse(variable: &str) -> Result<Self, Error> {
        let (mut directory, mut others) = (None, Vec::new());
        for word in variable.split(',') {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            match (name.trim(), value.trim()) {
                ("use", "") => return Err(Error::NoDirectory),
                ("use", value) => directory = Some(value),
                _ => others.push(word),
            }
        }
        let others = others.join(",");
        let options = Options::parse(&others, "").map_err(|error| match error {
            options::Error::Unknown { .. } => Error::UnknownOption(error),
            _ => Error::Option(error),
        })?;
        if options.divergence {
            return Err(Error::Divergence);
        }
        Ok(directory.map_or(Self::Count(others), |directory| Self::Use(directory.into())))
    }

    /// The host's own passes that run before and after [`Self::run`].
    ///
    /// Linking the result in replaces the functions, so no analysis of them may be left, and the
    /// module's private functions and variables are there twice afterwards.
    pub fn passes_around(&self) -> [&'static str; 2] {
        match self {
            Self::Count(_) => [
                "pgo-instr-gen,function(instnamer),invalidate<all>",
                "globaldce,recompute-globalsaa",
            ],
            Self::Use(_) => ["function(instnamer)", "require<profile-summary>"],
        }
    }

    pub fn run(&self, module: &HostModule) -> Result<(), Error> {
        let text = module.print()?;
        let outline = Module::parse(&text)?;
        let Some(function) = outline
            .functions
            .iter()
            .find(|function| function.is_kernel())
        else {
            return Ok(());
        };
        let processor = module.processor(function.name)?;
        match self {
            Self::Count(options) => {
                let plugin = host::own_path()?.with_file_name("libgpupgo.so");
                let passes = |text: &str| tools::run_passes(&plugin, options, text);
                module.replace(&count(&outline, &processor, passes)?)
            }
            Self::Use(directory) => use_profile(module, directory, &processor),
        }
    }
}

/// The text of the module once `passes` has worked on it.
pub fn count(
    module: &Module,
    processor: &Processor,
    passes: impl FnOnce(&str) -> Result<String, Error>,
) -> Result<String, Error> {
    let stand_in = StandIn::of(module, processor)?;
    let edited = passes(&stand_in.text)?;
    Ok(splice::splice(module, &stand_in, &Module::parse(&edited)?)? + &block_map::variable(module))
}

fn use_profile(module: &HostModule, directory: &Path, processor: &Processor) -> Result<(), Error> {
    let profile = tools::profile_for_host(directory, &processor.name)?;
    module.use_profile(profile.path())?;
    let text = module.print()?;
    let outline = Module::parse(&text)?;
    let kernels = outline
        .functions
        .iter()
        .filter(|function| function.is_kernel());
    for kernel in kernels.filter(|kernel| !kernel.header.contains(" !prof ")) {
        host::warn(&format!(
            "{} has no counts that fit {}; it was built from other code or with other flags",
            directory.display(),
            &kernel.name[1..],
        ));
    }
    Ok(())
}
