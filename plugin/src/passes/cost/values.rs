//! Has one lane of each launch add up the launch's sizes and the kernel's integer arguments.
//!
//! `gpupgo_plan::launch_sums` gives the layout, and says what follows from the sums.

use gpupgo_format::blocks::Launches;
use gpupgo_plan::launch_sums::{SIZES, counter_count};
use inkwell::values::{FunctionValue, IntValue};

use crate::helper;
use crate::llvm::Emit;
use crate::passes::tallies::Tallies;
use crate::target::Target;

/// That of the kernel's tally.
pub fn key(kernel: FunctionValue) -> u64 {
    Launches::key_of_values(kernel.get_name().to_bytes())
}

/// Each with its place among all arguments.
pub fn integer_arguments(kernel: FunctionValue) -> Vec<(usize, IntValue)> {
    let all = kernel.get_param_iter().enumerate();
    let integers = all.filter_map(|(place, it)| Some((place, IntValue::try_from(it).ok()?)));
    integers
        .filter(|(_, it)| it.get_type().get_bit_width() <= 64)
        .collect()
}

/// Belongs where one lane of a launch runs. `first` is where the counters will lie among the tallies.
pub fn add<'ctx>(
    emit: &Emit<'_, 'ctx>,
    target: &dyn Target,
    kernel: FunctionValue<'ctx>,
    tallies: &Tallies<'_, 'ctx>,
    first: usize,
) {
    let add = |counter, amount| helper::add_alone(tallies.increment(emit, first + counter, amount));
    add(0, emit.i64(1));
    let sizes = target.launch_sizes(emit).into_iter().flatten().enumerate();
    let arguments = integer_arguments(kernel).into_iter().map(|it| it.1);
    for (index, value) in sizes.chain((SIZES..).zip(arguments)) {
        let value = emit.to_i64(value);
        add(1 + 2 * index, value);
        add(2 + 2 * index, emit.mul(value, value));
    }
}

/// Makes the next tally of the counters that [`add`] adds to.
pub fn close(kernel: FunctionValue, tallies: &mut Tallies) {
    tallies.add_counters(counter_count(integer_arguments(kernel).len()));
    tallies.close(key(kernel));
}
