//! NVIDIA's GPUs.
//!
//! Threads of a warp are scheduled independently, so the mask is read once and given to each
//! collective operation, through [`members`]. Threads that arrive apart then count apart, which is
//! as exact.

pub mod launch;
pub mod plain_build;

use gpupgo_format::blocks::Space;
use gpupgo_plan::processor::Processor;
use gpupgo_plan::registers::Limits;
use inkwell::AtomicRMWBinOp;
use inkwell::IntPredicate::{EQ, NE};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue, PointerValue};

use super::{GLOBAL_SPACE, Kernel, ReadSizes, Target, Works, representative};
use crate::llvm::{Callee, Emit, FunctionExt};

const KERNEL_CONVENTION: u32 = 71;
const WARP_SIZE: u32 = 32;

/// The first processor with `redux.sync`.
const FIRST_WITH_REDUX: u32 = 80;
const FIRST_WITH_MATCH: u32 = 70;

/// What the driver supplies. None of it ends a thread without a trap.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// Parts of the instructions that wait for other threads, and of those that leave for unseen code.
const WAITING: [&str; 5] = ["bar", "sync", "aligned", "wait", "call"];

pub struct Nvptx {
    processor: Processor,
    has_redux: bool,
    has_match: bool,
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
            processor: Processor::named(&format!("sm_{}", number.unwrap_or(0)), WARP_SIZE),
            has_match: number.is_some_and(|number| number >= FIRST_WITH_MATCH),
            has_redux: number.is_some_and(|number| number >= FIRST_WITH_REDUX),
        }
    }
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
    match lanes.is_const() {
        true => lanes,
        false => emit.or(lanes, emit.add(lanes_below(emit), 1)),
    }
}

/// The active threads whose condition is like this one's. `vote.sync` would first check that the
/// threads are together, with a branch. Without the first move, `ptxas` would take the register to be
/// in use from the function's start.
fn own_side<'ctx>(emit: &Emit<'_, 'ctx>, condition: IntValue<'ctx>) -> IntValue<'ctx> {
    let text = "mov.b32 $0, 0; @$1 activemask.b32 $0; @!$1 activemask.b32 $0;";
    emit.convergent_assembly(text, "=r,b", emit.context.i32_type(), &[condition])
}

/// A collective operation whose result stays right if more threads have joined in. A mask that is
/// read just for it is the only one that `ptxas` does not check with a sum and a match.
fn among_active<'ctx>(
    emit: &Emit<'_, 'ctx>,
    operation: &str,
    operands: &[IntValue<'ctx>],
) -> IntValue<'ctx> {
    let text = format!("{{ .reg .b32 mask; activemask.b32 mask; {operation}, mask; }}");
    let constraints = format!("=r{}", ",r".repeat(operands.len()));
    emit.convergent_assembly(&text, &constraints, emit.context.i32_type(), operands)
}

/// `value`, plus a bit that `ptxas` cannot tell to be 0 in every thread.
fn seemingly_varied<'ctx>(emit: &Emit<'_, 'ctx>, value: IntValue<'ctx>) -> IntValue<'ctx> {
    let above = emit.intrinsic("llvm.nvvm.read.ptx.sreg.lanemask.gt", &[], &[]);
    emit.add(value, emit.resize(emit.and(above, 1), value.get_type()))
}

impl Target for Nvptx {
    fn processor(&self) -> Processor {
        self.processor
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

    fn limits(&self, function: FunctionValue, live_words: u32) -> Limits {
        let budget = launch::budget(function, self.is_kernel(function), live_words);
        Limits {
            wave_size: WARP_SIZE,
            spare: budget.spare,
            affordable: budget.affordable,
            with_copies: None,
            registers: budget.registers,
            // One `redux.sync` sums five packed counts.
            flags: if self.has_redux { 1 } else { 16 },
            results: 12,
        }
    }

    // A callee saves all but a dozen of its registers in its frame, whether or not they live
    // across a call.
    fn registers_in_recursion(&self, live_words: u32) -> u32 {
        live_words / 3
    }

    fn needs_bound(&self, kernel: FunctionValue, is_ours: &dyn Fn(FunctionValue) -> bool) -> bool {
        launch::needs_bound(kernel, is_ours)
    }

    fn keep_launchable(&self, module: &Module, kernels: &[Kernel], threads: Option<u32>) {
        launch::keep_launchable(module, kernels, threads);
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

    fn id_intrinsics(&self) -> [&'static str; 2] {
        [
            "llvm.nvvm.read.ptx.sreg.ctaid",
            "llvm.nvvm.read.ptx.sreg.tid",
        ]
    }

    fn launch_sizes(&self) -> Option<ReadSizes> {
        Some(|emit| {
            let read =
                |name: &str| emit.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}"), &[], &[]);
            let product = |name: &str| {
                let [x, y, z] =
                    ["x", "y", "z"].map(|axis| emit.to_i64(read(&format!("{name}.{axis}"))));
                emit.mul(emit.mul(x, y), z)
            };
            let shared = emit.assembly("mov.u32 $0, %dynamic_smem_size;", "=r,0", &[emit.i32(0)]);
            [product("ntid"), product("nctaid"), read("nsmid"), shared]
        })
    }

    fn is_in<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        space: Space,
        pointer: PointerValue<'ctx>,
    ) -> IntValue<'ctx> {
        let name = match space {
            Space::Global => "llvm.nvvm.isspacep.global",
            Space::Shared => "llvm.nvvm.isspacep.shared",
            Space::Scratch => "llvm.nvvm.isspacep.local",
        };
        emit.ask(name, pointer)
    }

    fn lane_number<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        self.low_lane_number(emit)
    }

    fn ballot_in_step<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let side = own_side(emit, condition);
        emit.and(emit.select(condition, side, emit.not(side)), lanes)
    }

    fn ballot_where_true<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let text = "mov.b32 $0, 0; @$1 activemask.b32 $0;";
        let holding = emit.convergent_assembly(text, "=r,b", lanes.get_type(), &[condition]);
        emit.and(holding, lanes)
    }

    fn lanes_agreeing<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        own_side(emit, condition)
    }

    fn is_alike_in_all<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        match self.has_match {
            true => emit.is_nonzero(among_active(emit, "match.all.sync.b32 $0, $1", &[value])),
            false => emit.not(self.differs(emit, self.active_lanes(emit), value)),
        }
    }

    // Each thread sets a bit for its phase and bank. If more threads have joined in, it holds for fewer too.
    fn spreads_over_banks<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        unit: IntValue<'ctx>,
        banks: IntValue<'ctx>,
    ) -> Option<IntValue<'ctx>> {
        self.has_redux.then_some(())?;
        let last = emit.sub(banks, 1);
        let phase = emit.and(self.lane_number(emit), emit.and(emit.not(last), 31));
        let bit = emit.shl(emit.i32(1), emit.or(phase, emit.and(unit, last)));
        let text = "{ .reg .b32 mask; activemask.b32 mask; redux.sync.or.b32 $0, $1, mask; \
                    popc.b32 $0, $0; popc.b32 mask, mask; sub.u32 $0, mask, $0; }";
        let clashes = emit.convergent_assembly(text, "=r,r", bit.get_type(), &[bit]);
        Some(emit.compare(clashes, EQ, 0))
    }

    fn shuffle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        lane: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        among_active(emit, "shfl.sync.idx.b32 $0, $1, $2, 31", &[value, lane])
    }

    fn lanes_alike<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
    ) -> Option<IntValue<'ctx>> {
        (self.has_match).then(|| among_active(emit, "match.any.sync.b32 $0, $1", &[value]))
    }

    // The same processors have `ATOMS.POPC.INC`.
    fn merges_increments(&self) -> bool {
        self.has_redux
    }

    fn in_lane<'ctx>(&self, emit: &Emit<'_, 'ctx>, value: IntValue<'ctx>) -> IntValue<'ctx> {
        let is_wide = value.get_type().get_bit_width() == 64;
        emit.opaque(value, if is_wide { "=l,0" } else { "=r,0" })
    }

    // ptxas 13.0 may keep a count that starts alike in all threads in one register for the warp,
    // even where they add to it on different iterations.
    fn start_of_cycle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        _every_iteration: bool,
    ) -> IntValue<'ctx> {
        seemingly_varied(emit, value)
    }

    // Given one address for all threads, ptxas would first scale the step by their number.
    fn lone_offset<'ctx>(&self, emit: &Emit<'_, 'ctx>, bytes: IntValue<'ctx>) -> IntValue<'ctx> {
        seemingly_varied(emit, bytes)
    }

    // One predicated instruction. From plain IR, ptxas makes an addition and two moves.
    fn add_if<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        count: IntValue<'ctx>,
        condition: IntValue<'ctx>,
        amount: u64,
    ) -> IntValue<'ctx> {
        let bits = count.get_type().get_bit_width();
        let text = format!("@$2 add.u{bits} $0, $0, {amount};");
        let constraints = if bits == 64 { "=l,0,b" } else { "=r,0,b" };
        emit.assembly(&text, constraints, &[count, condition])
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

    fn differs<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let side = if value.get_type().get_bit_width() == 1 {
            value
        } else {
            let last = self.shuffle(emit, value, emit.highest_bit(lanes));
            emit.compare(value, EQ, last)
        };
        emit.compare(own_side(emit, side), NE, lanes)
    }

    // Any other mask is first checked with a sum of its own.
    fn favours_whole_waves(&self) -> bool {
        self.has_redux
    }

    // Before `redux`, a flush is slow with any lanes.
    fn lanes_stay_apart(&self) -> bool {
        self.has_redux
    }

    fn may_wait_for_lanes(&self, callee: &Callee) -> bool {
        match callee {
            Callee::Function(callee) => {
                callee.has_attribute("convergent") && callee.name() != "llvm.nvvm.activemask"
            }
            Callee::Assembly(text) => WAITING.iter().any(|part| text.contains(part)),
            Callee::Unknown => true,
        }
    }

    fn gather(&self, emit: &Emit) {
        emit.perform("llvm.nvvm.bar.warp.sync", &[emit.i32(u32::MAX)]);
    }

    fn low_lane_number<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        emit.intrinsic("llvm.nvvm.read.ptx.sreg.laneid", &[], &[])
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

    // LLVM would emit `atom`. `ptxas` takes a loop with one to be waiting for other threads, and lets
    // those that have left it run on. The warp then stays split to its end.
    fn accumulate<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        operation: AtomicRMWBinOp,
        pointer: PointerValue<'ctx>,
        value: IntValue<'ctx>,
    ) {
        let (text, constraints) = match operation {
            AtomicRMWBinOp::Add => ("red.global.add.u64 [$0], $1;", "l,l"),
            AtomicRMWBinOp::Or => ("red.global.or.b32 [$0], $1;", "l,r"),
            _ => unreachable!("counts are added, and bits are set"),
        };
        let address = emit.address(
            emit.in_space(pointer, GLOBAL_SPACE),
            emit.context.i64_type(),
        );
        emit.writing_assembly(text, constraints, &[address, value]);
    }

    fn device_scope(&self) -> &'static str {
        "device"
    }
}
