//! What each GPU has: its registers, its shared memory, and how its memory serves a wave.
//!
//! The figures are the vendors': AMD's ISA guides, ROCm's tables of GPUs and its notes on LDS bank
//! conflicts, and the CUDA programming guide.

use crate::occupancy::RegisterFile;

/// The SIMDs that share one pool of shared memory, on every GPU here.
pub const SIMDS: u32 = 4;

/// The width of a bank of shared memory, and of a lane's piece of a row of scratch memory.
pub const WORD_BYTES: u32 = 4;

/// The most that one lane's load or store moves.
const WIDEST_ACCESS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// gfx9, with CDNA.
    Gcn,
    /// gfx10 and later.
    Rdna,
    /// An AMD GPU that is not named, or is older.
    Unknown,
    Nvidia,
}

#[derive(Clone, Copy, Debug)]
pub struct Processor {
    pub family: Family,
    pub wave_size: u32,
    pub file: RegisterFile,
    /// Whether one instruction can hold two independent operations on 32-bit floats.
    pub pairs_arithmetic: bool,
    /// A SIMD's scalar registers, where they can run out.
    scalar_registers: Option<u32>,
    shared_bytes: u32,
    /// The unit in which global memory is fetched: a cache line, or on NVIDIA a sector.
    pub segment_bytes: u32,
    banks: u32,
    /// Where the lanes that load 16 bytes of shared memory together are not neighbours, the numbers
    /// that they differ by, under exclusive or.
    wide_load_lanes: &'static [u32],
}

/// What a kernel takes of a GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub registers: u32,
    pub scalar_registers: u32,
    pub shared_bytes: u32,
    pub workgroup_lanes: u32,
}

impl Processor {
    /// One that is not known is taken to be like the nearest that is.
    pub fn named(name: &str, wave_size: u32) -> Self {
        match name.strip_prefix("sm_") {
            Some(number) => Self::nvidia(number.trim_end_matches(char::is_alphabetic)),
            None => Self::amd(name, wave_size),
        }
    }

    fn nvidia(number: &str) -> Self {
        let (most_waves, shared_kib) = match number {
            "50" | "53" | "60" | "62" => (16, 64),
            "52" | "61" | "70" | "72" => (16, 96),
            "75" => (8, 64),
            "80" => (16, 164),
            "87" => (12, 164),
            "86" | "89" | "120" | "121" => (12, 100),
            _ => (16, 228),
        };
        Self {
            family: Family::Nvidia,
            wave_size: 32,
            file: RegisterFile {
                registers: 512,
                granule: 8,
                most_waves,
                most_for_lane: 255,
            },
            pairs_arithmetic: false,
            scalar_registers: None,
            shared_bytes: shared_kib << 10,
            segment_bytes: 32,
            banks: 32,
            wide_load_lanes: &[],
        }
    }

    fn amd(name: &str, wave_size: u32) -> Self {
        let is = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
        let family = Family::of_amd(name);
        let is_rdna = family == Family::Rdna;
        let (is_cdna3, is_cdna4) = (is(&["gfx94", "gfx9-4"]), is(&["gfx95"]));
        let (registers, granule, most_waves) = match () {
            _ if is(&["gfx1100", "gfx1101", "gfx1151", "gfx120"]) => (1536, 24, 16),
            _ if is_rdna => (1024, 16, 16),
            _ if is_cdna3 || is_cdna4 || is(&["gfx90a"]) => (512, 8, 8),
            _ => (256, 4, 10),
        };
        // A wave of 64 takes two of RDNA's registers for each of its own.
        let halves = if is_rdna { (wave_size / 32).max(1) } else { 1 };
        let (shared_kib, segment_bytes, banks, wide_load_lanes) = match () {
            _ if is(&["gfx12"]) => (128, 128, 32, &[][..]),
            _ if is_rdna => (128, 128, 32, &[1, 2, 20][..]),
            _ if is_cdna4 => (160, 128, 64, &[1, 2, 12, 20][..]),
            _ if is_cdna3 => (64, 128, 32, &[1, 2, 20][..]),
            _ => (64, 64, 32, &[1, 2, 20][..]),
        };
        Self {
            family,
            wave_size,
            file: RegisterFile {
                registers: registers / halves,
                granule: granule / halves,
                most_waves,
                most_for_lane: 256,
            },
            pairs_arithmetic: registers == 512 || wave_size == 32 && is(&["gfx11", "gfx12"]),
            scalar_registers: (!is_rdna).then_some(800),
            shared_bytes: shared_kib << 10,
            segment_bytes,
            banks,
            wide_load_lanes,
        }
    }

    /// How many waves of a kernel fit on one SIMD.
    pub fn waves(&self, demand: Demand) -> u32 {
        let by_scalars =
            (self.scalar_registers).and_then(|it| it.checked_div(demand.scalar_registers));
        let in_workgroup = demand
            .workgroup_lanes
            .div_ceil(self.wave_size.max(1))
            .max(1);
        let by_shared = (self.shared_bytes.checked_div(demand.shared_bytes))
            .map(|workgroups| workgroups.saturating_mul(in_workgroup).div_ceil(SIMDS));
        let others = by_scalars.into_iter().chain(by_shared);
        others.fold(self.file.waves(demand.registers), u32::min)
    }

    /// The offset and the size of each instruction that an access of so many bytes becomes.
    pub fn pieces(&self, bytes: u32, alignment: u32, is_shared: bool) -> Vec<(u32, u32)> {
        let needs_alignment = is_shared || self.family == Family::Nvidia;
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let most = (bytes - offset).min(WIDEST_ACCESS);
            let size = match needs_alignment {
                true => (1 << most.ilog2()).min(alignment.max(1)),
                false if most == 3 * WORD_BYTES => most,
                false => 1 << most.ilog2(),
            };
            pieces.push((offset, size));
            offset += size;
        }
        pieces
    }

    /// How many accesses of this size one pass over the banks can serve.
    pub fn served_together(&self, bytes: u32) -> u32 {
        self.banks * WORD_BYTES / bytes.max(WORD_BYTES)
    }

    /// The sets of lanes, as masks, that take their turns at shared memory. Only lanes of one set can
    /// conflict.
    pub fn phases(&self, bytes: u32, is_load: bool) -> Vec<u64> {
        match self.wide_load_lanes {
            [] => {}
            differences if is_load && bytes == WIDEST_ACCESS => return self.sets(differences),
            _ => {}
        }
        self.neighbours(self.served_together(bytes))
    }

    /// NVIDIA serves two phases of a wide load as one, if its lanes read in pairs.
    pub fn phases_of_pairs(&self, bytes: u32, is_load: bool) -> Option<Vec<u64>> {
        let has_them = self.family == Family::Nvidia && is_load && bytes > WORD_BYTES;
        has_them.then(|| self.neighbours(2 * self.served_together(bytes)))
    }

    /// The sets of lanes whose words of one row of scratch memory lie in one segment.
    pub fn scratch_segments(&self) -> Vec<u64> {
        self.neighbours(self.segment_bytes / WORD_BYTES)
    }

    fn neighbours(&self, lanes: u32) -> Vec<u64> {
        let bits = 0..lanes.min(self.wave_size).ilog2();
        self.sets(&Vec::from_iter(bits.map(|bit| 1 << bit)))
    }

    fn sets(&self, differences: &[u32]) -> Vec<u64> {
        let around = |lane: u32| {
            let mut lanes = vec![lane];
            for difference in differences {
                lanes = lanes.iter().flat_map(|&it| [it, it ^ difference]).collect();
            }
            lanes.into_iter().fold(0, |mask, lane| mask | 1 << lane)
        };
        let mut sets = Vec::from_iter((0..self.wave_size).map(around));
        sets.sort_unstable();
        sets.dedup();
        sets
    }
}

impl Family {
    pub fn of_amd(processor: &str) -> Self {
        match processor {
            _ if processor.starts_with("gfx9") => Self::Gcn,
            _ if processor.starts_with("gfx1") => Self::Rdna,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_decides_occupancy() {
        let waves = |name, wave_size, [registers, scalar_registers, shared_bytes]: [u32; 3]| {
            Processor::named(name, wave_size).waves(Demand {
                registers,
                scalar_registers,
                shared_bytes,
                workgroup_lanes: 256,
            })
        };
        assert_eq!(waves("gfx942", 64, [64, 100, 0]), 8);
        assert_eq!(waves("gfx942", 64, [65, 100, 0]), 7);
        assert_eq!(waves("gfx942", 64, [64, 101, 0]), 7);
        assert_eq!(waves("gfx942", 64, [8, 16, 32 << 10]), 2);
        assert_eq!(waves("gfx1100", 32, [96, 106, 0]), 16);
        assert_eq!(waves("gfx1100", 32, [97, 106, 0]), 12);
        assert_eq!(waves("sm_90a", 32, [33, 0, 0]), 12);
    }

    #[test]
    fn a_phase_has_as_many_lanes_as_fill_the_banks() {
        let gfx942 = Processor::named("gfx942", 64);
        assert_eq!(gfx942.phases(1, true), [0xffff_ffff, 0xffff_ffff << 32]);
        assert_eq!(gfx942.phases(8, true).len(), 4);
        assert_eq!(gfx942.phases(16, false)[..2], [0xff, 0xff00]);
        assert_eq!(gfx942.phases(16, true)[..2], [0x000f_00f0, 0x00f0_000f]);
        assert_eq!(
            Processor::named("gfx950", 64).phases(16, true)[0],
            0x0ff0_f00f
        );
        let sm_90 = Processor::named("sm_90", 32);
        assert_eq!(sm_90.phases(8, true), [0xffff, 0xffff_0000]);
        assert_eq!(sm_90.phases_of_pairs(8, true), Some(vec![0xffff_ffff]));
    }

    #[test]
    fn only_global_memory_of_amd_takes_a_wide_access_at_any_alignment() {
        let [amd, nvidia] = [("gfx942", 64), ("sm_90", 32)].map(|it| Processor::named(it.0, it.1));
        assert_eq!(amd.pieces(28, 4, false), [(0, 16), (16, 12)]);
        assert_eq!(amd.pieces(12, 8, true), [(0, 8), (8, 4)]);
        assert_eq!(nvidia.pieces(8, 4, false), [(0, 4), (4, 4)]);
    }
}
