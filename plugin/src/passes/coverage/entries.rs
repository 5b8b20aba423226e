//! Has counter 0 count a function's calls and nothing else, where clang does not.

use inkwell::module::Module;

use crate::llvm::{Call, Emit, constant_u64};

/// The operand of an increment that names its counter.
const INDEX: u32 = 3;

/// `increments` are those of one record, in order. `is_try` says that the function's body is a `try`.
pub fn repair<'ctx>(module: &Module<'ctx>, increments: &[Call<'ctx>], is_try: bool) {
    // A constructor may be compiled twice, under one name.
    for own in increments.chunk_by(|a, b| a.caller() == b.caller()) {
        let of = |counter| {
            let is_its = move |it: &&Call| constant_u64(it.argument(INDEX)) == Some(counter);
            own.iter().filter(is_its)
        };
        // Clang has no counter for a `?:`, `&&` or `||` in a default argument or a default member
        // initializer. It adds to counter 0 there, which is the number of calls of whatever uses it.
        let mut surplus = Vec::from_iter(of(0).skip(1));
        // It counts the calls of a `try` in the counter that the mapping names, but each normal end too.
        let entry = constant_u64(own[0].argument(INDEX));
        if let Some(entry @ 1..) = entry.filter(|_| is_try) {
            surplus = Vec::from_iter(of(0).chain(of(entry).skip(1)));
            let emit = Emit::before(module, own[0].0);
            emit.copy(own[0].0).set_operand(INDEX, emit.i32(0));
        }
        surplus.iter().for_each(|it| it.0.erase_from_basic_block());
    }
}
