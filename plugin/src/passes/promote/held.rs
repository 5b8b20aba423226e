//! A lane register that counts, and where its cells lie in its bits.

use gpupgo_plan::registers::Kind;
use inkwell::values::{IntValue, PointerValue};
use smallvec::SmallVec;

use crate::llvm::{Emit, Variable};
use crate::target::Target;

const MOST_LANES: u32 = 64;

/// What an addition adds: `value * scale`.
#[derive(Clone, Copy)]
pub struct Amount<'ctx> {
    /// An `i64`.
    pub value: IntValue<'ctx>,
    pub scale: u64,
    /// The value is 0 or 1, as a select's step is.
    pub is_bit: bool,
}

impl<'ctx> Amount<'ctx> {
    pub fn product(self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        match self.scale {
            1 => self.value,
            scale => emit.mul(self.value, scale),
        }
    }

    pub fn add_to(self, emit: &Emit<'_, 'ctx>, target: &dyn Target, count: Variable<'ctx>) {
        let old = emit.get(count);
        let resized = || emit.resize(self.product(emit), count.ty);
        let new = if count.ty.get_bit_width() == 1 {
            emit.or(old, resized())
        } else if self.is_bit {
            target.add_if(emit, old, emit.is_nonzero(self.value), self.scale)
        } else {
            emit.add(old, resized())
        };
        emit.set(count, new);
    }
}

#[derive(Clone, Copy)]
pub struct Held<'ctx> {
    pub kind: Kind,
    pub count: Variable<'ctx>,
    /// The first of `fields` consecutive cells.
    pub cells: PointerValue<'ctx>,
    pub fields: u32,
}

/// The counts of consecutive cells, in fields wide enough for their sums over the wave.
#[derive(Clone, Copy)]
pub struct Part<'ctx> {
    pub value: IntValue<'ctx>,
    pub fields: u32,
    bits: u32,
}

impl<'ctx> Held<'ctx> {
    /// The plan has shown that the amount fits.
    pub fn add(
        &self,
        emit: &Emit<'_, 'ctx>,
        target: &dyn Target,
        field: u32,
        amount: Amount<'ctx>,
    ) {
        let (bits, sum_bits) = self.widths();
        let in_part = 32 / sum_bits;
        let shift = field % in_part * sum_bits + field / in_part * bits;
        let amount = Amount {
            scale: amount.scale << shift,
            ..amount
        };
        amount.add_to(emit, target, self.count);
    }

    /// Keeps the last addition where it is. In a loop with several exits the optimiser would derive
    /// the count at each from the loop's variable, or prepare an exit's count on every iteration.
    pub fn hide(&self, emit: &Emit<'_, 'ctx>, target: &dyn Target) {
        if !self.kind.is_bit() {
            emit.set(self.count, target.in_lane(emit, emit.get(self.count)));
        }
    }

    pub fn clear(&self, emit: &Emit<'_, 'ctx>) {
        emit.set(self.count, self.count.ty.const_zero());
    }

    /// In the order of the cells.
    pub fn parts(&self, emit: &Emit<'_, 'ctx>) -> SmallVec<[Part<'ctx>; 2]> {
        let word = match self.kind {
            Kind::Everyone => emit.i1(true),
            _ => emit.get(self.count),
        };
        self.parts_of(emit, word)
    }

    /// The same, for one of two arms that both unpack the register. The back end would hoist what
    /// they share above the branch, where the fields of all registers would then live at once.
    pub fn unshared_parts(
        &self,
        emit: &Emit<'_, 'ctx>,
        target: &dyn Target,
    ) -> SmallVec<[Part<'ctx>; 2]> {
        match self.fields {
            1 => self.parts(emit),
            _ => self.parts_of(emit, target.in_lane(emit, emit.get(self.count))),
        }
    }

    fn parts_of(&self, emit: &Emit<'_, 'ctx>, word: IntValue<'ctx>) -> SmallVec<[Part<'ctx>; 2]> {
        let (bits, sum_bits) = self.widths();
        let in_part = 32 / sum_bits;
        let mask = (0..in_part).fold(0, |mask, field| {
            mask | ((1 << bits) - 1) << (field * sum_bits)
        });
        let part = |index: u32| Part {
            value: match index {
                _ if bits == sum_bits => word,
                0 => emit.and(word, mask),
                _ => emit.and(emit.lshr(word, u64::from(index * bits)), mask),
            },
            fields: (self.fields - index * in_part).min(in_part),
            bits: sum_bits,
        };
        (0..self.fields.div_ceil(in_part)).map(part).collect()
    }

    /// Of a lane's field, and of its sum over the wave. Where they differ, the cells of one part
    /// lie that far apart, with those of the other parts between them.
    fn widths(&self) -> (u32, u32) {
        match self.kind {
            Kind::Packed { bits } => (bits, bits),
            Kind::Dense { bits } | Kind::Narrow { bits, .. } => (
                bits,
                (bits + MOST_LANES.ilog2()).next_power_of_two().min(32),
            ),
            Kind::Everyone | Kind::Flag | Kind::Word { .. } | Kind::Wide => (32, 32),
        }
    }
}

impl<'ctx> Part<'ctx> {
    pub fn is_flag(&self) -> bool {
        self.value.get_type().get_bit_width() == 1
    }

    /// Whether a cell's field in either word follows from the low bits of its index.
    pub fn is_continued_by(&self, next: &Self) -> bool {
        self.fields > 1 && self.fields * self.bits == 32 && next.bits == self.bits
    }

    /// The same fields, holding other values.
    pub fn with(self, value: IntValue<'ctx>) -> Self {
        Self { value, ..self }
    }

    pub fn field(&self, emit: &Emit<'_, 'ctx>, field: IntValue<'ctx>) -> IntValue<'ctx> {
        if self.fields == 1 {
            return self.value;
        }
        let shifted = emit.lshr(self.value, emit.mul(field, u64::from(self.bits)));
        emit.and(shifted, (1 << self.bits) - 1)
    }
}
