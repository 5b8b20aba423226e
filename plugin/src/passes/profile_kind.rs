//! Which kind of profile a GPU module is instrumented for, and whether we can write that kind.

use gpupgo_format::kind::Kind;
use gpupgo_format::waves::Placement;
use inkwell::module::Module;

use crate::error::Error;
use crate::llvm::{FunctionExt, constant_u64, has_uses, raw_version};

/// Only IR instrumentation records a version word. Without one, the front end placed the counters.
pub const VERSION_VARIABLE: &str = "__llvm_profile_raw_version";

const IR_BIT: u32 = 56;

const SINGLE_BYTE: &str = "single-byte coverage (-mllvm -enable-single-byte-coverage, \
    -mllvm -pgo-block-coverage)";
const TEMPORAL: &str = "-ftemporal-profile (-mllvm -pgo-temporal-instrumentation)";

/// Bits of the version word. An earlier one may imply a later one.
const UNSUPPORTED_BITS: [(u32, &str); 6] = [
    (57, "-fcs-profile-generate"),
    (
        59,
        "-mllvm -profile-correlate=debug-info (-mllvm -debug-info-correlate)",
    ),
    (
        61,
        "-fprofile-generate-cold-function-coverage (-mllvm -pgo-function-entry-coverage)",
    ),
    (60, SINGLE_BYTE),
    (62, "-fmemory-profile"),
    (63, TEMPORAL),
];

const UNSUPPORTED_INTRINSICS: [(&str, &str); 3] = [
    ("llvm.instrprof.cover", SINGLE_BYTE),
    ("llvm.instrprof.timestamp", TEMPORAL),
    ("llvm.instrprof.callsite", "-mllvm -profile-context-root"),
];

/// Modes that use no intrinsic, by a variable that they leave.
const UNSUPPORTED_VARIABLES: [(&str, &str); 2] = [
    ("__llvm_gcov_ctr", "--coverage (-fprofile-arcs)"),
    ("__memprof_profile_filename", "-fmemory-profile"),
];

/// LLVM's version word for the module's profile.
pub fn profile_version(module: &Module) -> u64 {
    let variable = module.get_global(VERSION_VARIABLE);
    let word = variable.and_then(|variable| variable.get_initializer());
    word.and_then(constant_u64).unwrap_or_else(raw_version)
}

/// Whether the module's profile has a place for what full waves count.
pub fn has_uniform_counters(module: &Module) -> bool {
    Kind::new(profile_version(module), "").is_ok_and(Kind::has_uniform_counters)
}

/// Whose branches go with the module's counters.
pub fn placement(module: &Module) -> Placement {
    match profile_version(module) >> IR_BIT & 1 {
        0 => Placement::Source,
        _ => Placement::Ir,
    }
}

/// Fails if the module is instrumented in a way that would give a wrong profile, or none.
pub fn check(module: &Module) -> Result<(), Error> {
    let version = profile_version(module);
    let format = u64::from(version as u32);
    Kind::new(format, "the compiler's raw profile format").map_err(Error::Format)?;
    let by_bit = (UNSUPPORTED_BITS.iter()).find(|(bit, _)| version >> bit & 1 == 1);
    let by_variable = || {
        let found = |(name, _): &&(&str, _)| module.get_global(name).is_some();
        UNSUPPORTED_VARIABLES.iter().find(found)
    };
    let by_intrinsic = || {
        let used = (module.get_functions()).filter(|&f| f.is_intrinsic() && has_uses(f));
        used.map(FunctionExt::name).find_map(|name| {
            (UNSUPPORTED_INTRINSICS.iter()).find(|(prefix, _)| name.starts_with(prefix))
        })
    };
    let by_name = || by_variable().or_else(by_intrinsic).map(|&(_, flag)| flag);
    match by_bit.map(|&(_, flag)| flag).or_else(by_name) {
        Some(flag) => Err(Error::Mode { flag }),
        None => Ok(()),
    }
}
