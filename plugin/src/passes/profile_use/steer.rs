//! Choices that a profile can steer, and that LLVM's GPU targets make without it.

use inkwell::module::Module;
use inkwell::values::FunctionValue;

use super::weights::scaled;
use super::{BY_WAVES, FOLDER};
use crate::llvm::{Fork, FunctionExt, has_profile, remark, set_weights};

/// A case that this share of the waves runs is worth a test of its own.
const USUAL_CASE: f64 = 0.6;

/// Code that fewer of the waves run is rare.
const RARE: f64 = 0.05;
const LARGEST_WAVE: f64 = 64.0;

/// The share of a branch's weight below which an arm is rare for waves. Without `--use`, none is.
pub fn rare_share(function: FunctionValue) -> f64 {
    match [FOLDER, BY_WAVES].map(|name| function.string_attribute(name).is_some()) {
        [false, _] => 0.0,
        [true, true] => RARE,
        // Each lane that goes there may be in another wave.
        [true, false] => RARE / LARGEST_WAVE,
    }
}

fn by_waves<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = FunctionValue<'ctx>> {
    let is_weighed =
        |&it: &FunctionValue| it.string_attribute(BY_WAVES).is_some() && has_profile(it);
    let functions = module.get_functions().filter(is_weighed);
    functions.filter(|it| it.has_body() && !it.has_attribute("optnone"))
}

/// Belongs last, or the test would be folded back. AMDGPU bisects a switch whatever its weights.
pub fn switches(module: &Module) -> bool {
    let mut changed = false;
    let blocks = Vec::from_iter(by_waves(module).flat_map(FunctionValue::get_basic_blocks));
    for fork in blocks.into_iter().filter_map(Fork::ending) {
        let Some(weights) = fork.weights().filter(|weights| weights.len() > 3) else {
            continue;
        };
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        let mut cases = weights[1..].iter().copied().map(f64::from).enumerate();
        if let Some((case, usual)) = cases.find(|&(_, it)| it > USUAL_CASE * total) {
            set_weights(fork.test_case_first(case), &scaled(&[usual, total - usual]));
            let share = 100.0 * usual / total;
            let message = format!("one case has {share:.0}% of the weight, so it is tested first");
            remark(fork.terminator, c"UsualCase", &message);
            changed = true;
        }
    }
    changed
}
