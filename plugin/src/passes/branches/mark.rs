//! Finds the branches to count, describes them for the table, and puts a marker before each.

use std::collections::HashMap;

use gpupgo_format::waves::{self, Branch, BranchKind, Placement};
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::IntPredicate::EQ;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, GlobalValue, InstructionValue, IntValue, PhiValue};

use super::Marker;
use super::arms::{self, Arms};
use crate::error::Error;
use crate::llvm::CallGraph;
use crate::llvm::{
    Emit, Fork, FunctionExt, GlobalExt, Location, Opcode, forbid_peeling, has_opcode, start_of,
    successors,
};
use crate::passes::coverage::Mappings;

/// A switch with more arms has each counted where it starts, so that its cost does not grow with them.
const MOST_ARMS_VOTED: u32 = 2;

struct Site<'ctx> {
    /// The branch, or the select.
    at: InstructionValue<'ctx>,
    arms: Arms<'ctx>,
    /// For a test at the head of a loop, the ends of the preheader and the latch.
    edges: Option<[InstructionValue<'ctx>; 2]>,
}

/// A module's branches.
pub struct Branches<'ctx> {
    placement: Placement,
    wave_size: u32,
    functions: Vec<waves::Function>,
    /// One for each branch of `functions`, in order.
    sites: Vec<Site<'ctx>>,
    holders: Vec<FunctionValue<'ctx>>,
}

impl<'ctx> Branches<'ctx> {
    pub fn new(placement: Placement, wave_size: u32) -> Self {
        Self {
            placement,
            wave_size,
            functions: Vec::new(),
            sites: Vec::new(),
            holders: Vec::new(),
        }
    }

    /// Adds those of a function, which must still have LLVM's increments.
    pub fn add(
        &mut self,
        module: &Module<'ctx>,
        mappings: &Mappings,
        function: FunctionValue<'ctx>,
        name: &[u8],
        hash: u64,
    ) -> Result<(), Error> {
        let in_source = self.placement == Placement::Source;
        if in_source && module.get_global_metadata_size("llvm.dbg.cu") == 0 {
            return Err(Error::NoLocations);
        }
        let mut loop_edges = loop_edges(function);
        let mut branches = Vec::new();
        for block in function.get_basic_block_iter() {
            let selects = block.get_instructions().filter(|_| in_source);
            let selects = selects.filter_map(|at| Some((at, Arms::of_bit(written_choice(at)?))));
            let fork = Fork::ending(block).filter(|&fork| !in_source || is_written(fork));
            let fork = fork.map(|fork| (fork.terminator, Arms::of(fork, self.placement)));
            for (at, arms) in selects.chain(fork) {
                let (kind, tested) = (arms.kind(), arms.condition());
                let of_test = || location_of_test(tested);
                let location = if in_source && kind == BranchKind::Condition {
                    of_test().or_else(|| Location::of(at))
                } else {
                    Location::of(at).or_else(of_test)
                };
                let location = location.map(|debug| mappings.place(name, debug));
                let Location { file, line, column } = location.unwrap_or_default();
                branches.push(Branch {
                    file: file.into(),
                    line,
                    column,
                    kind,
                    arm_count: if in_source { 0 } else { arms.count() },
                });
                let is_last = Some(at) == block.get_terminator();
                let edges = is_last.then(|| loop_edges.remove(&block)).flatten();
                self.sites.push(Site { at, arms, edges });
            }
        }
        if !branches.is_empty() {
            self.holders.push(function);
            self.functions.push(waves::Function {
                name: name.to_vec(),
                hash,
                wave_size: self.wave_size,
                placement: self.placement,
                first_line: mappings.first_line(name),
                branches,
            });
        }
        Ok(())
    }

    pub fn counter_count(&self) -> u64 {
        (self.functions.iter().map(waves::Function::counter_count)).sum()
    }

    /// What the table says of them: nothing, if there are none.
    pub fn description(&self) -> Vec<u8> {
        if self.functions.is_empty() {
            return Vec::new();
        }
        waves::describe(self.functions.iter())
    }

    /// The branches' counters are the `cells` from `counter` on.
    pub fn mark(&self, module: &Module<'ctx>, cells: GlobalValue<'ctx>, mut counter: u64) {
        if self.sites.is_empty() {
            return;
        }
        let branches = self.functions.iter().flat_map(|it| &it.branches);
        for (site, branch) in self.sites.iter().zip(branches) {
            let mut emit = Emit::before(module, site.at);
            let marker = site.edges.map_or(Marker::Branch, |_| Marker::LoopTest);
            let arm = site.arms.taken(&emit);
            let address = |emit: &Emit<'_, 'ctx>, index: u64| {
                emit.in_space(cells.at((counter + index) * CELL_BYTES), 0)
            };
            let is_wide = branch.arm_count > MOST_ARMS_VOTED;
            let voted = if is_wide { 0 } else { branch.arm_count };
            let arguments = [arm.into(), address(&emit, 0).into(), emit.i32(voted).into()];
            emit.call(marker.declare(module), &arguments);
            for index in voted..branch.arm_count {
                let own = own_block(site, index);
                emit.move_before(own.map_or(site.at, start_of));
                let takes = own.map_or_else(
                    || emit.compare(arm, EQ, u64::from(index)),
                    |_| emit.i1(true),
                );
                let cell = address(&emit, (Branch::FIRST_ARM + index).into());
                emit.call(Marker::Arm.declare(module), &[takes.into(), cell.into()]);
            }
            for end in site.edges.into_iter().flatten() {
                emit.move_before(end);
                emit.call(Marker::Together.declare(module), &[]);
            }
            emit.finish();
            counter += branch.counter_count();
        }
        for function in CallGraph::new(module).with_callers(self.holders.iter().copied()) {
            function.set_attribute("convergent", 0);
            // In spite of that, LLVM would peel a last iteration, which each lane reaches in its own time.
            forbid_peeling(function);
        }
    }
}

/// The block that just the lanes of one arm enter, by the test for one value.
fn own_block<'ctx>(site: &Site<'ctx>, arm: u32) -> Option<BasicBlock<'ctx>> {
    let targets = successors(site.at.get_parent()?).into_iter();
    let mut edges = targets
        .zip(&site.arms.of_successor)
        .filter(|it| *it.1 == arm);
    let (block, _) = edges
        .next()
        .filter(|_| arm != 0 && edges.next().is_none())?;
    let only_use = block.get_first_use()?;
    only_use.get_next_use().is_none().then_some(block)
}

/// Clang also branches to run destructors and end lifetimes, more so when it optimises. It gives
/// those switches no location, and their flags are the only bits that it keeps in memory as such.
fn is_written(fork: Fork) -> bool {
    let loads_bit = fork.condition.get_type().get_bit_width() == 1
        && (fork.condition.as_instruction()).is_some_and(|it| has_opcode(it, Opcode::LLVMLoad));
    let is_decided = fork.condition.is_const() && fork.cases().is_none();
    Location::of(fork.terminator).is_some() && !loads_bit && !is_decided && !repeats_operands(fork)
}

/// As a loop's test, `a && b` has a branch for each operand, and then one on the value that they gave.
fn repeats_operands(fork: Fork) -> bool {
    let phi = fork.condition.as_instruction();
    phi.and_then(|it| PhiValue::try_from(it).ok())
        .is_some_and(|phi| phi.get_incomings().any(|it| Fork::ending(it.1).is_some()))
}

/// The condition of a `?:` between constants, which clang makes a select and counts with a step.
fn written_choice(select: InstructionValue) -> Option<IntValue> {
    let is_counted = has_opcode(select, Opcode::LLVMSelect)
        && (select.get_previous_instruction()).is_some_and(arms::is_increment);
    Location::of(is_counted.then_some(select)?)?;
    select.get_operand(0)?.value()?.try_into().ok()
}

/// A branch's own location is that of its loop, or of the whole of `a && b`.
fn location_of_test(condition: IntValue) -> Option<Location> {
    let test = condition.as_instruction()?;
    Location::of(test).or_else(|| {
        // The value of `a && b`, whose operator the branches before it stand for.
        let (_, from) = PhiValue::try_from(test).ok()?.get_incoming(0)?;
        Location::of(from.get_terminator()?)
    })
}

/// For each loop's header that has one edge in and one backedge, the ends of those two blocks.
fn loop_edges(function: FunctionValue) -> HashMap<BasicBlock, [InstructionValue; 2]> {
    let mut incoming = HashMap::<_, Vec<_>>::new();
    for block in function.get_basic_block_iter() {
        let targets = successors(block);
        for &target in &targets {
            let end = block.get_terminator().filter(|_| targets.len() == 1);
            incoming.entry(target).or_default().push(end);
        }
    }
    let kind = function.get_type().get_context().get_kind_id("llvm.loop");
    let is_latch = |end: InstructionValue| end.get_metadata(kind).is_some();
    let edges = |(header, ends): (_, Vec<_>)| match ends[..] {
        [Some(a), Some(b)] if is_latch(a) != is_latch(b) => Some((header, [a, b])),
        _ => None,
    };
    incoming.into_iter().filter_map(edges).collect()
}
