//! Moves counts from lane registers to memory.
//!
//! Each register is summed over the wave. Then lane *i* adds the sum of cell *i*, so that one
//! atomic instruction serves them all. Where the lanes are too few, or a count too large, each
//! lane adds its own counts instead.

use gpupgo_plan::registers::{Kind, LARGE};
use inkwell::IntPredicate::{EQ, UGE, ULT};
use inkwell::values::{FunctionValue, IntValue, PointerValue};
use smallvec::SmallVec;

use super::held::{Held, Part};
use crate::llvm::{Emit, Variable};
use crate::target::{Target, Works, sum_by_bits};

/// The cells that one atomic instruction adds to: a cache line's worth.
const GROUP_CELLS: u32 = 16;

pub struct Flusher<'m, 'ctx> {
    pub target: &'m dyn Target,
    pub add_lane: FunctionValue<'ctx>,
    pub in_kernel: bool,
}

impl<'ctx> Flusher<'_, 'ctx> {
    /// Empties the registers if one of them is large.
    pub fn guard(&self, emit: &mut Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        let large = any_large(emit, registers).expect("a guarded register may be large");
        let empty = |emit: &mut Emit<'_, 'ctx>| {
            self.spill(emit, registers);
            registers.iter().for_each(|held| held.clear(emit));
        };
        emit.rarely(
            self.target.at_least(emit, large),
            "gpupgo.spill",
            empty,
            |_| {},
        );
    }

    /// Counts `left` down, and empties the registers every `period` times.
    pub fn flush_periodically(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        registers: &[Held<'ctx>],
        left: Variable<'ctx>,
        period: u32,
    ) {
        let fewer = emit.sub(emit.get(left), 1);
        emit.set(left, fewer);
        let empty = |emit: &mut Emit<'_, 'ctx>| {
            self.flush(emit, registers);
            registers.iter().for_each(|held| held.clear(emit));
            emit.set(left, emit.i32(period));
        };
        emit.rarely(emit.compare(fewer, EQ, 0), "gpupgo.period", empty, |_| {});
    }

    /// The registers' cells must be consecutive. The registers keep their values.
    pub fn flush(&self, emit: &mut Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        let groups = groups(registers);
        let lanes = self.target.active_lanes(emit);
        let mut works = self.target.quick_sum_works();

        let mut unusual = SmallVec::<[_; 3]>::new();
        let widest = groups
            .iter()
            .map(|group| cell_count(group))
            .max()
            .unwrap_or(0);
        if widest > 1 {
            unusual.push(emit.compare(emit.count_ones(lanes), ULT, u64::from(widest)));
        }
        if let Some(large) = any_large(emit, registers) {
            unusual.push(emit.is_nonzero(self.target.ballot(emit, lanes, large)));
        }
        // A kernel's lanes nearly always end together, so it needs no sum for lanes with gaps.
        let has_sums = registers.iter().any(|held| held.kind != Kind::Flag);
        if works == Works::WithoutGaps && self.in_kernel && has_sums {
            unusual.push(has_gaps(emit, lanes));
            works = Works::Always;
        }

        let together = |emit: &mut Emit<'_, 'ctx>| {
            let rank = self.target.rank(emit, lanes);
            for group in groups {
                let amount = self.sum_for_rank(emit, group, lanes, rank, works);
                let has_cell = emit.compare(rank, ULT, u64::from(cell_count(group)));
                emit.when(has_cell, "gpupgo.flush", |emit| {
                    self.add(emit, group[0].cells, rank, amount);
                });
            }
        };
        match unusual.into_iter().reduce(|a, b| emit.or(a, b)) {
            Some(unusual) => {
                emit.rarely(
                    unusual,
                    "gpupgo.spill",
                    |emit| self.spill(emit, registers),
                    together,
                );
            }
            None => together(emit),
        }
    }

    /// The wave's sum of the cell whose index in the group is this lane's rank.
    fn sum_for_rank(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        group: &[Held<'ctx>],
        lanes: IntValue<'ctx>,
        rank: IntValue<'ctx>,
        works: Works,
    ) -> IntValue<'ctx> {
        let (mut amount, mut first) = (None, 0);
        for held in group {
            for part in held.parts(emit) {
                let sum = part.with(self.sum(emit, &part, lanes, works));
                let own = sum.field(emit, emit.sub(rank, first));
                let choose = |earlier| emit.select(emit.compare(rank, UGE, first), own, earlier);
                amount = Some(amount.map_or(own, choose));
                first += u64::from(part.fields);
            }
        }
        amount.expect("a group has a register")
    }

    /// Each lane adds its own counts, which is right for any lanes and any size.
    fn spill(&self, emit: &Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        for held in registers {
            let parts = held.parts(emit);
            let counts = parts.iter().flat_map(|part| {
                (0..part.fields).map(move |field| part.field(emit, emit.i32(field)))
            });
            for (index, count) in (0..).zip(counts) {
                self.add(emit, held.cells, emit.i32(index), count);
            }
        }
    }

    fn sum(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        part: &Part<'ctx>,
        lanes: IntValue<'ctx>,
        works: Works,
    ) -> IntValue<'ctx> {
        if part.is_flag() {
            return emit.count_ones(self.target.ballot(emit, lanes, part.value));
        }
        let count = emit.to_i32(part.value);
        match works {
            Works::Never => sum_by_bits(emit, self.target, lanes, count),
            Works::Always => self.target.quick_sum(emit, lanes, count),
            Works::WithoutGaps => {
                let sum = emit.variable("gpupgo.sum", self.target.quick_sum(emit, lanes, count));
                emit.when(has_gaps(emit, lanes), "gpupgo.gaps", |emit| {
                    let by_bits = sum_by_bits(emit, self.target, lanes, count);
                    emit.set(sum, by_bits);
                });
                emit.get(sum)
            }
        }
    }

    fn add(
        &self,
        emit: &Emit<'_, 'ctx>,
        cells: PointerValue<'ctx>,
        index: IntValue<'ctx>,
        amount: IntValue<'ctx>,
    ) {
        let amount = emit.to_i64(amount);
        emit.call(self.add_lane, &[cells.into(), index.into(), amount.into()]);
    }
}

fn has_gaps<'ctx>(emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
    emit.is_nonzero(emit.and(lanes, emit.add(lanes, 1)))
}

fn any_large<'ctx>(emit: &Emit<'_, 'ctx>, registers: &[Held<'ctx>]) -> Option<IntValue<'ctx>> {
    let is_large = |wide: bool| {
        let alike = |held: &&Held| held.kind.may_be_large() && (held.kind == Kind::Wide) == wide;
        let counts = registers
            .iter()
            .filter(alike)
            .map(|held| emit.get(held.count));
        Some(emit.compare(counts.reduce(|a, b| emit.or(a, b))?, UGE, LARGE))
    };
    let conditions = [false, true].into_iter().filter_map(is_large);
    conditions.reduce(|a, b| emit.or(a, b))
}

fn cell_count(registers: &[Held]) -> u32 {
    registers.iter().map(|held| held.fields).sum()
}

fn groups<'r, 'ctx>(mut registers: &'r [Held<'ctx>]) -> Vec<&'r [Held<'ctx>]> {
    let mut groups = Vec::new();
    while !registers.is_empty() {
        let fits = |&count: &usize| cell_count(&registers[..count]) <= GROUP_CELLS;
        let count = (1..=registers.len()).take_while(fits).count();
        groups.extend(registers.split_off(..count));
    }
    groups
}
