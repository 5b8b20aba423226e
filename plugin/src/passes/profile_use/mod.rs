//! Corrects what LLVM has just made of a profile, so that it suits a GPU.
//!
//! LLVM's weights say how many lanes take each arm. What costs time is how many *waves* run it, and
//! an arm that one lane in thirty takes is run by most of them. The plugin only ever changes weights
//! and orders of testing, so no input can make the code wrong.

mod aliases;
mod exits;
mod stale;
pub mod steer;
mod weights;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gpupgo_format::waves::{self, Placement, Waves};
use inkwell::module::Module;

use crate::error::Error;
use crate::llvm::{FunctionExt, has_profile, has_summary, names_in};
use crate::target::{self, Target};

/// The attribute in which the command line names the folder of merged profiles.
const FOLDER: &str = "gpupgo-use";

/// Marks a function whose weights count waves.
const BY_WAVES: &str = "gpupgo-by-waves";

/// Marks a function whose profile has been read. The linker runs LLVM's pass again, for profiles of
/// another kind, when the branches are no longer those that the wave data describes.
const READ: &str = "gpupgo-read";

pub fn folder(module: &Module) -> Option<PathBuf> {
    let mut functions = module.get_functions();
    Some(functions.find_map(|it| it.string_attribute(FOLDER))?.into())
}

/// This side's file in that folder. The host has no `target`.
fn profile(module: &Module, target: Option<&dyn Target>) -> Option<PathBuf> {
    let side = match target {
        Some(_) => target::processor(module)?,
        None => "host".into(),
    };
    Some(folder(module)?.join(format!("{side}.profdata")))
}

/// Belongs at the start of the pipeline, when only the front end can have read a profile.
pub fn after_front_end(module: &Module, target: Option<&dyn Target>) {
    if has_summary(module)
        && let Some(profile) = profile(module, target)
    {
        stale::check_source(module, &profile);
    }
}

fn unread_profile(module: &Module, target: Option<&dyn Target>) -> Option<PathBuf> {
    let is_read = (module.get_functions()).any(|it| it.string_attribute(READ).is_some());
    profile(module, target).filter(|_| !is_read)
}

/// The functions in the GPU's profile, if the command line names one.
pub fn names(module: &Module, target: &dyn Target) -> Option<BTreeSet<String>> {
    Some(names_in(&profile(module, Some(target))?))
}

/// Belongs just before the pass that reads a profile.
pub fn prepare(module: &Module, target: Option<&dyn Target>) {
    if let Some(profile) = unread_profile(module, target).filter(|_| target.is_some()) {
        aliases::assume(module, &names_in(&profile));
    }
}

/// Belongs straight after it.
pub fn run(module: &Module, target: Option<&dyn Target>) -> Result<bool, Error> {
    let Some(profile) = unread_profile(module, target) else {
        return Ok(false);
    };
    let weighed = target.map_or(Ok(()), |it| weigh_by_waves(module, it, &profile));
    aliases::drop_all(module);
    stale::check_ir(module, target, &profile);
    for function in module.get_functions().filter(|&it| it.has_body()) {
        function.set_string_attribute(READ, "");
    }
    weighed.map(|()| true)
}

fn weigh_by_waves(module: &Module, target: &dyn Target, profile: &Path) -> Result<(), Error> {
    let data = read(&waves::path_beside(profile))?;
    let mut by_name = HashMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (function, counts) in data.functions() {
        if function.placement == Placement::Ir && function.wave_size == target.wave_size() {
            let by_hash = by_name.entry(&function.name[..]).or_default();
            by_hash.entry(function.hash).or_default().push(counts);
        }
    }
    let functions = module.get_functions();
    for function in functions.filter(|&it| it.has_body() && has_profile(it)) {
        let name = function.get_name().to_bytes();
        let local = [module.get_source_file_name().to_bytes(), name].join(&b';');
        let candidates = by_name.get(&local[..]).or_else(|| by_name.get(name));
        if candidates.is_some_and(|candidates| weights::correct(function, candidates.values())) {
            function.set_string_attribute(BY_WAVES, "");
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Waves, Error> {
    let refusal = |cause: String| Error::WaveData {
        path: path.to_owned(),
        cause,
    };
    match std::fs::read(path) {
        Ok(bytes) => waves::read(&bytes).map_err(|cause| refusal(cause.to_string())),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Waves::default()),
        Err(cause) => Err(refusal(cause.to_string())),
    }
}
