//! What differs between GPUs.

mod amdgpu;
pub mod nvptx;

use gpupgo_format::blocks::Space;
use gpupgo_plan::launch_sums::SIZES;
use gpupgo_plan::processor::Processor;
use gpupgo_plan::registers::Limits;
use inkwell::AtomicRMWBinOp;
use inkwell::IntPredicate::EQ;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue, PointerValue};

use crate::error::Error;
use crate::llvm::{Callee, Emit, FunctionExt, ModuleExt};

/// The address space of device memory, on every target.
pub const GLOBAL_SPACE: u16 = 1;

/// GPU targets that have no [`Target`]. LLVM's own lowering would count wrongly on them.
const UNSUPPORTED_TRIPLES: [&str; 3] = ["nvptx-", "spir", "r600"];

/// For which lanes [`Target::quick_sums`] is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Works {
    Never,
    /// For the lowest lanes of a wave with no gap between them, as at the end of a kernel.
    WithoutGaps,
    Always,
}

pub struct Kernel<'ctx> {
    pub function: FunctionValue<'ctx>,
    pub live_words: u32,
}

/// Reads the sizes of a launch that `gpupgo_plan::launch_sums` lists.
pub type ReadSizes = for<'ctx> fn(&Emit<'_, 'ctx>) -> [IntValue<'ctx>; SIZES];

/// `lanes` is always what [`Target::active_lanes`] gave, with no lane having left since.
pub trait Target {
    fn processor(&self) -> Processor;
    fn wave_size(&self) -> u32 {
        self.processor().wave_size
    }
    /// Whether a variable's section can be found in the machine code.
    fn keeps_sections(&self) -> bool {
        true
    }
    /// Whether lanes that call a function from different places may run it together.
    fn callers_can_meet(&self) -> bool {
        false
    }
    /// Whether code on one of a loop's exits is cheaper than setting its result on every iteration.
    fn prefers_exit_blocks(&self) -> bool {
        false
    }
    fn is_kernel(&self, function: FunctionValue) -> bool;
    /// Whether values that all lanes share take no lane register.
    fn has_scalar_registers(&self) -> bool {
        false
    }
    /// Whether a recursion gets at least the stack of the deepest chain of calls that has none.
    fn sizes_stack_by_calls(&self) -> bool {
        false
    }
    /// What a function may spend on counting, if its own values take so many words.
    fn limits(&self, function: FunctionValue, live_words: u32) -> Limits;
    /// The most that a recursive function may spend, for its frame to grow only in proportion.
    fn registers_in_recursion(&self, _live_words: u32) -> u32 {
        u32::MAX
    }
    /// Whether only [`Self::keep_launchable`] keeps the kernel within the registers of its launches.
    fn needs_bound(
        &self,
        _kernel: FunctionValue,
        _is_ours: &dyn Fn(FunctionValue) -> bool,
    ) -> bool {
        false
    }
    /// Bounds the kernels for workgroups of so many threads, or else for those that they could have
    /// without counters. Their handles are then no longer valid.
    fn keep_launchable(&self, _module: &Module, _kernels: &[Kernel], _threads: Option<u32>) {}
    /// Whether a function whose body we cannot rely on is known to return, or to trap.
    fn is_system_call(&self, name: &str) -> bool;
    /// Whether a call of the intrinsic may end a lane without a trap.
    fn intrinsic_may_exit(&self, name: &str) -> bool;
    /// The same, for inline assembly.
    fn assembly_may_exit(&self, text: &str) -> bool;
    /// Attributes that promise that a function does not ask where its workgroup or its lane is.
    fn stale_attributes(&self) -> &'static [&'static str];
    /// The intrinsics, without their axis, that give the workgroup's number and the lane's in it.
    fn id_intrinsics(&self) -> [&'static str; 2];
    /// There are none unless a cap on registers depends on them.
    fn launch_sizes(&self) -> Option<ReadSizes> {
        None
    }
    /// Whether a flat pointer points into the space.
    fn is_in<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        space: Space,
        pointer: PointerValue<'ctx>,
    ) -> IntValue<'ctx>;

    /// The value in a lane's register, with nothing known about it.
    fn in_lane<'ctx>(&self, emit: &Emit<'_, 'ctx>, value: IntValue<'ctx>) -> IntValue<'ctx>;
    /// `value`, as the first value of a count that a cycle changes, perhaps on every iteration.
    fn start_of_cycle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        every_iteration: bool,
    ) -> IntValue<'ctx>;
    /// `count + (condition ? amount : 0)`.
    fn add_if<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        count: IntValue<'ctx>,
        condition: IntValue<'ctx>,
        amount: u64,
    ) -> IntValue<'ctx> {
        emit.add(
            count,
            emit.mul(emit.resize(condition, count.get_type()), amount),
        )
    }

    /// A mask of the lanes that run this together.
    fn active_lanes<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx>;
    /// A mask of the lanes in which the condition holds.
    fn ballot<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx>;
    /// How many of the lanes are below this one, as an `i32`.
    fn rank<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx>;
    /// Whether this lane is the first of the lanes.
    fn leads<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx>;
    /// Whether an `i1` or an `i32` is not the same in all of the lanes, which must have been read
    /// with no branch since.
    fn differs<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx>;
    /// The lane's number in its wave if that is below 32, and otherwise at least 32.
    fn low_lane_number<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        self.rank(emit, emit.i32(u32::MAX))
    }
    /// The lane's number in its wave, as an `i32`.
    fn lane_number<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx>;
    /// A mask of this lane alone.
    fn lane_bit<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        let one = if self.wave_size() == 64 {
            emit.i64(1)
        } else {
            emit.i32(1)
        };
        emit.shl(one, emit.resize(self.lane_number(emit), one.get_type()))
    }
    /// Those of any lanes in step in which the condition holds. Lanes are *in step* in code whose
    /// branches they all take alike.
    fn ballot_in_step<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        emit.and(self.ballot(emit, lanes, condition), lanes)
    }
    /// The same, but a lane in which it does not hold may get 0.
    fn ballot_where_true<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        self.ballot_in_step(emit, lanes, condition)
    }
    /// Whether all of the lanes are in step, and the condition holds in them. It must hold in any others.
    fn holds_in_all<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        emit.compare(self.ballot_where_true(emit, lanes, condition), EQ, lanes)
    }
    /// Among the lanes in step, a mask of those whose condition is like this one's.
    fn lanes_agreeing<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let holding = self.ballot(emit, self.active_lanes(emit), condition);
        emit.select(condition, holding, emit.not(holding))
    }
    /// Whether the lanes in step all have the same `i32`.
    fn is_alike_in_all<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        emit.not(self.differs(emit, self.active_lanes(emit), value))
    }
    /// Where there is a quick test, whether each run of `banks` lanes has units that differ modulo that.
    fn spreads_over_banks<'ctx>(
        &self,
        _emit: &Emit<'_, 'ctx>,
        _unit: IntValue<'ctx>,
        _banks: IntValue<'ctx>,
    ) -> Option<IntValue<'ctx>> {
        None
    }
    /// The `i32` that another lane in step has. Each may name a different one.
    fn shuffle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        lane: IntValue<'ctx>,
    ) -> IntValue<'ctx>;
    /// Otherwise a shuffle stays within each 32 lanes.
    fn shuffles_across_wave(&self) -> bool {
        true
    }
    /// A shuffle in which all name the same lane.
    fn read_lane<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        lane: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        self.shuffle(emit, value, lane)
    }
    /// Where one instruction can tell, a mask that has those of the lanes in step that have this lane's
    /// `i32`. It takes longer for each distinct value.
    fn lanes_alike<'ctx>(
        &self,
        _emit: &Emit<'_, 'ctx>,
        _value: IntValue<'ctx>,
    ) -> Option<IntValue<'ctx>> {
        None
    }
    /// Whether lanes that only add 1 to the same word of shared memory are served at once.
    fn merges_increments(&self) -> bool {
        false
    }
    /// `values`, with `uniform` in one of the low lanes, which must be active.
    fn write_lane<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        values: IntValue<'ctx>,
        lane: u32,
        uniform: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let is_lane = emit.compare(self.low_lane_number(emit), EQ, u64::from(lane));
        emit.select(is_lane, uniform, values)
    }
    /// The cheapest branch condition that holds at least in the lanes where `condition` does.
    fn at_least<'ctx>(&self, _emit: &Emit<'_, 'ctx>, condition: IntValue<'ctx>) -> IntValue<'ctx> {
        condition
    }
    /// Whether sums are so much quicker over a constant mask that a whole wave should have a flush of its own.
    fn favours_whole_waves(&self) -> bool {
        false
    }
    /// Whether lanes that have parted may stay apart to the end of the kernel.
    fn lanes_stay_apart(&self) -> bool {
        false
    }
    /// Whether the intrinsic or the assembly may wait for other lanes to arrive or to end.
    fn may_wait_for_lanes(&self, _callee: &Callee) -> bool {
        true
    }
    /// Waits for every lane of the wave that has not ended.
    fn gather(&self, _emit: &Emit) {}
    fn quick_sum_works(&self) -> Works;
    /// The sum of each `i32` over the lanes.
    fn quick_sums<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        values: &[IntValue<'ctx>],
    ) -> Vec<IntValue<'ctx>>;
    /// An `i32` that differs between most of the waves that run at one time.
    fn position<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx>;
    /// Whether those positions are consecutive numbers, which need no hash.
    fn positions_are_dense(&self) -> bool {
        false
    }
    /// The synchronisation scope of one GPU.
    fn device_scope(&self) -> &'static str;
    /// A relaxed atomic `Add` of an `i64`, or `Or` of an `i32`, to device memory that only we use.
    fn accumulate<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        operation: AtomicRMWBinOp,
        pointer: PointerValue<'ctx>,
        value: IntValue<'ctx>,
    ) {
        emit.atomic(operation, pointer, value, self.device_scope());
    }
    /// The offset of a lane's own atomic, in a form that the back end leaves alone.
    fn lane_offset<'ctx>(&self, _emit: &Emit<'_, 'ctx>, bytes: IntValue<'ctx>) -> IntValue<'ctx> {
        bytes
    }
    /// The same for an atomic that a single lane runs.
    fn lone_offset<'ctx>(&self, emit: &Emit<'_, 'ctx>, bytes: IntValue<'ctx>) -> IntValue<'ctx> {
        self.lane_offset(emit, bytes)
    }
}

/// The module's GPU, or `None` for a host module.
pub fn of(module: &Module) -> Result<Option<Box<dyn Target>>, Error> {
    let triple = module.triple();
    // Later versions of LLVM spell it `amdgpu`, with the processor after.
    if triple.starts_with("amdgcn") || triple.starts_with("amdgpu") {
        return Ok(Some(Box::new(amdgpu::Amdgpu::of(module))));
    }
    if triple.starts_with("nvptx64") {
        return Ok(Some(Box::new(nvptx::Nvptx::of(module))));
    }
    let counts = |function: FunctionValue| function.name().starts_with("llvm.instrprof.");
    let is_gpu = (UNSUPPORTED_TRIPLES.iter()).any(|prefix| triple.starts_with(prefix));
    if is_gpu && module.get_functions().any(counts) {
        return Err(Error::Target { triple });
    }
    Ok(None)
}

/// The sum of an integer over any lanes of any target, one bit at a time.
pub fn sum_by_bits<'ctx>(
    emit: &mut Emit<'_, 'ctx>,
    target: &dyn Target,
    lanes: IntValue<'ctx>,
    value: IntValue<'ctx>,
) -> IntValue<'ctx> {
    let ty = value.get_type();
    let sum = emit.variable("sum", ty.const_zero());
    let weight = emit.variable("weight", ty.const_int(1, false));
    let rest = emit.variable("rest", value);
    emit.repeat("sum.bit", |emit| {
        let bits = emit.get(rest);
        let odd = target.ballot(emit, lanes, emit.is_nonzero(emit.and(bits, 1)));
        let part = emit.mul(emit.resize(emit.count_ones(odd), ty), emit.get(weight));
        emit.set(sum, emit.add(emit.get(sum), part));
        emit.set(weight, emit.shl(emit.get(weight), 1));
        let higher = emit.lshr(bits, 1);
        emit.set(rest, higher);
        emit.is_nonzero(target.ballot(emit, lanes, emit.is_nonzero(higher)))
    });
    emit.get(sum)
}

/// The function whose processor and features stand for the module's: a kernel, if there is one.
fn representative<'ctx>(
    module: &Module<'ctx>,
    kernel_convention: u32,
) -> Option<FunctionValue<'ctx>> {
    let defined = || {
        module
            .get_functions()
            .filter(|function| function.has_body())
    };
    let kernel = defined().find(|function| function.get_call_conventions() == kernel_convention);
    let names_wave = |function: &FunctionValue| {
        (function.string_attribute("target-features"))
            .is_some_and(|it| it.contains("wavefrontsize"))
    };
    kernel
        .or_else(|| defined().find(|function| function.string_attribute("target-cpu").is_some()))
        .or_else(|| defined().find(names_wave))
}

/// What the module is compiled for. LLVM 24 names most of AMD's only in the triple, as `amdgpu9.42`.
pub fn processor(module: &Module) -> Option<String> {
    let mut defined = module.get_functions().filter(|it| it.has_body());
    (defined.find_map(|it| it.string_attribute("target-cpu"))).or_else(|| {
        let triple = module.triple();
        let number = triple.strip_prefix("amdgpu")?.split('-').next()?;
        let (major, rest) = number.split_once('.')?;
        Some(format!("gfx{major}{rest}"))
    })
}
