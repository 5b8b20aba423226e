//! `gpupgo-define`: gives the cells their slots, and the helpers their bodies.
//!
//! ```text
//! __llvm_profile_instrument_gpu(cell, _, step):
//!     total = the sum of step over the active lanes
//!     if this is the first active lane and total != 0: atomicrmw add (cell + __gpupgo_slot()), total
//!
//! __gpupgo_slot():
//!     hash(the wave's position) * stride
//! ```
//!
//! Run it with `opt -load-pass-plugin=libgpupgo.so -passes=gpupgo-lower,gpupgo-define`.

use std::collections::HashSet;

use gpupgo_plan::options::Options;
use gpupgo_plan::slots::Layout;
use inkwell::AtomicRMWBinOp;
use inkwell::IntPredicate::{EQ, ULT};
use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, IntValue};
use log::debug;

use crate::error::Error;
use crate::helper::{self, FIBONACCI, Helper, parameter};
use crate::llvm::{Emit, FunctionExt, Functions, ModuleExt, ONLY_INACCESSIBLE_MEMORY, start_of};
use crate::passes::{call_targets, memory, profile_kind, stack, upstream};
use crate::table::ModuleTable;
use crate::target::{GLOBAL_SPACE, Target, sum_by_bits};

pub fn run(module: &Module, target: &dyn Target, options: Options) -> Result<bool, Error> {
    // Some modes instrument the module only after `gpupgo-lower` has seen it.
    profile_kind::check(module)?;
    if Helper::ALL
        .iter()
        .all(|helper| helper.pending(module).is_none())
    {
        return Ok(false);
    }
    let is_flush = |function: &FunctionValue| function.name().starts_with(helper::FLUSH);
    for flush in Vec::from_iter(module.get_functions().filter(is_flush)) {
        inline_calls(flush);
        flush.erase_if_unused();
    }
    let instrument = Helper::Instrument.pending(module);
    if let Some(instrument) = instrument {
        upstream::count_full_waves(module, target, instrument);
    }
    let slot = Helper::Slot.declare(module)?;
    let mut helpers: Vec<_> = instrument.into_iter().chain([slot]).collect();
    let layout = make_slots(module, instrument, options)?;
    if let Some(set_bit) = Helper::SetBit.pending(module) {
        define_set_bit(module, target, set_bit);
        helpers.push(set_bit);
    }
    let others: [(_, fn(_, _, _)); 3] = [
        (Helper::CountTarget, call_targets::define),
        (Helper::Gap, memory::define_gap),
        (Helper::Turn, memory::define_turn),
    ];
    for (helper, define) in others {
        if let Some(function) = helper.pending(module) {
            define(module, target, function);
            helpers.push(function);
        }
    }
    let like = (helpers.iter().flat_map(|helper| helper.call_sites())).map(|call| call.caller());
    let like = like.max_by_key(|&caller| target.is_kernel(caller));

    define_slot(module, target, slot, layout);
    if let Some(instrument) = instrument {
        separate_lanes_where_cells_differ(module, target, instrument, slot);
        define_instrument(module, target, instrument, slot);
    }
    for &helper in &helpers {
        finish_definition(helper, like);
    }
    let counting = helper::reaching(module, &helpers);
    correct_callers(module, target, &counting);
    stack::make_room(module, target, &counting, options);
    for helper in helpers.into_iter().rev() {
        inline_calls(helper);
    }
    call_targets::list_callees(module, target)?;
    Ok(true)
}

/// One body serves every table, so they all get the same layout.
fn make_slots<'ctx>(
    module: &Module<'ctx>,
    instrument: Option<FunctionValue<'ctx>>,
    options: Options,
) -> Result<Layout, Error> {
    let mut tables = ModuleTable::all(module)?;
    tables.retain(|table| !table.has_slots());
    let ours: HashSet<_> = tables.iter().filter_map(ModuleTable::cells).collect();
    let mut calls = instrument.into_iter().flat_map(FunctionExt::call_sites);
    let has_foreign_cell = calls.any(|call| {
        let place = module.locate(call.argument(0).into_pointer_value());
        place.is_none_or(|(variable, _)| !ours.contains(&variable))
    });
    // Memory that we did not lay out has no slots.
    let slots = (has_foreign_cell || ours.is_empty()).then_some(1);
    let largest = |count: fn(&ModuleTable) -> u64| tables.iter().map(count).max().unwrap_or(0);
    let (cells, counters) = (largest(|t| t.cell_count()), largest(|t| t.counter_count()));
    let layout = Layout::new(cells, counters, slots.or(options.slots))?;
    debug!("{cells} cells in {} slots", layout.slots);
    tables.iter().for_each(|table| table.spread(layout));
    Ok(layout)
}

fn define_slot<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    function: FunctionValue<'ctx>,
    Layout { slots, stride }: Layout,
) {
    let emit = Emit::body_of(module, function);
    if slots > 1 {
        let offset = emit.mul(choose_slot(&emit, target, slots), u64::from(stride));
        emit.give(offset);
    }
}

/// A bit is set once and read ever after, so bitmaps need no slots. A stale 0 only costs an atomic.
fn define_set_bit<'ctx>(module: &Module<'ctx>, target: &dyn Target, function: FunctionValue<'ctx>) {
    let mut emit = Emit::body_of(module, function);
    let index = parameter(function, 1).into_int_value();
    let bytes = emit.mul(emit.lshr(index, 5), 4);
    let word = emit.offset(parameter(function, 0).into_pointer_value(), bytes);
    let bit = emit.shl(emit.i32(1), emit.and(index, 31));
    let is_clear = emit.compare(emit.and(emit.load_i32(word), bit), EQ, 0);
    let set = |emit: &mut Emit<'_, 'ctx>| target.accumulate(emit, AtomicRMWBinOp::Or, word, bit);
    emit.rarely(is_clear, "first", set, |_| {});
    emit.finish();
}

/// Hashes the wave's position, and scales the hash's top bits to the number of slots.
fn choose_slot<'ctx>(emit: &Emit<'_, 'ctx>, target: &dyn Target, slots: u32) -> IntValue<'ctx> {
    let position = target.position(emit);
    if slots.is_power_of_two() && target.positions_are_dense() {
        return emit.and(position, u64::from(slots - 1));
    }
    let hash = emit.mul(position, FIBONACCI);
    if slots.is_power_of_two() {
        emit.lshr(hash, u64::from(32 - slots.ilog2()))
    } else {
        emit.to_i32(emit.lshr(emit.mul(emit.to_i64(hash), u64::from(slots)), 32))
    }
}

/// The wave can add up its steps only if all lanes mean the same cell.
fn separate_lanes_where_cells_differ<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    instrument: FunctionValue<'ctx>,
    slot: FunctionValue<'ctx>,
) {
    for call in instrument.call_sites() {
        let cell = call.argument(0).into_pointer_value();
        let meets_others = target.callers_can_meet() && keeps_calls(call.caller());
        let is_only_lane = helper::adds_alone(call);
        if meets_others || is_only_lane || module.locate(cell).is_none() {
            let emit = Emit::before(module, call.0);
            let step = call.argument(2).into_int_value();
            let slot = helper::slot_offset(&emit, slot);
            let offset = match is_only_lane {
                true => target.lone_offset(&emit, slot),
                false => target.lane_offset(&emit, slot),
            };
            helper::add_to_cell(
                &emit,
                target,
                emit.in_space(cell, GLOBAL_SPACE),
                offset,
                step,
            );
            emit.finish();
            call.0.erase_from_basic_block();
        }
    }
}

fn define_instrument<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    function: FunctionValue<'ctx>,
    slot: FunctionValue<'ctx>,
) {
    let called_blindly = function.has_address_taken();
    let mut emit = Emit::body_of(module, function);
    let cell = parameter(function, 0).into_pointer_value();
    let step = parameter(function, 2).into_int_value();
    let add = |emit: &mut Emit<'_, 'ctx>, amount: IntValue<'ctx>| {
        let offset = target.lane_offset(emit, helper::slot_offset(emit, slot));
        helper::add_to_cell(
            emit,
            target,
            emit.in_space(cell, GLOBAL_SPACE),
            offset,
            amount,
        );
    };
    if called_blindly {
        add(&mut emit, step);
        return emit.finish();
    }

    let lanes = target.active_lanes(&emit);
    let product = emit.mul(step, emit.to_i64(emit.count_ones(lanes)));
    let total = emit.variable("total", product);
    let is_constant = emit.intrinsic("llvm.is.constant", &[step.get_type()], &[step]);
    emit.when(emit.not(is_constant), "steps.differ", |emit| {
        let is_bit = emit.compare(step, ULT, 2);
        let is_known = emit.intrinsic("llvm.is.constant", &[is_bit.get_type()], &[is_bit]);
        let is_always_bit = emit.and(is_known, is_bit);
        emit.when(is_always_bit, "steps.bits", |emit| {
            let adding = target.ballot(emit, lanes, emit.is_nonzero(step));
            emit.set(total, emit.to_i64(emit.count_ones(adding)));
        });
        emit.when(emit.not(is_always_bit), "steps.numbers", |emit| {
            let sum = sum_by_bits(emit, target, lanes, step);
            emit.set(total, sum);
        });
    });
    let total = emit.get(total);
    let leads = emit.compare(target.rank(&emit, lanes), EQ, 0);
    let has_work = emit.or(is_constant, emit.is_nonzero(total));
    emit.when(emit.and(leads, has_work), "leader", |emit| add(emit, total));
    emit.finish();
}

fn finish_definition(helper: FunctionValue, like: Option<FunctionValue>) {
    helper.set_linkage(Linkage::Internal);
    for attribute in [
        "memory",
        "nomerge",
        "nosync",
        "call-inline-cost",
        helper::CARRIED,
    ] {
        helper.remove_attribute(attribute);
    }
    helper.set_attribute("convergent", 0);
    like.inspect(|&like| helper.take_processor_of(like));
}

/// Whatever reaches a helper now writes memory, asks where its wave is, and talks across lanes.
fn correct_callers<'ctx>(module: &Module<'ctx>, target: &dyn Target, counting: &Functions<'ctx>) {
    let stale = || target.stale_attributes().iter().chain(&["speculatable"]);
    for function in module
        .get_functions()
        .filter(|function| counting.contains(function))
    {
        stale().for_each(|attribute| function.remove_attribute(attribute));
        function.set_attribute("convergent", 0);
        // No access of the program's reaches a cell, so its loads may still pass the calls.
        if let Some(effects) = function.number_attribute("memory") {
            function.set_attribute("memory", effects | ONLY_INACCESSIBLE_MEMORY);
            // The linker's optimiser keeps only the effects that the body has too, and would then
            // drop the calls. This has that effect, and becomes no instruction.
            if let Some(entry) = function.get_first_basic_block()
                && !target.is_kernel(function)
            {
                function.gather_allocas();
                let emit = Emit::before(module, start_of(entry));
                emit.perform("llvm.sideeffect", &[]);
                emit.finish();
            }
        }
        for call in function.call_sites() {
            call.remove_attribute("memory");
            stale().for_each(|attribute| call.remove_attribute(attribute));
        }
    }
}

/// Unoptimised code keeps its calls: each inlined copy would take stack of its own.
fn keeps_calls(caller: FunctionValue) -> bool {
    caller.has_attribute("optnone")
}

fn inline_calls(helper: FunctionValue) {
    let mut seen = HashSet::new();
    let mut callers: Vec<_> = (helper.call_sites().iter().map(|call| call.caller())).collect();
    callers.retain(|&caller| seen.insert(caller) && !keeps_calls(caller));
    for caller in callers {
        caller.gather_allocas();
        // Last first, so that each split moves only a few instructions.
        for call in caller.calls().into_iter().rev() {
            if call.calls(helper) {
                call.inline();
            }
        }
    }
}
