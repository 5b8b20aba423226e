//! Turns the markers into increments, once inlining and full unrolling have shaped the code.

use std::collections::{HashMap, HashSet};

use gpupgo_format::waves::Branch;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::IntPredicate::EQ;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue, IntValue};

use super::Marker;
use crate::error::Error;
use crate::helper::{self, Helper};
use crate::llvm::{
    Call, Callee, Emit, FunctionExt, Loops, ModuleExt, Opcode, constant_u64, has_opcode,
    have_uniform_operand, start_of,
};
use crate::passes::groups::Flow;
use crate::target::Target;

pub fn expand(module: &Module, target: &dyn Target) -> Result<bool, Error> {
    let markers = Vec::from_iter(Marker::ALL.iter().filter_map(|marker| marker.find(module)));
    let mut increments = Helper::Instrument
        .pending(module)
        .into_iter()
        .flat_map(FunctionExt::call_sites);
    let counts_full_waves = increments.any(|call| has_uniform_cell(module, call));
    if markers.is_empty() && !counts_full_waves {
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
        counts_full_waves,
    };
    for function in module.get_functions() {
        expander.expand(function);
    }
    (expander.markers.into_iter()).for_each(FunctionExt::erase_if_unused);
    Ok(true)
}

/// Whether a call of the helper names one of our cells for its full waves.
fn has_uniform_cell<'ctx>(module: &Module<'ctx>, call: Call<'ctx>) -> bool {
    let variable = |index| Some(module.locate(call.argument(index).into_pointer_value())?.0);
    variable(1).is_some_and(|it| Some(it) == variable(0))
}

struct Expander<'m, 'ctx> {
    module: &'m Module<'ctx>,
    target: &'m dyn Target,
    instrument: FunctionValue<'ctx>,
    markers: Vec<FunctionValue<'ctx>>,
    counts_full_waves: bool,
}

/// The lane that counts for its wave.
#[derive(Clone, Copy)]
struct Leader<'ctx> {
    among: IntValue<'ctx>,
    is_me: IntValue<'ctx>,
    /// The same as a number. Increments that share it can share a cell.
    step: IntValue<'ctx>,
    /// 1 if the wave has all its lanes, and otherwise 0.
    full: Option<IntValue<'ctx>>,
}

/// The same lanes need not vote twice on one condition, or on its opposite.
struct Votes<'l, 'ctx> {
    loops: &'l Loops<'ctx>,
    /// By the lanes and the condition: where the last vote was, and whether the lanes differed.
    held: HashMap<[IntValue<'ctx>; 2], (BasicBlock<'ctx>, IntValue<'ctx>)>,
}

impl<'ctx> Votes<'_, 'ctx> {
    fn on(
        &mut self,
        marker: Call<'ctx>,
        leader: Leader<'ctx>,
        vote: impl FnOnce() -> IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let (key, here) = (
            [leader.among, source_of(marker.argument(0).into_int_value())],
            marker.block(),
        );
        let comes_first = |&&(there, _): &&_| self.loops.common_dominator(there, here) == there;
        if let Some(&(_, differs)) = self.held.get(&key).filter(comes_first) {
            return differs;
        }
        let differs = vote();
        self.held.insert(key, (here, differs));
        differs
    }
}

/// What lanes differ in just if they differ in the value.
pub(super) fn source_of(value: IntValue) -> IntValue {
    let operand = |index| value.as_instruction()?.get_operand(index)?.value();
    let is = |opcode| {
        value
            .as_instruction()
            .is_some_and(|it| has_opcode(it, opcode))
    };
    let keeps_apart =
        is(Opcode::LLVMZExt) || is(Opcode::LLVMXor) && operand(1).and_then(constant_u64).is_some();
    let source = operand(0).filter(|_| keeps_apart);
    source.map_or(value, |source| source_of(source.into_int_value()))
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

        let divergent = ends.iter().filter(|end| !uniform.contains(end));
        let calling = calls.iter().filter(|&&call| !self.is_marker(call));
        let flow = Flow {
            function,
            loops: &loops,
            divergent: divergent.filter_map(|end| end.get_parent()).collect(),
            calling: calling.map(|call| call.block()).collect(),
        };
        let heads = flow.heads();

        let mut leaders = HashMap::new();
        let mut votes = Votes {
            loops: &loops,
            held: HashMap::new(),
        };
        for calls in calls.chunk_by(|a, b| a.block() == b.block()) {
            let block = calls[0].block();
            let mut head = heads.get(&block).copied();
            let mut leader = None;
            for &call in calls {
                if !self.is_marker(call) {
                    (head, leader) = (None, None);
                    continue;
                }
                let elects_here = leader.is_none() && head.is_none();
                let leader = *leader.get_or_insert_with(|| match head {
                    Some(head) => {
                        *(leaders.entry(head)).or_insert_with(|| self.elect(start_of(head)))
                    }
                    None => self.elect(call.0),
                });
                if call.calls(self.instrument) {
                    self.count_if_full(call, leader);
                    continue;
                }
                // A vote is among the very lanes that are active. On NVPTX they can change at any
                // increment, which may become a branch.
                let voters = || match elects_here {
                    true => leader.among,
                    false => self.active_lanes(call.0),
                };
                let voters = (!uniform.contains(&call.0)).then_some(voters);
                self.count(call, leader, voters, &mut votes);
            }
        }
        for marker in calls.into_iter().filter(|&it| self.is_marker(it)) {
            marker.0.erase_from_basic_block();
        }
    }

    fn is_marker(&self, call: Call<'ctx>) -> bool {
        self.markers.iter().any(|&marker| call.calls(marker))
            || call.calls(self.instrument) && has_uniform_cell(self.module, call)
    }

    /// Whether lanes may end in the call, or on NVPTX join or leave the others.
    fn may_regroup(&self, call: Call<'ctx>) -> bool {
        match call.callee() {
            Callee::Function(callee) if callee.is_intrinsic() => callee.has_attribute("convergent"),
            Callee::Function(callee) => !Helper::ALL.iter().any(|it| it.name() == callee.name()),
            Callee::Assembly(_) | Callee::Unknown => true,
        }
    }

    fn active_lanes(&self, place: InstructionValue<'ctx>) -> IntValue<'ctx> {
        self.target.active_lanes(&Emit::before(self.module, place))
    }

    fn elect(&self, place: InstructionValue<'ctx>) -> Leader<'ctx> {
        let among = self.active_lanes(place);
        let emit = Emit::before(self.module, place);
        let is_me = self.target.leads(&emit, among);
        let step = emit.to_i64(is_me);
        let full = self.counts_full_waves.then(|| {
            let all = u64::from(self.target.wave_size());
            emit.to_i64(emit.compare(emit.count_ones(among), EQ, all))
        });
        Leader {
            among,
            is_me,
            step,
            full,
        }
    }

    /// Puts two ordinary increments before one that has a uniform cell.
    fn count_if_full(&self, call: Call<'ctx>, leader: Leader<'ctx>) {
        let emit = Emit::before(self.module, call.0);
        let step = call.argument(2).into_int_value();
        let full = leader.full.expect("the module counts full waves");
        let if_full = match constant_u64(step.into()) {
            Some(1) => full,
            _ => emit.mul(full, step),
        };
        for (index, step) in [(0, step), (1, if_full)] {
            let cell = call.argument(index).into_pointer_value();
            helper::instrument(&emit, self.instrument, cell, step);
        }
        emit.finish();
    }

    /// There are no `voters` where all lanes are known to take one arm.
    fn count(
        &self,
        marker: Call<'ctx>,
        leader: Leader<'ctx>,
        voters: Option<impl FnOnce() -> IntValue<'ctx>>,
        votes: &mut Votes<'_, 'ctx>,
    ) {
        let emit = Emit::before(self.module, marker.0);
        let add = |counter: u32, step| {
            let bytes = emit.i64(u64::from(counter) * CELL_BYTES);
            let cell = emit.offset(marker.argument(1).into_pointer_value(), bytes);
            helper::instrument(&emit, self.instrument, cell, step);
        };
        let add_if = |counter, condition: IntValue<'ctx>| match constant_u64(condition.into()) {
            Some(0) => {}
            Some(_) => add(counter, leader.step),
            None => add(counter, emit.to_i64(emit.and(leader.is_me, condition))),
        };
        let arm = marker.argument(0).into_int_value();
        if Marker::Arm
            .find(self.module)
            .is_some_and(|it| marker.calls(it))
        {
            let vote = |lanes| emit.is_nonzero(self.target.ballot(&emit, lanes, arm));
            let voters = voters.map(|lanes| lanes());
            add_if(0, voters.map_or(arm, vote));
            return emit.finish();
        }
        let vote = |lanes| {
            let is_bit = self.module.upper_bound(arm) <= 1;
            let key = if is_bit {
                emit.compare(arm, EQ, 0)
            } else {
                arm
            };
            self.target.differs(&emit, lanes, key)
        };
        let vote = voters.map(|lanes| votes.on(marker, leader, || vote(lanes())));
        let differs = vote.unwrap_or(emit.i1(false));
        add(Branch::WAVES, leader.step);
        add(Branch::LANES, emit.i64(1));
        add_if(Branch::DIVERGED, differs);
        // There are at most two, so lanes that differ take both.
        for index in 0..constant_u64(marker.argument(2)).unwrap_or(0) {
            let mine = emit.compare(arm, EQ, index);
            let taken = vote.map_or(mine, |_| emit.or(mine, differs));
            add_if(Branch::FIRST_ARM + index as u32, taken);
        }
        emit.finish();
    }
}
