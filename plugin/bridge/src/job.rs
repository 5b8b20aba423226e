//! What the bridge does to each of IREE's modules.

use std::path::{Path, PathBuf};

use gpupgo_plan::options::{self, Options};

use crate::error::Error;
use crate::iree::{self, IreeModule};
use crate::stand_in::{Processor, StandIn};
use crate::text::Module;
use crate::{block_map, selects, splice, tools};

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
            return Err(Error::Unsupported("divergence"));
        }
        if options.memory {
            return Err(Error::Unsupported("memory"));
        }
        Ok(directory.map_or(Self::Count(others), |directory| Self::Use(directory.into())))
    }

    /// IREE's own passes that run before and after [`Self::run`].
    ///
    /// A profile knows a function by its name, and device libraries have some with none.
    ///
    /// Linking the result in replaces the functions, so no analysis of them may be left, and the
    /// module's private functions and variables are there twice afterwards. A block that was made
    /// for a backedge's counter may be empty by then, and would still cost each iteration a branch.
    pub fn passes_around(&self) -> [&'static str; 2] {
        match self {
            Self::Count(_) => [
                "name-anon-globals,pgo-instr-gen,function(instnamer),invalidate<all>",
                "globaldce,function(simplifycfg)",
            ],
            Self::Use(_) => [
                "name-anon-globals,function(instnamer),invalidate<all>",
                "globaldce,require<profile-summary>",
            ],
        }
    }

    pub fn run(&self, module: &IreeModule) -> Result<(), Error> {
        let text = match self {
            Self::Count(_) => selects::uncount(&module.print()?),
            Self::Use(_) => module.print()?,
        };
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
            Self::Count(options) => count(module, &outline, &processor, options),
            Self::Use(directory) => use_profile(module, &outline, directory, &processor),
        }
    }
}

fn count(
    module: &IreeModule,
    outline: &Module,
    processor: &Processor,
    options: &str,
) -> Result<(), Error> {
    let plugin = iree::own_path()?.with_file_name("libgpupgo.so");
    let stand_in = StandIn::of(outline, processor)?;
    let attempt = |parameters| {
        let edited = tools::run_passes(&plugin, parameters, options, &stand_in.text)?;
        let spliced = splice::splice(outline, &stand_in, &Module::parse(&edited)?)?;
        module.replace(&(spliced + &block_map::variable(outline)))
    };
    // Only promotion reshapes loops. The other passes just add instructions and split blocks.
    match attempt("") {
        Err(error @ (Error::Changed(_) | Error::Refused(_))) => {
            attempt("<no-promote>")?;
            iree::warn(&format!(
                "counts stay in memory, which is exact but slower. With registers, {error}"
            ));
            Ok(())
        }
        result => result,
    }
}

fn use_profile(
    module: &IreeModule,
    outline: &Module,
    directory: &Path,
    processor: &Processor,
) -> Result<(), Error> {
    let profile = tools::profile_as_text(directory, &processor.name)?;
    module.use_profile(tools::profile_for_iree(&selects::pad(&profile, outline))?.path())?;
    let text = module.print()?;
    if let Some(unweighed) = selects::unweigh(&text) {
        module.replace(&unweighed)?;
    }
    let outline = Module::parse(&text)?;
    let kernels = outline
        .functions
        .iter()
        .filter(|function| function.is_kernel());
    for kernel in kernels.filter(|kernel| !kernel.header.contains(" !prof ")) {
        iree::warn(&format!(
            "{} has no counts that fit {}; it was built from other code or with other flags",
            directory.display(),
            &kernel.name[1..],
        ));
    }
    Ok(())
}
