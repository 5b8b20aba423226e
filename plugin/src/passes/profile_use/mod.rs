//! Corrects what LLVM has just made of a profile, so that it suits a GPU.
//!
//! LLVM's weights say how many lanes take each arm. What costs time is how many *waves* run it, and
//! an arm that one lane in thirty takes is run by most of them. This module changes weights and orders
//! of testing, and notes each kernel's mean launch. [`occupancy`] later caps registers.
//! Nothing assumes that the training's values recur.

mod aliases;
mod exits;
mod mean_launch;
pub mod occupancy;
mod stale;
pub mod steer;
mod targets;
mod weights;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gpupgo_format::waves::{self, Placement, Waves};
use inkwell::module::Module;

use crate::error::Error;
use crate::llvm::{
    Contents, FunctionExt, contents_of, has_profile, has_summary, ignore_value_sites, profile_name,
    read_annotations,
};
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

thread_local! {
    /// A profile is decoded before the early inliner, and needed until LLVM has read it.
    static DECODED: RefCell<Option<Rc<Contents>>> = const { RefCell::new(None) };
}

/// What the GPU's profile holds, if the command line names one and LLVM has yet to read it.
pub fn contents(module: &Module, target: &dyn Target) -> Option<Rc<Contents>> {
    let profile = unread_profile(module, Some(target))?;
    let decode = || Rc::new(contents_of(&profile));
    Some(DECODED.with_borrow_mut(|it| it.get_or_insert_with(decode).clone()))
}

/// Belongs just before the pass that reads a profile.
pub fn prepare(module: &Module, target: Option<&dyn Target>) {
    if let Some(contents) = target.and_then(|it| contents(module, it)) {
        read_annotations(module);
        aliases::assume(module, &contents.names);
        // From LLVM 23 on it takes the plugin to make them, and stored profiles may have none.
        if !contents.has_value_sites {
            ignore_value_sites();
        }
    }
    DECODED.take();
}

/// Belongs straight after it.
pub fn run(module: &Module, target: Option<&dyn Target>) -> Result<bool, Error> {
    let Some(profile) = unread_profile(module, target) else {
        return Ok(false);
    };
    let weighed = target.map_or(Ok(()), |target| {
        let data = read(&waves::path_beside(&profile))?;
        weigh_by_waves(module, target, &data);
        mean_launch::note(module, target, &data);
        Ok(())
    });
    let known = target.map(|_| targets::known(module));
    aliases::drop_all(module);
    known.inspect(|known| targets::rename(module, known));
    stale::check_ir(module, target, &profile);
    for function in module.get_functions().filter(|&it| it.has_body()) {
        function.set_string_attribute(READ, "");
    }
    weighed.map(|()| true)
}

fn weigh_by_waves(module: &Module, target: &dyn Target, data: &Waves) {
    let mut by_name = HashMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (function, counts) in data.functions() {
        if function.placement == Placement::Ir && function.wave_size == target.wave_size() {
            let by_hash = by_name.entry(&function.name[..]).or_default();
            by_hash.entry(function.hash).or_default().push(counts);
        }
    }
    let functions = module.get_functions();
    for function in functions.filter(|&it| it.has_body() && has_profile(it)) {
        let candidates = by_name.get(&profile_name(module, function)[..]);
        if candidates.is_some_and(|candidates| weights::correct(function, candidates.values())) {
            function.set_string_attribute(BY_WAVES, "");
        }
    }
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
