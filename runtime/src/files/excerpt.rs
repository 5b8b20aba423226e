//! Keeps the coverage mapping of a code object that is loaded from memory.
//!
//! The mapping is not loaded onto the GPU, and the program may free its own copy at once, so only
//! the load itself can see it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use gpupgo_format::module::{Image, Memory};

use super::binaries;
use crate::os::objects;

const MAPPING: &[u8] = b"__llvm_covmap";
/// All that a report reads. The notes name the processor, and the symbols the table.
const KEPT: [&[u8]; 7] = [
    MAPPING,
    b"__llvm_covfun",
    b"__llvm_prf_names",
    b".note",
    b".dynsym",
    b".dynstr",
    b".shstrtab",
];
/// Where a program holds the code that a report finds by itself.
const OFFLOADED: [&[u8]; 2] = [b".hip_fatbin", b".llvm.offloading"];

/// Of the ELF header, and of each section's.
const HEADER_SIZE: usize = 64;
type Header = [u8; HEADER_SIZE];

const E_PHOFF: Range<usize> = 32..40;
const E_SHOFF: Range<usize> = 40..48;
const E_PHNUM: Range<usize> = 56..58;
const E_SHNUM: Range<usize> = 60..62;
const E_SHSTRNDX: Range<usize> = 62..64;
const SH_NAME: Range<usize> = 0..4;
const SH_ADDR: Range<usize> = 16..24;
const SH_OFFSET: Range<usize> = 24..32;
const SH_SIZE: Range<usize> = 32..40;

/// Far more than any file's section names, so that a false size allocates little.
const MAX_NAMES_SIZE: u64 = 1 << 24;

pub fn record(code: &[u8]) {
    let image = Image {
        base: 0,
        bytes: code,
    };
    if let Some(elf) = Elf::read(&image)
        && elf.sections().any(|(name, _)| name == MAPPING)
        && is_offloaded(code.as_ptr().addr()) != Some(true)
        && let Some(excerpt) = elf.excerpt(code)
    {
        binaries::record_module(&excerpt);
    }
}

/// Whether this is the code of a HIP or OpenMP binary, as opposed to an array that it holds.
fn is_offloaded(address: usize) -> Option<bool> {
    let (path, place) = objects::find_map(|object| {
        (object.holds(address)).then(|| (object.path(), object.linked_address(address)))
    })?;
    let path = match path.as_bytes() {
        [] => OsStr::new("/proc/self/exe"),
        path => OsStr::from_bytes(path),
    };
    let elf = Elf::read(&OnDisk(File::open(path).ok()?))?;
    let mut own = elf.sections().filter(|(name, _)| OFFLOADED.contains(name));
    Some(own.any(|(_, it)| place.wrapping_sub(get(it, SH_ADDR)) < get(it, SH_SIZE)))
}

struct OnDisk(File);

impl Memory for OnDisk {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

struct Elf {
    header: Header,
    sections: Vec<Header>,
    names: Vec<u8>,
}

impl Elf {
    fn read(file: &dyn Memory) -> Option<Self> {
        let mut header = [0; HEADER_SIZE];
        file.read(0, &mut header).ok()?;
        header.strip_prefix(b"\x7fELF\x02\x01")?;
        let mut sections = vec![[0; HEADER_SIZE]; get(&header, E_SHNUM) as usize];
        (file.read(get(&header, E_SHOFF), sections.as_flattened_mut())).ok()?;
        let table = sections.get(get(&header, E_SHSTRNDX) as usize)?;
        let mut names = vec![0; get(table, SH_SIZE).min(MAX_NAMES_SIZE) as usize];
        file.read(get(table, SH_OFFSET), &mut names).ok()?;
        Some(Self {
            header,
            sections,
            names,
        })
    }

    fn sections(&self) -> impl Iterator<Item = (&[u8], &Header)> {
        self.sections.iter().map(|section| {
            let rest = self.names.get(get(section, SH_NAME) as usize..);
            let mut names = rest.unwrap_or_default().split(|&byte| byte == 0);
            (names.next().unwrap_or_default(), section)
        })
    }

    /// The same file with no code. The other sections become null, so that all keep their index.
    fn excerpt(&self, file: &[u8]) -> Option<Vec<u8>> {
        let (mut bytes, mut sections) = (self.header.to_vec(), Vec::new());
        for (name, section) in self.sections() {
            let mut moved = [0; HEADER_SIZE];
            if KEPT.contains(&name) {
                moved = *section;
                set(&mut moved, SH_OFFSET, bytes.len());
                let rest = file.get(get(section, SH_OFFSET) as usize..)?;
                bytes.extend(rest.get(..get(section, SH_SIZE) as usize)?);
                bytes.resize(bytes.len().next_multiple_of(8), 0);
            }
            sections.extend(moved);
        }
        for (field, value) in [(E_SHOFF, bytes.len()), (E_PHOFF, 0), (E_PHNUM, 0)] {
            set(&mut bytes, field, value);
        }
        bytes.extend(sections);
        Some(bytes)
    }
}

fn get(header: &Header, field: Range<usize>) -> u64 {
    (header[field].iter()).rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn set(header: &mut [u8], field: Range<usize>, value: usize) {
    header[field.clone()].copy_from_slice(&value.to_le_bytes()[..field.len()]);
}
