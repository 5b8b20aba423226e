//! Notes on each kernel the shape of its mean launch, for a pass that runs much later.

use gpupgo_format::blocks::Launches;
use gpupgo_format::waves::Waves;
use gpupgo_plan::launch_sums::Shape;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::llvm::FunctionExt;
use crate::target::Target;

const SHAPE: &str = "gpupgo-launch";

pub fn note(module: &Module, target: &dyn Target, data: &Waves) {
    for kernel in module
        .get_functions()
        .filter(|&it| it.has_body() && target.is_kernel(it))
    {
        let wanted = Launches::key_of_sizes(kernel.get_name().to_bytes());
        let mut tallies = data.tallies().filter(|&(key, _)| key == wanted);
        if let Some(Shape {
            block_lanes,
            blocks_per_multiprocessor,
            shared_bytes,
        }) = tallies.find_map(|(_, counters)| Shape::of(counters))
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
