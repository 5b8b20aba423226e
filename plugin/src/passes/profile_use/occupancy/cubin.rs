//! Finds the block of IR that each instruction of a cubin came from.

use std::collections::{BTreeMap, HashMap};

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use super::Instruction;

/// From `sm_70` on. The low 12 bits are the opcode.
const INSTRUCTION_BYTES: usize = 16;
const OPCODE: u16 = 0xfff;

/// `LDL` and `STL`, as `nvdisasm` shows them from `sm_75` to `sm_120`.
const LOCAL_ACCESSES: [u16; 2] = [0x983, 0x387];

/// `STG`, before `sm_80` and from then on.
const GLOBAL_STORES: [u16; 2] = [0x386, 0x986];

/// By kernel. Without `-fgpu-rdc`, a kernel's section has its own copy of all that it calls.
pub fn instructions(bytes: &[u8]) -> Option<HashMap<String, Vec<Instruction>>> {
    let file = object::File::parse(bytes).ok()?;
    let lines = lines_by_offset(&file)?;
    let of_section = |section: object::Section| {
        let kernel = section.name().ok()?.strip_prefix(".text.")?.to_owned();
        let offsets = (section.file_range()?.0..).step_by(INSTRUCTION_BYTES);
        let code = section
            .data()
            .ok()?
            .chunks_exact(INSTRUCTION_BYTES)
            .zip(offsets);
        let decode = |(bits, offset): (&[u8], u64)| {
            let opcode = u16::from_le_bytes([bits[0], bits[1]]) & OPCODE;
            Instruction {
                line: lines.range(..=offset).next_back().map_or(0, |it| *it.1),
                uses_scratch: LOCAL_ACCESSES.contains(&opcode),
                stores_globally: GLOBAL_STORES.contains(&opcode),
            }
        };
        Some((kernel, code.map(decode).collect()))
    };
    Some(file.sections().filter_map(of_section).collect())
}

/// The line table, relocated as if the file were loaded at 0.
fn lines_by_offset(file: &object::File) -> Option<BTreeMap<u64, usize>> {
    let section = file.section_by_name(".debug_line")?;
    let mut table = section.data().ok()?.to_vec();
    for (place, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else {
            return None;
        };
        let symbol = file.symbol_by_index(symbol).ok()?;
        let (start, _) = file
            .section_by_index(symbol.section_index()?)
            .ok()?
            .file_range()?;
        let offset = (start + symbol.address()).wrapping_add_signed(relocation.addend());
        *table.get_mut(place as usize..)?.first_chunk_mut()? = offset.to_le_bytes();
    }
    let (programs, mut start, mut lines) =
        (DebugLine::new(&table, LittleEndian), 0, BTreeMap::new());
    while start < table.len() {
        let program = programs
            .program(DebugLineOffset(start), 8, None, None)
            .ok()?;
        let header = program.header();
        start += header.unit_length() + usize::from(header.format().initial_length_size());
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row().ok()? {
            if let Some(line) = row.line().filter(|_| !row.end_sequence()) {
                lines.insert(row.address(), line.get() as usize);
            }
        }
    }
    Some(lines)
}
