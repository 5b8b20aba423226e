//! Executes a vector operation: reads its sources, runs its kernel on each block of lanes, and writes its results.

use super::destination::Destination;
use super::dpp::Dpp;
use super::kernel::{Inputs, Kernel};
use super::rounding::Rounding;
use super::source::{Origin, Source, flush_denormals};
use crate::action::{LaneAction, Machine, Outcome};
use crate::mode::Mode;
use crate::row::{BLOCK_LANES, Block, Row, block_mask};
use crate::stop::Stop;
use crate::wave::{Sgpr, Wave};
use crate::workbench::{MAX_SOURCES, Staging, Workbench};

#[derive(Clone)]
pub struct Alu {
    pub kernel: Kernel,
    pub sources: Vec<Source>,
    pub destination: Option<Destination>,
    /// Where the lanes' flags go.
    pub flags: Option<Sgpr>,
    pub flags_to_exec: bool,
    pub dpp: Option<Box<Dpp>>,
    pub keeps_denormals: bool,
    pub rounding: Rounding,
}

/// The lanes that have a result, and their flags.
struct Computed {
    active: u64,
    flags: u64,
}

impl Alu {
    #[inline(always)]
    fn compute(
        &self,
        wave: &Wave,
        exec: u64,
        staging: &mut Staging,
        [low, high]: &mut [Row; 2],
    ) -> Result<Computed, Stop> {
        let (active, moved) = match &self.dpp {
            Some(dpp) => (
                dpp.gather(&self.sources[0], wave, &mut staging.moved),
                Some(&staging.moved),
            ),
            None => (exec, None),
        };
        let mut flags = 0;
        for block in 0..wave.size.blocks() {
            if block_mask(active, block) == 0 {
                continue;
            }
            let mut inputs = [[Row::ZERO.block(0); 2]; MAX_SOURCES];
            let mut moved = moved;
            for ((source, staging), input) in self
                .sources
                .iter()
                .zip(&mut staging.sources)
                .zip(&mut inputs)
            {
                *input = source.read(wave, moved.take(), block, staging);
            }
            let (low, high) = (low.block_mut(block), high.block_mut(block));
            let block_flags = match wave.mode.is_ordinary() {
                true => (self.kernel)(&inputs, low, high),
                false => self.run_in_mode(wave.mode, &inputs, low, high)?,
            };
            flags |= u64::from(block_flags) << (block * BLOCK_LANES);
            if let Some(destination) = &self.destination {
                destination.finish(wave.mode, low, high);
            }
        }
        Ok(Computed {
            active,
            flags: flags & active,
        })
    }

    #[inline(never)]
    fn run_in_mode(
        &self,
        mode: Mode,
        inputs: &Inputs,
        low: &mut Block,
        high: &mut Block,
    ) -> Result<u32, Stop> {
        let mut flushed = [None; MAX_SOURCES];
        let mut inputs = *inputs;
        for ((source, input), flushed) in self.sources.iter().zip(&mut inputs).zip(&mut flushed) {
            if mode.flushes_inputs(source.ty) && !self.keeps_denormals {
                let [low, high] = flushed.insert([*input[0], *input[1]]);
                flush_denormals(source.ty, low, high);
                *input = [low, high];
            }
        }
        let flags = (self.kernel)(&inputs, low, high);
        if let Some(destination) = &self.destination {
            self.rounding.redo(
                mode.rounding(destination.ty),
                &self.sources,
                &inputs,
                destination.ty,
                [low, high],
            )?;
        }
        Ok(flags)
    }

    #[inline(always)]
    fn commit(&self, wave: &mut Wave, results: &mut [Row; 2], computed: Computed) {
        if let Some(destination) = &self.destination {
            destination.write(wave, results, computed.active);
        }
        if let Some(register) = self.flags {
            wave.set_mask(register, computed.flags);
        }
        if self.flags_to_exec {
            wave.set_mask(Sgpr::EXEC, computed.flags);
        }
    }

    /// Runs as a scalar instruction, whatever EXEC is, and returns the result and the flag.
    pub fn compute_scalar(
        &self,
        wave: &Wave,
        workbench: &mut Workbench,
    ) -> Result<(u32, bool), Stop> {
        let computed = self.compute(wave, 1, &mut workbench.staging, &mut workbench.results[0])?;
        Ok((workbench.results[0][0].0[0], computed.flags != 0))
    }

    /// The operation as `s_set_gpr_idx_on` makes it. Out of range, hardware reads v0 and drops the write.
    #[cold]
    fn indexed(&self, wave: &Wave) -> Self {
        let m0 = wave.sgpr(Sgpr::M0);
        let shift = |operand: usize, first: usize, wide: bool| {
            let index = if m0 >> (12 + operand) & 1 != 0 {
                m0 & 0xff
            } else {
                0
            };
            wave.indexed_vgpr(first + usize::from(wide), index)
                .map(|last| last - usize::from(wide))
        };
        let mut indexed = self.clone();
        for (operand, source) in indexed.sources.iter_mut().enumerate().take(3) {
            if let Origin::Vgpr(register) = &mut source.origin {
                *register = shift(operand, *register, source.ty.is_wide()).unwrap_or(0);
            }
        }
        indexed.destination = self.destination.and_then(|destination| {
            Some(Destination {
                register: shift(3, destination.register, destination.ty.is_wide())?,
                ..destination
            })
        });
        indexed
    }
}

impl LaneAction for Alu {
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        let indexed;
        let alu = if wave.mode.indexes_registers() {
            indexed = self.indexed(wave);
            &indexed
        } else {
            self
        };
        let Workbench {
            staging,
            results: [results, _],
        } = &mut *machine.workbench;
        let computed = alu.compute(wave, wave.exec(), staging, results)?;
        alu.commit(wave, results, computed);
        Ok(())
    }
}

/// Two operations that both read before either writes: the halves of VOPD, or of packed math.
pub struct Pair(pub [Alu; 2]);

impl LaneAction for Pair {
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        if wave.mode.indexes_registers() {
            return Err(crate::FaultKind::Unsupported(
                "register indexing on packed math".to_owned(),
            )
            .into());
        }
        let Workbench {
            staging,
            results: [first_results, second_results],
        } = &mut *machine.workbench;
        let [first, second] = &self.0;
        let first_computed = first.compute(wave, wave.exec(), staging, first_results)?;
        let second_computed = second.compute(wave, wave.exec(), staging, second_results)?;
        first.commit(wave, first_results, first_computed);
        second.commit(wave, second_results, second_computed);
        Ok(())
    }
}
