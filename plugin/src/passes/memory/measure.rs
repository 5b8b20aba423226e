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

/// What a lane adds to a counter, and how many times.
struct Step<'ctx> {
    counter: usize,
    amount: IntValue<'ctx>,
    times: u64,
}

impl<'ctx> Measurer<'_, '_, 'ctx> {
    /// With a flat pointer, `flat` says whether the lane's is in the space, and which lanes' are.
    pub fn measure(
        &mut self,
        emit: &mut Emit<'_, 'ctx>,
        pattern: &Pattern<'ctx>,
        space: Space,
        flat: Option<[IntValue<'ctx>; 2]>,
    ) {
        let target = self.spaces.target;
        let [inside, leads] = match flat {
            Some([is_inside, inside]) => [inside, emit.and(target.leads(emit, inside), is_inside)],
            None => *self.stretches.entry(pattern.stretch).or_insert_with(|| {
                let emit = Emit::before(emit.module, pattern.stretch);
                let active = target.active_lanes(&emit);
                [active, target.leads(&emit, active)]
            }),
        };
        let lanes = Lanes {
            inside,
            is_inside: flat.map_or(emit.i1(true), |[is_inside, _]| is_inside),
            leads,
            offset: pattern.uses[0].access.lane_offset,
            is_narrow: pattern.uses[0].access.is_narrow,
        };
        let measures = match pattern.same_since {
            Some(start) => self.remembered(emit, pattern, space, lanes, start),
            None => self.measures(emit, pattern, space, lanes),
        };

        if flat.is_some() && space != Space::Global {
            let steps = (pattern.uses.iter())
                .flat_map(|own| self.steps(emit, own.access, space, lanes, &measures));
            let steps = Vec::from_iter(steps);
            return self.add_in_memory(emit, lanes, &steps);
        }
        for own in &pattern.uses {
            let emit = Emit::before(emit.module, own.at);
            for step in self.steps(&emit, own.access, space, lanes, &measures) {
                let amount = match step.times {
                    1 => step.amount,
                    times => emit.mul(emit.to_i64(step.amount), times),
                };
                self.tallies.increment(&emit, step.counter, amount);
            }
        }
    }

    fn steps(
        &mut self,
        emit: &Emit<'_, 'ctx>,
        access: Access<'ctx>,
        space: Space,
        lanes: Lanes<'ctx>,
        measures: &BTreeMap<Piece, Measure<'ctx>>,
    ) -> Vec<Step<'ctx>> {
        let (first, waves, none) = (self.counter(access, space), lanes.leads, emit.i1(false));
        let mut steps = Vec::new();
        for ((piece, offset), times) in self.pieces(access, space) {
            let Measure { value, ideal } = measures[&piece];
            let is_one_segment = lanes.offset.is_const() && piece.alignment == piece.bytes;
            let ideal = if access.is_reduced { waves } else { ideal };
            let segments = || self.spaces.segments(emit, access, offset, piece, value);
            let (transactions, further, rows) = match space {
                _ if access.is_reduced => (waves, none, 1),
                Space::Global if is_one_segment => (waves, none, 1),
                Space::Global => (segments(), none, 1),
                Space::Shared => (ideal, value, 1),
                Space::Scratch => (value, none, u64::from(piece.bytes.div_ceil(WORD_BYTES))),
            };
            let figures = [
                (blocks::Access::WAVES, waves, times),
                (blocks::Access::LANES, lanes.is_inside, times),
                (blocks::Access::TRANSACTIONS, transactions, times * rows),
                (blocks::Access::TRANSACTIONS, further, times),
                (blocks::Access::IDEAL, ideal, times),
            ];
            steps.extend(figures.map(|(figure, amount, times)| Step {
                counter: first + figure,
                amount,
                times,
            }));
        }
        steps.retain(|step| constant_u64(step.amount.into()) != Some(0));
        steps
    }

    /// Most flat pointers lead to global memory, so the other spaces get no registers. Their amounts
    /// are all flags, which the first lane adds for the wave.
    fn add_in_memory(&self, emit: &mut Emit<'_, 'ctx>, lanes: Lanes<'ctx>, steps: &[Step<'ctx>]) {
        let known = [
            (lanes.leads, emit.i32(1)),
            (lanes.is_inside, emit.count_ones(lanes.inside)),
        ];
        let mut sums = HashMap::from(known);
        for step in steps {
            sums.entry(step.amount).or_insert_with(|| {
                let target = self.spaces.target;
                emit.count_ones(target.ballot_in_step(emit, lanes.inside, step.amount))
            });
        }
        emit.when(lanes.leads, "gpupgo.leader", |emit| {
            for step in steps {
                let sum = emit.mul(emit.to_i64(sums[&step.amount]), step.times);
                helper::add_alone(self.tallies.increment(emit, step.counter, sum));
            }
        });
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
