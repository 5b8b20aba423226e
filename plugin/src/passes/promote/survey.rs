//! Describes a function to the planner, and notes where in the IR the plan's places are.

use std::cell::OnceCell;
use std::collections::HashMap;

use gpupgo_plan::Plan;
use gpupgo_plan::cells::{Counter, Site, Source, Step, ValueId};
use gpupgo_plan::graph::{BlockId, LoopId, Proofs, TripCount};
use gpupgo_plan::registers::Limits;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, InstructionValue, IntValue};

use super::Promoter;
use crate::helper;
use crate::llvm::{
    Call, FunctionExt, LoopRef, Loops, ModuleExt, Opcode, constant_u64, has_opcode, start_of,
};
use crate::passes::graph::graph;

/// Instructions stay where they are when blocks are split, so places are instructions.
pub struct Places<'ctx> {
    pub sites: Vec<Call<'ctx>>,
    /// For each site, whether its step is a condition. A callee's result is not one.
    pub bits: Vec<bool>,
    /// For each block, its first instruction that is neither a phi nor an alloca.
    pub starts: Vec<InstructionValue<'ctx>>,
    /// For each block, its terminator, or the tail call before its return.
    pub ends: Vec<InstructionValue<'ctx>>,
    /// The results of callees that count for this function.
    pub results: Vec<IntValue<'ctx>>,
    pub headers: Vec<BlockId>,
    /// For each loop whose trip count the plan adds, its backedges, computed in the preheader.
    pub backedges: HashMap<LoopId, IntValue<'ctx>>,
    /// For each loop that is now strip-mined, a place between two strips.
    pub between_strips: HashMap<LoopId, InstructionValue<'ctx>>,
}

impl<'ctx> Promoter<'_, 'ctx> {
    /// Returns `None`, and changes nothing, if the function counts nothing of this table's.
    pub(super) fn survey(
        &mut self,
        function: FunctionValue<'ctx>,
        limits: Limits,
    ) -> Option<(Plan, Places<'ctx>)> {
        let calls = function.calls();
        let counted: Vec<_> = (calls.iter())
            .filter_map(|&call| Some((call, self.counter_of(call)?)))
            .collect();
        if counted.is_empty() {
            return None;
        }
        let boundaries = Vec::from_iter(
            calls
                .into_iter()
                .filter(|&call| self.boundaries.contains(call)),
        );
        function.gather_allocas();
        if boundaries.is_empty() {
            merge_returns(function);
        }

        let analysis = Loops::simplify(function);
        let flow = Flow::new(function, &analysis);
        let mut graph = graph(function, &flow.blocks, &analysis);
        for call in boundaries {
            graph.blocks[flow.ids[&call.block()].0].boundary = true;
        }
        let (mut values, mut results, mut bits) = (HashMap::new(), Vec::new(), Vec::new());
        let sites = Vec::from_iter(counted.iter().map(|&(call, counter)| {
            let own = !self.handed.contains_key(&call.0);
            let factor = if own { take_factor(call) } else { 1 };
            let (step, next) = (call.argument(2), ValueId(values.len()));
            let (terms, most) = match self.handed.remove(&call.0) {
                Some(handed) => {
                    results.push(handed.result);
                    (handed.terms, handed.most)
                }
                None => (
                    vec![(counter, factor)],
                    self.module.upper_bound(step.into_int_value()),
                ),
            };
            bits.push(own && most == 1 && constant_u64(step).is_none());
            let variable = || {
                let value = *values.entry(unextended(step)).or_insert(next);
                Step::Variable { value, most }
            };
            Site {
                block: flow.ids[&call.block()],
                terms,
                step: constant_u64(step).map_or_else(variable, Step::Constant),
                rare: helper::is_kept_in_memory(call),
            }
        }));
        let plan = gpupgo_plan::plan(&graph, &sites, &flow, limits);

        let backedges = flow.compute_backedges(&plan);
        let places = Places {
            sites: counted.into_iter().map(|(call, _)| call).collect(),
            starts: flow.blocks.iter().map(|&block| start_of(block)).collect(),
            ends: flow.blocks.iter().map(|&block| end_of(block)).collect(),
            headers: graph.loops.iter().map(|this| this.header).collect(),
            bits,
            results,
            backedges,
            // Last, since this changes the control flow.
            between_strips: flow.strip_mine_loops(&plan),
        };
        Some((plan, places))
    }

    pub(super) fn counter_of(&self, call: Call<'ctx>) -> Option<Counter> {
        if !call.calls(self.instrument) {
            return None;
        }
        let (variable, bytes) = self.module.locate(call.argument(0).into_pointer_value())?;
        let bytes = u64::try_from(bytes).ok()?;
        let index = bytes / CELL_BYTES;
        let is_ours =
            variable == self.counters && bytes % CELL_BYTES == 0 && index < self.counter_count;
        is_ours.then_some(Counter(index as u32))
    }
}

/// Makes a step of `x * 3` one of `x`, and returns the 3 for the table to apply.
fn take_factor(increment: Call) -> u32 {
    let parts = (increment.argument(2).as_instruction_value())
        .filter(|&it| has_opcode(it, Opcode::LLVMMul))
        .and_then(|product| {
            let [step, factor] = [0, 1].map(|index| product.get_operand(index)?.value());
            Some((step?, u32::try_from(constant_u64(factor?)?).ok()?))
        });
    parts.map_or(1, |(step, factor)| {
        increment.0.set_operand(2, step);
        factor
    })
}

/// Each count of a condition has an extension of its own.
fn unextended(step: BasicValueEnum) -> BasicValueEnum {
    let extension = (step.as_instruction_value()).filter(|&it| has_opcode(it, Opcode::LLVMZExt));
    (extension.and_then(|it| it.get_operand(0)?.value())).unwrap_or(step)
}

/// A flush after a tail call would make it an ordinary one, which takes stack.
fn end_of(block: BasicBlock) -> InstructionValue {
    let last = block.get_terminator().expect("a block has a terminator");
    let before = last.get_previous_instruction().and_then(Call::new);
    before
        .filter(|call| call.is_tail())
        .map_or(last, |call| call.0)
}

/// With one return, the lanes of a wave meet again before they flush.
fn merge_returns(function: FunctionValue) {
    let returning = function.returning_blocks();
    if returning.len() < 2 {
        return;
    }
    let context = function.get_type().get_context();
    let builder = context.create_builder();
    let exit = context.append_basic_block(function, "gpupgo.return");
    builder.position_at_end(exit);
    let result = (function.get_type().get_return_type()).map(|ty| {
        builder
            .build_phi(ty, "")
            .expect("the builder is positioned")
    });
    let value = result.map(|phi| phi.as_basic_value());
    (builder.build_return(value.as_ref().map(|value| value as _)))
        .expect("the builder is positioned");
    for block in returning {
        let old = block.get_terminator().expect("the block returns");
        let returned = old.get_operand(0).and_then(|operand| operand.value());
        if let (Some(result), Some(returned)) = (result, returned) {
            result.add_incoming(&[(&returned, block)]);
        }
        builder.position_before(&old);
        (builder.build_unconditional_branch(exit)).expect("the builder is positioned");
        old.erase_from_basic_block();
    }
}

/// The function's blocks and loops, by the planner's numbers.
struct Flow<'l, 'ctx> {
    analysis: &'l Loops<'ctx>,
    blocks: Vec<BasicBlock<'ctx>>,
    ids: HashMap<BasicBlock<'ctx>, BlockId>,
    loops: Vec<LoopRef<'l, 'ctx>>,
    max_trip_count: Vec<OnceCell<Option<u64>>>,
}

impl<'l, 'ctx> Flow<'l, 'ctx> {
    fn new(function: FunctionValue<'ctx>, analysis: &'l Loops<'ctx>) -> Self {
        let blocks = function.get_basic_blocks();
        let loops = analysis.preorder();
        Self {
            ids: blocks.iter().copied().zip((0..).map(BlockId)).collect(),
            max_trip_count: vec![OnceCell::new(); loops.len()],
            analysis,
            blocks,
            loops,
        }
    }

    fn compute_backedges(&self, plan: &Plan) -> HashMap<LoopId, IntValue<'ctx>> {
        let mut backedges = HashMap::new();
        for addition in plan.cells().flat_map(|cell| &cell.additions) {
            if let Source::TripCount(id, exiting) | Source::Backedges(id, exiting) = addition.source
            {
                let compute = || self.loops[id.0].backedges(self.blocks[exiting.0]);
                backedges.entry(id).or_insert_with(compute);
            }
        }
        backedges
    }

    fn strip_mine_loops(&self, plan: &Plan) -> HashMap<LoopId, InstructionValue<'ctx>> {
        let periodic_flushes =
            (plan.promoted.iter()).flat_map(|(_, allocation)| &allocation.periodic_flushes);
        (periodic_flushes.filter(|(_, periodic)| periodic.strip_mined))
            .map(|(&id, periodic)| (id, self.loops[id.0].strip_mine(periodic.period)))
            .collect()
    }
}

impl Proofs for Flow<'_, '_> {
    fn trip_count(&self, id: LoopId, exiting: BlockId) -> TripCount {
        match self.loops[id.0].counted(self.blocks[exiting.0]) {
            Some(Some(backedges)) => TripCount::Constant(backedges.wrapping_add(1)),
            Some(None) => TripCount::Computed,
            None => TripCount::Unknown,
        }
    }

    fn max_trip_count(&self, id: LoopId) -> Option<u64> {
        *self.max_trip_count[id.0].get_or_init(|| self.loops[id.0].max_trip_count())
    }

    fn can_be_strip_mined(&self, id: LoopId) -> bool {
        self.loops[id.0].can_be_strip_mined()
    }

    fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId {
        self.ids[&self
            .analysis
            .common_dominator(self.blocks[a.0], self.blocks[b.0])]
    }
}
