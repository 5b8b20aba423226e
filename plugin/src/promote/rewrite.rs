//! Carries a plan out: replaces a function's calls with additions, guards and flushes.

use std::collections::BTreeMap;

use gpupgo_plan::Plan;
use gpupgo_plan::cells::{Cell, Source};
use gpupgo_plan::graph::ENTRY;
use gpupgo_plan::region::{Region, Span};
use gpupgo_plan::registers::{Allocation, Kind, Register};
use inkwell::values::{FunctionValue, IntValue};
use smallvec::SmallVec;

use super::Promoter;
use super::flush::Flusher;
use super::held::{Amount, Held};
use super::survey::Places;
use crate::helper;
use crate::llvm::{Emit, add_in_callee, add_results};

impl<'ctx> Promoter<'_, 'ctx> {
    /// Returns the function that has the body now, which is a new one after a handover.
    pub(super) fn rewrite(
        &mut self,
        function: FunctionValue<'ctx>,
        plan: &Plan,
        places: &Places<'ctx>,
    ) -> FunctionValue<'ctx> {
        let mut emit = Emit::before(self.module, places.starts[ENTRY.0]);
        for cell in &plan.in_memory {
            let address = self.cells.add(cell);
            add_additions(&mut emit, cell, places, |emit, amount| {
                helper::instrument(emit, self.instrument, address, amount.product(emit));
            });
        }
        let flusher = Flusher {
            target: self.target,
            add_lane: self.add_lane,
            in_kernel: self.target.is_kernel(function),
        };
        for (region, allocation) in &plan.promoted {
            self.rewrite_region(&mut emit, &flusher, region, allocation, places);
        }
        let mut body = function;
        if let Some(handover) = &plan.handover {
            let counts = self.count_for_callers(&mut emit, handover, places);
            body = add_results(places.ends[handover.returning.0], &counts);
        }
        emit.finish();
        for site in &places.sites {
            site.0.erase_from_basic_block();
        }
        for &(result, argument) in &places.results {
            add_in_callee(result, argument);
        }
        body
    }

    fn rewrite_region(
        &mut self,
        emit: &mut Emit<'_, 'ctx>,
        flusher: &Flusher<'_, 'ctx>,
        region: &Region,
        allocation: &Allocation,
        places: &Places<'ctx>,
    ) {
        let (start, end) = match region.span {
            Span::Function { returning } => (places.starts[ENTRY.0], places.ends[returning.0]),
            Span::Loop {
                preheader, exit, ..
            } => (places.ends[preheader.0], places.starts[exit.0]),
        };
        emit.move_before(start);
        let registers = &allocation.registers;
        let held: Vec<_> = registers.iter().map(|r| self.hold(emit, r)).collect();
        for (register, held) in registers.iter().zip(&held) {
            for (field, cell) in (0..).zip(&register.cells) {
                add_additions(emit, cell, places, |emit, amount| {
                    held.add(emit, self.target, field, amount)
                });
            }
        }
        let mut guarded = BTreeMap::<_, Vec<_>>::new();
        for (register, &held) in registers.iter().zip(&held) {
            for &block in &register.guards {
                guarded.entry(block).or_default().push(held);
            }
        }
        for (block, guarded) in guarded {
            emit.move_before(places.starts[block.0]);
            flusher.guard(emit, &guarded);
        }
        for (&id, &period) in &allocation.periods {
            emit.move_before(start);
            let left = emit.variable("gpupgo.clock", emit.i32(period));
            emit.move_before(places.starts[places.headers[id.0].0]);
            let timed = held.iter().filter(|held| held.kind.clock() == Some(id));
            flusher.flush_periodically(emit, &Vec::from_iter(timed.copied()), left, period);
        }
        emit.move_before(end);
        flusher.flush(emit, &held);
    }

    /// Starts a register at zero, and gives its cells the next addresses.
    fn hold(&mut self, emit: &mut Emit<'_, 'ctx>, register: &Register) -> Held<'ctx> {
        let cells: SmallVec<[_; 5]> = register.cells.iter().map(|c| self.cells.add(c)).collect();
        Held {
            kind: register.kind,
            count: emit.variable("gpupgo.count", zero(emit, register.kind)),
            cells: cells[0],
            fields: cells.len() as u32,
        }
    }
}

fn zero<'ctx>(emit: &Emit<'_, 'ctx>, kind: Kind) -> IntValue<'ctx> {
    match kind {
        Kind::Flag => emit.i1(false),
        Kind::Packed { .. } | Kind::Narrow { .. } | Kind::Word { .. } => emit.i32(0),
        Kind::Wide => emit.i64(0),
    }
}

/// Calls `add` at the place of each of the cell's additions.
pub(super) fn add_additions<'ctx>(
    emit: &mut Emit<'_, 'ctx>,
    cell: &Cell,
    places: &Places<'ctx>,
    add: impl Fn(&Emit<'_, 'ctx>, Amount<'ctx>),
) {
    for addition in &cell.additions {
        let site = addition.at.map(|site| places.sites[site.0].0);
        emit.move_before(site.unwrap_or(places.ends[addition.block.0]));
        let value = match addition.source {
            Source::One => emit.i64(1),
            Source::Step(site) => places.sites[site.0].argument(2).into_int_value(),
            Source::Trips(id, _) => emit.add(emit.to_i64(places.backedges[&id]), 1),
        };
        let is_bit = addition.at.is_some_and(|site| places.bits[site.0]);
        let scale = addition.scale;
        add(
            emit,
            Amount {
                value,
                scale,
                is_bit,
            },
        );
    }
}
