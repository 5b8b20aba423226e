//! Groups the accesses whose lanes differ in the same way, and finds where to look at each group once.

use std::collections::{HashMap, HashSet};

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionValue};

use crate::helper;
use crate::llvm::{
    Access, Call, Callee, FunctionExt, InstructionExt, Loops, have_uniform_operand, start_of,
};
use crate::passes::boundaries::Boundaries;
use crate::passes::groups::Flow;

/// What is remembered of a pattern takes up to three registers throughout its loop.
const MOST_STEADY: usize = 4;

/// Accesses with one lane offset, one space and the same active lanes.
pub struct Pattern<'ctx> {
    /// It is measured before this.
    pub at: InstructionValue<'ctx>,
    /// Where the stretch of code starts that the same lanes are sure to run.
    pub stretch: InstructionValue<'ctx>,
    /// A place before a loop in which only the active lanes change, if they may.
    pub same_since: Option<InstructionValue<'ctx>>,
    pub uses: Vec<Use<'ctx>>,
}

pub struct Use<'ctx> {
    pub access: Access<'ctx>,
    /// It is counted before this, which comes after the pattern is known.
    pub at: InstructionValue<'ctx>,
}

pub fn find<'ctx>(
    function: FunctionValue<'ctx>,
    loops: &Loops<'ctx>,
    boundaries: &Boundaries<'_, 'ctx>,
    accesses: Vec<Access<'ctx>>,
) -> Vec<Pattern<'ctx>> {
    let is_ours =
        |call: Call| matches!(call.callee(), Callee::Function(it) if helper::is_ours(&it.name()));
    let stops = function
        .calls()
        .into_iter()
        .filter(|&it| !is_ours(it) && boundaries.contains(it));
    let stops = HashSet::from_iter(stops.map(|it| it.0));
    let heads = heads(function, loops, &stops);
    let dominates = |a, b| loops.common_dominator(a, b) == a;

    let mut layouts = HashMap::new();
    let mut patterns = Vec::<Pattern>::new();
    let mut known = HashMap::<_, Vec<usize>>::new();
    for access in accesses {
        let block = block_of(access.at);
        let layout = layouts
            .entry(block)
            .or_insert_with(|| Layout::of(block, &stops));
        let source = access.lane_offset.as_instruction();
        let stretch = layout.stretch_of(access.at);
        // A flat pointer's space is known only with the pointer itself.
        let first = match access.space {
            Some(_) => layout.later(stretch, source.and_then(|it| it.get_next_instruction())),
            None => access.at,
        };
        let mut own = (layout.cut_from(first), stretch);
        let head = heads
            .get(&block)
            .filter(|_| access.space.is_some() && stretch == start_of(block));
        for preheader in preheaders(loops, block) {
            let is_known = is_known_in(loops, access, preheader);
            let has_stop = stops.iter().any(|&it| block_of(it) == preheader);
            if !is_known || has_stop || head.is_none() || heads.get(&preheader) != head {
                break;
            }
            let end = preheader
                .get_terminator()
                .expect("a block has a terminator");
            own = (end, start_of(preheader));
        }

        let lanes = head.map_or(stretch, |&it| start_of(it));
        // Pointers into one object are in one space, but any address is an offset from null.
        let flat = access
            .space
            .is_none()
            .then(|| match access.object.is_const() {
                true => access.pointer,
                false => access.object,
            });
        let alike = known
            .entry((access.lane_offset, access.space, lanes, flat))
            .or_default();
        let comes_first = |&&it: &&usize| dominates(block_of(patterns[it].at), block);
        let index = alike.iter().find(comes_first).copied().unwrap_or_else(|| {
            let (at, stretch) = own;
            alike.push(patterns.len());
            patterns.push(Pattern {
                at,
                stretch,
                same_since: None,
                uses: Vec::new(),
            });
            patterns.len() - 1
        });
        let at = layout.later(access.at, Some(patterns[index].at));
        patterns[index].uses.push(Use { access, at });
    }
    find_steady(loops, &mut patterns);
    patterns
}

fn block_of(instruction: InstructionValue) -> BasicBlock {
    instruction.get_parent().expect("it is in a block")
}

/// The preheaders of the loops around the block, innermost first.
fn preheaders<'l, 'ctx>(
    loops: &'l Loops<'ctx>,
    block: BasicBlock<'ctx>,
) -> impl Iterator<Item = BasicBlock<'ctx>> + 'l {
    std::iter::successors(loops.innermost(block), |it| it.parent()).map_while(|it| it.preheader())
}

fn is_known_in<'ctx>(loops: &Loops<'ctx>, access: Access<'ctx>, block: BasicBlock<'ctx>) -> bool {
    let source = access.lane_offset.as_instruction().map(block_of);
    source.is_none_or(|it| loops.common_dominator(it, block) == it)
}

/// Finds the patterns that stay in a loop only because lanes may leave it or skip them.
fn find_steady<'ctx>(loops: &Loops<'ctx>, patterns: &mut [Pattern<'ctx>]) {
    let steady_in = |pattern: &Pattern<'ctx>| {
        let access = pattern.uses[0].access;
        let takes_talk = access.space.is_some() && !access.lane_offset.is_const();
        let around = preheaders(loops, block_of(pattern.at));
        around.take_while(move |&it| takes_talk && is_known_in(loops, access, it))
    };
    let mut counts = HashMap::<_, usize>::new();
    for preheader in patterns.iter().flat_map(steady_in) {
        *counts.entry(preheader).or_default() += 1;
    }
    for pattern in patterns {
        let outermost = steady_in(pattern)
            .take_while(|it| counts[it] <= MOST_STEADY)
            .last();
        pattern.same_since = outermost.and_then(BasicBlock::get_terminator);
    }
}

/// For each block, the one where its lanes were last regrouped.
fn heads<'ctx>(
    function: FunctionValue<'ctx>,
    loops: &Loops<'ctx>,
    stops: &HashSet<InstructionValue<'ctx>>,
) -> HashMap<BasicBlock<'ctx>, BasicBlock<'ctx>> {
    let ends = Vec::from_iter(
        function
            .get_basic_block_iter()
            .filter_map(BasicBlock::get_terminator),
    );
    let answers = ends.iter().zip(have_uniform_operand(function, &ends));
    let divergent = answers.filter(|(end, is_uniform)| !is_uniform && !end.sources().is_empty());
    let flow = Flow {
        function,
        loops,
        divergent: divergent.filter_map(|(end, _)| end.get_parent()).collect(),
        calling: stops.iter().filter_map(|it| it.get_parent()).collect(),
    };
    flow.heads()
}

/// The order of one block's instructions, and where code with branches may go between them.
struct Layout<'ctx> {
    instructions: Vec<InstructionValue<'ctx>>,
    positions: HashMap<InstructionValue<'ctx>, usize>,
    /// The positions that a cut may come before.
    cuts: Vec<usize>,
    /// The block's start, and each position after a call in which lanes may end.
    stretches: Vec<usize>,
}

impl<'ctx> Layout<'ctx> {
    /// The back end fuses floating-point operations only within a block, so a cut between two of
    /// them would change a result's last bits.
    fn of(block: BasicBlock<'ctx>, stops: &HashSet<InstructionValue<'ctx>>) -> Self {
        let instructions = Vec::from_iter(block.get_instructions());
        let positions = HashMap::<_, _>::from_iter(instructions.iter().copied().zip(0..));
        let computes = |it: &InstructionValue| {
            let operation = it.operation();
            operation.is_float
                && !matches!(operation.name, "load" | "store" | "phi" | "call" | "ret")
        };
        let (mut cuts, mut stretches) = (Vec::new(), vec![positions[&start_of(block)]]);
        let mut last_use = 0;
        for (position, instruction) in instructions.iter().enumerate() {
            let is_stop = stops.contains(instruction);
            if position > last_use || position == 0 || is_stop {
                cuts.push(position);
            }
            stretches.extend(is_stop.then_some(position + 1));
            if computes(instruction) {
                let users = instruction.users().into_iter().filter(computes);
                last_use = users
                    .filter_map(|it| positions.get(&it).copied())
                    .fold(last_use, usize::max);
            }
        }
        Self {
            instructions,
            positions,
            cuts,
            stretches,
        }
    }

    fn stretch_of(&self, instruction: InstructionValue<'ctx>) -> InstructionValue<'ctx> {
        let count = self
            .stretches
            .partition_point(|&it| it <= self.positions[&instruction]);
        self.instructions[self.stretches[count - 1]]
    }

    fn cut_from(&self, first: InstructionValue<'ctx>) -> InstructionValue<'ctx> {
        let earlier = self.cuts.partition_point(|&it| it < self.positions[&first]);
        self.instructions[self.cuts[earlier]]
    }

    /// `other` counts only if it is in this block.
    fn later(
        &self,
        own: InstructionValue<'ctx>,
        other: Option<InstructionValue<'ctx>>,
    ) -> InstructionValue<'ctx> {
        other
            .filter(|it| self.positions.get(it) > self.positions.get(&own))
            .unwrap_or(own)
    }
}
