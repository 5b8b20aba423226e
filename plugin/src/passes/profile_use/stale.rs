//! Tells the user of functions that have changed since the profile was made.

use std::path::Path;

use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;

use crate::llvm::{FunctionExt, count_known, has_profile, has_stale_profile, warn_of_profile};
use crate::target::Target;

/// Belongs straight after LLVM has read a profile from `--generate`.
pub fn check_ir(module: &Module, target: Option<&dyn Target>, profile: &Path) {
    let known = module
        .get_functions()
        .filter(|&it| it.has_body() && (has_profile(it) || has_stale_profile(it)));
    let mut known = Vec::from_iter(known);
    // Copies of an inline function differ between files as a matter of course. The host's profile has
    // one of them. A GPU's has that of each module that was loaded, which its own functions show.
    let is_own = |it: FunctionValue| is_only_copy(it) || target.is_some_and(|t| t.is_kernel(it));
    if target.is_none() || !known.iter().copied().any(is_own) {
        known.retain(|&it| is_own(it));
    }
    let stale = known.iter().filter(|&&it| has_stale_profile(it)).count();
    warn(
        module,
        profile,
        stale,
        known.len(),
        ", at the same -O level",
    );
}

/// Belongs before the optimiser, where the front end has read a profile from `--coverage`.
pub fn check_source(module: &Module, profile: &Path) {
    let defined = module.get_functions().filter(|&it| it.has_body());
    let (matched, others): (Vec<_>, Vec<_>) = defined.partition(|&it| has_profile(it));
    let stale = count_known(profile, &others);
    warn(module, profile, stale, matched.len() + stale, "");
}

fn is_only_copy(function: FunctionValue) -> bool {
    use Linkage::{External, Internal, Private};
    matches!(function.get_linkage(), External | Internal | Private)
}

fn warn(module: &Module, profile: &Path, stale: usize, known: usize, advice: &str) {
    if stale > 0 {
        let file = module.get_source_file_name().to_string_lossy();
        let message = format!(
            "the profile is stale: it no longer matches {stale} of its {known} functions in {file}; \
             train again{advice}"
        );
        warn_of_profile(module, &profile.to_string_lossy(), &message);
    }
}
