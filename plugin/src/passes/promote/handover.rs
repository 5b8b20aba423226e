//! Has a callee return its counts, for its callers to add to their own registers.
//!
//! ```text
//! f(x): instrument(a); if x: instrument(b); return y
//! k():  y = f(x)
//! becomes
//! f(n, x): if x: n += 1; return (n, y)
//! k():     (n, y) = f(0, x); instrument(a); instrument(b, n)
//! ```
//!
//! Once the caller has a register for `b`, it passes that in place of the 0.
//! A function that other modules may call keeps its symbol, as a caller of the new one.

use gpupgo_plan::cells::Terms;
use gpupgo_plan::graph::ENTRY;
use gpupgo_plan::handover::Handover;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::Linkage;
use inkwell::values::{FunctionValue, IntValue};

use super::Promoter;
use super::rewrite::amount;
use super::survey::Places;
use crate::helper;
use crate::llvm::{Call, Emit, FunctionExt, GlobalExt};

/// With the counts, a larger result might no longer fit the registers that return it.
const MOST_RESULT_BYTES: u64 = 64;

/// What the step of a caller's increment stands for, where a callee returned it.
pub struct Handed<'ctx> {
    pub terms: Terms,
    pub most: u64,
    pub result: IntValue<'ctx>,
}

impl<'ctx> Promoter<'_, 'ctx> {
    pub(super) fn may_hand_over(&self, function: FunctionValue<'ctx>) -> bool {
        // A tail call that has counts to add afterwards would need a stack frame.
        let stays_cheap =
            |call: Call<'ctx>| self.target.is_kernel(call.caller()) || !call.is_tail();
        let sites = function.call_sites();
        !sites.is_empty()
            && !function.may_be_replaced()
            && function.can_add_results(MOST_RESULT_BYTES)
            && (sites.iter())
                .all(|&call| stays_cheap(call) && !self.boundaries.are_in(call.caller()))
            && function.calls().into_iter().all(stays_cheap)
    }

    /// Counts in variables. Returns for each a stand-in for its first value, and its last value.
    pub(super) fn count_for_callers(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        handover: &Handover,
        places: &Places<'ctx>,
    ) -> Vec<(IntValue<'ctx>, IntValue<'ctx>)> {
        let counts = Vec::from_iter(handover.results.iter().map(|(cell, most)| {
            let zero = if u32::try_from(*most).is_ok() {
                emit.i32(0)
            } else {
                emit.i64(0)
            };
            emit.move_before(places.starts[ENTRY.0]);
            let initial = emit.opaque(zero, "=r,0");
            let start = match cell.additions.iter().any(|addition| addition.repeats) {
                true => self.target.start_of_cycle(emit, initial, false),
                false => initial,
            };
            let count = emit.variable("gpupgo.count", start);
            for addition in &cell.additions {
                amount(emit, addition, places).add_to(emit, self.target, count);
            }
            (initial, count)
        }));
        emit.move_before(places.ends[handover.returning.0]);
        (counts
            .into_iter()
            .map(|(initial, count)| (initial, emit.get(count))))
        .collect()
    }

    /// Gives each call of `counting` the increments that it has handed over. `original` is what is
    /// left of the function. Returns that, if it is still needed.
    pub(super) fn take_over_in_callers(
        &mut self,
        original: FunctionValue<'ctx>,
        counting: FunctionValue<'ctx>,
        handover: &Handover,
    ) -> Option<FunctionValue<'ctx>> {
        let name = original.name();
        let is_local = matches!(original.get_linkage(), Linkage::Internal | Linkage::Private);
        if is_local {
            original.erase_if_unused();
            counting.as_global_value().set_name(&name);
        } else {
            (counting.as_global_value()).set_name(&format!("{name}__gpupgo"));
        }
        let address = |counter: u32| self.counters.at(u64::from(counter) * CELL_BYTES);
        for call in counting.call_sites() {
            let next = call
                .0
                .get_next_instruction()
                .expect("a call is no terminator");
            let emit = Emit::before(self.module, next);
            for &(counter, step) in &handover.per_call {
                helper::instrument(&emit, self.instrument, address(counter.0), emit.i64(step));
            }
            for (index, (cell, most)) in (0..).zip(&handover.results) {
                let result = emit.result(call, index);
                let site =
                    helper::instrument(&emit, self.instrument, address(0), emit.to_i64(result));
                let handed = Handed {
                    terms: cell.terms.clone(),
                    most: *most,
                    result,
                };
                self.handed.insert(site.0, handed);
            }
            emit.finish();
        }
        (!is_local).then_some(original)
    }
}
