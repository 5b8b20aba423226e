//! Moves counts from lane registers to memory.
//!
//! Each register is summed over the wave. Then lane *i* adds the sum of cell *i*, so that one
//! atomic instruction serves them all. With fewer lanes than cells, the lanes go round again.

use gpupgo_plan::registers::{Kind, LARGE};
use inkwell::IntPredicate::{EQ, UGE, ULT};
use inkwell::values::{FunctionValue, IntValue, PointerValue};
use smallvec::SmallVec;

use super::held::{Held, Part};
use crate::llvm::{Emit, Variable};
use crate::target::{Target, Works, sum_by_bits};

/// A group's sums are all live at once, so more would cost the whole function registers.
const GROUP_REGISTERS: usize = 8;

type Few<T> = SmallVec<[T; GROUP_REGISTERS]>;

pub struct Flusher<'m, 'ctx> {
    pub target: &'m dyn Target,
    pub add_lane: FunctionValue<'ctx>,
    pub in_kernel: bool,
}

impl<'ctx> Flusher<'_, 'ctx> {
    /// Empties the registers if one of them is large.
    pub fn guard(&self, emit: &mut Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        if let Some(large) = self.any_large(emit, registers) {
            emit.rarely(large, "gpupgo.spill", |emit| self.spill(emit, registers));
        }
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
        emit.rarely(emit.compare(fewer, EQ, 0), "gpupgo.period", |emit| {
            self.flush(emit, registers);
            registers.iter().for_each(|held| held.clear(emit));
            emit.set(left, emit.i32(period));
        });
    }

    /// The registers' cells must be consecutive. What the registers hold afterwards is stale.
    pub fn flush(&self, emit: &mut Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        let those = |keep: fn(Kind) -> bool| -> Few<_> {
            (registers.iter().copied().filter(|held| keep(held.kind))).collect()
        };
        let (summed, large) = (those(|kind| kind != Kind::Flag), those(Kind::may_be_large));
        let mut works = self.target.quick_sum_works();
        let mut spilled_for_gaps = None;
        if works == Works::WithoutGaps && self.in_kernel && !summed.is_empty() {
            // A kernel's lanes nearly always end together. Where not, each adds for itself.
            let gaps = has_gaps(emit, self.target.active_lanes(emit));
            let large = self.any_large(emit, &large).unwrap_or(emit.i1(false));
            let unusual = emit.or(gaps, large);
            emit.rarely(unusual, "gpupgo.spill", |emit| self.spill(emit, &summed));
            works = Works::Always;
            spilled_for_gaps = Some(gaps);
        } else {
            self.guard(emit, &large);
        }
        // Flags are few, and do not count towards a group.
        let mut rest = registers;
        while !rest.is_empty() {
            let mut summed = (0..rest.len()).filter(|&index| rest[index].kind != Kind::Flag);
            let group;
            (group, rest) = rest.split_at(summed.nth(GROUP_REGISTERS).unwrap_or(rest.len()));
            let lanes = self.target.active_lanes(emit);
            let parts: Few<_> = group.iter().flat_map(|held| held.parts(emit)).collect();
            let sums: Few<_> = (parts.iter())
                .map(|part| {
                    let sum = self.sum(emit, part, lanes, works);
                    // With gaps the quick sum reads idle lanes, whose registers hold anything.
                    let gaps = spilled_for_gaps.filter(|_| !part.is_flag());
                    part.with(gaps.map_or(sum, |gaps| emit.select(gaps, emit.i32(0), sum)))
                })
                .collect();
            self.scatter(emit, group[0].cells, &sums, lanes);
        }
    }

    fn any_large(&self, emit: &Emit<'_, 'ctx>, registers: &[Held<'ctx>]) -> Option<IntValue<'ctx>> {
        let is_large = |wide: bool| {
            let alike = (registers.iter()).filter(|held| (held.kind == Kind::Wide) == wide);
            let bits = (alike.map(|held| emit.get(held.count))).reduce(|a, b| emit.or(a, b))?;
            Some(emit.compare(bits, UGE, LARGE))
        };
        let conditions = [false, true].into_iter().filter_map(is_large);
        let large = conditions.reduce(|a, b| emit.or(a, b))?;
        Some(self.target.at_least(emit, large))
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
            held.clear(emit);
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

    fn scatter(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        cells: PointerValue<'ctx>,
        sums: &[Part<'ctx>],
        lanes: IntValue<'ctx>,
    ) {
        let count: u32 = sums.iter().map(|sum| sum.fields).sum();
        let has_cell = |emit: &Emit<'_, 'ctx>, index| emit.compare(index, ULT, u64::from(count));
        let add_cell = |emit: &Emit<'_, 'ctx>, index| {
            let (mut amount, mut first) = (None, 0);
            for sum in sums {
                let own = sum.field(emit, emit.sub(index, first));
                let choose = |earlier| emit.select(emit.compare(index, UGE, first), own, earlier);
                amount = Some(amount.map_or(own, choose));
                first += u64::from(sum.fields);
            }
            self.add(emit, cells, index, amount.expect("a group has a register"));
        };

        let rank = self.target.rank(emit, lanes);
        emit.when(has_cell(emit, rank), "gpupgo.flush", |emit| {
            if count == 1 {
                return add_cell(emit, emit.i32(0));
            }
            let index = emit.variable("gpupgo.cell", rank);
            emit.repeat("gpupgo.round", |emit| {
                add_cell(emit, emit.get(index));
                let next = emit.add(emit.get(index), emit.count_ones(lanes));
                emit.set(index, next);
                has_cell(emit, next)
            });
        });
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
