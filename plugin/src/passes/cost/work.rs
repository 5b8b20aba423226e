//! The instructions of each block, by source line, as the build with no counters has them.

use std::collections::{BTreeMap, HashMap, HashSet};

use gpupgo_format::blocks::{self, Work};
use gpupgo_plan::cost::{self, Branch, Operation};
use gpupgo_plan::graph::BlockId;
use inkwell::values::{InstructionValue, PointerValue};

use super::counting::Instructions;
use super::{Describer, Shape};
use crate::llvm::{Call, Callee, Frame, FunctionExt, InstructionExt, ModuleExt, comparison};

/// What a call of a function with no counters adds to its caller.
pub struct Uncounted {
    instructions: f32,
    calls: Vec<blocks::Callee>,
}

impl Uncounted {
    pub fn of(mut function: blocks::Function) -> Self {
        const CALLS: u64 = 1 << 12;
        function.blocks[0].counter = Some(0);
        let counts = function.block_counts(&[CALLS]).expect("it has one counter");
        let blocks = function.blocks.iter().zip(counts.lanes);
        let work = blocks.map(|(block, lanes)| block.instructions() as f32 * lanes as f32);
        let instructions = work.sum::<f32>() / CALLS as f32;
        let mut calls = Vec::from_iter(function.blocks.into_iter().flat_map(|it| it.calls));
        calls.sort_unstable();
        calls.dedup();
        Self {
            instructions,
            calls,
        }
    }
}

impl<'ctx> Describer<'_, 'ctx> {
    pub(super) fn work_of(
        &mut self,
        shape: &Shape<'ctx>,
        index: usize,
        ours: &Instructions<'ctx>,
    ) -> (Vec<Work>, Vec<blocks::Callee>) {
        let processor = self.target.processor();
        let (mut by_place, mut calls) = (BTreeMap::<_, f32>::new(), Vec::new());
        let mut neighbours = Neighbours::default();
        let is_left_early =
            (shape.graph.blocks[index].inside).is_some_and(|id| shape.left_early.contains(&id));
        let mut recent = Recent::default();
        if let Some(function) = shape.blocks[0].get_parent().filter(|_| index == 0) {
            let place = self.places.of_line(Frame::of_function(function));
            by_place.insert(
                place,
                cost::prologue(self.target.is_kernel(function), function.count_params()),
            );
        }
        for instruction in shape.blocks[index].get_instructions() {
            if ours.contains(&instruction) {
                continue;
            }
            let mut operation = instruction.operation();
            operation.is_dependent = recent.feed(instruction);
            operation.earlier_loads = neighbours.len() as u32;
            if shape.reduced_atomics.contains(&instruction) {
                // A constant operand is only multiplied by the number of lanes.
                let is_quick = operation.variables == 0 || seems_for_one_lane(shape, index);
                operation.reduced_lanes = if is_quick { 1 } else { processor.wave_size };
            }
            if instruction == shape.ends[index] {
                operation.branch = branch_of(shape, index);
            } else if is_left_early {
                operation.branch = Branch::EarlyExit;
            }
            operation.is_absorbed = match operation.name {
                "br" => shape.graph.blocks[index].successors.len() == 1,
                "phi" => shape.loops.contains_key(&index) && !is_left_early,
                "load" | "store" => self.joins_neighbour(instruction, operation, &mut neighbours),
                _ => is_absorbed(instruction, operation, ours),
            };
            let mut instructions = cost::instructions(operation, &processor);
            recent.add(instruction, operation, instructions > 0.0);
            match Call::new(instruction).map(Call::callee) {
                Some(Callee::Function(callee)) if self.counted.contains(&callee) => {
                    calls.push(blocks::Callee::Named(callee.name()));
                }
                Some(Callee::Function(callee)) => match self.uncounted.get(&callee) {
                    Some(uncounted) => {
                        instructions += uncounted.instructions;
                        calls.extend_from_slice(&uncounted.calls);
                    }
                    // Another module may have it.
                    None if !callee.is_intrinsic() => {
                        calls.push(blocks::Callee::Named(callee.name()))
                    }
                    None => {}
                },
                Some(Callee::Unknown) => calls.push(blocks::Callee::Indirect),
                Some(Callee::Assembly(_)) | None => {}
            }
            if instructions > 0.0 {
                let place = self.places.of_line(Frame::of(instruction));
                *by_place.entry(place).or_default() += instructions;
            }
        }
        // Rounding the running sum keeps the block's total.
        let mut sum = 0.0f32;
        let work = by_place.into_iter().map(|(place, instructions)| {
            let before = sum.round();
            sum += instructions;
            Work {
                place,
                instructions: (sum.round() - before) as u32,
            }
        });
        (work.filter(|it| it.instructions > 0).collect(), calls)
    }

    /// Whether the back end is likely to make one wide access of this and an earlier one.
    fn joins_neighbour(
        &self,
        access: InstructionValue<'ctx>,
        operation: Operation,
        neighbours: &mut Neighbours<'ctx>,
    ) -> bool {
        const WIDEST: i64 = 16;
        let is_store = operation.name == "store";
        let pointer = access
            .get_operand(is_store.into())
            .and_then(|it| it.value());
        let Some(pointer) = pointer.map(|it| it.into_pointer_value()) else {
            return false;
        };
        let (base, offset) = self.module.strip_offset(pointer);
        !neighbours.insert((base, offset.div_euclid(WIDEST), is_store))
    }
}

type Neighbours<'ctx> = HashSet<(PointerValue<'ctx>, i64, bool)>;

/// For each instruction so far that computes, how many had gone before its result was ready.
#[derive(Default)]
struct Recent<'ctx> {
    ready: HashMap<InstructionValue<'ctx>, usize>,
    count: usize,
}

impl<'ctx> Recent<'ctx> {
    const WINDOW: usize = 2;

    fn latest_source(&self, instruction: InstructionValue<'ctx>) -> Option<usize> {
        instruction
            .sources()
            .iter()
            .filter_map(|it| self.ready.get(it))
            .copied()
            .max()
    }

    fn feed(&self, instruction: InstructionValue<'ctx>) -> bool {
        self.latest_source(instruction)
            .is_some_and(|it| it + Self::WINDOW > self.count)
    }

    /// One that is free passes on what it waits for.
    fn add(&mut self, instruction: InstructionValue<'ctx>, operation: Operation, has_cost: bool) {
        if !matches!(operation.name, "load" | "phi") {
            self.count += usize::from(has_cost);
            let ready = if has_cost {
                Some(self.count)
            } else {
                self.latest_source(instruction)
            };
            self.ready.extend(ready.map(|it| (instruction, it)));
        }
    }
}

/// Whether only lanes that pass a test like `threadIdx.x == 0` reach the block.
fn seems_for_one_lane(shape: &Shape, index: usize) -> bool {
    let leads_here = |&from: &usize| {
        shape.graph.blocks[from]
            .successors
            .contains(&BlockId(index))
    };
    let [from] = Vec::from_iter((0..shape.blocks.len()).filter(leads_here))[..] else {
        return false;
    };
    let condition = shape.ends[from]
        .get_operand(0)
        .and_then(|it| it.value()?.try_into().ok());
    shape.diverges[from] && matches!(condition.and_then(comparison), Some(("eq" | "ne", _)))
}

fn branch_of(shape: &Shape, index: usize) -> Branch {
    let graph = &shape.graph;
    let block = &graph.blocks[index];
    let exited = block
        .inside
        .filter(|&id| block.successors.iter().any(|&to| !graph.holds(id, to)));
    match exited.filter(|id| shape.left_early.contains(id)) {
        Some(id) if block.successors.contains(&graph.loops[id.0].header) => Branch::AfterEarlyExit,
        Some(_) => Branch::EarlyExit,
        None if shape.diverges[index] => Branch::Divergent,
        None => Branch::Uniform,
    }
}

fn is_absorbed<'ctx>(
    instruction: InstructionValue<'ctx>,
    operation: Operation,
    ours: &Instructions<'ctx>,
) -> bool {
    let only_in = |names: &[&str]| {
        let mut users = instruction
            .users()
            .into_iter()
            .filter(|it| !ours.contains(it));
        users.all(|user| {
            names.contains(&user.operation().name) && user.get_parent() == instruction.get_parent()
        })
    };
    match operation.name {
        "fmul" => instruction.may_contract() && only_in(&["fadd", "fsub"]),
        "mul" => operation.bits <= 32 && operation.constant.is_some() && only_in(&["add"]),
        "shl" => only_in(&["add", "or"]),
        "getelementptr" => operation.variables == 0 && only_in(&["load", "store", "atomicrmw"]),
        "zext" => only_in(&["getelementptr"]),
        _ => false,
    }
}
