//! Finds the code objects in a module of IREE's, and where in the source each dispatch came from.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use memchr::memmem;
use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}

/// A module is a FlatBuffer after its size, by default as the first file of a ZIP archive.
pub fn is_vmfb(start: &[u8]) -> bool {
    let has = |offset, text: &[u8]| {
        start
            .get(offset..)
            .is_some_and(|rest| rest.starts_with(text))
    };
    has(8, b"IREE") || has(0, b"PK\x03\x04") && has(30, b"module.fb")
}

/// Nothing in a module is compressed, so this holds whichever container the code was given.
pub fn images(module: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut images = Vec::new();
    for start in memmem::find_iter(module, &elf::ELFMAG) {
        let rest = &module[start..];
        let header = FileHeader64::<LittleEndian>::parse(rest).ok();
        if let Some(header) = header.filter(|this| this.e_machine(LittleEndian) == elf::EM_AMDGPU) {
            // The linker puts the section headers last.
            let sections = u64::from(header.e_shnum(LittleEndian))
                * u64::from(header.e_shentsize(LittleEndian));
            let size = header.e_shoff(LittleEndian).saturating_add(sections);
            images.push(
                rest.get(..size as usize)
                    .context("a code object is cut short")?
                    .to_vec(),
            );
        }
    }
    Ok(images)
}

/// The place of each kernel for which the module has one.
pub fn places(module: &[u8]) -> HashMap<String, Place> {
    // The fields of ExecutableDef, of its ExportDef, of that one's debug info, and of a location.
    const EXPORTS: usize = 0;
    const KERNEL_NAME: usize = 1;
    const DEBUG_INFO: usize = 6;
    const LOCATION: usize = 1;
    const FILE: usize = 0;
    const LINE: usize = 1;

    let place = |export: Cursor| {
        let location = export.child(DEBUG_INFO)?.child(LOCATION)?;
        // IREE's own kernels, such as those that fill a buffer, have no file.
        let file = location.child(FILE)?.text().filter(|&file| file != "-")?;
        let place = Place {
            file: file.into(),
            line: location.field(LINE)?.number()?,
        };
        Some((export.child(KERNEL_NAME)?.text()?.to_owned(), place))
    };
    // An executable starts with the offset of its root, and then these letters. So may other data.
    let exports = |letters: usize| {
        let start = Cursor {
            bytes: module,
            at: letters.checked_sub(4)?,
        };
        start.follow()?.child(EXPORTS)?.elements()
    };
    let exports = memmem::find_iter(module, b"HIP1").filter_map(exports);
    exports.flatten().filter_map(place).collect()
}

/// A position in a FlatBuffer.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn plus(self, offset: usize) -> Self {
        Self {
            at: self.at + offset,
            ..self
        }
    }

    fn read<const N: usize>(self) -> Option<[u8; N]> {
        self.bytes.get(self.at..)?.first_chunk().copied()
    }

    fn number(self) -> Option<u32> {
        self.read().map(u32::from_le_bytes)
    }

    fn follow(self) -> Option<Self> {
        Some(self.plus(self.number()? as usize))
    }

    /// A table points back to a list of its own size, the table's, and each field's offset.
    fn field(self, index: usize) -> Option<Self> {
        let at = self
            .at
            .checked_add_signed(-(self.number()? as i32 as isize))?;
        let entry = |offset| {
            Self { at, ..self }
                .plus(offset)
                .read()
                .map(u16::from_le_bytes)
        };
        let position = 4 + 2 * index;
        let offset = entry(position).filter(|&offset| offset != 0)?;
        (position < entry(0)?.into()).then(|| self.plus(offset.into()))
    }

    fn child(self, index: usize) -> Option<Self> {
        self.field(index)?.follow()
    }

    fn elements(self) -> Option<impl Iterator<Item = Self>> {
        let count = self.number()? as usize;
        self.plus(4 * count).number()?;
        Some((1..=count).filter_map(move |index| self.plus(4 * index).follow()))
    }

    fn text(self) -> Option<&'a str> {
        let bytes = self
            .bytes
            .get(self.at + 4..)?
            .get(..self.number()? as usize)?;
        str::from_utf8(bytes).ok()
    }
}
