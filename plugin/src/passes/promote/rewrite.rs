//! Carries a plan out: replaces a function's calls with additions, overflow checks and flushes.

use std::collections::BTreeMap;

use gpupgo_plan::Plan;
use gpupgo_plan::cells::{Addition, Source};
use gpupgo_plan::graph::ENTRY;
use gpupgo_plan::region::{Region, Span};
use gpupgo_plan::registers::{Allocation, Kind, Register};
use inkwell::IntPredicate::EQ;
use inkwell::values::{FunctionValue, IntValue};
use smallvec::SmallVec;

use super::Promoter;
use super::flush::any_full;
use super::held::{Amount, Held};
use super::outline::Method;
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
            for addition in &cell.additions {
                let amount = amount(&mut emit, addition, places).product(&emit);
                let increment = helper::instrument(&emit, self.instrument, address, amount);
                if (addition.at).is_some_and(|site| helper::adds_alone(places.sites[site.0])) {
                    helper::add_alone(increment);
                }
            }
        }
        let in_kernel = self.target.is_kernel(function);
        let may_gather =
            (self.waiting.as_ref()).is_some_and(|it| in_kernel && !it.contains(&function));
        for (region, allocation) in &plan.promoted {
            let last = match region.span {
                Span::Function { .. } if in_kernel => Method::AtKernelEnd {
                    gathers: may_gather,
                },
                _ => Method::Together { in_kernel },
            };
            self.rewrite_region(
                &mut emit,
                [Method::Together { in_kernel }, last],
                region,
                allocation,
                places,
            );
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
        for &result in &places.results {
            add_in_callee(result);
        }
        body
    }

    fn rewrite_region(
        &mut self,
        emit: &mut Emit<'_, 'ctx>,
        [together, last]: [Method; 2],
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
        let target = self.target;
        emit.move_before(start);
        let registers = &allocation.registers;
        let held: Vec<_> = registers.iter().map(|r| self.hold(emit, r)).collect();
        let mut checked = BTreeMap::<_, Vec<_>>::new();
        for (register, &held) in registers.iter().zip(&held) {
            for &block in &register.checks {
                checked.entry(block).or_default().push(held);
            }
        }
        for (block, checked) in checked {
            emit.move_before(places.starts[block.0]);
            let large = any_full(emit, &checked);
            let empty = |emit: &mut Emit<'_, 'ctx>| {
                checked
                    .chunks(1)
                    .for_each(|one| self.empty(emit, Method::PerLane, one));
            };
            let some_large = target.at_least(emit, large);
            emit.rarely(some_large, "gpupgo.overflow", empty, |_| {});
        }
        // Each of these comes after the checks of its block.
        for (register, held) in registers.iter().zip(&held) {
            for (field, cell) in (0..).zip(&register.cells) {
                for addition in &cell.additions {
                    let amount = amount(emit, addition, places);
                    held.add(emit, self.target, field, amount);
                    if addition.between_exits
                        || addition.at_one_exit && target.prefers_exit_blocks()
                    {
                        held.hide(emit, self.target);
                    }
                }
            }
        }
        for (&id, periodic) in &allocation.periodic_flushes {
            let timed = held
                .iter()
                .filter(|held| held.kind.flush_loop() == Some(id));
            let timed = Vec::from_iter(timed.copied());
            let method = if periodic.is_slow() {
                Method::PerLane
            } else {
                together
            };
            if let Some(&between) = places.between_strips.get(&id) {
                emit.move_before(between);
                self.empty(emit, method, &timed);
                continue;
            }
            emit.move_before(start);
            let whole = target.start_of_cycle(emit, emit.i32(periodic.period), false);
            let left = emit.variable("gpupgo.countdown", whole);
            emit.move_before(places.starts[places.headers[id.0].0]);
            let fewer = emit.sub(emit.get(left), 1);
            emit.set(left, fewer);
            let empty = |emit: &mut Emit<'_, 'ctx>| {
                self.empty(emit, method, &timed);
                emit.set(left, emit.i32(periodic.period));
            };
            emit.rarely(emit.compare(fewer, EQ, 0), "gpupgo.period", empty, |_| {});
        }
        emit.move_before(end);
        self.flushes.call(emit, last, &held);
    }

    fn empty(&mut self, emit: &Emit<'_, 'ctx>, method: Method, registers: &[Held<'ctx>]) {
        self.flushes.call(emit, method, registers);
        registers.iter().for_each(|held| held.clear(emit));
    }

    /// Starts a register at zero, and gives its cells the next addresses.
    fn hold(&mut self, emit: &mut Emit<'_, 'ctx>, register: &Register) -> Held<'ctx> {
        let cells: SmallVec<[_; 5]> = register.cells.iter().map(|c| self.cells.add(c)).collect();
        let mut zero = zero(emit, register.kind);
        let additions = || register.cells.iter().flat_map(|cell| &cell.additions);
        if !register.kind.is_bit() && additions().any(|addition| addition.repeats) {
            let every_iteration = additions().any(|addition| addition.every_iteration);
            zero = self.target.start_of_cycle(emit, zero, every_iteration);
        }
        Held {
            kind: register.kind,
            count: emit.variable("gpupgo.count", zero),
            cells: cells[0],
            fields: cells.len() as u32,
        }
    }
}

fn zero<'ctx>(emit: &Emit<'_, 'ctx>, kind: Kind) -> IntValue<'ctx> {
    match kind {
        Kind::Everyone | Kind::Flag => emit.i1(false),
        Kind::Wide => emit.i64(0),
        _ => emit.i32(0),
    }
}

/// Moves to the addition's place, and returns what it adds there.
pub(super) fn amount<'ctx>(
    emit: &mut Emit<'_, 'ctx>,
    addition: &Addition,
    places: &Places<'ctx>,
) -> Amount<'ctx> {
    let site = addition.at.map(|site| places.sites[site.0].0);
    emit.move_before(site.unwrap_or(places.ends[addition.block.0]));
    let (value, is_bit) = match addition.source {
        Source::One => (emit.i64(1), false),
        Source::Step(site) => (
            places.sites[site.0].argument(2).into_int_value(),
            places.bits[site.0],
        ),
        Source::TripCount(id, _) => (emit.add(emit.to_i64(places.backedges[&id]), 1), false),
        Source::Backedges(id, _) => (emit.to_i64(places.backedges[&id]), false),
    };
    let scale = addition.scale;
    Amount {
        value,
        scale,
        is_bit,
    }
}
