//! Notes on each kernel what its launches had in common, for passes that run much later.

use gpupgo_format::waves::Waves;
use gpupgo_plan::launch_sums::{Shape, Usual, counter_count};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::llvm::FunctionExt;
use crate::passes::cost::values::{integer_arguments, key};
use crate::target::Target;

/// As in shim/pipeline/specialise.cpp. An argument's number or an intrinsic's name follows.
const USUAL: &str = "gpupgo-usual-";
const SHAPE: &str = "gpupgo-launch";

pub fn note(module: &Module, target: &dyn Target, data: &Waves) {
    for kernel in module
        .get_functions()
        .filter(|&it| it.has_body() && target.is_kernel(it))
    {
        let arguments = integer_arguments(kernel);
        let wanted = (key(kernel), counter_count(arguments.len()));
        let tally = data
            .tallies()
            .find(|&(key, counters)| (key, counters.len()) == wanted);
        let Some(usual) = tally.and_then(|(_, counters)| Usual::of(counters)) else {
            continue;
        };
        let numbers = arguments.iter().map(|(number, _)| number.to_string());
        let axes = ["x", "y", "z"].map(|axis| format!("llvm.nvvm.read.ptx.sreg.ntid.{axis}"));
        for (name, value) in numbers
            .zip(usual.arguments)
            .chain(axes.into_iter().zip(usual.block))
        {
            value.inspect(|value| {
                kernel.set_string_attribute(&format!("{USUAL}{name}"), &value.to_string())
            });
        }
        if let Some(Shape {
            block_lanes,
            blocks_per_multiprocessor,
            shared_bytes,
        }) = usual.shape
        {
            kernel.set_string_attribute(
                SHAPE,
                &format!("{block_lanes},{blocks_per_multiprocessor},{shared_bytes}"),
            );
        }
    }
}

pub fn shape(kernel: FunctionValue) -> Option<Shape> {
    let text = kernel.string_attribute(SHAPE)?;
    let mut fields = text.split(',');
    Some(Shape {
        block_lanes: fields.next()?.parse().ok()?,
        blocks_per_multiprocessor: fields.next()?.parse().ok()?,
        shared_bytes: fields.next()?.parse().ok()?,
    })
}
