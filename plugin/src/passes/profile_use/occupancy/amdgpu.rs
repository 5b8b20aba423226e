//! Trials with LLVM's own back end for AMDGPU, whose assembly says all that is needed.

use gpupgo_plan::caps::Trial;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use super::{Attempt, BackEnd, Instruction, runs_of};
use crate::llvm::{Assembly, Callee, FunctionExt, trial_assembly};

const WAVES: &str = "amdgpu-waves-per-eu";

pub struct Llvm<'m, 'ctx>(pub &'m Module<'ctx>);

/// Not one that the user has bounded, nor one with a call, whose callee would keep its own registers.
pub fn may_be_capped(kernel: FunctionValue) -> bool {
    let calls_out = kernel.calls().into_iter().any(|call| match call.callee() {
        Callee::Function(callee) => !callee.is_intrinsic(),
        Callee::Assembly(_) => false,
        Callee::Unknown => true,
    });
    let is_free = |name| kernel.string_attribute(name).is_none();
    !calls_out && is_free(WAVES) && is_free("amdgpu-num-vgpr")
}

impl<'ctx> BackEnd<'ctx> for Llvm<'_, 'ctx> {
    fn compile(&self, attempts: &[Attempt<'ctx>]) -> Vec<Option<Trial>> {
        let kernels = Vec::from_iter(attempts.iter().map(|it| it.0));
        for &(kernel, waves) in attempts {
            waves.inspect(|&waves| self.cap(kernel, waves));
        }
        let assembly = trial_assembly(self.0, &kernels);
        let capped = attempts.iter().filter(|it| it.1.is_some());
        capped.for_each(|it| it.0.remove_attribute(WAVES));
        kernels
            .iter()
            .map(|it| read(assembly.as_ref()?, &it.name()))
            .collect()
    }

    fn cap(&self, kernel: FunctionValue<'ctx>, waves: u32) {
        kernel.set_string_attribute(WAVES, &waves.to_string());
    }
}

fn read(assembly: &Assembly, kernel: &str) -> Option<Trial> {
    let (_, rest) = assembly.text.split_once(&format!("\n{kernel}:"))?;
    let (code, notes) = rest.split_once("\n.Lfunc_end")?;
    let noted = |label: &str| {
        let (_, rest) = notes.split_once(&format!("; {label}: "))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    let mut trial = Trial {
        registers: noted("NumVGPRsForWavesPerEU")?,
        scalar_registers: noted("NumSGPRsForWavesPerEU")?,
        shared_bytes: noted("LDSByteSize")?,
        ..Trial::default()
    };
    // A block with no line of its own is one that the back end has added, to the code before it.
    let mut runs = 0.0;
    for block in code.split("\n.LBB").flat_map(|it| it.split("\n; %bb.")) {
        let block = instructions(block);
        let placed = Vec::from_iter(block.iter().copied().filter(|it| it.line > 0));
        if !placed.is_empty() {
            runs = runs_of(&placed, &assembly.runs);
        }
        block.iter().for_each(|it| it.add_to(&mut trial, runs));
    }
    Some(trial)
}

fn instructions(block: &str) -> Vec<Instruction> {
    let (mut line, mut all) = (0, Vec::new());
    for statement in block.lines().filter_map(|it| it.strip_prefix('\t')) {
        if let Some(place) = statement.strip_prefix(".loc") {
            line = place
                .split_whitespace()
                .nth(1)
                .and_then(|it| it.parse().ok())
                .unwrap_or(0);
        } else if statement.starts_with(char::is_alphabetic) {
            let uses_scratch =
                statement.starts_with("scratch_") || statement.contains("-byte Folded ");
            all.push(Instruction {
                line,
                uses_scratch,
                stores_globally: statement.starts_with("global_store"),
            });
        }
    }
    all
}
