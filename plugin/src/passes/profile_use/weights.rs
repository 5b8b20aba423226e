//! Turns a function's weights from counts of lanes into counts of waves.

use std::collections::HashMap;

use gpupgo_format::waves::{Counts, Placement};
use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use super::exits;
use crate::llvm::{Fork, Opcode, has_opcode, remark, set_weights};
use crate::passes::branches::Arms;

struct Measured<'ctx> {
    block: BasicBlock<'ctx>,
    fork: Fork<'ctx>,
    arm_of_edge: Vec<u32>,
    waves: f64,
    lanes: f64,
    diverged: f64,
    /// The waves that sent a lane to each arm.
    arms: Vec<f64>,
}

/// `namesakes` are the counts of the functions of this name, each with all its copies. Says whether
/// any had its branches.
pub fn correct<'a>(
    function: FunctionValue,
    namesakes: impl Iterator<Item = &'a Vec<Vec<Counts<'a>>>>,
) -> bool {
    // LLVM does not say which hash it found, but the lanes tell.
    let fitting = namesakes.filter_map(|copies| measure(function, copies));
    let misfit = |branches: &Vec<Measured>| branches.iter().map(Measured::misfit).sum::<f64>();
    let Some(branches) = fitting.min_by(|a, b| misfit(a).total_cmp(&misfit(b))) else {
        return false;
    };
    let exits = exits::find(function);
    // A wave leaves a loop with its last lane, so this is also how many waves entered it.
    let mut entries = HashMap::<_, f64>::new();
    for branch in &branches {
        if let Some((id, leaves)) = exits.get(&branch.block) {
            *entries.entry(id).or_default() += branch.left_whole(leaves);
        }
    }
    for branch in branches.iter().filter(|branch| branch.diverged > 0.0) {
        let Some(lanes) = branch.fork.weights() else {
            continue;
        };
        let mut waves = branch.of_edges(&lanes);
        // Lanes that leave on different iterations wait for each other, and run the exit once.
        if let Some((id, leaves)) = exits.get(&branch.block) {
            let leaving = waves.iter_mut().zip(leaves).filter(|(_, leaves)| **leaves);
            leaving.for_each(|(waves, _)| *waves = waves.min(entries[id].max(1.0)));
        }
        let weights = scaled(&waves);
        set_weights(branch.fork.terminator, &weights);
        let (diverged, total) = (branch.diverged, branch.waves);
        let message = format!(
            "{diverged} of {total} waves diverged here, so the weights are the waves' {weights:?}, \
             not the lanes' {lanes:?}"
        );
        remark(branch.fork.terminator, c"WaveWeights", &message);
    }
    // A select that few lanes disagree on would become a branch, which many waves may diverge at.
    let blocks = function.get_basic_block_iter();
    for instruction in blocks.flat_map(BasicBlock::get_instructions) {
        if has_opcode(instruction, Opcode::LLVMSelect) {
            set_weights(instruction, &[]);
        }
    }
    true
}

fn measure<'ctx>(
    function: FunctionValue<'ctx>,
    copies: &[Vec<Counts>],
) -> Option<Vec<Measured<'ctx>>> {
    let unmeasured = |block| {
        let fork = Fork::ending(block)?;
        let arms = Arms::of(fork, Placement::Ir);
        Some(Measured {
            block,
            fork,
            waves: 0.0,
            lanes: 0.0,
            diverged: 0.0,
            arms: vec![0.0; arms.count() as usize],
            arm_of_edge: arms.of_successor,
        })
    };
    let mut branches = Vec::from_iter(function.get_basic_block_iter().filter_map(unmeasured));
    let shape = Vec::from_iter(branches.iter().map(|branch| branch.arms.len()));
    let fits = |counts: &&Vec<Counts>| {
        counts
            .iter()
            .map(|it| it.arms.len())
            .eq(shape.iter().copied())
    };
    let mut fitting = copies.iter().filter(fits).peekable();
    fitting.peek()?;
    for counts in fitting {
        for (branch, counts) in branches.iter_mut().zip(counts) {
            branch.waves += counts.waves as f64;
            branch.lanes += counts.lanes as f64;
            branch.diverged += counts.diverged as f64;
            let sums = branch.arms.iter_mut().zip(counts.arms);
            sums.for_each(|(sum, &waves)| *sum += waves as f64);
        }
    }
    Some(branches)
}

impl Measured<'_> {
    /// How far its lanes are from those of LLVM's weights, as a share.
    fn misfit(&self) -> f64 {
        let weights = self.fork.weights().unwrap_or_default();
        let weighed: f64 = weights.into_iter().map(f64::from).sum();
        // LLVM scales larger counts down.
        let [weighed, lanes] = [weighed, self.lanes].map(|it| it.min(f64::from(u32::MAX / 2)));
        (weighed - lanes).abs() / weighed.max(lanes).max(1.0)
    }

    /// The waves of which no lane stayed in the loop. For a switch it is a bound.
    fn left_whole(&self, leaves: &[bool]) -> f64 {
        let staying = self
            .arm_of_edge
            .iter()
            .zip(leaves)
            .filter(|(_, leaves)| !**leaves);
        let stayed = staying
            .map(|(&arm, _)| self.arms[arm as usize])
            .fold(0.0, f64::max);
        (self.waves - stayed).max(0.0)
    }

    /// Shares each arm's waves among its edges, as the lanes were.
    fn of_edges(&self, lanes: &[u32]) -> Vec<f64> {
        let edges = || self.arm_of_edge.iter().map(|&arm| arm as usize).zip(lanes);
        let mut of_arm = vec![0.0; self.arms.len()];
        edges().for_each(|(arm, &lanes)| of_arm[arm] += f64::from(lanes));
        let share =
            |(arm, &lanes): (usize, &u32)| f64::from(lanes) / of_arm[arm].max(1.0) * self.arms[arm];
        edges().map(share).collect()
    }
}

/// Fits the sum in 32 bits, and keeps an edge that was taken above zero.
pub fn scaled(counts: &[f64]) -> Vec<u32> {
    let divisor = (counts.iter().sum::<f64>() / f64::from(u32::MAX / 2)).max(1.0);
    (counts.iter().map(|count| (count / divisor).ceil() as u32)).collect()
}
