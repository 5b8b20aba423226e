//! Keeps flushes in functions of their own, until `gpupgo-define` inlines them.
//!
//! A flush is already as short as we can make it. Out of line, it costs the optimiser no time, does
//! not count against a loop, and serves every function whose registers have the same kinds.

use std::collections::BTreeMap;

use gpupgo_plan::graph::LoopId;
use gpupgo_plan::registers::Kind;
use inkwell::module::{Linkage, Module};
use inkwell::types::BasicMetadataTypeEnum;
use inkwell::values::FunctionValue;

use super::flush::Flush;
use super::held::Held;
use crate::helper;
use crate::llvm::{Emit, FunctionExt};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// Each lane by itself: short code, for what is rare.
    PerLane,
    Together {
        in_kernel: bool,
    },
    /// Where a whole wave is likely, more so if it `gathers` first.
    AtKernelEnd {
        gathers: bool,
    },
}

/// A method, and each register's kind and fields.
type Shape = (Method, Vec<(Kind, u32)>);

pub struct Flushes<'m, 'ctx> {
    module: &'m Module<'ctx>,
    target: &'m dyn Target,
    slot: FunctionValue<'ctx>,
    made: BTreeMap<Shape, FunctionValue<'ctx>>,
}

impl<'m, 'ctx> Flushes<'m, 'ctx> {
    pub fn new(
        module: &'m Module<'ctx>,
        target: &'m dyn Target,
        slot: FunctionValue<'ctx>,
    ) -> Self {
        Self {
            module,
            target,
            slot,
            made: BTreeMap::new(),
        }
    }

    /// Adds the registers to their cells, which must be consecutive. They keep their values.
    pub fn call(&mut self, emit: &Emit<'_, 'ctx>, method: Method, registers: &[Held<'ctx>]) {
        let layout = |held: &Held| match held.kind {
            Kind::Narrow { bits, .. } => {
                let flush_loop = LoopId(0);
                (Kind::Narrow { bits, flush_loop }, held.fields)
            }
            kind => (kind, held.fields),
        };
        let shape = (method, registers.iter().map(layout).collect());
        let function = match self.made.get(&shape) {
            Some(&made) => made,
            None => {
                let made = self.make(method, registers);
                *self.made.entry(shape).or_insert(made)
            }
        };
        let counts = registers.iter().map(|held| emit.get(held.count).into());
        let arguments = [registers[0].cells.into()].into_iter().chain(counts);
        emit.call(function, &Vec::from_iter(arguments));
    }

    fn make(&self, method: Method, like: &[Held<'ctx>]) -> FunctionValue<'ctx> {
        let mut types: Vec<BasicMetadataTypeEnum> = vec![like[0].cells.get_type().into()];
        types.extend(
            like.iter()
                .map(|held| BasicMetadataTypeEnum::from(held.count.ty)),
        );
        let ty = (self.module.get_context().void_type()).fn_type(&types, false);
        let function = (self.module).add_function(helper::FLUSH, ty, Some(Linkage::Internal));
        helper::make_unobtrusive(function);
        function.set_attribute("noinline", 0);
        function.set_attribute("optnone", 0);

        let mut emit = Emit::body_of(self.module, function);
        let mut parameters = function.get_param_iter();
        let cells = parameters.next().expect("the cells come first");
        let registers = Vec::from_iter(like.iter().zip(parameters).map(|(held, count)| Held {
            count: emit.variable("count", count.into_int_value()),
            ..*held
        }));
        let flush = Flush {
            target: self.target,
            slot: helper::slot_offset(&emit, self.slot),
            cells: cells.into_pointer_value(),
            registers: &registers,
        };
        if method != Method::PerLane {
            function.remove_attribute("nosync");
            function.set_attribute("convergent", 0);
        }
        match method {
            Method::PerLane => flush.per_lane(&emit),
            Method::Together { in_kernel } => flush.together(&mut emit, in_kernel),
            Method::AtKernelEnd { gathers } => flush.at_kernel_end(&mut emit, gathers),
        }
        emit.finish();
        function
    }
}
