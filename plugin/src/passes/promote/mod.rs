//! `gpupgo-promote`: keeps counts in lane registers, and adds them to memory once.
//!
//! ```text
//! loop:                                    loop:
//!     if c: instrument_gpu(a, _, 1)   =>       if c: count_a += 1
//!     instrument_gpu(b, _, 1)              return:
//! return                                       lane 0: a += the wave's sum of count_a
//!                                              lane 1: b += the wave's sum of trip counts
//! ```
//!
//! Run it with `opt -load-pass-plugin=libgpupgo.so -passes=gpupgo-lower,gpupgo-promote`. It
//! belongs after inlining, or each small function's flush would sit in its callers' loops. What it
//! cannot promote stays a call.

mod flush;
mod handover;
mod held;
mod outline;
mod rewrite;
mod survey;

use std::collections::HashMap;

use gpupgo_format::table::Term;
use gpupgo_plan::cells::Cell;
use gpupgo_plan::options::Options;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, GlobalValue, InstructionValue, PointerValue};
use log::debug;

use crate::error::Error;
use crate::helper::Helper;
use crate::llvm::{CallGraph, Functions};
use crate::llvm::{FunctionExt, GlobalExt};
use crate::passes::boundaries::{self, Boundaries};
use crate::passes::pressure::Pressure;
use crate::passes::stack;
use crate::table::ModuleTable;
use crate::target::Target;
use handover::Handed;
use outline::Flushes;

pub fn run<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    pressure: &mut Pressure<'ctx>,
    options: Options,
) -> Result<bool, Error> {
    let Some(instrument) = Helper::Instrument.pending(module) else {
        return Ok(false);
    };
    let mut tables = ModuleTable::all(module)?;
    tables.retain(ModuleTable::awaits_promotion);
    if tables.is_empty() {
        return Ok(false);
    }
    let slot = Helper::Slot.declare(module)?;
    for table in tables {
        let graph = CallGraph::new(module);
        let mut promoter = Promoter {
            module,
            target,
            instrument,
            flushes: Flushes::new(module, target, slot),
            options,
            boundaries: Boundaries::find(module, &graph, target),
            waiting: (target.lanes_stay_apart())
                .then(|| boundaries::waiting(module, &graph, target)),
            cold: graph.cold(),
            recursive: stack::may_recurse(module, &graph, target),
            pressure,
            handed: HashMap::new(),
            counters: table.cells().expect("checked above"),
            counter_count: table.counter_count(),
            cells: NewCells {
                base: table.stand_in(),
                count: 0,
                terms: Vec::new(),
            },
        };
        for function in graph.callees_first() {
            promoter.promote(function, true);
        }
        let NewCells { base, count, terms } = promoter.cells;
        table.add_cells(base, count, terms)?;
    }
    slot.erase_if_unused();
    Ok(true)
}

/// The work on one table.
struct Promoter<'m, 'ctx> {
    module: &'m Module<'ctx>,
    target: &'m dyn Target,
    instrument: FunctionValue<'ctx>,
    flushes: Flushes<'m, 'ctx>,
    options: Options,
    boundaries: Boundaries<'m, 'ctx>,
    /// On a target whose lanes need gathering, the functions in which that is unsafe.
    waiting: Option<Functions<'ctx>>,
    cold: Functions<'ctx>,
    recursive: Functions<'ctx>,
    pressure: &'m mut Pressure<'ctx>,
    /// Calls of the helper whose step a callee returned.
    handed: HashMap<InstructionValue<'ctx>, Handed<'ctx>>,
    /// The cells that `gpupgo-lower` made, one for each counter.
    counters: GlobalValue<'ctx>,
    counter_count: u64,
    cells: NewCells<'ctx>,
}

struct NewCells<'ctx> {
    base: GlobalValue<'ctx>,
    count: u32,
    terms: Vec<Term>,
}

impl<'ctx> NewCells<'ctx> {
    /// Returns the cell's address. Cells that are added one after another lie side by side.
    fn add(&mut self, cell: &Cell) -> PointerValue<'ctx> {
        let index = self.count;
        self.count += 1;
        self.terms
            .extend(cell.terms.iter().map(|&(counter, factor)| Term {
                counter: counter.0.into(),
                cell: index.into(),
                factor: factor.into(),
            }));
        self.base.at(u64::from(index) * CELL_BYTES)
    }
}

impl<'ctx> Promoter<'_, 'ctx> {
    fn promote(&mut self, function: FunctionValue<'ctx>, may_hand_over: bool) {
        if !(function.calls().iter()).any(|call| call.calls(self.instrument)) {
            return;
        }
        let live_words = self.pressure.with_callers(function);
        let mut limits = self.target.limits(function, live_words);
        if self.recursive.contains(&function) {
            let own_words = self.pressure.of(function);
            limits = limits.at_most(self.target.registers_in_recursion(own_words));
        }
        if let Some(registers) = self.options.registers {
            [limits.spare, limits.affordable, limits.registers] = [registers; 3];
            limits.with_copies = None;
        }
        // A callee's registers count against every kernel that may reach it, however seldom.
        // Unoptimised code would keep them on the stack, with each step of the flush.
        if self.cold.remove(&function) || function.has_attribute("optnone") {
            limits.registers = 0;
        }
        limits.results = limits.results.min(limits.registers);
        if !(may_hand_over && self.may_hand_over(function)) {
            limits.results = 0;
        }
        let Some((plan, places)) = self.survey(function, limits) else {
            return;
        };
        let registers = (plan.promoted.iter()).flat_map(|(_, allocation)| &allocation.registers);
        debug!(
            "{}: with {live_words} live words and {} to {} registers, {} increments become {:?}, {} results and {} cells in memory",
            function.name(),
            limits.spare,
            limits.registers,
            places.sites.len(),
            Vec::from_iter(registers.map(|register| (register.kind, register.cells.len()))),
            plan.handover
                .as_ref()
                .map_or(0, |handover| handover.results.len()),
            plan.in_memory.len(),
        );
        let body = self.rewrite(function, &plan, &places);
        if let Some(handover) = &plan.handover
            && let Some(symbol) = self.take_over_in_callers(function, body, handover)
        {
            self.promote(symbol, false);
        }
    }
}
