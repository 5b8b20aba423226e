//! Has a callee return its counts, for its callers to add to their own registers.
//!
//! ```text
//! f(x):  instrument(a); if x: instrument(b); return y   =>   f(x):  return (x ? 1 : 0, y)
//! k():   y = f(x)                                       =>   k():   (n, y) = f(x)
//!                                                                   instrument(a); instrument(b, n)
//! ```
//!
//! A function that other modules may call keeps its symbol, as a caller of the new one.

use gpupgo_plan::graph::ENTRY;
use gpupgo_plan::handover::Handover;
use gpupgo_plan::registers::Kind;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::Linkage;
use inkwell::values::{FunctionValue, IntValue};

use super::Promoter;
use super::rewrite::{add_additions, zero};
use super::survey::Places;
use crate::helper;
use crate::llvm::{Call, Emit, FunctionExt, GlobalExt};

/// With the counts, a larger result might no longer fit the registers that return it.
const MOST_RESULT_BYTES: u64 = 64;

impl<'ctx> Promoter<'_, 'ctx> {
    pub(super) fn may_hand_over(&self, function: FunctionValue<'ctx>) -> bool {
        // A tail call that has counts to add afterwards would need a stack frame.
        let stays_cheap =
            |call: Call<'ctx>| self.target.is_kernel(call.caller()) || !call.is_tail();
        let sites = function.call_sites();
        !sites.is_empty()
            && !function.has_attribute("optnone")
            && !function.may_be_replaced()
            && function.can_add_results(MOST_RESULT_BYTES)
            && (sites.iter()).all(|&call| stays_cheap(call) && !self.barriers.are_in(call.caller()))
            && function.calls().into_iter().all(stays_cheap)
    }

    /// Counts in variables, and returns their values before the function's own result.
    pub(super) fn count_for_callers(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        handover: &Handover,
        places: &Places<'ctx>,
    ) -> Vec<IntValue<'ctx>> {
        let counts = Vec::from_iter(handover.results.iter().map(|(cell, most)| {
            let kind = match u32::try_from(*most) {
                Ok(_) => Kind::Word { may_be_large: true },
                Err(_) => Kind::Wide,
            };
            emit.move_before(places.starts[ENTRY.0]);
            let count = emit.variable("gpupgo.count", zero(emit, kind));
            add_additions(emit, cell, places, |emit, amount| {
                emit.set(
                    count,
                    emit.add(emit.get(count), emit.resize(amount, count.ty)),
                );
            });
            count
        }));
        emit.move_before(places.ends[handover.returning.0]);
        counts.into_iter().map(|count| emit.get(count)).collect()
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
                let count = emit.to_i64(emit.result(call, index));
                let site = helper::instrument(&emit, self.instrument, address(0), count);
                self.handed.insert(site.0, (cell.terms.clone(), *most));
            }
            emit.finish();
        }
        (!is_local).then_some(original)
    }
}
