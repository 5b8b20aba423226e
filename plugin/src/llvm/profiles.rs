//! What LLVM has made of a profile, and how to tell the user of it.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::path::Path;

use inkwell::module::{Linkage, Module};
use inkwell::values::BasicMetadataValueEnum::{IntValue, MetadataValue};
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue};

use super::{Call, Fork, shim, successors};

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// The format in which this LLVM's own runtime writes raw profiles. A snapshot's number does not tell.
pub fn raw_version() -> u64 {
    shim::gpupgo_raw_version()
}

pub fn warn_of_profile(module: &Module, profile: &str, message: &str) {
    let (profile, message) = (c_string(profile), c_string(message));
    // SAFETY: the module is live, and these are C strings.
    unsafe { shim::gpupgo_warning(module.as_mut_ptr(), profile.as_ptr(), message.as_ptr()) }
}

/// Says something that `-Rpass=gpupgo` shows.
pub fn remark(at: InstructionValue, name: &'static CStr, message: &str) {
    let message = c_string(message);
    // SAFETY: the instruction is live, and these are C strings.
    unsafe { shim::gpupgo_remark(at.as_value_ref(), name.as_ptr(), message.as_ptr()) }
}

pub fn remark_on_function(function: FunctionValue, name: &'static CStr, message: &str) {
    let message = c_string(message);
    // SAFETY: the function is live, and these are C strings.
    unsafe { shim::gpupgo_remark(function.as_value_ref(), name.as_ptr(), message.as_ptr()) }
}

pub fn has_profile(function: FunctionValue) -> bool {
    // SAFETY: the function is live.
    unsafe { shim::gpupgo_has_profile(function.as_value_ref()) }
}

/// Whether it was entered in the training.
pub fn has_run(function: FunctionValue) -> bool {
    // SAFETY: the function is live.
    unsafe { shim::gpupgo_has_run(function.as_value_ref()) }
}

/// Whether the profile has the function with another control flow.
pub fn has_stale_profile(function: FunctionValue) -> bool {
    // SAFETY: the function is live.
    unsafe { shim::gpupgo_has_stale_profile(function.as_value_ref()) }
}

/// Whether a profile has been read for it.
pub fn has_summary(module: &Module) -> bool {
    // SAFETY: the module is live.
    unsafe { shim::gpupgo_has_summary(module.as_mut_ptr()) }
}

/// How many of the `functions` a front end's `profile` has, with whatever control flow.
pub fn count_known(profile: &Path, functions: &[FunctionValue]) -> usize {
    let profile = c_string(&profile.to_string_lossy());
    let raw = Vec::from_iter(functions.iter().map(AsValueRef::as_value_ref));
    // SAFETY: this is a C string, the functions are live, and the array comes with its length.
    unsafe { shim::gpupgo_count_known(profile.as_ptr(), raw.as_ptr(), raw.len()) }
}

/// What an indexed profile holds.
pub struct Contents {
    /// Those of its functions.
    pub names: BTreeSet<String>,
    pub has_value_sites: bool,
}

pub fn contents_of(profile: &Path) -> Contents {
    unsafe extern "C" fn take(into: *mut c_void, name: *const u8, length: usize) {
        // SAFETY: the shim passes the set below, and a name with its length.
        let (names, name) = unsafe {
            (
                &mut *into.cast::<BTreeSet<String>>(),
                std::slice::from_raw_parts(name, length),
            )
        };
        names.insert(String::from_utf8_lossy(name).into_owned());
    }
    let (profile, mut names) = (c_string(&profile.to_string_lossy()), BTreeSet::new());
    // SAFETY: this is a C string, and the set outlives the call.
    let has_value_sites =
        unsafe { shim::gpupgo_each_name(profile.as_ptr(), take, (&raw mut names).cast()) };
    Contents {
        names,
        has_value_sites,
    }
}

/// Keeps LLVM from looking for value sites in a profile, and from warning of each that it misses.
pub fn ignore_value_sites() {
    // SAFETY: this is a C string.
    unsafe { shim::gpupgo_default_option(c"disable-vp".as_ptr(), c"true".as_ptr()) }
}

/// The function's name in a profile of LLVM's IR counters.
pub fn profile_name(module: &Module, function: FunctionValue) -> Vec<u8> {
    let name = function.get_name().to_bytes();
    // A name that the user has given with `asm` starts with this mark.
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    match function.get_linkage() {
        Linkage::Internal | Linkage::Private => {
            [module.get_source_file_name().to_bytes(), name].join(&b';')
        }
        _ => name.to_vec(),
    }
}

impl Call<'_> {
    /// How often an indirect call ran, and its commonest targets' `name_ref` and calls.
    pub fn targets(self) -> Option<(u64, Vec<(u64, u64)>)> {
        let context = self.block().get_context();
        let fields = self
            .0
            .get_metadata(context.get_kind_id("prof"))?
            .get_node_values()?;
        let (label, numbers) = fields.split_first()?;
        let is_ours = matches!(label, MetadataValue(it) if it.get_string_value() == Some(b"VP"));
        let number = |field: &_| match field {
            IntValue(number) => number.get_zero_extended_constant(),
            _ => None,
        };
        match &numbers.iter().map(number).collect::<Option<Vec<_>>>()?[..] {
            [0, total, pairs @ ..] if is_ours => Some((
                *total,
                pairs.as_chunks().0.iter().map(|&[a, b]| (a, b)).collect(),
            )),
            _ => None,
        }
    }

    pub fn set_targets(self, total: u64, targets: &[(u64, u64)]) {
        let context = self.block().get_context();
        let mut fields = vec![
            context.metadata_string("VP").into(),
            context.i32_type().const_zero().into(),
        ];
        let pairs = targets.iter().flat_map(|&(target, calls)| [target, calls]);
        for number in [total].into_iter().chain(pairs) {
            fields.push(context.i64_type().const_int(number, false).into());
        }
        let node = context.metadata_node(&fields);
        (self.0.set_metadata(node, context.get_kind_id("prof"))).expect("the targets are a node");
    }
}

/// What the back end makes of some kernels.
pub struct Assembly {
    /// Its `.loc` directives name blocks, not lines of the source.
    pub text: String,
    /// How often each of those ran in the training.
    pub runs: Vec<f64>,
}

/// Compiles the kernels with all that they call, and leaves the module as it is.
pub fn trial_assembly(module: &Module, kernels: &[FunctionValue]) -> Option<Assembly> {
    unsafe extern "C" fn take(
        into: *mut c_void,
        text: *const u8,
        length: usize,
        runs: *const f64,
        count: usize,
    ) {
        // SAFETY: the shim passes the variable below, and two arrays with their lengths.
        unsafe {
            *into.cast() = Some(Assembly {
                text: String::from_utf8_lossy(std::slice::from_raw_parts(text, length)).into(),
                runs: std::slice::from_raw_parts(runs, count).to_vec(),
            });
        }
    }
    kernels.first()?;
    let (raw, mut assembly) = (
        Vec::from_iter(kernels.iter().map(AsValueRef::as_value_ref)),
        None::<Assembly>,
    );
    let into = (&raw mut assembly).cast();
    // SAFETY: the functions are the module's, there is at least one, and the variable outlives the call.
    unsafe {
        shim::gpupgo_trial_assembly(module.as_mut_ptr(), raw.as_ptr(), raw.len(), take, into)
    };
    assembly
}

/// With no weights, removes those that it has.
pub fn set_weights(instruction: InstructionValue, weights: &[u32]) {
    // SAFETY: the instruction is live, and the array comes with its length.
    unsafe { shim::gpupgo_set_weights(instruction.as_value_ref(), weights.as_ptr(), weights.len()) }
}

impl<'ctx> Fork<'ctx> {
    /// One for each successor.
    pub fn weights(self) -> Option<Vec<u32>> {
        let mut weights = vec![0; successors(self.terminator.get_parent()?).len()];
        let raw = self.terminator.as_value_ref();
        // SAFETY: the instruction is live, and the array comes with its length.
        unsafe { shim::gpupgo_get_weights(raw, weights.as_mut_ptr(), weights.len()) }
            .then_some(weights)
    }

    /// Takes a case out of the switch, and returns the branch that now tests for it beforehand.
    pub fn test_case_first(self, case: usize) -> InstructionValue<'ctx> {
        assert!(self.cases().is_some_and(|cases| case < cases.len()));
        let raw = self.terminator.as_value_ref();
        // SAFETY: this is a switch that has the case, and the result is an instruction.
        unsafe { InstructionValue::new(shim::gpupgo_test_case_first(raw, case as u32)) }
    }
}
