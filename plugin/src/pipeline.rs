//! Runs the passes that a name stands for.

use std::ffi::CStr;

use gpupgo_plan::options::{self, Options};
use inkwell::module::Module;

use crate::error::Error;
use crate::helper::Helper;
use crate::llvm::look_past_increments;
use crate::passes::coverage::{self, Mappings};
use crate::passes::pressure::Pressure;
use crate::passes::{
    block_sizes, branches, cost, define, host, launch_bounds, library, lower, memory, profile_use,
    promote, upstream,
};
use crate::target;

/// What an optimising pipeline runs once the helpers are inlined.
pub const CLEANUP: &CStr = c"function(early-cse,simplifycfg),globaldce";

/// What a pass did to the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub enum Outcome {
    Unchanged,
    Changed,
    /// Changed, in ways that the optimiser should look at again.
    NeedsCleanup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Lower,
    Cost,
    Launches,
    Promote,
    Define,
    All,
    /// Lower, if branches are counted. LLVM rotates loops before its own lowering, and they would
    /// no longer be those that the weights go on.
    LowerEarly,
    BeforeEarlyInliner,
    BeforeGenerate,
    BeforeUse,
    Use,
    Occupancy,
    AfterLink,
}

impl Pass {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"gpupgo-lower" => Some(Self::Lower),
            b"gpupgo-cost" => Some(Self::Cost),
            b"gpupgo-launches" => Some(Self::Launches),
            b"gpupgo-promote" => Some(Self::Promote),
            b"gpupgo-define" => Some(Self::Define),
            b"gpupgo-occupancy" => Some(Self::Occupancy),
            b"gpupgo" => Some(Self::All),
            _ => None,
        }
    }

    /// With those that the shim runs beside one of LLVM's passes, and that no pipeline can name.
    pub fn named_by_shim(name: &[u8]) -> Option<Self> {
        match name {
            b"after-generate" => Some(Self::LowerEarly),
            b"before-early-inliner" => Some(Self::BeforeEarlyInliner),
            b"before-generate" => Some(Self::BeforeGenerate),
            b"before-use" => Some(Self::BeforeUse),
            b"after-use" => Some(Self::Use),
            b"after-link" => Some(Self::AfterLink),
            _ => Self::named(name),
        }
    }

    fn includes(self, other: Self) -> bool {
        self == other || self == Self::All
    }
}

fn options(parameters: &str) -> Result<Options, options::Error> {
    let variable = std::env::var_os(options::VARIABLE).unwrap_or_default();
    Options::parse(&variable.to_string_lossy(), parameters)
}

/// Whether the module's accesses are measured, which must wait for unrolling. Then promotion waits too.
pub fn promotes_late(module: &Module) -> bool {
    let counts = Helper::Instrument.pending(module).is_some();
    counts && options("").is_ok_and(|options| memory::is_requested(module, options))
}

pub fn run(module: &Module, pass: Pass, parameters: &str) -> Result<Outcome, Error> {
    // It fails only when an earlier pass has set the logger.
    let _ = env_logger::try_init_from_env("GPUPGO_LOG");
    let options = options(parameters)?;

    let changed_if = |changed| {
        if changed {
            Outcome::Changed
        } else {
            Outcome::Unchanged
        }
    };
    let target = target::of(module)?;
    if pass == Pass::Lower {
        profile_use::after_front_end(module, target.as_deref());
    }
    if matches!(pass, Pass::LowerEarly | Pass::Use) {
        library::restore(module);
    }
    let pass = match pass {
        Pass::BeforeEarlyInliner | Pass::BeforeGenerate => {
            let Some(target) = target.filter(|_| !options.library) else {
                return Ok(Outcome::Unchanged);
            };
            if pass == Pass::BeforeGenerate {
                library::leave_out(module);
            } else if profile_use::contents(module, &*target)
                .is_none_or(|it| library::waited_for(&it.names))
            {
                library::delay_inlining(module);
            }
            return Ok(Outcome::Changed);
        }
        Pass::Cost | Pass::Launches => {
            return Ok(changed_if(match target {
                Some(target) if pass == Pass::Cost => cost::run(module, &*target, options)?,
                Some(target) => cost::launches::run(module, &*target)?,
                None => false,
            }));
        }
        Pass::Promote if target.is_none() => {
            return Ok(changed_if(options.promote && host::hold_counts(module)));
        }
        Pass::BeforeUse => {
            profile_use::prepare(module, target.as_deref());
            return Ok(Outcome::Changed);
        }
        Pass::Use => {
            let reweighed = profile_use::run(module, target.as_deref())?;
            return Ok(changed_if(block_sizes::fold(module) || reweighed));
        }
        Pass::Occupancy | Pass::AfterLink => {
            return Ok(changed_if(target.is_some_and(|target| {
                let steered = pass == Pass::AfterLink && profile_use::steer::switches(module);
                profile_use::occupancy::run(module, &*target) || steered
            })));
        }
        Pass::LowerEarly if branches::are_requested(module, options) => Pass::Lower,
        Pass::LowerEarly => return Ok(Outcome::Unchanged),
        other => other,
    };
    let lowers = pass.includes(Pass::Lower);
    let mappings = match lowers {
        true => Mappings::of(module),
        false => Mappings::default(),
    };
    let identified = coverage::identify(module, &mappings);
    let Some(target) = target else {
        let counts = || profile_use::folder(module).is_none();
        let unregistered = upstream::unregister(module);
        let registered = pass.includes(Pass::Define) && counts() && host::run(module);
        return Ok(changed_if(identified || unregistered || registered));
    };
    let steered = pass == Pass::Define && profile_use::steer::switches(module);
    let mut outcome = changed_if(identified || steered);
    if lowers {
        launch_bounds::find_kernels(module);
    }
    if lowers && lower::run(module, &*target, &mappings, options)? {
        block_sizes::fold(module);
        if memory::is_requested(module, options) {
            look_past_increments();
        }
        outcome = Outcome::Changed;
    }
    if pass == Pass::Lower {
        return Ok(outcome);
    }
    if branches::expand(module, &*target)? {
        outcome = Outcome::Changed;
    }
    let pressure = &mut Pressure::new(module, &*target);
    if launch_bounds::keep_possible(module, &*target, pressure, options) {
        outcome = Outcome::Changed;
    }
    if pass.includes(Pass::Promote)
        && options.promote
        && promote::run(module, &*target, pressure, options)?
    {
        outcome = Outcome::Changed;
    }
    if pass.includes(Pass::Define) && define::run(module, &*target, options)? {
        outcome = Outcome::NeedsCleanup;
    }
    Ok(outcome)
}
