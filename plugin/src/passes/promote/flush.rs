//! Moves counts from lane registers to memory.
//!
//! Each register is summed over the wave. Then lane *i* adds the sum of cell *i*, so that one
//! atomic instruction serves them all. Where the lanes are too few, or a count too large, each
//! lane adds its own counts instead.

use gpupgo_plan::registers::{HALF_LARGE, Kind, LARGE};
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::IntPredicate::{NE, UGE, ULT};
use inkwell::values::{IntValue, PointerValue};

use super::held::{Held, Part};
use crate::helper::add_to_cell;
use crate::llvm::Emit;
use crate::target::{Target, Works, sum_by_bits};

/// The cells that one atomic instruction adds to: a cache line's worth.
const GROUP_CELLS: u32 = 16;

/// Narrow words are unpacked to be summed, at a place where registers have run out.
const GROUP_NARROW_WORDS: usize = 2;

/// A few sums side by side hide each other's latency. More would take registers.
const SUMS_AT_ONCE: usize = 3;

/// Picking one of more fields than this by the lane's rank is shorter than writing each to its lane.
const MOST_FIELDS_WRITTEN: u32 = 2;

pub struct Flush<'a, 'ctx> {
    pub target: &'a dyn Target,
    /// In bytes, from the first slot.
    pub slot: IntValue<'ctx>,
    /// The first of the registers' cells, which are consecutive.
    pub cells: PointerValue<'ctx>,
    pub registers: &'a [Held<'ctx>],
}

/// The lanes that flush together.
#[derive(Clone, Copy)]
struct Lanes<'ctx> {
    mask: IntValue<'ctx>,
    /// How many of them are below this one.
    rank: IntValue<'ctx>,
    /// They are known to be the lowest of the wave, so that a rank is a lane's number.
    are_lowest: bool,
}

impl<'ctx> Flush<'_, 'ctx> {
    /// Each lane adds its own counts, which is right for any lanes and any size.
    pub fn per_lane(&self, emit: &Emit<'_, 'ctx>) {
        let parts = (self.registers.iter()).flat_map(|held| held.unshared_parts(emit, self.target));
        let counts = parts
            .flat_map(|part| (0..part.fields).map(move |field| part.field(emit, emit.i32(field))));
        let offset = self.target.lane_offset(emit, self.slot);
        for (index, count) in (0..).zip(counts) {
            add_to_cell(emit, self.target, self.cell(emit, index), offset, count);
        }
    }

    pub fn at_kernel_end(&self, emit: &mut Emit<'_, 'ctx>, gathers: bool) {
        if !self.target.favours_whole_waves() {
            return self.together(emit, true);
        }
        if gathers {
            self.target.gather(emit);
        }
        // A lane with a large count stays out of the mask, which saves a vote.
        let mask = emit.variable("gpupgo.mask", emit.i32(0));
        let is_small = any_large(emit, self.registers).map_or(emit.i1(true), |it| emit.not(it));
        emit.when(is_small, "gpupgo.small", |emit| {
            emit.set(mask, self.target.active_lanes(emit));
        });
        let whole = |emit: &mut Emit<'_, 'ctx>| {
            let lanes = Lanes {
                mask: emit.i32(u32::MAX),
                rank: self.target.low_lane_number(emit),
                are_lowest: true,
            };
            self.add_sums(emit, lanes);
        };
        let is_partial = emit.compare(emit.get(mask), NE, u64::from(u32::MAX));
        let partial = |emit: &mut Emit<'_, 'ctx>| self.together(emit, true);
        emit.rarely(is_partial, "gpupgo.partial", partial, whole);
    }

    pub fn together(&self, emit: &mut Emit<'_, 'ctx>, in_kernel: bool) {
        let widest = groups(self.registers).into_iter().map(cell_count).max();
        let widest = u64::from(widest.expect("a flush has a register"));
        let mask = self.target.active_lanes(emit);
        // A kernel's lanes nearly always end together, so it needs no sum for lanes with gaps.
        let are_lowest = in_kernel && self.target.quick_sum_works() == Works::WithoutGaps;
        let (rank, too_few) = if are_lowest {
            let needed = emit.or(mask, (1 << widest) - 1);
            let rank = self.target.low_lane_number(emit);
            (rank, emit.is_nonzero(emit.and(emit.add(mask, 1), needed)))
        } else {
            let few = emit.compare(emit.count_ones(mask), ULT, widest);
            (self.target.rank(emit, mask), few)
        };
        let lanes = Lanes {
            mask,
            rank,
            are_lowest,
        };
        let unusual = any_large(emit, self.registers).map_or(too_few, |large| {
            let in_some_lane = emit.is_nonzero(self.target.ballot(emit, mask, large));
            emit.or(too_few, in_some_lane)
        });

        let add_sums = |emit: &mut Emit<'_, 'ctx>| self.add_sums(emit, lanes);
        emit.rarely(
            unusual,
            "gpupgo.per_lane",
            |emit| self.per_lane(emit),
            add_sums,
        );
    }

    fn add_sums(&self, emit: &mut Emit<'_, 'ctx>, lanes: Lanes<'ctx>) {
        let offset = emit.add(emit.mul(lanes.rank, CELL_BYTES), self.slot);
        let mut first = 0;
        for group in groups(self.registers) {
            let (amount, count) = (self.sum_for_rank(emit, group, lanes), cell_count(group));
            let has_cell = emit.compare(lanes.rank, ULT, u64::from(count));
            emit.when(has_cell, "gpupgo.flush", |emit| {
                add_to_cell(emit, self.target, self.cell(emit, first), offset, amount);
            });
            first += count;
        }
    }

    fn cell(&self, emit: &Emit<'_, 'ctx>, index: u32) -> PointerValue<'ctx> {
        emit.offset(self.cells, emit.i64(u64::from(index) * CELL_BYTES))
    }

    /// The wave's sum of the cell whose index in the group is this lane's rank.
    fn sum_for_rank(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        group: &[Held<'ctx>],
        lanes: Lanes<'ctx>,
    ) -> IntValue<'ctx> {
        let parts = Vec::from_iter(group.iter().flat_map(|held| held.parts(emit)));
        let chunks = parts.chunks(SUMS_AT_ONCE);
        let sums = Vec::from_iter(chunks.flat_map(|parts| self.sums(emit, parts, lanes)));
        let sums = Vec::from_iter(parts.iter().zip(sums).map(|(part, sum)| part.with(sum)));
        let from = |first: u32| emit.compare(lanes.rank, UGE, u64::from(first));

        let (mut amount, mut first) = (None, 0);
        for run in sums.chunk_by(Part::is_continued_by) {
            let fields: u32 = run.iter().map(|part| part.fields).sum();
            amount = Some(match (amount, run) {
                (Some(earlier), [sum]) if lanes.are_lowest && fields <= MOST_FIELDS_WRITTEN => {
                    (0..fields).fold(earlier, |amount, field| {
                        let own = sum.field(emit, emit.i32(field));
                        self.target.write_lane(emit, amount, first + field, own)
                    })
                }
                _ => {
                    // First the lane's word, then its field.
                    let each = run[0].fields;
                    let word = (1..).zip(&run[1..]).fold(run[0].value, |word, (nth, sum)| {
                        emit.select(from(first + nth * each), sum.value, word)
                    });
                    let mut field = emit.sub(lanes.rank, u64::from(first));
                    if run.len() > 1 {
                        field = emit.and(field, u64::from(each - 1));
                    }
                    let own = run[0].with(word).field(emit, field);
                    amount.map_or(own, |earlier| emit.select(from(first), own, earlier))
                }
            });
            first += fields;
        }
        amount.expect("a group has a register")
    }

    fn sums(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        parts: &[Part<'ctx>],
        lanes: Lanes<'ctx>,
    ) -> Vec<IntValue<'ctx>> {
        let mask = lanes.mask;
        let counts = parts.iter().filter(|part| !part.is_flag());
        let counts = Vec::from_iter(counts.map(|part| emit.to_i32(part.value)));
        let by_bits = |emit: &mut Emit<'_, 'ctx>| {
            let sum = |&count| sum_by_bits(emit, self.target, mask, count);
            Vec::from_iter(counts.iter().map(sum))
        };
        let sums = match self.target.quick_sum_works() {
            _ if counts.is_empty() => Vec::new(),
            Works::Never => by_bits(emit),
            Works::WithoutGaps if !lanes.are_lowest => {
                let quick = self.target.quick_sums(emit, mask, &counts).into_iter();
                let sums = Vec::from_iter(quick.map(|sum| emit.variable("gpupgo.sum", sum)));
                let gaps = emit.and(mask, emit.add(mask, 1));
                emit.when(emit.is_nonzero(gaps), "gpupgo.gaps", |emit| {
                    for (&sum, value) in sums.iter().zip(by_bits(emit)) {
                        emit.set(sum, value);
                    }
                });
                sums.into_iter().map(|sum| emit.get(sum)).collect()
            }
            Works::WithoutGaps | Works::Always => self.target.quick_sums(emit, mask, &counts),
        };
        let mut sums = sums.into_iter();
        let sum_of = |part: &Part<'ctx>| match part.is_flag() {
            true if part.value == emit.i1(true) => emit.count_ones(mask),
            true => emit.count_ones(self.target.ballot(emit, mask, part.value)),
            false => sums.next().expect("each count has a sum"),
        };
        parts.iter().map(sum_of).collect()
    }
}

/// Whether one of this lane's counts is too large to sum over the wave, if any can be.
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

/// Whether one of this lane's checked counts has reached the size at which it must be emptied.
pub fn any_full<'ctx>(emit: &Emit<'_, 'ctx>, registers: &[Held<'ctx>]) -> IntValue<'ctx> {
    let halves = registers
        .iter()
        .filter(|held| matches!(held.kind, Kind::Dense { .. }));
    let halves = halves
        .map(|held| emit.get(held.count))
        .reduce(|a, b| emit.or(a, b));
    let halves = halves.map(|all| emit.is_nonzero(emit.and(all, HALF_LARGE << 16 | HALF_LARGE)));
    let conditions = halves.into_iter().chain(any_large(emit, registers));
    (conditions.reduce(|a, b| emit.or(a, b))).expect("a checked register may be large")
}

fn cell_count(registers: &[Held]) -> u32 {
    registers.iter().map(|held| held.fields).sum()
}

fn groups<'r, 'ctx>(mut registers: &'r [Held<'ctx>]) -> Vec<&'r [Held<'ctx>]> {
    let mut groups = Vec::new();
    while !registers.is_empty() {
        let fits = |&count: &usize| {
            let narrow = registers[..count]
                .iter()
                .filter(|it| it.kind.flush_loop().is_some());
            cell_count(&registers[..count]) <= GROUP_CELLS && narrow.count() <= GROUP_NARROW_WORDS
        };
        let count = (1..=registers.len()).take_while(fits).count();
        groups.extend(registers.split_off(..count));
    }
    groups
}
