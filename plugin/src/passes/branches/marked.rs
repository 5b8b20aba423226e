//! Tells which branch of the source a branch of the optimised code is, by the markers around it.

use std::collections::HashMap;

use gpupgo_format::blocks::BranchId;
use gpupgo_format::names::name_ref;
use gpupgo_format::waves;
use gpupgo_plan::slots::CELL_BYTES;
use inkwell::module::Module;
use inkwell::values::{InstructionValue, IntValue};

use super::Marker;
use super::expand::source_of;
use crate::llvm::{Call, Fork, Frame, FunctionExt, InstructionExt, ModuleExt};
use crate::table::ModuleTable;

pub struct Marked<'ctx> {
    markers: HashMap<InstructionValue<'ctx>, BranchId>,
    by_condition: HashMap<IntValue<'ctx>, BranchId>,
}

impl<'ctx> Marked<'ctx> {
    /// Returns `None` unless the module counts its branches.
    pub fn find(module: &Module<'ctx>, table: &ModuleTable<'_, 'ctx>) -> Option<Self> {
        let functions = waves::read_description(&table.branches()?).ok()?;
        let (mut ids, mut counter) = (HashMap::new(), table.counters_of_records());
        for function in functions {
            let (name_ref, hash) = (name_ref(&function.name), function.hash);
            for (index, branch) in function.branches.iter().enumerate() {
                ids.insert(
                    counter * CELL_BYTES,
                    BranchId {
                        name_ref,
                        hash,
                        index,
                    },
                );
                counter += branch.counter_count();
            }
        }
        let kinds = [Marker::Branch, Marker::LoopTest].map(|it| it.find(module));
        let calls = kinds
            .into_iter()
            .flatten()
            .flat_map(FunctionExt::call_sites);
        let markers = Vec::from_iter(calls.filter_map(|call| {
            let (_, bytes) = module.locate(call.argument(1).into_pointer_value())?;
            Some((call, *ids.get(&(bytes as u64))?))
        }));
        Some(Self {
            by_condition: markers
                .iter()
                .map(|&(call, id)| (condition_of(call), id))
                .collect(),
            markers: markers.into_iter().map(|(call, id)| (call.0, id)).collect(),
        })
    }

    /// For each terminator, the branch that it stands for. A library's, or the optimiser's own, has none.
    pub fn branches_at(&self, ends: &[InstructionValue<'ctx>]) -> Vec<Option<BranchId>> {
        ends.iter().map(|&end| self.branch_at(end)).collect()
    }

    fn branch_at(&self, end: InstructionValue<'ctx>) -> Option<BranchId> {
        let tests = tests_in(Fork::ending(end.get_parent()?)?.condition, 0);
        let line = |at| {
            Frame::of(at)
                .map(|it| it.read().0)
                .map(|it| (it.file, it.line))
        };
        let earlier = std::iter::successors(Some(end), |it| it.get_previous_instruction());
        let mut markers = earlier.filter_map(|it| Some((Call::new(it)?, *self.markers.get(&it)?)));
        // The optimiser rewrites the tests of loops, and leaves the marker its old one.
        let own = markers.find(|&(marker, _)| {
            tests.contains(&condition_of(marker)) || line(marker.0) == line(end)
        });
        let elsewhere = || {
            tests
                .iter()
                .find_map(|it| self.by_condition.get(it))
                .copied()
        };
        own.map(|it| it.1).or_else(elsewhere)
    }
}

fn condition_of(marker: Call) -> IntValue {
    source_of(marker.argument(0).into_int_value())
}

/// The condition, and those that it joins.
fn tests_in(condition: IntValue, depth: u32) -> Vec<IntValue> {
    const DEEPEST: u32 = 3;
    let condition = source_of(condition);
    let joins = |it: &InstructionValue| {
        depth < DEEPEST && matches!(it.operation().name, "and" | "or" | "select" | "freeze")
    };
    let parts = condition
        .as_instruction()
        .filter(joins)
        .into_iter()
        .flat_map(InstructionExt::sources);
    let parts = parts
        .flat_map(IntValue::try_from)
        .flat_map(|it| tests_in(it, depth + 1));
    [condition].into_iter().chain(parts).collect()
}
