//! Choices that a profile can steer, and that LLVM's GPU targets make without it.

use inkwell::module::Module;
use inkwell::values::FunctionValue;

use super::BY_WAVES;
use super::weights::scaled;
use crate::llvm::{Fork, FunctionExt, Loops, has_profile, remark, set_weights};

/// With fewer trips than this, an unrolled loop would only ever run its remainder.
const FEW_TRIPS: u32 = 4;

/// A case that this share of the waves runs is worth a test of its own.
const USUAL_CASE: f64 = 0.6;

fn by_waves<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = FunctionValue<'ctx>> {
    let is_weighed =
        |&it: &FunctionValue| it.string_attribute(BY_WAVES).is_some() && has_profile(it);
    let functions = module.get_functions().filter(is_weighed);
    functions.filter(|it| it.has_body() && !it.has_attribute("optnone"))
}

/// Belongs between full and partial unrolling.
pub fn loops(module: &Module) -> bool {
    let mut changed = false;
    for function in by_waves(module) {
        changed = true;
        let loops = Loops::simplify(function);
        for this in loops.preorder() {
            let (Some(trips), Some(at)) = (this.usual_trips(), this.header().get_terminator())
            else {
                continue;
            };
            let is_constant = this
                .most_trips()
                .is_some_and(|most| most <= FEW_TRIPS.into());
            if trips < FEW_TRIPS && !is_constant && this.keep_rolled() {
                let message =
                    format!("a wave makes about {trips} trips, so the loop is not unrolled");
                remark(at, c"ShortLoop", &message);
            }
        }
    }
    changed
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
