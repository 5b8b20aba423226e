//! Has a kernel count its own launches, so that the runtime need not hook any.
//!
//! ```text
//! if this is the first workgroup:
//!     instrument_gpu(first lanes, _, 1)
//!     if this is its first lane: instrument_gpu(launches, _, 1)
//! return
//! ```
//!
//! All other waves pay for one uniform branch.

use gpupgo_format::blocks::Launches;
use gpupgo_format::names::name_ref;
use gpupgo_plan::launch_sums;
use inkwell::IntPredicate::EQ;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::error::Error;
use crate::helper;
use crate::llvm::{CallGraph, Emit, FunctionExt, start_of};
use crate::passes::boundaries::Boundaries;
use crate::passes::tallies::Tallies;
use crate::target::{ReadSizes, Target};

/// `gpupgo-launches`, for IREE's bridge, which makes its own block map. A kernel's key is its name's.
pub fn run(module: &Module, target: &dyn Target) -> Result<bool, Error> {
    let Some(mut tallies) = Tallies::of(module)? else {
        return Ok(false);
    };
    let boundaries = Boundaries::find(module, &CallGraph::new(module), target);
    let kernels = module
        .get_functions()
        .filter(|&it| it.has_body() && target.is_kernel(it));
    for kernel in Vec::from_iter(kernels) {
        let key = name_ref(kernel.get_name().to_bytes());
        count(module, target, kernel, &boundaries, &mut tallies, key, None);
    }
    tallies.finish().map(|()| true)
}

/// With `read_sizes`, it also adds up what a later `--use` wants to know of the launches.
pub fn count<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    kernel: FunctionValue<'ctx>,
    boundaries: &Boundaries<'_, 'ctx>,
    tallies: &mut Tallies<'_, 'ctx>,
    key: u64,
    read_sizes: Option<ReadSizes>,
) {
    // An atomic at the start would turn AMDGPU's later scalar loads into vector loads.
    let returns = kernel.returning_blocks().into_iter();
    let mut places = Vec::from_iter(returns.filter_map(|it| it.get_terminator()));
    if places.is_empty() || boundaries.are_in(kernel) {
        kernel.gather_allocas();
        places = Vec::from_iter(kernel.get_first_basic_block().map(start_of));
    }
    let first = tallies.add_counters(Launches::COUNTERS);
    let one =
        |emit: &Emit<'_, 'ctx>, counter| tallies.increment(emit, first + counter, emit.i64(1));
    let is_first = |emit: &Emit<'_, 'ctx>, id: &str| {
        let [x, y, z] =
            ["x", "y", "z"].map(|axis| emit.intrinsic(&format!("{id}.{axis}"), &[], &[]));
        emit.compare(emit.or(emit.or(y, z), x), EQ, 0)
    };
    let [of_workgroup, of_lane] = target.id_intrinsics();
    for place in places {
        let mut emit = Emit::before(module, place);
        let in_first = |emit: &mut Emit<'_, 'ctx>| {
            helper::keep_in_memory(one(emit, Launches::FIRST_LANES));
            emit.when(is_first(emit, of_lane), "gpupgo.launch", |emit| {
                helper::add_alone(one(emit, Launches::LAUNCHES));
                if let Some(read_sizes) = read_sizes {
                    let amounts = [emit.i64(1)].into_iter().chain(read_sizes(emit));
                    for (counter, amount) in (first + Launches::COUNTERS..).zip(amounts) {
                        helper::add_alone(tallies.increment(emit, counter, amount));
                    }
                }
            });
        };
        emit.rarely(
            is_first(&emit, of_workgroup),
            "gpupgo.first",
            in_first,
            |_| {},
        );
        emit.finish();
    }
    tallies.close(key);
    if read_sizes.is_some() {
        tallies.add_counters(launch_sums::COUNTERS);
        tallies.close(Launches::key_of_sizes(kernel.get_name().to_bytes()));
    }
}
