//! A shorter way through the vector ALU for the usual instruction, which has no modifiers.

use super::alu::Alu;
use super::source::{Origin, Source};
use crate::action::{Action, LaneAction, Machine, Outcome};
use crate::row::{BLOCK_LANES, Row, block_mask, expand, merge};
use crate::wave::Wave;
use crate::workbench::MAX_SOURCES;

/// An operation on `N` sources, none of which needs more than a copy.
struct Direct<const N: usize> {
    /// Each source, and whether it has 64 bits.
    sources: [(Origin, bool); N],
    /// The result's first register and its number of dwords.
    result: (usize, usize),
    alu: Alu,
    /// For modes other than the ordinary one.
    general: Action,
}

/// The fastest action that executes `alu`.
pub fn select(alu: Alu) -> Action {
    let plain = alu.dpp.is_none()
        && !alu.flags_to_exec
        && alu.sources.iter().all(Source::is_plain)
        && alu.destination.is_none_or(|result| result.is_plain());
    match alu.sources.len() {
        1 if plain => Direct::<1>::new(alu).into_action(),
        2 if plain => Direct::<2>::new(alu).into_action(),
        3 if plain => Direct::<3>::new(alu).into_action(),
        _ => alu.into_action(),
    }
}

impl<const N: usize> Direct<N> {
    fn new(alu: Alu) -> Self {
        Self {
            sources: std::array::from_fn(|index| {
                (alu.sources[index].origin, alu.sources[index].ty.is_wide())
            }),
            result: alu.destination.map_or((0, 0), |result| {
                (result.register, 1 + usize::from(result.ty.is_wide()))
            }),
            general: alu.clone().into_action(),
            alu,
        }
    }

    /// Lanes read only their own vector registers, so a block's results can be written before the next block is read.
    #[inline(always)]
    fn execute_block(
        &self,
        block: usize,
        active: u32,
        wave: &mut Wave,
        machine: &mut Machine,
    ) -> u32 {
        let (staging, results) = machine.workbench.split();
        let mut inputs = [[Row::ZERO.block(0); 2]; MAX_SOURCES];
        for ((&(origin, wide), staging), input) in self.sources.iter().zip(staging).zip(&mut inputs)
        {
            let [low, high] = staging.blocks_mut();
            *input = match origin {
                Origin::Vgpr(first) => [
                    wave.vgprs[first].block(block),
                    wave.vgprs[first + usize::from(wide)].block(block),
                ],
                Origin::Uniform(scalar) => {
                    let bits = scalar.read(wave);
                    low.fill(bits as u32);
                    if wide {
                        high.fill((bits >> 32) as u32);
                    }
                    [low, high]
                }
                Origin::Mask(register) => {
                    *low = expand(wave.sgpr(register.plus(block)));
                    [low, high]
                }
            };
        }
        let [low, high] = results.blocks_mut();
        let flags = (self.alu.kernel)(&inputs, low, high);
        let (first, dwords) = self.result;
        if dwords > 0 {
            merge(wave.vgprs[first].block_mut(block), low, active);
        }
        if dwords > 1 {
            merge(wave.vgprs[first + 1].block_mut(block), high, active);
        }
        flags & active
    }
}

impl<const N: usize> LaneAction for Direct<N> {
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Outcome {
        if !wave.mode.is_ordinary() {
            return (self.general)(wave, machine);
        }
        let (exec, mut flags) = (wave.exec(), 0);
        if block_mask(exec, 0) != 0 {
            flags = self
                .execute_block(0, block_mask(exec, 0), wave, machine)
                .into();
        }
        if block_mask(exec, 1) != 0 {
            flags |=
                u64::from(self.execute_block(1, block_mask(exec, 1), wave, machine)) << BLOCK_LANES;
        }
        if let Some(register) = self.alu.flags {
            wave.set_mask(register, flags);
        }
        Ok(())
    }
}
