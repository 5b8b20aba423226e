//! The kernel descriptor: where a kernel starts, and what its waves are given.

use crate::FaultKind;
use crate::mode::Mode;
use crate::model::Model;
use crate::storage::Global;
use crate::wave::{RegisterCounts, WaveSize};

/// With preloaded arguments, hardware skips the code that loads them on older firmware.
const PRELOAD_PROLOGUE: u64 = 256;

/// The values that a kernel may ask for in its first scalar registers, in their order there.
#[derive(Clone, Copy)]
pub enum UserValue {
    PrivateSegmentBuffer,
    DispatchPointer,
    QueuePointer,
    KernargPointer,
    DispatchId,
    FlatScratchInit,
    PrivateSegmentSize,
}

/// The fields have the names of LLVM's `kernel_descriptor_t`.
pub struct Descriptor {
    address: u64,
    model: &'static Model,
    kernel_code_entry_byte_offset: u64,
    compute_pgm_rsrc1: u32,
    compute_pgm_rsrc2: u32,
    compute_pgm_rsrc3: u32,
    kernel_code_properties: u32,
    kernarg_preload: u32,
}

fn field(word: u32, offset: u32, bits: u32) -> u32 {
    word >> offset & ((1 << bits) - 1)
}

impl Descriptor {
    pub fn read(
        address: u64,
        model: &'static Model,
        memory: &mut Global,
    ) -> Result<Self, FaultKind> {
        let mut bytes = [0; 64];
        memory.read_exact(address, &mut bytes)?;
        let dword = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Ok(Self {
            address,
            model,
            kernel_code_entry_byte_offset: u64::from(dword(16)) | u64::from(dword(20)) << 32,
            compute_pgm_rsrc3: dword(44),
            compute_pgm_rsrc1: dword(48),
            compute_pgm_rsrc2: dword(52),
            kernel_code_properties: dword(56) & 0xffff,
            kernarg_preload: dword(56) >> 16,
        })
    }

    pub fn entry(&self) -> u64 {
        let skipped = if self.preloaded_dwords().is_empty() {
            0
        } else {
            PRELOAD_PROLOGUE
        };
        self.address
            .wrapping_add(self.kernel_code_entry_byte_offset)
            .wrapping_add(skipped)
    }

    pub fn wave_size(&self) -> WaveSize {
        let wave32 = self.model.wave32 && field(self.kernel_code_properties, 10, 1) != 0;
        if wave32 {
            WaveSize::Wave32
        } else {
            WaveSize::Wave64
        }
    }

    pub fn registers(&self) -> RegisterCounts {
        let granules = field(self.compute_pgm_rsrc1, 0, 6) as u16 + 1;
        match (self.model.accumulation_registers, self.wave_size()) {
            (true, _) => {
                let vgprs = (field(self.compute_pgm_rsrc3, 0, 6) as u16 + 1) * 4;
                RegisterCounts {
                    vgprs,
                    agprs: (granules * 8).saturating_sub(vgprs).min(256),
                }
            }
            (_, WaveSize::Wave32) => RegisterCounts {
                vgprs: (granules * 8).min(256),
                agprs: 0,
            },
            (_, WaveSize::Wave64) => RegisterCounts {
                vgprs: granules * 4,
                agprs: 0,
            },
        }
    }

    pub fn mode(&self) -> Result<Mode, FaultKind> {
        let rsrc1 = self.compute_pgm_rsrc1;
        let (dx10_clamp, ieee) = if self.model.ieee_mode_bits {
            (field(rsrc1, 21, 1), field(rsrc1, 23, 1))
        } else {
            (1, 0)
        };
        let exceptions = field(self.compute_pgm_rsrc2, 24, 7);
        Mode::new(
            field(rsrc1, 12, 8)
                | dx10_clamp << 8
                | ieee << 9
                | exceptions << 12
                | field(rsrc1, 26, 1) << 23,
        )
    }

    pub fn user_values(&self) -> impl Iterator<Item = UserValue> {
        use UserValue::*;
        let all = [
            PrivateSegmentBuffer,
            DispatchPointer,
            QueuePointer,
            KernargPointer,
            DispatchId,
            FlatScratchInit,
            PrivateSegmentSize,
        ];
        all.into_iter()
            .filter(|&value| field(self.kernel_code_properties, value as u32, 1) != 0)
    }

    /// Which dwords of the arguments follow the user values.
    pub fn preloaded_dwords(&self) -> std::ops::Range<u64> {
        let first = u64::from(field(self.kernarg_preload, 7, 9));
        first..first + u64::from(field(self.kernarg_preload, 0, 7))
    }

    pub fn user_sgpr_count(&self) -> usize {
        field(self.compute_pgm_rsrc2, 1, 5) as usize
    }

    pub fn wants_scratch(&self) -> bool {
        field(self.compute_pgm_rsrc2, 0, 1) != 0
    }

    pub fn wants_workgroup_id(&self, dimension: usize) -> bool {
        field(self.compute_pgm_rsrc2, 7 + dimension as u32, 1) != 0
    }

    pub fn wants_workgroup_info(&self) -> bool {
        field(self.compute_pgm_rsrc2, 10, 1) != 0
    }

    /// How many dimensions of the work-item's id v0 holds.
    pub fn workitem_dimensions(&self) -> u32 {
        (field(self.compute_pgm_rsrc2, 11, 2) + 1).min(3)
    }
}
