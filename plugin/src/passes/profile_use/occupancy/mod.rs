//! `gpupgo-occupancy`: caps a kernel's registers where more waves are worth the spills.
//!
//! Only the register allocator knows where it would spill. So the kernel is compiled under each cap
//! that would fit more waves, and the profile says how often the spills would run.

mod amdgpu;
mod cubin;
mod nvptx;

use std::collections::HashMap;

use gpupgo_plan::caps::{Search, Trial};
use gpupgo_plan::processor::{Family, Processor};
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use log::debug;

use super::mean_launch;
use crate::llvm::{FunctionExt, has_run, has_summary, read_annotations, remark_on_function};
use crate::target::{self, Target};

/// Marks a kernel that has been through this.
const CHOSEN: &str = "gpupgo-occupancy";

/// A kernel, and the waves on a SIMD that its registers must leave room for.
type Attempt<'ctx> = (FunctionValue<'ctx>, Option<u32>);

/// What turns kernels into machine code.
trait BackEnd<'ctx> {
    /// A result for each attempt that worked.
    fn compile(&self, attempts: &[Attempt<'ctx>]) -> Vec<Option<Trial>>;
    fn cap(&self, kernel: FunctionValue<'ctx>, waves: u32);

    fn trials(&self, attempts: &[Attempt<'ctx>]) -> Vec<(FunctionValue<'ctx>, Trial)> {
        if attempts.is_empty() {
            return Vec::new();
        }
        let results = attempts.iter().zip(self.compile(attempts));
        results
            .filter_map(|(attempt, trial)| Some((attempt.0, trial?)))
            .collect()
    }
}

/// One of a trial's machine instructions.
#[derive(Clone, Copy)]
struct Instruction {
    /// Stands for the block that it came from, or is 0.
    line: usize,
    uses_scratch: bool,
    stores_globally: bool,
}

impl Instruction {
    fn add_to(self, trial: &mut Trial, runs: f64) {
        trial.instructions += runs;
        trial.scratch_accesses += runs * f64::from(self.uses_scratch);
        trial.global_stores += runs * f64::from(self.stores_globally);
    }
}

/// How often instructions that lie together run. Some have been moved there, so it is the median.
fn runs_of(instructions: &[Instruction], of_line: &[f64]) -> f64 {
    let runs = instructions
        .iter()
        .map(|it| of_line.get(it.line).copied().unwrap_or(0.0));
    let mut runs = Vec::from_iter(runs);
    runs.sort_by(f64::total_cmp);
    runs[runs.len() / 2]
}

pub fn run(module: &Module, target: &dyn Target) -> bool {
    if !has_summary(module) || super::folder(module).is_none() {
        return false;
    }
    read_annotations(module);
    let is_open = |&it: &FunctionValue| {
        it.has_body() && target.is_kernel(it) && it.string_attribute(CHOSEN).is_none()
    };
    let mut kernels = Vec::from_iter(module.get_functions().filter(is_open));
    kernels
        .iter()
        .for_each(|it| it.set_string_attribute(CHOSEN, ""));
    let processor = target.processor();
    let uncapped = |kernels: &[_]| Vec::from_iter(kernels.iter().map(|&it| (it, None)));
    if processor.family != Family::Nvidia {
        let llvm = amdgpu::Llvm(module);
        kernels.retain(|&it| has_run(it) && amdgpu::may_be_capped(it));
        search(&llvm, processor, llvm.trials(&uncapped(&kernels)), &[]);
        return true;
    }
    let ptxas = kernels
        .first()
        .and_then(|&first| nvptx::Ptxas::find(module, processor, first));
    if let Some(ptxas) = ptxas {
        kernels.retain(|&it| target::nvptx::launch::may_be_capped(it));
        let mut trials = ptxas.trials(&uncapped(&kernels));
        let mut floors = ptxas.keep_launchable(&trials);
        trials.retain(|(kernel, _)| floors.iter().all(|(capped, _)| capped != kernel));
        trials.extend(ptxas.trials(&floors));
        // A cap that `ptxas` has refused would break the build.
        floors.retain(|(capped, _)| trials.iter().any(|(kernel, _)| kernel == capped));
        search(&ptxas, processor, trials, &floors);
    }
    true
}

/// Each of the `floors` is a cap that its kernel needs in any case, and that its trial had.
fn search<'ctx>(
    back_end: &impl BackEnd<'ctx>,
    processor: Processor,
    trials: Vec<(FunctionValue<'ctx>, Trial)>,
    floors: &[Attempt<'ctx>],
) {
    let start = |(kernel, trial): (FunctionValue<'ctx>, _)| {
        debug!("{}: uncapped, {trial:?}", kernel.name());
        (
            kernel,
            Search::new(processor, mean_launch::shape(kernel), trial),
        )
    };
    let mut searches = Vec::from_iter(trials.into_iter().map(start));
    loop {
        let next = searches
            .iter_mut()
            .filter_map(|(kernel, search)| Some((*kernel, Some(search.next_cap()?))));
        let attempts = Vec::from_iter(next);
        if attempts.is_empty() {
            break;
        }
        let trials = HashMap::<_, _>::from_iter(back_end.trials(&attempts));
        for (kernel, search) in &mut searches {
            if let Some(&trial) = trials.get(kernel) {
                debug!("{}: {trial:?}", kernel.name());
                search.record(trial);
            }
        }
    }
    let mut caps = floors.to_vec();
    for &(kernel, waves) in floors {
        let registers = processor.file.most_for(waves.unwrap_or(1));
        explain(
            kernel,
            format!("keeps within {registers} registers, as it does without a profile"),
        );
    }
    for (kernel, search) in searches {
        if let Some(text) = search.explanation() {
            explain(kernel, text);
        }
        if let Some(waves) = search.choice() {
            caps.retain(|it| it.0 != kernel);
            caps.push((kernel, Some(waves)));
        }
    }
    for (kernel, waves) in caps {
        waves.inspect(|&waves| back_end.cap(kernel, waves));
    }
}

fn explain(kernel: FunctionValue, text: String) {
    remark_on_function(kernel, c"TrialBuild", &format!("{} {text}", kernel.name()));
}
