//! Keeps a counted kernel within the registers that its launches leave it.
//!
//! `ptxas` does that only for a kernel with launch bounds. Any other could be launched with as many
//! threads as the registers of its plain build allow.

use gpupgo_plan::occupancy::RegisterFile;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use log::debug;

use super::plain_build::Jobs;
use super::{SYSTEM_CALLS, WARP_SIZE};
use crate::llvm::{Call, Callee, FunctionExt, annotate};
use crate::target::Kernel;

/// A quarter of a multiprocessor's.
const FILE: RegisterFile = RegisterFile {
    registers: 512,
    granule: 8,
    most_waves: 16,
    most_for_lane: 255,
};
const PARTITIONS: u32 = 4;
const MOST_THREADS: u32 = 1024;

const MAX_THREADS: &str = "nvvm.maxntid";
const EXACT_THREADS: &str = "nvvm.reqntid";
const MIN_BLOCKS: &str = "nvvm.minctasm";
const MAX_REGISTERS: &str = "nvvm.maxnreg";

/// Notes what `ptxas` has said.
const PLAIN_REGISTERS: &str = "gpupgo-plain-registers";

/// What `ptxas` takes beyond the values that live at once.
const OVERHEAD: u32 = 12;

/// With fewer live words than this, a kernel loses nothing by fitting the largest block.
const LIGHT: u32 = 48;

/// `ptxas` takes all the registers that a bound on them allows, and fewer under a bound on threads.
/// But under that it drops to 32 for a kernel that needs more than 64.
const FEW_REGISTERS: u32 = 48;

/// `ptxas` moves the coldest values to local memory, which costs far less than atomics in a loop.
const WORTH_A_SPILL: u32 = 32;

pub fn keep_launchable(module: &Module, kernels: &[Kernel], threads: Option<u32>) {
    let heavy = kernels
        .iter()
        .filter(|it| threads.is_none() && it.live_words >= LIGHT);
    let names = Vec::from_iter(heavy.map(|it| it.function.name()));
    let first = kernels.first().filter(|_| !names.is_empty());
    let measured = first.and_then(|first| {
        let asked = Jobs::of(module, first.function).and_then(|it| it.plain_registers(&names));
        asked
            .inspect_err(|why| debug!("the plain build's registers are unknown: {why}"))
            .ok()
    });
    for &Kernel {
        function,
        live_words,
    } in kernels
    {
        let set = |name, number: u32| function.set_string_attribute(name, &number.to_string());
        let plain = measured.as_ref().and_then(|it| it.get(&function.name()));
        debug!(
            "{}: {live_words} live words, {plain:?} plain registers",
            function.name()
        );
        plain.inspect(|&&plain| set(PLAIN_REGISTERS, plain));
        let (attribute, annotation, bound) = match plain.filter(|&&plain| plain > FEW_REGISTERS) {
            Some(&plain) => {
                let waves = FILE.waves(plain).min(waves_of(MOST_THREADS));
                (MAX_REGISTERS, c"maxnreg", FILE.most_for(waves))
            }
            None => (MAX_THREADS, c"maxntidx", threads.unwrap_or(MOST_THREADS)),
        };
        set(attribute, bound);
        annotate(function, annotation, bound);
    }
}

pub fn needs_bound(kernel: FunctionValue, is_ours: impl Fn(FunctionValue) -> bool) -> bool {
    let mut bounds = [MAX_THREADS, EXACT_THREADS, MAX_REGISTERS].into_iter();
    bounds.all(|name| number(kernel, name).is_none()) && !calls_relocatable(kernel, is_ours)
}

/// Whether the user has left the kernel's registers to `ptxas`.
pub fn may_be_capped(kernel: FunctionValue) -> bool {
    let mut bounds = [MIN_BLOCKS, MAX_REGISTERS].into_iter();
    bounds.all(|name| number(kernel, name).is_none()) && !calls_relocatable(kernel, |_| false)
}

/// Up to LLVM 20 the kernel's handle is invalid afterwards.
pub fn cap_registers(kernel: FunctionValue, registers: u32) {
    kernel.set_string_attribute(MAX_REGISTERS, &registers.to_string());
    annotate(kernel, c"maxnreg", registers);
}

/// Such callees are compiled with no regard to a bound, and one above it is an error.
fn calls_relocatable(kernel: FunctionValue, is_ours: impl Fn(FunctionValue) -> bool) -> bool {
    let calls_out = |call: &Call| match call.callee() {
        Callee::Function(callee) if is_ours(callee) || callee.is_intrinsic() => false,
        Callee::Function(callee) => callee.has_body() || !SYSTEM_CALLS.contains(&&*callee.name()),
        Callee::Assembly(_) => false,
        Callee::Unknown => true,
    };
    is_relocatable() && kernel.calls().iter().any(calls_out)
}

/// These have the meanings of the same fields in the plan's `Limits`.
pub struct Budget {
    pub spare: u32,
    pub affordable: u32,
    pub registers: u32,
}

pub fn budget(function: FunctionValue, is_kernel: bool, live_words: u32) -> Budget {
    let needed = number(function, PLAIN_REGISTERS).unwrap_or(live_words + OVERHEAD);
    let threads = number(function, MAX_THREADS).or(number(function, EXACT_THREADS));
    let by_threads = threads.map(|it| waves_of(it * number(function, MIN_BLOCKS).unwrap_or(1)));
    let by_registers = number(function, MAX_REGISTERS).map(|it| FILE.waves(it));
    let bound = by_threads.max(by_registers);
    let budget = FILE.budget(needed, bound.unwrap_or(waves_of(MOST_THREADS)));
    if bound.is_none() && (is_kernel || is_relocatable()) {
        // Nothing makes `ptxas` keep within the launch, and a count can take it two registers.
        let most = budget.most.div_ceil(2);
        return Budget {
            spare: budget.spare.min(most),
            affordable: most,
            registers: most,
        };
    }
    Budget {
        spare: budget.spare,
        affordable: budget.most,
        registers: budget.most.max(WORTH_A_SPILL),
    }
}

/// On the fullest partition.
fn waves_of(threads: u32) -> u32 {
    threads.div_ceil(WARP_SIZE * PARTITIONS)
}

/// An attribute's number, or the product of those for each axis.
fn number(function: FunctionValue, name: &str) -> Option<u32> {
    let text = function.string_attribute(name)?;
    text.split(',').map(|it| it.parse::<u32>().ok()).product()
}

/// The module does not show this, so only the compiler's command line can tell.
fn is_relocatable() -> bool {
    std::env::args_os().any(|argument| argument == "-fgpu-rdc")
}
