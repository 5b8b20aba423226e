//! Keeps the coverage mapping and the block map of a code object that is loaded from memory.
//!
//! The mapping is not loaded onto the GPU, and the program may free its own copy at once, so only
//! the load itself can see it.

use std::fs::File;

use gpupgo_format::blocks;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, ReadCache, bytes_of};

use super::binaries;
use crate::os::objects;

const MAPPING: &[u8] = b"__llvm_covmap";
const BLOCK_MAP: &[u8] = blocks::SECTION.as_bytes();
/// All that a report reads. The notes name the processor, and the symbols the table.
const KEPT: [&[u8]; 8] = [
    MAPPING,
    BLOCK_MAP,
    b"__llvm_covfun",
    b"__llvm_prf_names",
    b".note",
    b".dynsym",
    b".dynstr",
    b".shstrtab",
];
/// Where a program holds the code that a report finds by itself.
const OFFLOADED: [&[u8]; 2] = [b".hip_fatbin", b".llvm.offloading"];

pub fn record(code: &[u8]) {
    if let Some(excerpt) = excerpt(code) {
        binaries::record_module(&excerpt);
    }
}

/// The same file with no code. The other sections become null, so that all keep their index.
fn excerpt(code: &[u8]) -> Option<Vec<u8>> {
    let mut header = *FileHeader64::<Le>::parse(code).ok()?;
    let sections = header.sections(Le, code).ok()?;
    (sections.section_by_name(Le, MAPPING)).or_else(|| sections.section_by_name(Le, BLOCK_MAP))?;
    if is_offloaded(code.as_ptr().addr()) == Some(true) {
        return None;
    }
    let (start, mut contents, mut headers) = (size_of_val(&header), Vec::new(), Vec::new());
    for mut section in sections.iter().copied() {
        if KEPT.contains(&sections.section_name(Le, &section).unwrap_or_default()) {
            let data = section.data(Le, code).ok()?;
            section.sh_offset.set(Le, (start + contents.len()) as u64);
            contents.extend(data);
            contents.resize(contents.len().next_multiple_of(8), 0);
            headers.extend(bytes_of(&section));
        } else {
            headers.extend([0; size_of::<SectionHeader64<Le>>()]);
        }
    }
    header.e_shoff.set(Le, (start + contents.len()) as u64);
    header.e_phoff.set(Le, 0);
    header.e_phnum.set(Le, 0);
    Some([bytes_of(&header), &contents, &headers].concat())
}

/// Whether this is the code of a HIP or OpenMP binary, as opposed to an array that it holds.
fn is_offloaded(address: usize) -> Option<bool> {
    let (path, place) = objects::holding(address, |it| (it.file(), it.linked_address(address)))?;
    let file = &ReadCache::new(File::open(path).ok()?);
    let sections = FileHeader64::parse(file).and_then(|it| it.sections(Le, file));
    let sections = sections.ok()?;
    let holds = |it: &&SectionHeader64<Le>| place.wrapping_sub(it.sh_addr(Le)) < it.sh_size(Le);
    let mut holders = sections.iter().filter(holds);
    Some(holders.any(|it| OFFLOADED.contains(&sections.section_name(Le, it).unwrap_or_default())))
}
