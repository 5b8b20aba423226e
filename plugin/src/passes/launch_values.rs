//! Has one lane of each launch add up the launch's sizes and the kernel's integer arguments.
//!
//! `gpupgo_plan::launches` gives the layout, and says what follows from the sums.

use gpupgo_format::names::name_ref;
use inkwell::values::{FunctionValue, IntValue};

/// That of the kernel's tally.
pub fn key(kernel: FunctionValue) -> u64 {
    name_ref(&[b"values of ", kernel.get_name().to_bytes()].concat())
}

/// Each with its place among all arguments.
pub fn integer_arguments(kernel: FunctionValue) -> Vec<(usize, IntValue)> {
    let all = kernel.get_param_iter().enumerate();
    let integers = all.filter_map(|(place, it)| Some((place, IntValue::try_from(it).ok()?)));
    integers
        .filter(|(_, it)| it.get_type().get_bit_width() <= 64)
        .collect()
}
