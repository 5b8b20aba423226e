//! Numbers the arms of a branch, and computes which one a lane takes.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use gpupgo_format::waves::{BranchKind, Placement};
use inkwell::IntPredicate::ULT;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValueEnum, InstructionValue, IntValue, PhiValue};

use crate::llvm::{Call, Callee, Emit, Fork, FunctionExt, constant_u64, successors};

pub struct Arms<'ctx> {
    condition: IntValue<'ctx>,
    cases: Option<Vec<IntValue<'ctx>>>,
    /// The arm of each successor. They count up from 0, in the order of first appearance.
    pub of_successor: Vec<u32>,
}

/// Consecutive cases, whose arms are the same or consecutive too.
struct Run<'ctx> {
    first: IntValue<'ctx>,
    length: u32,
    arm: u32,
    rises: bool,
}

impl<'ctx> Arms<'ctx> {
    pub fn of_bit(condition: IntValue<'ctx>) -> Self {
        Self {
            condition,
            cases: None,
            of_successor: vec![0, 1],
        }
    }

    pub fn of(fork: Fork<'ctx>, placement: Placement) -> Self {
        let cases = fork.cases();
        let block = (fork.terminator.get_parent()).expect("a branch is in a block");
        let targets = successors(block).into_iter();
        let of_successor = match placement {
            _ if cases.is_none() => vec![0, 1],
            Placement::Source => {
                let (labels, mut known) = (targets.clone().collect(), HashMap::new());
                numbered(targets.map(|target| statement_of(target, &labels, &mut known)))
            }
            Placement::Ir => numbered(targets.map(|target| arrival(block, target))),
        };
        Self {
            condition: fork.condition,
            cases,
            of_successor,
        }
    }

    pub fn condition(&self) -> IntValue<'ctx> {
        self.condition
    }

    pub fn kind(&self) -> BranchKind {
        match self.cases {
            Some(_) => BranchKind::Switch,
            None => BranchKind::Condition,
        }
    }

    pub fn count(&self) -> u32 {
        self.of_successor.iter().max().map_or(0, |last| last + 1)
    }

    /// This lane's arm, as an `i32`.
    pub fn taken(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        let Some(cases) = &self.cases else {
            return emit.select(self.condition, emit.i32(0), 1);
        };
        let mut taken = emit.i32(0);
        for run in runs(cases, &self.of_successor[1..]) {
            let offset = emit.sub(self.condition, run.first);
            let last = offset.get_type().const_int((run.length - 1).into(), false);
            let arm = if run.rises {
                emit.add(emit.to_i32(offset), u64::from(run.arm))
            } else {
                emit.i32(run.arm)
            };
            taken = emit.select(emit.compare(last, ULT, offset), taken, arm);
        }
        taken
    }
}

fn numbered(keys: impl Iterator<Item: Eq + Hash>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |key| {
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert(next)
    };
    keys.map(number).collect()
}

fn runs<'ctx>(cases: &[IntValue<'ctx>], arms: &[u32]) -> Vec<Run<'ctx>> {
    let keyed = (cases.iter().zip(arms)).map(|(&it, &arm)| (constant_u64(it.into()), it, arm));
    let mut cases = Vec::from_iter(keyed.filter(|&(.., arm)| arm != 0));
    cases.sort_by_key(|&(number, ..)| number);
    let mut runs = Vec::<Run>::new();
    let mut previous = None;
    for (number, first, arm) in cases {
        let follows = previous.zip(number).is_some_and(|(a, b)| b - a == 1);
        previous = number;
        match runs.last_mut().filter(|_| follows) {
            Some(run) if !run.rises && arm == run.arm => run.length += 1,
            Some(run) if (run.rises || run.length == 1) && arm == run.arm + run.length => {
                run.rises = true;
                run.length += 1;
            }
            _ => runs.push(Run {
                first,
                length: 1,
                arm,
                rises: false,
            }),
        }
    }
    runs
}

/// In `case 1: case 2: f();` both labels are one arm, but clang gives each a block to count it in.
/// Follows them to where the code starts.
fn statement_of<'ctx>(
    mut block: BasicBlock<'ctx>,
    labels: &HashSet<BasicBlock<'ctx>>,
    known: &mut HashMap<BasicBlock<'ctx>, BasicBlock<'ctx>>,
) -> BasicBlock<'ctx> {
    let falls_through = |block: BasicBlock<'ctx>| {
        let (target, next) = (only_leads_to(block)?, block.get_next_basic_block()?);
        let skips_label = labels.contains(&next) && only_leads_to(next) == Some(target);
        let after = if skips_label { next } else { block };
        (after.get_next_basic_block() == Some(target)).then_some(target)
    };
    let mut passed = Vec::new();
    while let Some(next) = known.get(&block).copied().or_else(|| falls_through(block)) {
        passed.push(std::mem::replace(&mut block, next));
    }
    known.extend(passed.into_iter().map(|start| (start, block)));
    block
}

/// Where an edge leads, and the values that it brings. LLVM splits edges to count them, which does
/// not make arms of them.
fn arrival<'ctx>(
    from: BasicBlock<'ctx>,
    to: BasicBlock<'ctx>,
) -> (BasicBlock<'ctx>, Vec<BasicValueEnum<'ctx>>) {
    let (from, to) = only_leads_to(to).map_or((from, to), |beyond| (to, beyond));
    let phis = to
        .get_instructions()
        .map_while(|it| PhiValue::try_from(it).ok());
    let brought = |phi: PhiValue<'ctx>| Some(phi.get_incomings().find(|it| it.1 == from)?.0);
    (to, phis.filter_map(brought).collect())
}

/// The successor of a block that does nothing but count.
fn only_leads_to(block: BasicBlock) -> Option<BasicBlock> {
    let first = block.get_instructions().find(|&it| !is_increment(it));
    match successors(block)[..] {
        [only] if first == block.get_terminator() => Some(only),
        _ => None,
    }
}

pub fn is_increment(instruction: InstructionValue) -> bool {
    matches!(Call::new(instruction).map(Call::callee),
        Some(Callee::Function(callee)) if callee.name().starts_with("llvm.instrprof.increment"))
}
