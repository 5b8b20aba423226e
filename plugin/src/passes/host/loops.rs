//! Takes the host's atomic increments out of innermost loops, where they would cost more than the
//! loop's own work and keep it from being vectorised.
//!
//! ```text
//! loop: atomicrmw add @__profc_f, 1   =>   loop: held += 1
//! exit:                                    exit: if held != 0 { atomicrmw add @__profc_f, held }
//! ```
//!
//! Only a loop that is sure to reach an exit holds counts: it has a bound on its iterations, and
//! calls nothing that could write the profile, fork or end the process.

use std::collections::{HashMap, HashSet};

use inkwell::AtomicRMWBinOp;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, PointerValue};

use crate::llvm::{
    AtomicAddition, Call, Callee, Emit, FunctionExt, LoopRef, Loops, ModuleExt, start_of,
    successors,
};

struct Holder<'ctx> {
    increments: Vec<AtomicAddition<'ctx>>,
    exits: Vec<BasicBlock<'ctx>>,
}

pub fn hold_counts(module: &Module) -> bool {
    let mut changed = false;
    for function in module.get_functions() {
        let counts = |block| increments_in(module, block).next().is_some();
        if !function.has_attribute("optnone") && function.get_basic_block_iter().any(counts) {
            // The analysis alone may add blocks.
            changed = true;
            rewrite(module, function, holders_in(module, function));
        }
    }
    changed
}

fn increments_in<'ctx>(
    module: &Module<'ctx>,
    block: BasicBlock<'ctx>,
) -> impl Iterator<Item = AtomicAddition<'ctx>> {
    let is_counter = |addition: &AtomicAddition<'ctx>| {
        let variable = module.locate(addition.address);
        variable.is_some_and(|(it, _)| it.get_name().to_bytes().starts_with(b"__profc_"))
    };
    (block.get_instructions().filter_map(AtomicAddition::new)).filter(is_counter)
}

fn holders_in<'ctx>(module: &Module<'ctx>, function: FunctionValue<'ctx>) -> Vec<Holder<'ctx>> {
    let loops = Loops::simplify(function);
    let all = loops.preorder();
    let outer: HashSet<_> = all.iter().filter_map(|it| it.parent()).collect();
    let mut bodies = HashMap::<LoopRef, Vec<BasicBlock>>::new();
    for block in function.get_basic_block_iter() {
        if let Some(around) = loops.innermost(block) {
            bodies.entry(around).or_default().push(block);
        }
    }
    let holder = |this: &LoopRef<'_, 'ctx>| {
        let body = bodies.get(this).filter(|_| !outer.contains(this))?;
        let mut instructions = body.iter().flat_map(|block| block.get_instructions());
        if instructions.any(|it| Call::new(it).is_some_and(may_not_return)) {
            return None;
        }
        this.max_trip_count()?;
        let mut seen = HashSet::new();
        let next = body.iter().flat_map(|&block| successors(block));
        let is_new_exit =
            |&to: &BasicBlock<'ctx>| loops.innermost(to) != Some(*this) && seen.insert(to);
        Some(Holder {
            exits: next.filter(is_new_exit).collect(),
            increments: body
                .iter()
                .flat_map(|&it| increments_in(module, it))
                .collect(),
        })
    };
    all.iter().filter_map(holder).collect()
}

fn may_not_return(call: Call) -> bool {
    let returns =
        |it: FunctionValue| it.has_attribute("willreturn") && it.has_attribute("nounwind");
    !matches!(call.callee(), Callee::Function(callee) if returns(callee))
}

fn rewrite<'ctx>(module: &Module<'ctx>, function: FunctionValue<'ctx>, holders: Vec<Holder<'ctx>>) {
    let entry = function.get_first_basic_block().expect("it has a body");
    let mut emit = Emit::before(module, start_of(entry));
    let mut flushes = Vec::new();
    for Holder { increments, exits } in holders {
        let mut variables = HashMap::<PointerValue, _>::new();
        for increment in increments {
            let held = *variables.entry(increment.address).or_insert_with(|| {
                emit.move_before(entry.get_terminator().expect("a block has one"));
                let held = emit.variable("held", emit.i64(0));
                flushes.extend(exits.iter().map(|&exit| (exit, increment.address, held)));
                held
            });
            emit.move_before(increment.instruction);
            emit.set(held, emit.add(emit.get(held), increment.step));
            increment.instruction.erase_from_basic_block();
        }
    }
    // These split blocks, so they come last.
    for (exit, address, held) in flushes {
        emit.move_before(start_of(exit));
        let count = emit.get(held);
        emit.set(held, emit.i64(0));
        emit.when(emit.is_nonzero(count), "flush", |emit| {
            emit.atomic(AtomicRMWBinOp::Add, address, count, "");
        });
    }
    emit.finish();
}
