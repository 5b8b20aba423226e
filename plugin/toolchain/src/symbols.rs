//! What a program or a shared library gives to the dynamic loader, and asks of it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};

#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<String>,
    pub undefined: BTreeSet<String>,
    /// Whether it takes some from a shared libLLVM.
    pub shares_llvm: bool,
}

impl Symbols {
    pub fn of(path: &Path) -> Result<Self> {
        let bytes = ReadCache::new(fs_err::File::open(path)?);
        let file = ElfFile64::<Endianness, _>::parse(&bytes)
            .with_context(|| format!("{} is not a program or a library", path.display()))?;
        let mut imports = file.imports()?.flatten();
        let mut all = Self {
            shares_llvm: imports.any(|import| import.library().starts_with(b"libLLVM")),
            ..Self::default()
        };
        for symbol in file.dynamic_symbols() {
            let side = match symbol.is_undefined() {
                true => &mut all.undefined,
                false => &mut all.defined,
            };
            side.insert(symbol.name()?.to_owned());
        }
        Ok(all)
    }
}
