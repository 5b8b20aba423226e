//! `gpupgo-cost`: describes the optimised code in a block map, from which a report gets each kernel's cost.
//!
//! ```text
//! block:                                block:
//!     instrument_gpu(a, _, 1)     =>        instrument_gpu(a, _, 1)
//!                                           instrument_gpu(this block's counter, _, 1)
//! ```
//!
//! A source counter is summed over all the kernels that its function was inlined into, so the blocks
//! get counters of their own. Those go where there is an increment already, and promotion then gives
//! both one cell. The pass also counts [`launches`], and under their options [`masks`] and
//! [`memory`](super::memory).
//!
//! Run it with `opt -load-pass-plugin=libgpupgo.so -passes=gpupgo-lower,gpupgo-cost,gpupgo`.

mod counters;
mod counting;
pub mod launches;
mod likelihood;
mod masks;
mod work;

use std::collections::{BTreeSet, HashMap, HashSet};

use gpupgo_format::blocks::{self, Block, BlockMap, Counters};
use gpupgo_format::nvptx;
use gpupgo_format::waves::Placement;
use gpupgo_plan::graph::{Graph, LoopId};
use gpupgo_plan::options::Options;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::basic_block::BasicBlock;
use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, InstructionValue};

use crate::error::Error;
use crate::helper;
use crate::llvm::{
    Call, CallGraph, Frame, FunctionExt, Functions, GlobalExt, InstructionExt, Loops, ModuleExt,
    has_uses, have_uniform_operand, reduced_atomics,
};
use crate::passes::boundaries::Boundaries;
use crate::passes::branches::Marked;
use crate::passes::graph::{graph, reverse_postorder};
use crate::passes::memory;
use crate::passes::places::Places;
use crate::passes::profile_kind;
use crate::passes::tallies::Tallies;
use crate::target::{GLOBAL_SPACE, Target};
use work::Uncounted;

pub fn run(module: &Module, target: &dyn Target, options: Options) -> Result<bool, Error> {
    let Some(tallies) = Tallies::of(module)? else {
        return Ok(false);
    };
    let calls = CallGraph::new(module);
    let boundaries = Boundaries::find(module, &calls, target);
    let mut describer = Describer {
        module,
        target,
        counted: counted(module, target, tallies.instrument),
        uncounted: HashMap::new(),
        places: Places::new(module),
        marked: Marked::find(module, &tallies.table),
        owners: tallies.table.owners(),
        tallies,
    };
    let counts_memory = memory::is_requested(module, options);
    let mut functions = Vec::new();
    for function in calls.callees_first().into_iter().filter(|it| it.has_body()) {
        if describer.counted.contains(&function) {
            functions.push(describer.count(function, &boundaries, counts_memory)?);
        } else if has_uses(function) {
            describer.estimate(function);
        }
    }
    let (files, places) = describer.places.finish();
    let map = BlockMap {
        wave_size: target.wave_size(),
        files,
        places,
        functions,
    };
    store(module, &map, describer.tallies.table.id());
    describer.tallies.finish().map(|()| true)
}

/// The functions that count, and the kernels that call one, unless the user has left them out.
fn counted<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    instrument: FunctionValue<'ctx>,
) -> Functions<'ctx> {
    let mut counted = helper::reaching(module, &[instrument]);
    counted.retain(|&function| target.is_kernel(function));
    counted.extend(instrument.call_sites().into_iter().map(Call::caller));
    let opt_outs = ["noprofile", "skipprofile", "naked"];
    counted.retain(|function| !opt_outs.iter().any(|it| function.has_attribute(it)));
    counted
}

fn store(module: &Module, map: &BlockMap, id: &str) {
    let value = module.get_context().const_string(&map.to_bytes(), false);
    let name = format!("{}{id}", nvptx::BLOCK_MAP);
    let global = module.add_global(value.get_type(), Some(GLOBAL_SPACE.into()), &name);
    global.set_initializer(&value);
    global.set_constant(true);
    global.set_linkage(Linkage::Internal);
    global.set_section(Some(blocks::SECTION));
    // Linked with others, padding would end the section early for a reader.
    global.set_alignment(1);
    global.keep();
}

struct Describer<'m, 'ctx> {
    module: &'m Module<'ctx>,
    target: &'m dyn Target,
    counted: Functions<'ctx>,
    uncounted: HashMap<FunctionValue<'ctx>, Uncounted>,
    places: Places<'ctx>,
    marked: Option<Marked<'ctx>>,
    /// For each record, its first counter and what identifies it.
    owners: Vec<(u64, [u64; 2])>,
    tallies: Tallies<'m, 'ctx>,
}

/// A function's control flow. A block has the same index in all of these.
struct Shape<'ctx> {
    blocks: Vec<BasicBlock<'ctx>>,
    ends: Vec<InstructionValue<'ctx>>,
    /// Whether lanes may leave the block by different edges.
    diverges: Vec<bool>,
    graph: Graph,
    /// For the header of a loop, the iterations to assume, and whether the loop is the source's.
    loops: HashMap<usize, (u32, bool)>,
    /// The loops that some lanes may leave in the middle of an iteration.
    left_early: HashSet<LoopId>,
    reduced_atomics: HashSet<InstructionValue<'ctx>>,
}

impl<'ctx> Shape<'ctx> {
    fn of(function: FunctionValue<'ctx>) -> Self {
        let analysis = Loops::simplify(function);
        let blocks = reverse_postorder(function);
        let graph = graph(function, &blocks, &analysis);
        let ends = Vec::from_iter(blocks.iter().filter_map(|it| it.get_terminator()));
        let uniform = have_uniform_operand(function, &ends).into_iter();
        let forks = graph.blocks.iter().map(|it| it.successors.len() > 1);
        let diverges = forks.zip(uniform).map(|(forks, uniform)| forks && !uniform);
        let mut loops = HashMap::new();
        for (own, this) in graph.loops.iter().zip(analysis.preorder()) {
            let iterations = likelihood::iterations(this.max_trip_count());
            loops.insert(own.header.0, (iterations, false));
        }
        for (block, end) in graph.blocks.iter().zip(&ends) {
            for to in block
                .successors
                .iter()
                .filter(|_| end.closes_written_loop())
            {
                loops.entry(to.0).and_modify(|it| it.1 = true);
            }
        }
        let diverges = Vec::from_iter(diverges);
        let forks = graph.blocks.iter().zip(&diverges).filter(|it| *it.1);
        let left_early = forks.filter_map(|(block, _)| {
            let id = block.inside?;
            let leaves = block.successors.iter().any(|&to| !graph.holds(id, to));
            (leaves && !block.successors.contains(&graph.loops[id.0].header)).then_some(id)
        });
        Self {
            left_early: left_early.collect(),
            reduced_atomics: reduced_atomics(function),
            diverges,
            blocks,
            ends,
            graph,
            loops,
        }
    }
}

impl<'ctx> Describer<'_, 'ctx> {
    fn describe(&mut self, function: FunctionValue<'ctx>, shape: &Shape<'ctx>) -> blocks::Function {
        let ours = counting::instructions(function, shape);
        let blocks = (0..shape.blocks.len()).map(|index| {
            let (work, calls) = self.work_of(shape, index, &ours);
            Block {
                successors: likelihood::edges(shape, index),
                iterations: shape.loops.get(&index).map(|it| it.0),
                work,
                calls,
                ..Block::default()
            }
        });
        let blocks = blocks.collect();
        blocks::Function {
            name: function.name(),
            counters: Counters::Tally { key: 0 },
            is_kernel: self.target.is_kernel(function),
            is_optimised: !function.has_attribute("optnone"),
            blocks,
            place: self.places.of_line(Frame::of_function(function)),
            launches: None,
            masks: Vec::new(),
            accesses: Vec::new(),
        }
    }

    /// A function with no counters, such as a library's, adds its usual cost to each call of it.
    fn estimate(&mut self, function: FunctionValue<'ctx>) {
        let described = self.describe(function, &Shape::of(function));
        self.uncounted.insert(function, Uncounted::of(described));
    }

    fn count(
        &mut self,
        function: FunctionValue<'ctx>,
        boundaries: &Boundaries<'_, 'ctx>,
        counts_memory: bool,
    ) -> Result<blocks::Function, Error> {
        let (module, target) = (self.module, self.target);
        let shape = Shape::of(function);
        let mut described = self.describe(function, &shape);
        let origin = self.origin_of(function);
        self.count_blocks(&shape, &mut described);
        if let Some(marked) = &self.marked {
            described.masks = masks::count(
                module,
                marked,
                &shape,
                &mut described.blocks,
                &mut self.tallies,
            );
        }
        if counts_memory {
            let (tallies, places) = (&mut self.tallies, &mut self.places);
            described.accesses = memory::count(
                module,
                target,
                function,
                boundaries,
                &shape.reduced_atomics,
                tallies,
                places,
            )?;
        }
        let key = described.key(&origin);
        described.counters = Counters::Tally { key };
        self.tallies.close(key);
        if described.is_kernel {
            let key = *described.launches.insert(!key);
            let is_for_use = profile_kind::placement(module) == Placement::Ir;
            launches::count(
                module,
                target,
                function,
                boundaries,
                &mut self.tallies,
                key,
                target.launch_sizes().filter(|_| is_for_use),
            );
        }
        Ok(described)
    }

    /// The source counter that the call adds to.
    fn counter_of(&self, call: Call<'ctx>) -> Option<u64> {
        call.calls(self.tallies.instrument).then_some(())?;
        let (_, bytes) = self.module.locate(call.argument(0).into_pointer_value())?;
        Some(bytes as u64 / CELL_BYTES)
    }

    /// The function's file, and the records of all that was inlined into it. Under coverage those
    /// change with the source, so an edited kernel starts from 0 even if it keeps its shape.
    fn origin_of(&self, function: FunctionValue<'ctx>) -> Vec<u8> {
        let counters = function
            .calls()
            .into_iter()
            .filter_map(|it| self.counter_of(it));
        let owner =
            |counter| self.owners[..self.owners.partition_point(|it| it.0 <= counter)].last();
        let records = BTreeSet::from_iter(counters.filter_map(owner).map(|it| it.1));
        let file = Frame::of_function(function).map(|it| it.read().0.file);
        let records = records.into_iter().flatten().flat_map(u64::to_le_bytes);
        file.into_iter().flatten().chain(records).collect()
    }
}
