//! NVIDIA's GPUs.
//!
//! Threads of a warp are scheduled independently, so the mask is read once and given to each
//! collective operation, through [`members`]. Threads that arrive apart then count apart, which is
//! as exact.

use gpupgo_plan::registers::Limits;
use inkwell::IntPredicate::{EQ, NE};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue};

use super::{Target, Works, add_product, representative};
use crate::helper::Helper;
use crate::llvm::{Call, Callee, Emit, FunctionExt};

const KERNEL_CONVENTION: u32 = 71;
const WARP_SIZE: u32 = 32;

/// The first processor with `redux.sync`.
const FIRST_WITH_REDUX: u32 = 80;

/// What the driver supplies. None of it ends a thread without a trap.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// Any of these tells `ptxas` how many registers the kernel's launches leave it.
const LAUNCH_BOUNDS: [&str; 3] = ["nvvm.maxntid", "nvvm.reqntid", "nvvm.maxnreg"];

pub struct Nvptx {
    has_redux: bool,
}

impl Nvptx {
    pub fn of(module: &Module) -> Self {
        let function = representative(module, KERNEL_CONVENTION);
        let processor = function.and_then(|function| function.string_attribute("target-cpu"));
        let number = processor.and_then(|name| {
            let digits = name.trim_matches(|c: char| !c.is_ascii_digit());
            digits.parse::<u32>().ok()
        });
        Self {
            has_redux: number.is_some_and(|number| number >= FIRST_WITH_REDUX),
        }
    }
}

/// The module does not show this, so only the compiler's command line can tell.
fn is_relocatable() -> bool {
    std::env::args_os().any(|argument| argument == "-fgpu-rdc")
}

fn lanes_below<'ctx>(emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
    emit.intrinsic("llvm.nvvm.read.ptx.sreg.lanemask.lt", &[], &[])
}

/// `lanes`, as the mask of a collective operation.
///
/// Two parts of a warp can each read their mask, and then meet at the end of some branch. `ptxas`
/// 12.9 and 13.0 take what `activemask` gave to be the same in all threads that run together, and
/// so would give each part the sum over both. Setting the thread's own bit changes no mask, but
/// makes it one that may differ between threads, and for those `ptxas` keeps the parts apart.
fn members<'ctx>(emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
    emit.or(lanes, emit.add(lanes_below(emit), 1))
}

impl Target for Nvptx {
    fn wave_size(&self) -> u32 {
        WARP_SIZE
    }

    fn keeps_sections(&self) -> bool {
        false
    }

    fn callers_can_meet(&self) -> bool {
        true
    }

    fn prefers_exit_blocks(&self) -> bool {
        true
    }

    fn is_kernel(&self, function: FunctionValue) -> bool {
        function.get_call_conventions() == KERNEL_CONVENTION
    }

    fn limits(&self, _function: FunctionValue) -> Limits {
        Limits {
            wave_size: WARP_SIZE,
            registers: 24,
            // One `redux.sync` sums five packed counts.
            flags: if self.has_redux { 1 } else { 16 },
            results: 12,
        }
    }

    fn keep_launchable(&self, kernel: FunctionValue, threads: u32) {
        let bounded = |name: &&str| kernel.string_attribute(name).is_some();
        let is_ours = |name: &str| Helper::ALL.iter().any(|helper| helper.name() == name);
        let calls_out = |call: &Call| match call.callee() {
            Callee::Function(callee) if callee.has_body() => !is_ours(&callee.name()),
            Callee::Function(callee) => {
                !callee.is_intrinsic() && !self.is_system_call(&callee.name())
            }
            Callee::Assembly(_) => false,
            Callee::Unknown => true,
        };
        // Relocatable callees are compiled with no regard to the bound, and one above it is an error.
        if LAUNCH_BOUNDS.iter().any(bounded)
            || is_relocatable() && kernel.calls().iter().any(calls_out)
        {
            return;
        }
        kernel.set_string_attribute("nvvm.maxntid", &threads.to_string());
    }

    fn intrinsic_may_exit(&self, name: &str) -> bool {
        name == "llvm.nvvm.exit"
    }

    fn is_system_call(&self, name: &str) -> bool {
        SYSTEM_CALLS.contains(&name)
    }

    fn assembly_may_exit(&self, text: &str) -> bool {
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.any(|word| matches!(word, "exit" | "ret" | "call"))
    }

    fn stale_attributes(&self) -> &'static [&'static str] {
        &[]
    }

    fn in_lane<'ctx>(&self, emit: &Emit<'_, 'ctx>, value: IntValue<'ctx>) -> IntValue<'ctx> {
        let is_wide = value.get_type().get_bit_width() == 64;
        emit.opaque(value, if is_wide { "=l,0" } else { "=r,0" })
    }

    // ptxas 13.0 may keep a count that starts alike in all threads in one register for the warp,
    // even where they add to it on different trips. It cannot tell that this bit is 0.
    fn start_of_cycle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        _every_trip: bool,
    ) -> IntValue<'ctx> {
        let above = emit.intrinsic("llvm.nvvm.read.ptx.sreg.lanemask.gt", &[], &[]);
        emit.add(value, emit.resize(emit.and(above, 1), value.get_type()))
    }

    // One predicated instruction. From plain IR, ptxas makes an addition and two moves.
    fn add_if<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        count: IntValue<'ctx>,
        condition: IntValue<'ctx>,
        amount: u64,
    ) -> IntValue<'ctx> {
        if count.get_type().get_bit_width() != 32 {
            return add_product(emit, count, condition, amount);
        }
        let text = format!("@$2 add.u32 $0, $0, {amount};");
        emit.assembly(&text, "=r,0,b", &[count, condition])
    }

    fn active_lanes<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        emit.intrinsic("llvm.nvvm.activemask", &[], &[])
    }

    fn ballot<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let arguments = [members(emit, lanes), condition];
        emit.intrinsic("llvm.nvvm.vote.ballot.sync", &[], &arguments)
    }

    fn rank<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
        emit.count_ones(emit.and(lanes, lanes_below(emit)))
    }

    fn leads<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
        emit.compare(emit.and(lanes, lanes_below(emit)), EQ, 0)
    }

    // `vote.sync` would first check that the threads are together, with a branch. A predicated
    // `activemask` gives each thread those on its own side.
    fn differs<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let side = if value.get_type().get_bit_width() == 1 {
            value
        } else {
            let zeros = emit.intrinsic("llvm.ctlz", &[lanes.get_type()], &[lanes, emit.i1(true)]);
            let last_lane = emit.i32(WARP_SIZE - 1);
            let source = emit.sub(last_lane, zeros);
            let arguments = [members(emit, lanes), value, source, last_lane];
            let last = emit.intrinsic("llvm.nvvm.shfl.sync.idx.i32", &[], &arguments);
            emit.compare(value, EQ, last)
        };
        let text = "@$1 activemask.b32 $0; @!$1 activemask.b32 $0;";
        let alike = emit.convergent_assembly(text, "=r,b", lanes.get_type(), side);
        emit.compare(alike, NE, lanes)
    }

    fn quick_sum_works(&self) -> Works {
        if self.has_redux {
            Works::Always
        } else {
            Works::Never
        }
    }

    fn quick_sums<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        values: &[IntValue<'ctx>],
    ) -> Vec<IntValue<'ctx>> {
        let lanes = members(emit, lanes);
        let sum = |&value| emit.intrinsic("llvm.nvvm.redux.sync.add", &[], &[value, lanes]);
        values.iter().map(sum).collect()
    }

    // The multiprocessor, so that few of them ever want one line.
    fn position<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        emit.intrinsic("llvm.nvvm.read.ptx.sreg.smid", &[], &[])
    }

    fn positions_are_dense(&self) -> bool {
        true
    }

    fn device_scope(&self) -> &'static str {
        "device"
    }
}
