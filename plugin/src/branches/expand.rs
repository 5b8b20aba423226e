//! Turns the markers into increments, once inlining and full unrolling have shaped the code.

use std::collections::{HashMap, HashSet};

use gpupgo_format::waves::Branch;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::IntPredicate::EQ;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue, IntValue};

use super::{Marker, groups};
use crate::error::Error;
use crate::helper::{self, Helper};
use crate::llvm::{
    Call, Callee, Emit, FunctionExt, Loops, ModuleExt, constant_u64, have_uniform_operand, start_of,
};
use crate::target::Target;

pub fn expand(module: &Module, target: &dyn Target) -> Result<bool, Error> {
    let markers = Vec::from_iter(Marker::ALL.iter().filter_map(|marker| marker.find(module)));
    if markers.is_empty() {
        return Ok(false);
    }
    let together = Marker::Together.find(module);
    for call in together.into_iter().flat_map(FunctionExt::call_sites) {
        call.0.erase_from_basic_block();
    }
    let expander = Expander {
        module,
        target,
        instrument: Helper::Instrument.declare(module)?,
        markers,
    };
    for function in module.get_functions() {
        expander.expand(function);
    }
    (expander.markers.into_iter()).for_each(FunctionExt::erase_if_unused);
    Ok(true)
}

struct Expander<'m, 'ctx> {
    module: &'m Module<'ctx>,
    target: &'m dyn Target,
    instrument: FunctionValue<'ctx>,
    markers: Vec<FunctionValue<'ctx>>,
}

/// The lanes that are active at some place.
#[derive(Clone, Copy)]
struct Wave<'ctx> {
    lanes: IntValue<'ctx>,
    /// Whether this lane is the first of them: as a bit, and as a step.
    leads: IntValue<'ctx>,
    once: IntValue<'ctx>,
}

impl<'ctx> Expander<'_, 'ctx> {
    fn expand(&self, function: FunctionValue<'ctx>) {
        if !function
            .calls()
            .into_iter()
            .any(|call| self.is_marker(call))
        {
            return;
        }
        let loops = Loops::simplify(function);
        let mut calls = function.calls();
        calls.retain(|&call| self.is_marker(call) || self.may_regroup(call));
        let markers = Vec::from_iter(
            calls
                .iter()
                .filter(|&&it| self.is_marker(it))
                .map(|it| it.0),
        );
        let ends = function.get_basic_block_iter();
        let ends = Vec::from_iter(ends.filter_map(BasicBlock::get_terminator));
        let users = [&markers[..], &ends].concat();
        let answers = users.iter().zip(have_uniform_operand(function, &users));
        let uniform: HashSet<_> = answers.filter_map(|(&it, is)| is.then_some(it)).collect();

        let uniform_ends = ends.iter().filter(|end| uniform.contains(end));
        let mut cohesive: HashSet<_> = uniform_ends.filter_map(|end| end.get_parent()).collect();
        for call in calls.iter().filter(|&&call| !self.is_marker(call)) {
            cohesive.remove(&call.block());
        }
        let heads = groups::heads(function, &loops, &cohesive);

        let mut waves = HashMap::new();
        for calls in calls.chunk_by(|a, b| a.block() == b.block()) {
            let block = calls[0].block();
            let mut head = heads.get(&block).copied();
            let mut here = None;
            for &call in calls {
                if !self.is_marker(call) {
                    (head, here) = (None, None);
                    continue;
                }
                let is_uniform = uniform.contains(&call.0);
                // A vote needs the very lanes that are active, or NVPTX could wait for ever.
                let wave = match head.filter(|&head| is_uniform || head == block) {
                    Some(head) if here.is_none() => {
                        let look = || self.wave_at(start_of(head));
                        *waves.entry(head).or_insert_with(look)
                    }
                    _ => *here.get_or_insert_with(|| self.wave_at(call.0)),
                };
                self.count(call, wave, is_uniform);
            }
        }
        for marker in markers {
            marker.erase_from_basic_block();
        }
    }

    fn is_marker(&self, call: Call<'ctx>) -> bool {
        self.markers.iter().any(|&marker| call.calls(marker))
    }

    /// Whether lanes may end in the call, or on NVPTX join or leave the others.
    fn may_regroup(&self, call: Call<'ctx>) -> bool {
        match call.callee() {
            Callee::Function(callee) if callee.is_intrinsic() => callee.has_attribute("convergent"),
            Callee::Function(callee) => !Helper::ALL.iter().any(|it| it.name() == callee.name()),
            Callee::Assembly(_) | Callee::Unknown => true,
        }
    }

    fn wave_at(&self, place: InstructionValue<'ctx>) -> Wave<'ctx> {
        let emit = Emit::before(self.module, place);
        let lanes = self.target.active_lanes(&emit);
        let leads = self.target.leads(&emit, lanes);
        let once = emit.to_i64(leads);
        emit.finish();
        Wave { lanes, leads, once }
    }

    fn count(&self, marker: Call<'ctx>, wave: Wave<'ctx>, is_uniform: bool) {
        let emit = Emit::before(self.module, marker.0);
        let add = |counter: u32, step| {
            let bytes = emit.i64(u64::from(counter) * CELL_BYTES);
            let cell = emit.offset(marker.argument(1).into_pointer_value(), bytes);
            helper::instrument(&emit, self.instrument, cell, step);
        };
        let add_if = |counter, condition: IntValue<'ctx>| match constant_u64(condition.into()) {
            Some(0) => {}
            Some(_) => add(counter, wave.once),
            None => add(counter, emit.to_i64(emit.and(wave.leads, condition))),
        };
        add(Branch::WAVES, wave.once);
        add(Branch::LANES, emit.i64(1));
        let way = marker.argument(0).into_int_value();
        if !is_uniform {
            let is_bit = self.module.upper_bound(way) <= 1;
            let key = if is_bit {
                emit.compare(way, EQ, 0)
            } else {
                way
            };
            add_if(
                Branch::DIVERGED,
                self.target.differs(&emit, wave.lanes, key),
            );
        }
        for index in 0..constant_u64(marker.argument(2)).unwrap_or(0) {
            let mut taken = emit.compare(way, EQ, index);
            if !is_uniform {
                taken = emit.is_nonzero(self.target.ballot(&emit, wave.lanes, taken));
            }
            add_if(Branch::FIRST_WAY + index as u32, taken);
        }
        emit.finish();
    }
}
