//! Trials with `ptxas`, which allocates NVIDIA's registers.

use std::io;

use gpupgo_plan::caps::Trial;
use gpupgo_plan::processor::Processor;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use log::debug;

use super::{Attempt, BackEnd, cubin, runs_of};
use crate::llvm::{Assembly, FunctionExt, trial_assembly};
use crate::target::nvptx::launch;
use crate::target::nvptx::plain_build::Jobs;

/// A spill has the line of the value that it serves. Where it is shows in so many on each side.
const NEIGHBOURS: usize = 4;

pub struct Ptxas<'m, 'ctx> {
    module: &'m Module<'ctx>,
    processor: Processor,
    jobs: Jobs,
}

impl<'m, 'ctx> Ptxas<'m, 'ctx> {
    /// That which will assemble the `kernel`.
    pub fn find(
        module: &'m Module<'ctx>,
        processor: Processor,
        kernel: FunctionValue,
    ) -> Option<Self> {
        let jobs =
            Jobs::of(module, kernel).inspect_err(|why| debug!("ptxas cannot be asked: {why}"));
        Some(Self {
            module,
            processor,
            jobs: jobs.ok()?,
        })
    }

    /// Caps each kernel that a profile has cost waves at the registers of its plain build. Otherwise a
    /// large block, or a cooperative launch, might no longer fit.
    pub fn keep_launchable(&self, trials: &[(FunctionValue<'ctx>, Trial)]) -> Vec<Attempt<'ctx>> {
        let file = self.processor.file;
        let limited = trials
            .iter()
            .filter(|(_, trial)| file.waves(trial.registers) < file.most_waves);
        let names = Vec::from_iter(limited.map(|(kernel, _)| kernel.name()));
        if names.is_empty() {
            return Vec::new();
        }
        let plain = self.jobs.plain_registers(&names);
        let plain =
            plain.inspect_err(|why| debug!("the plain build's registers are unknown: {why}"));
        let plain = plain.unwrap_or_default();
        let floor = |&(kernel, ref trial): &(FunctionValue<'ctx>, Trial)| {
            let waves = file.waves(*plain.get(&kernel.name())?);
            (waves > file.waves(trial.registers)).then_some((kernel, Some(waves)))
        };
        trials.iter().filter_map(floor).collect()
    }

    fn assemble(&self, attempts: &[Attempt], assembly: Assembly) -> io::Result<Vec<Option<Trial>>> {
        let Assembly {
            text: mut ptx,
            runs,
        } = assembly;
        for (kernel, waves) in attempts {
            let head = ptx.find(&format!(".entry {}(", kernel.name()));
            let end = head.and_then(|head| Some(head + ptx[head..].find(')')? + 1));
            if let Some((end, waves)) = end.zip(*waves) {
                ptx.insert_str(
                    end,
                    &format!(" .maxnreg {}", self.processor.file.most_for(waves)),
                );
            }
        }
        let names = Vec::from_iter(attempts.iter().map(|(kernel, _)| kernel.name()));
        let (resources, cubin) = self.jobs.assemble_with_lines(&ptx, &names)?;
        let code = cubin::instructions(&cubin).unwrap_or_default();
        let trial = |name| {
            let used = resources.get(name)?;
            let own = code.get(name).map_or(&[][..], |it| it);
            let mut trial = Trial {
                registers: used.registers,
                shared_bytes: used.shared_bytes,
                ..Trial::default()
            };
            for (index, instruction) in own.iter().enumerate() {
                let around =
                    &own[index.saturating_sub(NEIGHBOURS)..own.len().min(index + NEIGHBOURS + 1)];
                instruction.add_to(&mut trial, runs_of(around, &runs));
            }
            // An encoding that is not known must not pass for code with no spills.
            if used.spills && !own.iter().any(|it| it.uses_scratch) {
                trial.scratch_accesses = f64::INFINITY;
            }
            Some(trial)
        };
        Ok(names.iter().map(trial).collect())
    }
}

impl<'ctx> BackEnd<'ctx> for Ptxas<'_, 'ctx> {
    fn compile(&self, attempts: &[Attempt<'ctx>]) -> Vec<Option<Trial>> {
        let kernels = Vec::from_iter(attempts.iter().map(|it| it.0));
        let assembly = trial_assembly(self.module, &kernels);
        let trials = assembly.map(|assembly| self.assemble(attempts, assembly));
        let trials =
            trials.and_then(|it| it.inspect_err(|why| debug!("a trial failed: {why}")).ok());
        trials.unwrap_or_default()
    }

    fn cap(&self, kernel: FunctionValue<'ctx>, waves: u32) {
        launch::cap_registers(kernel, self.processor.file.most_for(waves));
    }
}
