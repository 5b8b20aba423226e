//! The registers and memory that each kernel of a code object takes.

use std::collections::HashMap;

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex};
use serde::Deserialize;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// By the kernel's symbol.
pub type ByKernel = HashMap<String, Resources>;

/// The field names are those of AMDGPU's metadata.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// A lane's.
    #[serde(rename = ".vgpr_count")]
    pub registers: u32,
    #[serde(rename = ".sgpr_count")]
    pub scalar_registers: Option<u32>,
    /// Spilled lane registers. A cubin does not say.
    #[serde(rename = ".vgpr_spill_count")]
    pub spills: Option<u32>,
    /// A lane's, for spills and private variables.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_bytes: u32,
    /// A workgroup's, without what a launch adds.
    #[serde(rename = ".group_segment_fixed_size")]
    pub shared_bytes: u32,
    #[serde(rename = ".wavefront_size")]
    pub wave_size: u32,
}

pub fn of_amdgpu(file: &Elf) -> Result<ByKernel> {
    const METADATA: u32 = 32;
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "amdhsa.kernels", default)]
        kernels: Vec<Kernel>,
    }
    #[derive(Deserialize)]
    struct Kernel {
        #[serde(rename = ".name")]
        name: String,
        #[serde(flatten)]
        resources: Resources,
    }
    let mut found = ByKernel::new();
    for section in file.elf_section_table().iter() {
        for note in section
            .notes(LittleEndian, file.data())?
            .into_iter()
            .flatten()
        {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == METADATA {
                let metadata: Metadata =
                    rmp_serde::from_slice(note.desc()).context("its metadata is damaged")?;
                found.extend(
                    metadata
                        .kernels
                        .into_iter()
                        .map(|it| (it.name, it.resources)),
                );
            }
        }
    }
    Ok(found)
}

/// `.nv.info` is a list of attributes. Each has a format, a kind, and two bytes that are its value or its size.
pub fn of_cubin(file: &Elf) -> Result<ByKernel> {
    const SIZED: u8 = 4;
    const STACK_SIZE: u8 = 0x12;
    const REGISTERS: u8 = 0x2f;
    /// What the driver keeps for itself, at the start of a workgroup's shared memory.
    const RESERVED_BYTES: u64 = 1024;
    let reserves = file
        .symbols()
        .any(|it| it.name().is_ok_and(|it| it.starts_with(".nv.reservedSmem")));
    let shared = file
        .sections()
        .filter_map(|it| Some((it.name().ok()?.strip_prefix(".nv.shared.")?, it.size())));
    let shared = HashMap::<_, _>::from_iter(shared);

    let mut found = ByKernel::new();
    let mut rest = file
        .section_by_name(".nv.info")
        .map_or(Ok(&[][..]), |it| it.data())?;
    while let [format, kind, low, high, after @ ..] = rest {
        let size = if *format == SIZED {
            u16::from_le_bytes([*low, *high])
        } else {
            0
        };
        let value;
        (value, rest) = after
            .split_at_checked(size.into())
            .context(".nv.info is cut short")?;
        let (STACK_SIZE | REGISTERS, &[symbol, number]) = (*kind, value.as_chunks().0) else {
            continue;
        };
        let name = file
            .symbol_by_index(SymbolIndex(u32::from_le_bytes(symbol) as usize))?
            .name()?;
        let own = found.entry(name.to_owned()).or_default();
        let bytes = shared.get(name).copied().unwrap_or(0);
        own.shared_bytes = bytes.saturating_sub(u64::from(reserves) * RESERVED_BYTES) as u32;
        match (*kind, u32::from_le_bytes(number)) {
            (REGISTERS, count) => own.registers = count,
            // That of a recursion is not known.
            (_, u32::MAX) => {}
            (_, bytes) => own.scratch_bytes = bytes,
        }
    }
    Ok(found)
}
