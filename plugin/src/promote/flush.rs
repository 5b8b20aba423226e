//! Moves counts from lane registers to memory.
//!
//! Each register is summed over the wave. Then lane *i* adds the sum of cell *i*, so that one
//! atomic instruction serves them all. With fewer lanes than cells, the lanes go round again.

use gpupgo_plan::registers::{Kind, LARGE};
use inkwell::IntPredicate::{UGE, ULT};
use inkwell::values::{FunctionValue, IntValue, PointerValue};
use smallvec::SmallVec;

use crate::llvm::{Emit, Variable};
use crate::target::{Target, Works, sum_by_bits};

/// A register, and the consecutive cells that it counts for.
#[derive(Clone, Copy)]
pub struct Held<'ctx> {
    pub kind: Kind,
    pub count: Variable<'ctx>,
    pub first_cell: PointerValue<'ctx>,
    pub fields: u32,
}

impl<'ctx> Held<'ctx> {
    /// The plan has shown that the amount fits.
    pub fn add(&self, emit: &Emit<'_, 'ctx>, field: u32, amount: IntValue<'ctx>) {
        let (old, amount) = (emit.get(self.count), emit.resize(amount, self.count.ty));
        let new = match self.kind {
            Kind::Flag => emit.or(old, amount),
            Kind::Packed { bits } => emit.add(old, emit.shl(amount, u64::from(field * bits))),
            Kind::Word { .. } | Kind::Wide => emit.add(old, amount),
        };
        emit.set(self.count, new);
    }

    /// One field of `word`, which is this register or its sum.
    fn field(
        &self,
        emit: &Emit<'_, 'ctx>,
        word: IntValue<'ctx>,
        field: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        match self.kind {
            Kind::Packed { bits } if self.fields > 1 => {
                let shifted = emit.lshr(word, emit.mul(field, u64::from(bits)));
                emit.and(shifted, (1 << bits) - 1)
            }
            _ => word,
        }
    }
}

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

    pub fn flush(&self, emit: &mut Emit<'_, 'ctx>, registers: &[Held<'ctx>]) {
        let summed = registers.iter().filter(|held| held.kind != Kind::Flag);
        let summed: SmallVec<[_; 8]> = summed.copied().collect();
        let large = summed.iter().filter(|held| held.kind.may_be_large());
        let large: SmallVec<[_; 8]> = large.copied().collect();

        let mut works = self.target.quick_sum_works();
        if works == Works::WithoutGaps && self.in_kernel && !summed.is_empty() {
            // A kernel's lanes nearly always end together. Where not, each adds for itself.
            let gaps = has_gaps(emit, self.target.active_lanes(emit));
            let large = self.any_large(emit, &large).unwrap_or(emit.i1(false));
            let unusual = emit.or(gaps, large);
            emit.rarely(unusual, "gpupgo.spill", |emit| self.spill(emit, &summed));
            works = Works::Always;
        } else {
            self.guard(emit, &large);
        }
        let lanes = self.target.active_lanes(emit);
        let sums = registers
            .iter()
            .map(|held| self.sum(emit, held, lanes, works));
        let sums: SmallVec<[_; 8]> = sums.collect();
        self.scatter(emit, registers, &sums, lanes);
    }

    fn any_large(&self, emit: &Emit<'_, 'ctx>, registers: &[Held<'ctx>]) -> Option<IntValue<'ctx>> {
        let is_large = |wide: bool| {
            let alike = registers
                .iter()
                .filter(|held| (held.kind == Kind::Wide) == wide);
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
            let word = emit.get(held.count);
            for field in (0..held.fields).map(|field| emit.i32(field)) {
                self.add(emit, held.first_cell, field, held.field(emit, word, field));
            }
            emit.set(held.count, held.count.ty.const_zero());
        }
    }

    fn sum(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        held: &Held<'ctx>,
        lanes: IntValue<'ctx>,
        works: Works,
    ) -> IntValue<'ctx> {
        let count = emit.get(held.count);
        if held.kind == Kind::Flag {
            return emit.count_ones(self.target.ballot(emit, lanes, count));
        }
        let count = emit.to_i32(count);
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
        registers: &[Held<'ctx>],
        sums: &[IntValue<'ctx>],
        lanes: IntValue<'ctx>,
    ) {
        let cells: u32 = registers.iter().map(|held| held.fields).sum();
        let has_cell = |emit: &Emit<'_, 'ctx>, index| emit.compare(index, ULT, u64::from(cells));
        let add_cell = |emit: &Emit<'_, 'ctx>, index| {
            let (mut amount, mut first) = (None, 0);
            for (held, &sum) in registers.iter().zip(sums) {
                let own = held.field(emit, sum, emit.sub(index, first));
                let choose = |earlier| emit.select(emit.compare(index, UGE, first), own, earlier);
                amount = Some(amount.map_or(own, choose));
                first += u64::from(held.fields);
            }
            let amount = amount.expect("a region has a register");
            self.add(emit, registers[0].first_cell, index, amount);
        };

        let rank = self.target.rank(emit, lanes);
        emit.when(has_cell(emit, rank), "gpupgo.flush", |emit| {
            if cells == 1 {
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
