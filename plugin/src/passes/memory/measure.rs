//! Emits the increments for the accesses of one pattern. Each is true of one lane.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{self, AccessKind, Space};
use gpupgo_plan::processor::WORD_BYTES;
use inkwell::IntPredicate::EQ;
use inkwell::values::{InstructionValue, IntValue};

use super::patterns::Pattern;
use super::spaces::{Lanes, Measure, Piece, Spaces};
use crate::helper;
use crate::llvm::{Access, Emit, Frame, ModuleExt, constant_u64};
use crate::passes::places::Places;
use crate::passes::tallies::Tallies;

pub struct Measurer<'a, 'm, 'ctx> {
    pub spaces: Spaces<'a, 'ctx>,
    pub tallies: &'a mut Tallies<'m, 'ctx>,
    pub places: &'a mut Places<'ctx>,
    /// Copies of an access share their counters.
    pub counters: HashMap<(Option<usize>, Space, AccessKind, u32), usize>,
    /// For each stretch, its lanes, and whether this one counts for them. Increments that share that
    /// share a cell.
    pub stretches: HashMap<InstructionValue<'ctx>, [IntValue<'ctx>; 2]>,
    pub described: Vec<blocks::Access>,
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
        let target = self.spaces.target;
        let [inside, waves] = match is_inside {
            Some(is_inside) => {
                let inside = target.ballot_in_step(emit, target.active_lanes(emit), is_inside);
                [inside, emit.and(target.leads(emit, inside), is_inside)]
            }
            None => *self.stretches.entry(pattern.stretch).or_insert_with(|| {
                let emit = Emit::before(emit.module, pattern.stretch);
                let active = target.active_lanes(&emit);
                [active, target.leads(&emit, active)]
            }),
        };
        let lanes = Lanes {
            inside,
            is_inside: is_inside.unwrap_or(emit.i1(true)),
            leads: waves,
            offset: pattern.uses[0].access.lane_offset,
            is_narrow: pattern.uses[0].access.is_narrow,
        };

        let measures = match pattern.same_since {
            Some(start) => self.remembered(emit, pattern, space, lanes, start),
            None => self.measures(emit, pattern, space, lanes),
        };

        let is_rare = is_inside.is_some() && space != Space::Global;
        for own in &pattern.uses {
            let (access, counter) = (own.access, self.counter(own.access, space));
            let elsewhere = (!is_rare).then(|| Emit::before(emit.module, own.at));
            let emit = elsewhere.as_ref().unwrap_or(emit);
            for ((piece, offset), times) in self.pieces(access, space) {
                let Measure { value, ideal } = measures[&piece];
                let is_one_segment = lanes.offset.is_const() && piece.alignment == piece.bytes;
                let ideal = if access.is_reduced { waves } else { ideal };
                let none = emit.i1(false);
                let (transactions, further, rows) = match space {
                    _ if access.is_reduced => (waves, none, 1),
                    Space::Global if is_one_segment => (waves, none, 1),
                    Space::Global => (
                        self.spaces.segments(emit, access, offset, piece, value),
                        none,
                        1,
                    ),
                    Space::Shared => (ideal, value, 1),
                    Space::Scratch => (value, none, u64::from(piece.bytes.div_ceil(WORD_BYTES))),
                };
                for (figure, step, times) in [
                    (blocks::Access::WAVES, waves, times),
                    (blocks::Access::LANES, lanes.is_inside, times),
                    (blocks::Access::TRANSACTIONS, transactions, times * rows),
                    (blocks::Access::TRANSACTIONS, further, times),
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

    fn measures(
        &self,
        emit: &Emit<'_, 'ctx>,
        pattern: &Pattern<'ctx>,
        space: Space,
        lanes: Lanes<'ctx>,
    ) -> BTreeMap<Piece, Measure<'ctx>> {
        let spaces = self.spaces;
        let (mut measures, mut rows, mut gap) = (BTreeMap::new(), BTreeMap::new(), None);
        for own in &pattern.uses {
            for (piece, _) in self.pieces(own.access, space).into_keys() {
                measures.entry(piece).or_insert_with(|| match space {
                    Space::Global => {
                        let gap = *gap.get_or_insert_with(|| spaces.gap(emit, lanes));
                        spaces.in_global(emit, lanes, piece, gap)
                    }
                    Space::Shared => spaces.in_shared(emit, lanes, piece),
                    Space::Scratch => *(rows.entry(piece.in_word))
                        .or_insert_with(|| spaces.in_scratch(emit, lanes, piece)),
                });
            }
        }
        measures
    }

    /// The same, found again only if one of the lanes last ran this with others, or not since `start`.
    fn remembered(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        pattern: &Pattern<'ctx>,
        space: Space,
        lanes: Lanes<'ctx>,
        start: InstructionValue<'ctx>,
    ) -> BTreeMap<Piece, Measure<'ctx>> {
        emit.move_before(start);
        let last_lanes = emit.variable("gpupgo.last_lanes", lanes.inside.get_type().const_zero());
        emit.move_before(pattern.at);
        let target = self.spaces.target;
        let is_old = emit.compare(emit.get(last_lanes), EQ, lanes.inside);
        let are_old = target.holds_in_all(emit, lanes.inside, is_old);
        let (mut measures, mut kept) = (BTreeMap::new(), Vec::new());
        emit.when(emit.not(are_old), "gpupgo.regrouped", |emit| {
            emit.set(
                last_lanes,
                emit.and(lanes.inside, target.active_lanes(emit)),
            );
            measures = self.measures(emit, pattern, space, lanes);
            for found in measures.values().flat_map(|it| [it.value, it.ideal]) {
                if !found.is_const()
                    && found != lanes.leads
                    && kept.iter().all(|&(it, _)| it != found)
                {
                    kept.push((found, emit.variable("gpupgo.kept", found)));
                }
            }
        });
        for (found, variable) in kept {
            emit.move_before(start);
            emit.set(variable, variable.ty.const_zero());
            emit.move_before(pattern.at);
            // The mask changes nothing, and shows promotion how few bits the count needs.
            let bits = (emit.module.upper_bound(found) + 1).next_power_of_two() - 1;
            let known = emit.and(emit.get(variable), bits);
            let all = measures
                .values_mut()
                .flat_map(|it| [&mut it.value, &mut it.ideal]);
            all.filter(|it| **it == found).for_each(|it| *it = known);
        }
        measures
    }

    fn counter(&mut self, access: Access<'ctx>, space: Space) -> usize {
        let place = self.places.of_column(Frame::of(access.located));
        let pieces =
            (self.spaces.processor).pieces(access.bytes, access.alignment, space == Space::Shared);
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
        let is_shared = space == Space::Shared;
        let is_merged =
            access.is_reduced || access.is_increment && self.spaces.target.merges_increments();
        let mut pieces = BTreeMap::new();
        for (offset, bytes) in
            (self.spaces.processor).pieces(access.bytes, access.alignment, is_shared)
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
                is_load: !is_shared || bytes <= WORD_BYTES || access.kind == AccessKind::Load,
                shares_words: !is_shared || access.kind != AccessKind::Atomic || is_merged,
            };
            let offset = if is_global {
                offset % self.spaces.processor.segment_bytes
            } else {
                0
            };
            *pieces.entry((piece, offset)).or_default() += 1;
        }
        pieces
    }
}
