//! AMD's GPUs.

use gpupgo_format::blocks::Space;
use gpupgo_plan::processor::{Family, Processor, SIMDS};
use gpupgo_plan::registers::Limits;
use inkwell::IntPredicate::{EQ, NE, UGT};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue, PointerValue};

use super::{Target, Works, representative};
use crate::llvm::{Emit, FunctionExt};

const KERNEL_CONVENTION: u32 = 91;

const MOST_THREADS: u32 = 1024;

/// What the back end takes beyond the divergent values that live at once.
const OVERHEAD: u32 = 16;

/// Registers past the first 40 would be saved to scratch in a callee.
const IN_CALLEE: u32 = 12;

/// DPP moves data within rows of this many lanes.
const ROW_LANES: u32 = 16;
const ALL_ROWS: u32 = 0xf;
const ALL_BANKS: u32 = 0xf;
const ROW_SHIFT_RIGHT: u32 = 0x110;
/// Controls that give a row the last lane of an earlier one, each with the rows that take it.
const ROW_BROADCASTS: [(u32, u32); 2] = [(0x142, 0b1010), (0x143, 0b1100)];

/// A shift and an addition are one instruction, up to this distance.
const AXIS_SHIFT: u64 = 4;

/// RDNA's DPP cannot cross rows. The code for an unknown family runs on all.
pub struct Amdgpu(Processor);

impl Amdgpu {
    pub fn of(module: &Module) -> Self {
        let function = representative(module, KERNEL_CONVENTION);
        let attribute = |name| {
            function
                .and_then(|f| f.string_attribute(name))
                .unwrap_or_default()
        };
        let processor = match attribute("target-cpu") {
            named if named.is_empty() => super::processor(module).unwrap_or_default(),
            named => named,
        };
        let family = Family::of_amd(&processor);
        let features = attribute("target-features");
        let has = |feature| features.split(',').any(|given| given == feature);
        let narrow = has("+wavefrontsize32") || family == Family::Rdna && !has("+wavefrontsize64");
        Self(Processor::named(&processor, if narrow { 32 } else { 64 }))
    }

    fn vote<'ctx>(&self, emit: &Emit<'_, 'ctx>, condition: IntValue<'ctx>) -> IntValue<'ctx> {
        let context = emit.context;
        let mask = if self.0.wave_size == 32 {
            context.i32_type()
        } else {
            context.i64_type()
        };
        emit.intrinsic("llvm.amdgcn.ballot", &[mask], &[condition])
    }
}

/// Adds to each lane of `rows` the value that the DPP `control` brings it, if any.
fn add_moved<'ctx>(
    emit: &Emit<'_, 'ctx>,
    value: IntValue<'ctx>,
    control: u32,
    rows: u32,
) -> IntValue<'ctx> {
    let [absent, control, rows, banks] = [0, control, rows, ALL_BANKS].map(|n| emit.i32(n));
    let arguments = [absent, value, control, rows, banks, emit.i1(false)];
    let moved = emit.intrinsic("llvm.amdgcn.update.dpp", &[value.get_type()], &arguments);
    emit.add(value, moved)
}

impl Target for Amdgpu {
    fn processor(&self) -> Processor {
        self.0
    }

    fn is_kernel(&self, function: FunctionValue) -> bool {
        function.get_call_conventions() == KERNEL_CONVENTION
    }

    fn has_scalar_registers(&self) -> bool {
        true
    }

    fn sizes_stack_by_calls(&self) -> bool {
        true
    }

    // The back end keeps a kernel within the registers of its largest launch, and spills the rest.
    fn limits(&self, function: FunctionValue, live_words: u32) -> Limits {
        let number = |name, place| {
            let pair = function.string_attribute(name)?;
            pair.split(',').nth(place)?.parse::<u32>().ok()
        };
        let threads = number("amdgpu-flat-work-group-size", 1).unwrap_or(MOST_THREADS);
        let waves = threads.div_ceil(self.0.wave_size * SIMDS);
        let waves = waves.max(number("amdgpu-waves-per-eu", 0).unwrap_or(1));
        let budget = self.0.file.budget(live_words + OVERHEAD, waves);
        // Each level of a chain of calls may take its share.
        let (registers, with_copies) = match self.is_kernel(function) {
            true => (budget.one_step, budget.most),
            false => (budget.one_step.min(IN_CALLEE), budget.most / 2),
        };
        Limits {
            wave_size: self.0.wave_size,
            spare: budget.spare.min(registers),
            affordable: registers,
            registers,
            with_copies: Some(with_copies),
            // A callee often runs with gaps in its lanes, where a packed word is slow to sum.
            flags: if self.is_kernel(function) { 4 } else { 16 },
            results: 12,
        }
    }

    // HIP's headers define these as weak functions.
    fn is_system_call(&self, name: &str) -> bool {
        matches!(name, "__assert_fail" | "__assertfail")
    }

    fn intrinsic_may_exit(&self, name: &str) -> bool {
        matches!(name, "llvm.amdgcn.endpgm" | "llvm.amdgcn.kill")
    }

    fn assembly_may_exit(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        let leaving = [
            "s_endpgm",
            "s_setpc",
            "s_swappc",
            "s_call",
            "s_set_pc",
            "s_swap_pc",
        ];
        leaving.iter().any(|mnemonic| text.contains(mnemonic))
    }

    fn stale_attributes(&self) -> &'static [&'static str] {
        &[
            "amdgpu-no-workgroup-id-x",
            "amdgpu-no-workgroup-id-y",
            "amdgpu-no-workgroup-id-z",
            "amdgpu-no-workitem-id-x",
            "amdgpu-no-workitem-id-y",
            "amdgpu-no-workitem-id-z",
        ]
    }

    fn id_intrinsics(&self) -> [&'static str; 2] {
        ["llvm.amdgcn.workgroup.id", "llvm.amdgcn.workitem.id"]
    }

    fn is_in<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        space: Space,
        pointer: PointerValue<'ctx>,
    ) -> IntValue<'ctx> {
        let is_in = |space| self.is_in(emit, space, pointer);
        match space {
            Space::Shared => emit.ask("llvm.amdgcn.is.shared", pointer),
            Space::Scratch => emit.ask("llvm.amdgcn.is.private", pointer),
            Space::Global => emit.not(emit.or(is_in(Space::Shared), is_in(Space::Scratch))),
        }
    }

    fn lane_number<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        match self.0.wave_size {
            64 => self.rank(emit, emit.i64(u64::MAX)),
            _ => self.low_lane_number(emit),
        }
    }

    fn shuffle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        lane: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        emit.intrinsic(
            "llvm.amdgcn.ds.bpermute",
            &[value.get_type()],
            &[emit.shl(lane, 2), value],
        )
    }

    fn shuffles_across_wave(&self) -> bool {
        self.0.family == Family::Gcn || self.0.wave_size == 32
    }

    fn read_lane<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        lane: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        emit.intrinsic("llvm.amdgcn.readlane", &[value.get_type()], &[value, lane])
    }

    fn in_lane<'ctx>(&self, emit: &Emit<'_, 'ctx>, value: IntValue<'ctx>) -> IntValue<'ctx> {
        emit.opaque(value, "=v,0")
    }

    // A count of iterations would be a scalar, copied to a vector register on every iteration.
    fn start_of_cycle<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        value: IntValue<'ctx>,
        every_iteration: bool,
    ) -> IntValue<'ctx> {
        if every_iteration {
            self.in_lane(emit, value)
        } else {
            value
        }
    }

    fn active_lanes<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        self.vote(emit, emit.i1(true))
    }

    fn ballot<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        _lanes: IntValue<'ctx>,
        condition: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        self.vote(emit, condition)
    }

    fn rank<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
        let low = emit.intrinsic(
            "llvm.amdgcn.mbcnt.lo",
            &[],
            &[emit.to_i32(lanes), emit.i32(0)],
        );
        if lanes.get_type().get_bit_width() == 32 {
            return low;
        }
        let high = emit.to_i32(emit.lshr(lanes, 32));
        emit.intrinsic("llvm.amdgcn.mbcnt.hi", &[], &[high, low])
    }

    fn leads<'ctx>(&self, emit: &Emit<'_, 'ctx>, lanes: IntValue<'ctx>) -> IntValue<'ctx> {
        emit.compare(self.rank(emit, lanes), EQ, 0)
    }

    fn differs<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        value: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        if value.get_type().get_bit_width() == 1 {
            let yes = self.vote(emit, value);
            return emit.and(emit.is_nonzero(yes), emit.compare(yes, NE, lanes));
        }
        let first = emit.intrinsic("llvm.amdgcn.readfirstlane", &[value.get_type()], &[value]);
        emit.is_nonzero(self.vote(emit, emit.compare(value, NE, first)))
    }

    fn write_lane<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        values: IntValue<'ctx>,
        lane: u32,
        uniform: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let arguments = [uniform, emit.i32(lane), values];
        emit.intrinsic("llvm.amdgcn.writelane", &[values.get_type()], &arguments)
    }

    // A branch that the whole wave takes needs no work on the execution mask.
    fn at_least<'ctx>(&self, emit: &Emit<'_, 'ctx>, condition: IntValue<'ctx>) -> IntValue<'ctx> {
        emit.is_nonzero(self.vote(emit, condition))
    }

    fn quick_sum_works(&self) -> Works {
        if self.0.family == Family::Unknown {
            Works::Never
        } else {
            Works::WithoutGaps
        }
    }

    // A running sum, in which a lane only reads lower ones. So no inactive lane is ever read, and
    // there is no need for whole-wave mode, which reserves registers throughout the function.
    fn quick_sums<'ctx>(
        &self,
        emit: &Emit<'_, 'ctx>,
        lanes: IntValue<'ctx>,
        values: &[IntValue<'ctx>],
    ) -> Vec<IntValue<'ctx>> {
        let shifts = [1, 2, 4, 8].map(|distance| (ROW_SHIFT_RIGHT + distance, ALL_ROWS));
        let broadcasts = ROW_BROADCASTS
            .iter()
            .filter(|_| self.0.family == Family::Gcn);
        let mut running = values.to_vec();
        for &(control, rows) in shifts.iter().chain(broadcasts) {
            for sum in &mut running {
                *sum = add_moved(emit, *sum, control, rows);
            }
        }
        let last = emit.sub(emit.count_ones(lanes), 1);
        let row_ends = (ROW_LANES - 1..self.0.wave_size - 1).step_by(ROW_LANES as usize);
        let separate_rows = row_ends.filter(|_| self.0.family == Family::Rdna);
        let total = |running| {
            separate_rows
                .clone()
                .fold(self.read_lane(emit, running, last), |sum, row_end| {
                    let is_earlier = emit.compare(last, UGT, u64::from(row_end));
                    let row = self.read_lane(emit, running, emit.i32(row_end));
                    emit.add(sum, emit.select(is_earlier, row, 0))
                })
        };
        running.into_iter().map(total).collect()
    }

    // The workgroup alone: it is in scalar registers, and a workgroup's waves are few.
    fn position<'ctx>(&self, emit: &Emit<'_, 'ctx>) -> IntValue<'ctx> {
        let id = |axis| emit.intrinsic(&format!("llvm.amdgcn.workgroup.id.{axis}"), &[], &[]);
        let [x, y, z] = ["x", "y", "z"].map(id);
        emit.add(emit.shl(emit.add(y, z), AXIS_SHIFT), x)
    }

    fn device_scope(&self) -> &'static str {
        "agent"
    }

    // Given an address that is the same in all lanes, the back end would sum over them again.
    fn lane_offset<'ctx>(&self, emit: &Emit<'_, 'ctx>, bytes: IntValue<'ctx>) -> IntValue<'ctx> {
        self.in_lane(emit, bytes)
    }
}
