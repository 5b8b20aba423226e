//! How each kind of memory serves a wave, as code that a lane runs to learn its share of the transactions.

use gpupgo_plan::processor::{Processor, WORD_BYTES};
use inkwell::IntPredicate::{EQ, NE, ULT};
use inkwell::values::{AnyValue, FunctionValue, IntValue};

use super::helpers::FAR;
use crate::llvm::{Access, Emit, ModuleExt};
use crate::target::Target;

#[derive(Clone, Copy)]
pub struct Spaces<'a, 'ctx> {
    pub target: &'a dyn Target,
    pub processor: Processor,
    pub gap: FunctionValue<'ctx>,
    pub turn: FunctionValue<'ctx>,
}

/// The lanes that make the accesses of a pattern.
#[derive(Clone, Copy)]
pub struct Lanes<'ctx> {
    /// Those whose pointer is in the space, and whether this is one.
    pub inside: IntValue<'ctx>,
    pub is_inside: IntValue<'ctx>,
    pub leads: IntValue<'ctx>,
    pub offset: IntValue<'ctx>,
    pub is_narrow: bool,
}

/// One of the instructions that an access becomes, as far as the pattern's measures depend on it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub bytes: u32,
    pub alignment: u32,
    /// Outside global memory, where it lies in its word, if the lane offset does not say.
    pub in_word: u32,
    /// Only a wide store to shared memory is served otherwise than a load.
    pub is_load: bool,
    /// Lanes that name the same word are served at once.
    pub shares_words: bool,
}

/// What is known of a piece from its pattern alone.
#[derive(Clone, Copy)]
pub struct Measure<'ctx> {
    /// In global memory, the lane's gap. Elsewhere, what the lane adds to the transactions of a row,
    /// beyond the ideal.
    pub value: IntValue<'ctx>,
    pub ideal: IntValue<'ctx>,
}

impl<'ctx> Spaces<'_, 'ctx> {
    pub fn gap(&self, emit: &Emit<'_, 'ctx>, lanes: Lanes<'ctx>) -> IntValue<'ctx> {
        if lanes.offset.is_const() {
            return emit.select(lanes.leads, emit.i32(FAR), 0);
        }
        let is_narrow = emit.i1(lanes.is_narrow);
        let arguments = [
            lanes.offset,
            is_narrow,
            emit.to_i64(lanes.inside),
            lanes.is_inside,
        ];
        let call = emit.call(self.gap, &arguments.map(Into::into));
        call.0.as_any_value_enum().into_int_value()
    }

    /// The fewest segments are those that the wave's distinct bytes would fill.
    pub fn in_global(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        piece: Piece,
        gap: IntValue<'ctx>,
    ) -> Measure<'ctx> {
        if lanes.offset.is_const() {
            let ideal = lanes.leads;
            return Measure { value: gap, ideal };
        }
        let segment = self.processor.segment_bytes;
        if piece.alignment == piece.bytes {
            let is_fresh = emit.is_nonzero(gap);
            let fresh = self.target.ballot_where_true(emit, lanes.inside, is_fresh);
            let place = emit.and(
                self.target.rank(emit, fresh),
                u64::from(segment / piece.bytes - 1),
            );
            let ideal = emit.and(is_fresh, emit.compare(place, EQ, 0));
            return Measure { value: gap, ideal };
        }
        let fresh = emit.min(gap, u64::from(piece.bytes));
        let bytes =
            (piece.alignment.ilog2()..=piece.bytes.ilog2()).fold(emit.i32(0), |sum, bit| {
                let has_bit = emit.is_nonzero(emit.and(fresh, 1u64 << bit));
                let holders =
                    emit.count_ones(self.target.ballot_in_step(emit, lanes.inside, has_bit));
                emit.add(sum, emit.shl(holders, u64::from(bit)))
            });
        let segments = emit.lshr(
            emit.add(bytes, u64::from(segment - 1)),
            u64::from(segment.ilog2()),
        );
        // The mask changes nothing, and shows promotion how few bits the count needs.
        let most = (self.processor.wave_size * piece.bytes).div_ceil(segment);
        let segments = emit.and(segments, u64::from((most + 1).next_power_of_two() - 1));
        let ideal = emit.select(lanes.leads, segments, 0);
        Measure { value: gap, ideal }
    }

    /// The segments that this lane touches, and no lane with a lower address does.
    pub fn segments(
        &self,
        emit: &Emit<'_, 'ctx>,
        access: Access<'ctx>,
        offset: u32,
        piece: Piece,
        gap: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let segment = u64::from(self.processor.segment_bytes);
        let (base, constant) = emit.module.strip_offset(access.pointer);
        let constant =
            constant.wrapping_add(i64::from(access.start) + i64::from(offset)) as u64 % segment;
        let start = emit.and(
            emit.add(emit.address(base, emit.context.i32_type()), constant),
            segment - 1,
        );
        if piece.alignment == piece.bytes {
            return emit.compare(start, ULT, gap);
        }
        // Segments are numbered so that the lane starts in the second.
        let end = emit.add(start, u64::from(piece.bytes) - 1 + segment);
        let end_before = emit.sub(end, emit.min(end, gap));
        let [last, last_before] =
            [end, end_before].map(|it| emit.lshr(it, u64::from(segment.ilog2())));
        emit.and(emit.sub(last, last_before), 3)
    }

    /// Which unit of its size the piece is at. One that is smaller than a word is at its word.
    fn unit(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        piece: Piece,
        bytes: u32,
    ) -> IntValue<'ctx> {
        let offset = emit.add(emit.to_i32(lanes.offset), u64::from(piece.in_word));
        emit.lshr(offset, u64::from(bytes.max(WORD_BYTES).ilog2()))
    }

    /// The one of the sets that holds this lane.
    fn own(&self, emit: &Emit<'_, 'ctx>, sets: &[u64]) -> IntValue<'ctx> {
        let me = self.target.lane_bit(emit);
        let mask = |set| me.get_type().const_int(set, false);
        let choose =
            |found, &set| emit.select(emit.is_nonzero(emit.and(me, set)), mask(set), found);
        sets[1..].iter().fold(mask(sets[0]), choose)
    }

    /// Each phase that has a lane takes one turn at least.
    pub fn in_shared(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        piece: Piece,
    ) -> Measure<'ctx> {
        let unit = self.unit(emit, lanes, piece, piece.bytes);
        let phases = self.processor.phases(piece.bytes, piece.is_load);
        let mut phase = self.own(emit, &phases);
        let mut fits = emit.i1(true);
        if let Some(phases) = self.processor.phases_of_pairs(piece.bytes, piece.is_load) {
            let [near, far] =
                [1, 2].map(|distance| self.reads_in_pairs(emit, lanes, unit, distance));
            fits = emit.not(emit.or(near, far));
            phase = emit.select(fits, phase, self.own(emit, &phases));
        }
        let ideal = match phases.len() {
            1 => lanes.leads,
            _ => self.leads(emit, lanes, phase),
        };
        let value = if unit.is_const() && piece.shares_words {
            emit.i1(false)
        } else {
            let banks = emit.i32(self.processor.served_together(piece.bytes));
            let shares_words = emit.i1(piece.shares_words);
            self.counts_turn(emit, lanes, [unit, banks, phase, shares_words, fits])
        };
        Measure { value, ideal }
    }

    /// Whether this is the first of the lanes in a set.
    fn leads(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        set: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let is_first = self.target.leads(emit, emit.and(set, lanes.inside));
        emit.and(is_first, lanes.is_inside)
    }

    fn counts_turn(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        [unit, banks, phase, shares_words, fits]: [IntValue<'ctx>; 5],
    ) -> IntValue<'ctx> {
        let phase = emit.to_i64(phase);
        let arguments = [unit, banks, phase, lanes.is_inside, shares_words, fits];
        let call = emit.call(self.turn, &arguments.map(Into::into));
        call.0.as_any_value_enum().into_int_value()
    }

    /// Whether every lane reads what the lane does whose number differs from its own in that bit.
    fn reads_in_pairs(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        unit: IntValue<'ctx>,
        bit: u64,
    ) -> IntValue<'ctx> {
        if unit.is_const() {
            return emit.i1(true);
        }
        let target = self.target;
        let partner = emit.xor(target.lane_number(emit), bit);
        let has_partner = emit.and(emit.lshr(lanes.inside, partner), 1);
        let differs = emit.compare(target.shuffle(emit, unit, partner), NE, unit);
        let differs = emit.and(
            emit.and(differs, emit.is_nonzero(has_partner)),
            lanes.is_inside,
        );
        target.holds_in_all(emit, lanes.inside, emit.not(differs))
    }

    /// Scratch memory has a row for each word, in which each lane has its own. An array that is in
    /// registers takes no transaction at all.
    pub fn in_scratch(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        piece: Piece,
    ) -> Measure<'ctx> {
        let row = self.unit(emit, lanes, piece, WORD_BYTES);
        let segment = self.own(emit, &self.processor.scratch_segments());
        let value = if row.is_const() {
            self.leads(emit, lanes, segment)
        } else if let Some(alike) = self.target.lanes_alike(emit, row) {
            self.leads(emit, lanes, emit.and(segment, alike))
        } else {
            // Lanes would take as many turns at a single bank as they have rows.
            let (banks, shares_words, fits) = (emit.i32(1), emit.i1(true), emit.i1(false));
            let further = self.counts_turn(emit, lanes, [row, banks, segment, shares_words, fits]);
            emit.or(further, self.leads(emit, lanes, segment))
        };
        let ideal = emit.i1(false);
        Measure { value, ideal }
    }
}
