//! Emits the increments for the accesses of one pattern. Each is true of one lane.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{self, AccessKind, Space};
use gpupgo_plan::processor::{Processor, WORD_BYTES};
use inkwell::IntPredicate::{EQ, NE, ULT};
use inkwell::values::{AnyValue, FunctionValue, InstructionValue, IntValue};

use super::helpers::FAR;
use super::patterns::Pattern;
use crate::helper;
use crate::llvm::{Access, Emit, Frame, ModuleExt, constant_u64};
use crate::passes::places::Places;
use crate::passes::tallies::Tallies;
use crate::target::Target;

pub struct Measurer<'a, 'm, 'ctx> {
    pub target: &'a dyn Target,
    pub processor: Processor,
    pub gap: FunctionValue<'ctx>,
    pub turn: FunctionValue<'ctx>,
    pub tallies: &'a mut Tallies<'m, 'ctx>,
    pub places: &'a mut Places<'ctx>,
    /// Copies of an access share their counters.
    pub counters: HashMap<(Option<usize>, Space, AccessKind, u32), usize>,
    /// For each stretch, whether this lane counts for its wave. Increments that share it share a cell.
    pub leaders: HashMap<InstructionValue<'ctx>, IntValue<'ctx>>,
    pub described: Vec<blocks::Access>,
}

/// The lanes that make the accesses of a pattern.
#[derive(Clone, Copy)]
struct Lanes<'ctx> {
    active: IntValue<'ctx>,
    /// Those of them whose pointer is in the space, and whether this is one.
    inside: IntValue<'ctx>,
    is_inside: IntValue<'ctx>,
    leads: IntValue<'ctx>,
    offset: IntValue<'ctx>,
}

/// One of the instructions that an access becomes, as far as the pattern's measures depend on it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    bytes: u32,
    alignment: u32,
    /// Outside global memory, where it lies in its word, if the lane offset does not say.
    in_word: u32,
    kind: AccessKind,
}

/// What is known of a piece from its pattern alone.
#[derive(Clone, Copy)]
struct Measure<'ctx> {
    /// In global memory, the lane's gap. Elsewhere, what the lane adds to the transactions of a row.
    value: IntValue<'ctx>,
    ideal: IntValue<'ctx>,
}

impl<'ctx> Measurer<'_, '_, 'ctx> {
    /// With a flat pointer, `is_inside` says whether the lane's is in the space.
    pub fn measure(
        &mut self,
        emit: &mut Emit<'_, 'ctx>,
        pattern: &Pattern<'ctx>,
        space: Space,
        is_inside: Option<IntValue<'ctx>>,
    ) {
        let target = self.target;
        let active = target.active_lanes(emit);
        let inside = is_inside.map_or(active, |it| target.ballot(emit, active, it));
        let leads = target.leads(emit, inside);
        let lanes = Lanes {
            active,
            inside,
            is_inside: is_inside.unwrap_or(emit.i1(true)),
            leads: is_inside.map_or(leads, |it| emit.and(leads, it)),
            offset: pattern.uses[0].access.lane_offset,
        };
        let waves = match is_inside {
            Some(_) => lanes.leads,
            None => *self.leaders.entry(pattern.stretch).or_insert_with(|| {
                let emit = Emit::before(emit.module, pattern.stretch);
                target.leads(&emit, target.active_lanes(&emit))
            }),
        };

        let (mut measures, mut rows, mut gap) = (BTreeMap::new(), BTreeMap::new(), None);
        for own in &pattern.uses {
            for (piece, _) in self.pieces(own.access, space).into_keys() {
                measures.entry(piece).or_insert_with(|| match space {
                    Space::Global => {
                        let gap = *gap.get_or_insert_with(|| self.gap(emit, lanes, lanes.offset));
                        self.in_global(emit, lanes, piece, gap)
                    }
                    Space::Shared => self.in_shared(emit, lanes, piece),
                    Space::Scratch => *(rows.entry(piece.in_word))
                        .or_insert_with(|| self.in_scratch(emit, lanes, piece)),
                });
            }
        }

        let is_rare = is_inside.is_some() && space != Space::Global;
        for own in &pattern.uses {
            let (access, counter) = (own.access, self.counter(own.access, space));
            let elsewhere = (!is_rare).then(|| Emit::before(emit.module, own.at));
            let emit = elsewhere.as_ref().unwrap_or(emit);
            for ((piece, offset), times) in self.pieces(access, space) {
                let Measure { value, ideal } = measures[&piece];
                let (transactions, rows) = match space {
                    Space::Global => (self.segments(emit, access, offset, piece, value), 1),
                    Space::Shared => (value, 1),
                    Space::Scratch => (value, u64::from(piece.bytes.div_ceil(WORD_BYTES))),
                };
                for (figure, step, times) in [
                    (blocks::Access::WAVES, waves, times),
                    (blocks::Access::LANES, lanes.is_inside, times),
                    (blocks::Access::TRANSACTIONS, transactions, times * rows),
                    (blocks::Access::IDEAL, ideal, times),
                ] {
                    if constant_u64(step.into()) == Some(0) {
                        continue;
                    }
                    let step = if times == 1 {
                        step
                    } else {
                        emit.mul(emit.to_i64(step), times)
                    };
                    let call = self.tallies.increment(emit, counter + figure, step);
                    if is_rare {
                        helper::keep_in_memory(call);
                    }
                }
            }
        }
    }

    fn counter(&mut self, access: Access<'ctx>, space: Space) -> usize {
        let place = self.places.of_column(Frame::of(access.at));
        let pieces = self
            .processor
            .pieces(access.bytes, access.alignment, space == Space::Shared);
        let (kind, bytes) = (access.kind, pieces[0].1);
        *self
            .counters
            .entry((place, space, kind, bytes))
            .or_insert_with(|| {
                let counter = self.tallies.add_counters(blocks::Access::COUNTERS);
                self.described.push(blocks::Access {
                    place,
                    space,
                    kind,
                    bytes,
                    counter,
                });
                counter
            })
    }

    /// Each kind of piece, with its offset as far as that matters, and how many there are.
    fn pieces(&self, access: Access, space: Space) -> BTreeMap<(Piece, u32), u64> {
        let mut pieces = BTreeMap::new();
        for (offset, bytes) in
            self.processor
                .pieces(access.bytes, access.alignment, space == Space::Shared)
        {
            let is_global = space == Space::Global;
            let piece = Piece {
                bytes,
                alignment: 1 << (access.alignment | offset | bytes).trailing_zeros(),
                in_word: if !is_global && access.alignment < WORD_BYTES {
                    offset % WORD_BYTES
                } else {
                    0
                },
                kind: if space == Space::Shared {
                    access.kind
                } else {
                    AccessKind::Load
                },
            };
            let offset = if is_global {
                offset % self.processor.segment_bytes
            } else {
                0
            };
            *pieces.entry((piece, offset)).or_default() += 1;
        }
        pieces
    }

    fn gap(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        address: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        if address.is_const() {
            return emit.select(lanes.leads, emit.i32(FAR), 0);
        }
        let arguments = [
            address,
            emit.to_i64(lanes.active),
            emit.to_i64(lanes.inside),
            lanes.is_inside,
        ];
        let call = emit.call(self.gap, &arguments.map(Into::into));
        call.0.as_any_value_enum().into_int_value()
    }

    /// The fewest segments are those that the wave's distinct bytes would fill.
    fn in_global(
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
        let fresh = emit.min(gap, u64::from(piece.bytes));
        let bytes =
            (piece.alignment.ilog2()..=piece.bytes.ilog2()).fold(emit.i32(0), |sum, bit| {
                let has_bit = emit.is_nonzero(emit.and(fresh, 1u64 << bit));
                let holders = emit.count_ones(self.target.ballot(emit, lanes.active, has_bit));
                emit.add(sum, emit.shl(holders, u64::from(bit)))
            });
        let segment = self.processor.segment_bytes;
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
    fn segments(
        &self,
        emit: &Emit<'_, 'ctx>,
        access: Access<'ctx>,
        offset: u32,
        piece: Piece,
        gap: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let segment = u64::from(self.processor.segment_bytes);
        let is_aligned = piece.alignment == piece.bytes;
        if is_aligned && access.lane_offset.is_const() {
            return emit.is_nonzero(gap);
        }
        let (base, constant) = emit.module.strip_offset(access.pointer);
        let constant =
            constant.wrapping_add(i64::from(access.start) + i64::from(offset)) as u64 % segment;
        let start = emit.and(emit.add(emit.low_bits(base), constant), segment - 1);
        if is_aligned {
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

    /// Each phase that has a lane takes one turn at least.
    fn in_shared(&self, emit: &Emit<'_, 'ctx>, lanes: Lanes<'ctx>, piece: Piece) -> Measure<'ctx> {
        let (target, is_load) = (self.target, piece.kind == AccessKind::Load);
        let unit = self.unit(emit, lanes, piece, piece.bytes);
        let me = target.lane_bit(emit);
        let own = |phases: Vec<u64>| {
            let mask = |phase| me.get_type().const_int(phase, false);
            let choose = |found, &phase| {
                emit.select(emit.is_nonzero(emit.and(me, phase)), mask(phase), found)
            };
            phases[1..].iter().fold(mask(phases[0]), choose)
        };
        let mut phase = own(self.processor.phases(piece.bytes, is_load));
        if let Some(phases) = self.processor.phases_of_pairs(piece.bytes, is_load) {
            let [near, far] =
                [1, 2].map(|distance| self.reads_in_pairs(emit, lanes, unit, distance));
            phase = emit.select(emit.or(near, far), own(phases), phase);
        }
        let peers = emit.and(phase, lanes.inside);
        let ideal = emit.and(target.leads(emit, peers), lanes.is_inside);
        let shares_words = piece.kind != AccessKind::Atomic;
        if unit.is_const() && shares_words {
            return Measure {
                value: ideal,
                ideal,
            };
        }
        let banks = emit.i32(self.processor.served_together(piece.bytes));
        let [active, peers] = [lanes.active, peers].map(|it| emit.to_i64(it));
        let arguments = [
            unit,
            banks,
            active,
            peers,
            lanes.is_inside,
            emit.i1(shares_words),
        ];
        let call = emit.call(self.turn, &arguments.map(Into::into));
        let value = call.0.as_any_value_enum().into_int_value();
        Measure { value, ideal }
    }

    /// Whether every lane reads what the lane does whose number differs from its own in that bit.
    fn reads_in_pairs(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: Lanes<'ctx>,
        unit: IntValue<'ctx>,
        bit: u64,
    ) -> IntValue<'ctx> {
        let target = self.target;
        let partner = emit.xor(target.lane_number(emit), bit);
        let has_partner = emit.and(emit.lshr(lanes.inside, partner), 1);
        let differs = emit.compare(target.shuffle(emit, lanes.active, unit, partner), NE, unit);
        let differs = emit.and(
            emit.and(differs, emit.is_nonzero(has_partner)),
            lanes.is_inside,
        );
        emit.compare(target.ballot(emit, lanes.active, differs), EQ, 0)
    }

    /// Scratch memory has a row for each word, in which each lane has its own. An array that is in
    /// registers takes no transaction at all.
    fn in_scratch(&self, emit: &Emit<'_, 'ctx>, lanes: Lanes<'ctx>, piece: Piece) -> Measure<'ctx> {
        let row = emit.to_i64(self.unit(emit, lanes, piece, WORD_BYTES));
        let in_row = emit.mul(self.target.lane_number(emit), u64::from(WORD_BYTES));
        let row_bytes = u64::from(self.processor.wave_size * WORD_BYTES);
        let gap = self.gap(
            emit,
            lanes,
            emit.add(emit.mul(row, row_bytes), emit.to_i64(in_row)),
        );
        let start = emit.and(in_row, u64::from(self.processor.segment_bytes - 1));
        let value = emit.compare(start, ULT, gap);
        let ideal = emit.i1(false);
        Measure { value, ideal }
    }
}
