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

/// A few sums side by side hide each other's latency. More would take registers.
const SUMS_AT_ONCE: usize = 3;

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

        let widest = groups
            .iter()
            .map(|group| cell_count(group))
            .max()
            .unwrap_or(0);
        // A mask, so that one comparison covers all the reasons.
        let mut unusual = SmallVec::<[_; 3]>::new();
        if let Some(large) = any_large(emit, registers) {
            unusual.push(self.target.ballot(emit, lanes, large));
        }
        if works == Works::WithoutGaps && self.in_kernel {
            // A kernel's lanes nearly always end together, so it needs no sum for lanes with gaps.
            works = Works::Always;
            if registers.iter().any(|held| held.kind != Kind::Flag) {
                unusual.push(gaps(emit, lanes));
            }
            if widest > 1 {
                unusual.push(emit.and(emit.not(lanes), (1 << widest) - 1));
            }
        } else if widest > 1 {
            let few = emit.compare(emit.count_ones(lanes), ULT, u64::from(widest));
            unusual.push(emit.resize(few, lanes.get_type()));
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
                    emit.is_nonzero(unusual),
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
        let parts = Vec::from_iter(group.iter().flat_map(|held| held.parts(emit)));
        let (mut amount, mut first) = (None, 0);
        for parts in parts.chunks(SUMS_AT_ONCE) {
            for (part, sum) in parts.iter().zip(self.sums(emit, parts, lanes, works)) {
                let own = part.with(sum).field(emit, emit.sub(rank, first));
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

    fn sums(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        parts: &[Part<'ctx>],
        lanes: IntValue<'ctx>,
        works: Works,
    ) -> Vec<IntValue<'ctx>> {
        let counts = parts.iter().filter(|part| !part.is_flag());
        let counts = Vec::from_iter(counts.map(|part| emit.to_i32(part.value)));
        let by_bits = |emit: &mut Emit<'_, 'ctx>| {
            Vec::from_iter(
                counts
                    .iter()
                    .map(|&count| sum_by_bits(emit, self.target, lanes, count)),
            )
        };
        let sums = match works {
            _ if counts.is_empty() => Vec::new(),
            Works::Never => by_bits(emit),
            Works::Always => self.target.quick_sums(emit, lanes, &counts),
            Works::WithoutGaps => {
                let quick = self.target.quick_sums(emit, lanes, &counts).into_iter();
                let sums = Vec::from_iter(quick.map(|sum| emit.variable("gpupgo.sum", sum)));
                emit.when(emit.is_nonzero(gaps(emit, lanes)), "gpupgo.gaps", |emit| {
                    for (&sum, value) in sums.iter().zip(by_bits(emit)) {
                        emit.set(sum, value);
                    }
                });
                sums.into_iter().map(|sum| emit.get(sum)).collect()
            }
        };
        let mut sums = sums.into_iter();
        let sum_of = |part: &Part<'ctx>| match part.is_flag() {
            true => emit.count_ones(self.target.ballot(emit, lanes, part.value)),
            false => sums.next().expect("each count has a sum"),
        };
        parts.iter().map(sum_of).collect()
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

/// Not zero if an inactive lane lies below an active one.
fn gaps<'ctx>(emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
    emit.and(lanes, emit.add(lanes, 1))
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
