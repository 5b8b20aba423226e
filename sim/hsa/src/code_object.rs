//! Reads an AMDGPU code object, and relocates its image.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym};

use crate::pool::CAPACITY;
use crate::status::Error;

const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
const ABS64: u32 = 3;
const ABS32: u32 = 6;
const RELATIVE64: u32 = 13;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeObjectError {
    #[error("{0}")]
    Elf(#[from] object::Error),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("relocation type {0} is unknown")]
    Relocation(u32),
    #[error("`{0}` is undefined")]
    Undefined(String),
}

impl CodeObjectError {
    pub fn status(&self) -> Error {
        match self {
            Self::Undefined(_) => Error::VARIABLE_UNDEFINED,
            _ => Error::INVALID_CODE_OBJECT,
        }
    }
}

/// A variable or a kernel descriptor that other code can name.
pub struct Export {
    pub name: String,
    /// From the start of the image.
    pub offset: u64,
    pub size: u64,
    pub alignment: u64,
    pub is_const: bool,
}

enum Referent {
    /// An address as the file counts them.
    Local(u64),
    External(String),
}

struct Relocation {
    offset: u64,
    kind: u32,
    referent: Referent,
    addend: i64,
}

pub struct CodeObject<'a> {
    pub flags: u32,
    /// The image's addresses as the file counts them.
    pub extent: Range<u64>,
    pub exports: Vec<Export>,
    segments: Vec<(u64, &'a [u8])>,
    relocations: Vec<Relocation>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, CodeObjectError> {
        use CodeObjectError::Malformed;
        let header = FileHeader64::<Le>::parse(file)?;
        if header.e_machine(Le) != elf::EM_AMDGPU || header.e_type(Le) != elf::ET_DYN {
            return Err(Malformed("it is not a linked AMDGPU code object"));
        }
        if !(2..=4).contains(&header.e_ident().abi_version) {
            return Err(Malformed("its code object version is not 4, 5 or 6"));
        }

        let (mut segments, mut start, mut end) = (Vec::new(), u64::MAX, 0);
        for segment in header.program_headers(Le, file)? {
            if segment.p_type(Le) == elf::PT_LOAD {
                let bytes = segment
                    .data(Le, file)
                    .or(Err(Malformed("a segment is cut short")))?;
                let (address, size) = (segment.p_vaddr(Le), segment.p_memsz(Le));
                start = start.min(address);
                end = end.max(address.saturating_add(size.max(bytes.len() as u64)));
                segments.push((address, bytes));
            }
        }
        if start >= end || end > CAPACITY {
            return Err(Malformed("its segments are empty or too large"));
        }

        let sections = header.sections(Le, file)?;
        let symbols = sections.symbols(Le, file, elf::SHT_DYNSYM)?;
        let name = |symbol| {
            symbols
                .symbol_name(Le, symbol)
                .map(|name| String::from_utf8_lossy(name).into_owned())
        };
        let mut exports = Vec::new();
        for (index, symbol) in symbols.enumerate() {
            let Some(section) = symbols.symbol_section(Le, symbol, index)? else {
                continue;
            };
            if symbol.st_type() != elf::STT_OBJECT || symbol.is_local() {
                continue;
            }
            let (address, size) = (symbol.st_value(Le), symbol.st_size(Le));
            if address < start || address.saturating_add(size) > end {
                return Err(Malformed("a symbol lies outside the segments"));
            }
            let section = sections.section(section)?;
            exports.push(Export {
                name: name(symbol)?,
                offset: address - start,
                size,
                alignment: section.sh_addralign(Le),
                is_const: section.sh_flags(Le) & u64::from(elf::SHF_WRITE) == 0,
            });
        }

        let mut relocations = Vec::new();
        for section in sections
            .iter()
            .filter(|section| section.link(Le) == symbols.section())
        {
            for entry in section
                .rela(Le, file)?
                .map_or(&[][..], |(entries, _)| entries)
            {
                let symbol = entry.symbol(Le, false).map(|index| symbols.symbol(index));
                relocations.push(Relocation {
                    offset: entry.r_offset(Le).wrapping_sub(start),
                    kind: entry.r_type(Le, false),
                    referent: match symbol.transpose()? {
                        Some(symbol) if symbol.is_undefined(Le) => {
                            Referent::External(name(symbol)?)
                        }
                        symbol => Referent::Local(symbol.map_or(0, |symbol| symbol.st_value(Le))),
                    },
                    addend: entry.r_addend(Le),
                });
            }
        }
        Ok(Self {
            flags: header.e_flags(Le),
            extent: start..end,
            exports,
            segments,
            relocations,
        })
    }

    /// The bytes to place at `base`. `external` gives the addresses of undefined symbols.
    pub fn image(
        &self,
        base: u64,
        external: impl Fn(&str) -> Option<u64>,
    ) -> Result<Vec<u8>, CodeObjectError> {
        let mut image = vec![0; (self.extent.end - self.extent.start) as usize];
        for (address, bytes) in &self.segments {
            image[(address - self.extent.start) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        for relocation in &self.relocations {
            let address = match &relocation.referent {
                Referent::Local(address) => {
                    base.wrapping_add(*address).wrapping_sub(self.extent.start)
                }
                Referent::External(name) => {
                    external(name).ok_or_else(|| CodeObjectError::Undefined(name.clone()))?
                }
            };
            let address = address.wrapping_add_signed(relocation.addend).to_le_bytes();
            let bytes = match relocation.kind {
                ABS64 | RELATIVE64 => &address[..],
                ABS32 | ABS32_LO => &address[..4],
                ABS32_HI => &address[4..],
                kind => return Err(CodeObjectError::Relocation(kind)),
            };
            let place = image.get_mut(relocation.offset as usize..);
            let place = place.and_then(|rest| rest.get_mut(..bytes.len()));
            place
                .ok_or(CodeObjectError::Malformed(
                    "a relocation lies outside the segments",
                ))?
                .copy_from_slice(bytes);
        }
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u64 = 0x7f00_0000_1000;

    fn relocate(offset: u64, kind: u32, referent: Referent) -> Result<Vec<u8>, CodeObjectError> {
        let object = CodeObject {
            flags: 0,
            extent: 0x100..0x10c,
            exports: Vec::new(),
            segments: vec![(0x100, &[9, 9])],
            relocations: vec![Relocation {
                offset,
                kind,
                referent,
                addend: 2,
            }],
        };
        object.image(BASE, |name| (name == "known").then_some(0x40))
    }

    #[test]
    fn relocations_follow_the_load_address_and_the_rest_is_zero() {
        let image = |kind, referent| relocate(4, kind, referent).unwrap();
        let local = || Referent::Local(0x108);
        assert_eq!(
            image(ABS64, local()),
            [9, 9, 0, 0, 0x0a, 0x10, 0, 0, 0, 0x7f, 0, 0]
        );
        assert_eq!(
            image(ABS32_HI, local()),
            [9, 9, 0, 0, 0, 0x7f, 0, 0, 0, 0, 0, 0]
        );
        assert_eq!(image(ABS32_LO, Referent::External("known".into()))[4], 0x42);
    }

    #[test]
    fn bad_relocations_are_refused() {
        let undefined = relocate(4, ABS64, Referent::External("other".into())).unwrap_err();
        assert_eq!(undefined.status(), Error::VARIABLE_UNDEFINED);
        assert!(relocate(5, ABS64, Referent::Local(0)).is_err());
        assert_eq!(
            relocate(4, 99, Referent::Local(0)),
            Err(CodeObjectError::Relocation(99))
        );
    }

    #[test]
    fn other_files_are_refused() {
        let host_program = std::fs::read("/proc/self/exe").unwrap();
        for file in [&[][..], b"\x7fELF", &host_program] {
            assert_eq!(
                CodeObject::parse(file).err().unwrap().status(),
                Error::INVALID_CODE_OBJECT
            );
        }
    }
}
