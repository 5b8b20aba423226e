//! Keeps a kernel's specialised copy only where trial builds show that it gains.

use std::collections::HashMap;

use gpupgo_plan::caps::Search;
use gpupgo_plan::processor::Processor;
use inkwell::values::FunctionValue;

use super::{BackEnd, explain};
use crate::llvm::{FunctionExt, settle_copy};

/// As in shim/pipeline/specialise.cpp. It says what the copy is for.
const SPECIALISED: &str = "gpupgo-specialised";

/// With no `back_end`, nothing shows that a copy leaves the kernel's launches their registers.
pub fn settle<'ctx>(
    back_end: Option<&dyn BackEnd<'ctx>>,
    processor: Processor,
    kernels: &[FunctionValue<'ctx>],
) {
    let copied = kernels
        .iter()
        .filter_map(|&it| Some((it, it.string_attribute(SPECIALISED)?)));
    let copied = Vec::from_iter(copied);
    let attempts = Vec::from_iter(copied.iter().map(|it| (it.0, None)));
    let [with, without] = [true, false].map(|keeps_copies| {
        let trials = back_end
            .into_iter()
            .flat_map(|it| it.trials(&attempts, keeps_copies));
        HashMap::<_, _>::from_iter(trials)
    });
    for (kernel, conditions) in copied {
        let verdict = match (with.get(&kernel), without.get(&kernel)) {
            (Some(with), Some(&without)) => Search::new(processor, None, without).judge_copy(with),
            _ => Err("it cannot be tried out"),
        };
        settle_copy(kernel, verdict.is_ok());
        explain(
            kernel,
            match verdict {
                Ok(()) => format!("has a copy for {conditions}, as in every launch"),
                Err(why) => format!("gets no copy for {conditions}: {why}"),
            },
        );
    }
}
