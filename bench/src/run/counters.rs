//! Reads a loaded image's counters, whoever lowered them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use gpupgo_format::module::{Memory, Module as Table};
use gpupgo_format::names::name_ref;
use gpupgo_format::profile::Profile;
use gpupgo_format::table::SYMBOL_PREFIX;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use zerocopy::{FromZeros, IntoBytes};

use crate::gpu::{Gpu, Module};
use crate::stock::{self, Entry};

/// Counts by the hash of a function's name, then that of its shape, and the counter's index.
/// Zeros are left out.
#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    counts: BTreeMap<(u64, u64, usize), u64>,
    names: BTreeMap<u64, String>,
}

impl Counts {
    fn add(&mut self, name_ref: u64, hash: u64, counters: &[u64]) {
        for (index, &count) in counters.iter().enumerate().filter(|(_, it)| **it != 0) {
            *self.counts.entry((name_ref, hash, index)).or_default() += count;
        }
    }

    pub fn add_profile(&mut self, profile: &Profile) {
        for function in profile.functions() {
            let key = name_ref(function.name);
            self.add(key, function.hash, function.counters);
            self.names
                .insert(key, String::from_utf8_lossy(function.name).into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        for (key, before) in &earlier.counts {
            let count = self.counts.entry(*key).or_default();
            *count = count.wrapping_sub(*before);
        }
        self.counts.retain(|_, count| *count != 0);
        self
    }

    /// Under coverage our hash is an identity, which stock clang does not have.
    pub fn by_name_alone(mut self) -> Self {
        for ((name_ref, _, index), count) in std::mem::take(&mut self.counts) {
            *self.counts.entry((name_ref, 0, index)).or_default() += count;
        }
        self
    }

    /// Whether the same functions ran in both, and have the same shapes.
    pub fn has_functions_of(&self, other: &Self) -> bool {
        let functions =
            |side: &Self| BTreeSet::from_iter(side.counts.keys().map(|it| (it.0, it.1)));
        functions(self) == functions(other)
    }

    /// Describes the first counter that differs from the oracle's.
    pub fn difference(&self, oracle: &Self) -> Option<String> {
        let mut keys = self.counts.keys().chain(oracle.counts.keys());
        let key = keys.find(|key| self.counts.get(key) != oracle.counts.get(key))?;
        let [ours, theirs] = [self, oracle].map(|side| *side.counts.get(key).unwrap_or(&0));
        let (name_ref, _, index) = key;
        let name = (self.names.get(name_ref)).map_or("a function that we lack", String::as_str);
        Some(format!(
            "counter {index} of {name} is {ours}, and the oracle's is {theirs}"
        ))
    }
}

pub enum Counters {
    None,
    Stock(Vec<Entry>),
    Table(Box<Table>),
}

/// The symbol of an image's table.
pub fn table_symbol(image: &[u8]) -> Result<String> {
    let file = ElfFile64::<Endianness>::parse(image)?;
    let mut names = file.symbols().filter_map(|symbol| symbol.name().ok());
    let name = names.find(|name| name.starts_with(SYMBOL_PREFIX));
    Ok(name.context("the plugin added no table")?.into())
}

impl Counters {
    pub fn of_stock(gpu: &Gpu, module: Module) -> Result<Self> {
        let (address, size) = gpu.global(module, stock::SYMBOL)?;
        let mut entries = vec![Entry::new_zeroed(); size / size_of::<Entry>()];
        gpu.read(address, entries.as_mut_bytes())?;
        Ok(Self::Stock(entries))
    }

    pub fn of_table(gpu: &Gpu, module: Module, symbol: &str) -> Result<Self> {
        let (address, _) = gpu.global(module, symbol)?;
        Ok(Self::Table(Box::new(Table::read(gpu, address)?)))
    }

    /// The totals since the image was loaded.
    pub fn read(&self, gpu: &Gpu) -> Result<Counts> {
        let mut counts = Counts::default();
        match self {
            Self::None => {}
            Self::Stock(entries) => {
                for entry in entries {
                    let mut counters = vec![0u64; entry.counter_count as usize];
                    gpu.read(entry.counters, counters.as_mut_bytes())?;
                    counts.add(entry.name_ref, entry.hash, &counters);
                }
            }
            Self::Table(table) => {
                let mut profile = Profile::new(table.kind());
                table.add_to(&mut profile, &table.read_counts(gpu)?)?;
                counts.add_profile(&profile);
            }
        }
        Ok(counts)
    }
}
