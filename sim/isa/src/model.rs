//! The processors that can be simulated, each described by its features.
//!
//! Which instructions a processor has is the disassembler's knowledge. A feature is here if it changes what the same text means.

use crate::small_float::Minifloat;

/// How matrix instructions spread their operands over lanes and registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    /// MFMA: 64 lanes share the depth, and perhaps several blocks.
    Mfma,
    /// WMMA in which every 16 lanes hold a copy of A and of B.
    Copied,
    /// WMMA in which each element has one place.
    Dealt,
}

/// A register of `s_getreg` and `s_setreg`, besides the mode.
#[derive(Clone, Copy, Debug)]
pub enum HardwareRegister {
    /// The wave's place in the GPU. Its fields are (offset, width), the one that changes fastest first.
    Place(&'static [(u32, u32)]),
    Apertures,
    /// It affects only timing, so writes do nothing.
    Scheduling,
    /// Some bits of the shader clock.
    Cycles {
        shift: u32,
        mask: u32,
    },
}

/// The formats that instructions call `fp8` and `bf8`.
#[derive(Clone, Copy, Debug)]
pub struct Float8Formats {
    pub fp8: Minifloat,
    pub bf8: Minifloat,
}

const FNUZ: Float8Formats = Float8Formats {
    fp8: Minifloat::E4M3_FNUZ,
    bf8: Minifloat::E5M2_FNUZ,
};
const OCP: Float8Formats = Float8Formats {
    fp8: Minifloat::E4M3,
    bf8: Minifloat::E5M2,
};

#[derive(Debug)]
pub struct Model {
    pub name: &'static str,
    /// Kernels choose between 32 and 64 lanes; otherwise they have 64.
    pub wave32: bool,
    pub simds_per_compute_unit: u32,
    /// The most bytes that one workgroup may have.
    pub lds_size: u32,
    /// A workgroup gets a multiple of this many bytes.
    pub lds_granule: u32,
    /// The hardware locates scratch memory itself; otherwise the kernel is given a buffer and its wave's offset.
    pub architected_scratch: bool,
    /// The workgroup's id and the wave's index arrive in trap temporaries.
    pub architected_sgprs: bool,
    /// Where the wave's index lies in the workgroup's information.
    pub wave_index_bit: u32,
    /// The descriptor divides the vector registers into ordinary ones and accumulation registers.
    pub accumulation_registers: bool,
    /// The descriptor has DX10_CLAMP and IEEE bits. Without them, the first is on and the second off.
    pub ieee_mode_bits: bool,
    /// Each half of a vector register is a 16-bit register. Otherwise most 16-bit results zero the upper half.
    pub true16: bool,
    /// `v_cmpx` writes a scalar register as well as EXEC.
    pub cmpx_has_destination: bool,
    /// Compilers may put the constant 0 where a VOP3 or VOP3P instruction has no source.
    pub padded_sources: bool,
    /// Each half of a wave64 does `ds_permute` and `ds_bpermute` by itself.
    pub permutes_by_halves: bool,
    /// A buffer's descriptor chooses its bounds check; otherwise the instruction's addressing does.
    pub selectable_bounds_check: bool,
    /// A wave may give its vector registers back before it ends.
    pub deallocates_vgprs: bool,
    /// It matters only where there are instructions for them.
    pub float8: Float8Formats,
    pub matrix_layout: MatrixLayout,
    /// By their numbers.
    pub hardware_registers: &'static [(u32, HardwareRegister)],
}

impl Model {
    pub fn hardware_register(&self, number: u32) -> Option<HardwareRegister> {
        let mut registers = self.hardware_registers.iter();
        registers
            .find(|(known, _)| *known == number)
            .map(|&(_, register)| register)
    }
}

/// HW_ID: SIMD, compute unit, shader engine and wave slot.
const HW_ID: (u32, HardwareRegister) = (
    4,
    HardwareRegister::Place(&[(4, 2), (8, 3), (13, 2), (0, 3)]),
);
const SH_MEM_BASES: (u32, HardwareRegister) = (15, HardwareRegister::Apertures);
const XCC_ID: (u32, HardwareRegister) = (20, HardwareRegister::Place(&[]));
/// HW_ID1: SIMD, workgroup processor, shader array, shader engine and wave slot.
const HW_ID1: (u32, HardwareRegister) = (
    23,
    HardwareRegister::Place(&[(8, 2), (10, 2), (16, 1), (18, 2), (0, 4)]),
);
/// HW_ID2: the queue, pipe and VM.
const HW_ID2: (u32, HardwareRegister) = (24, HardwareRegister::Place(&[]));

const fn cycles(shift: u32, mask: u32) -> HardwareRegister {
    HardwareRegister::Cycles { shift, mask }
}

const GFX90A: Model = Model {
    name: "gfx90a",
    wave32: false,
    simds_per_compute_unit: 4,
    lds_size: 64 << 10,
    lds_granule: 512,
    architected_scratch: false,
    architected_sgprs: false,
    wave_index_bit: 6,
    accumulation_registers: true,
    ieee_mode_bits: true,
    true16: false,
    cmpx_has_destination: true,
    padded_sources: false,
    permutes_by_halves: false,
    selectable_bounds_check: false,
    deallocates_vgprs: false,
    float8: FNUZ,
    matrix_layout: MatrixLayout::Mfma,
    hardware_registers: &[HW_ID, SH_MEM_BASES],
};

const GFX942: Model = Model {
    name: "gfx942",
    architected_scratch: true,
    hardware_registers: &[HW_ID, SH_MEM_BASES, XCC_ID],
    ..GFX90A
};

const GFX950: Model = Model {
    name: "gfx950",
    lds_size: 160 << 10,
    lds_granule: 1280,
    float8: OCP,
    ..GFX942
};

const GFX1100: Model = Model {
    name: "gfx1100",
    wave32: true,
    simds_per_compute_unit: 2,
    lds_size: 64 << 10,
    lds_granule: 512,
    architected_scratch: true,
    architected_sgprs: false,
    wave_index_bit: 20,
    accumulation_registers: false,
    ieee_mode_bits: true,
    true16: true,
    cmpx_has_destination: false,
    padded_sources: true,
    permutes_by_halves: true,
    selectable_bounds_check: true,
    deallocates_vgprs: true,
    float8: OCP,
    matrix_layout: MatrixLayout::Copied,
    hardware_registers: &[SH_MEM_BASES, HW_ID1, HW_ID2, (29, cycles(0, 0xf_ffff))],
};

const GFX1151: Model = Model {
    name: "gfx1151",
    ..GFX1100
};

const GFX1201: Model = Model {
    name: "gfx1201",
    architected_sgprs: true,
    ieee_mode_bits: false,
    permutes_by_halves: false,
    matrix_layout: MatrixLayout::Dealt,
    hardware_registers: &[
        HW_ID1,
        HW_ID2,
        (26, HardwareRegister::Scheduling),
        (29, cycles(0, u32::MAX)),
        (30, cycles(32, u32::MAX)),
    ],
    ..GFX1100
};

pub static MODELS: [Model; 6] = [GFX90A, GFX942, GFX950, GFX1100, GFX1151, GFX1201];
