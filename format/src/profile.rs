//! A profile in memory: counts summed by function, whichever module or process they came from.

use std::collections::BTreeMap;

use crate::Error;
use crate::kind::Kind;
use crate::names::{Names, name_ref};
use crate::sums::add_each;
use crate::table::Record;
use crate::values::Targets;
use crate::waves::Waves;

/// What records must share to be summed. Those of one name and hash but another shape stay
/// apart, and LLVM's tools then report the conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionKey {
    pub name_ref: u64,
    pub hash: u64,
    pub counter_count: u32,
    pub bitmap_size: u32,
    pub value_sites: [u16; 3],
}

impl From<&Record> for FunctionKey {
    fn from(record: &Record) -> Self {
        Self {
            name_ref: record.name_ref.get(),
            hash: record.function_hash.get(),
            counter_count: record.counter_count.get(),
            bitmap_size: record.bitmap_size.get(),
            value_sites: record.value_sites.map(Into::into),
        }
    }
}

/// One function of a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Function<'a> {
    pub name: &'a [u8],
    pub hash: u64,
    pub counters: &'a [u64],
    /// The part of each counter that full waves added, or nothing if that was not counted.
    pub uniform: &'a [u64],
    pub bitmap: &'a [u8],
    /// Value sites of each of LLVM's three kinds. [`Profile::targets`] has the values.
    pub value_sites: [u16; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sums {
    pub counters: Box<[u64]>,
    pub uniform: Box<[u64]>,
    pub bitmap: Box<[u8]>,
    pub targets: Targets,
}

impl Sums {
    fn add(&mut self, counters: &[u64], uniform: &[u64], bitmap: &[u8]) {
        // A part of some of the counts would make uniform code look divergent.
        let is_known = |counters: &[u64], uniform: &[u64]| {
            !uniform.is_empty() || counters.iter().all(|&count| count == 0)
        };
        if !is_known(&self.counters, &self.uniform) || !is_known(counters, uniform) {
            self.uniform = Box::default();
        } else if self.uniform.is_empty() {
            self.uniform = uniform.into();
        } else {
            add_each(&mut self.uniform, uniform);
        }
        add_each(&mut self.counters, counters);
        for (bits, more) in self.bitmap.iter_mut().zip(bitmap) {
            *bits |= more;
        }
    }
}

/// Functions of one [`Kind`], and names, among them those of functions that have no record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    kind: Kind,
    pub(crate) functions: BTreeMap<FunctionKey, Sums>,
    pub(crate) names: Names,
    /// No part of the `.profraw`: it goes in a file beside that.
    pub waves: Waves,
}

impl Profile {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            functions: BTreeMap::new(),
            names: Names::new(),
            waves: Waves::default(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether there is no function, name or branch.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.waves.is_empty()
    }

    /// The functions, in an order that depends only on what they are.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function<'_>> {
        self.functions.iter().map(|(key, sums)| Function {
            name: &self.names[&key.name_ref],
            hash: key.hash,
            counters: &sums.counters,
            uniform: &sums.uniform,
            bitmap: &sums.bitmap,
            value_sites: key.value_sites,
        })
    }

    /// The targets of each function's indirect calls, in the order of [`Self::functions`].
    pub fn targets(&self) -> impl ExactSizeIterator<Item = &Targets> {
        self.functions.values().map(|sums| &sums.targets)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.names.values().map(|name| &**name)
    }

    /// Adds a function's counters, modulo 2^64, and sets the bits of its bitmap.
    pub fn add(&mut self, function: Function<'_>) -> Result<(), Error> {
        let length = |field, length: usize| {
            u32::try_from(length).map_err(|_| Error::invalid(field, "does not fit in 32 bits"))
        };
        if function.counters.is_empty() {
            return Err(Error::invalid("counters", "a function needs at least one"));
        }
        if function.name.is_empty() || function.name.contains(&crate::names::SEPARATOR) {
            return Err(Error::invalid("name", "is empty, or holds the separator"));
        }
        let fits =
            self.kind.has_uniform_counters() && function.uniform.len() == function.counters.len();
        if !function.uniform.is_empty() && !fits {
            return Err(Error::invalid(
                "uniform",
                "does not fit the counters or the format",
            ));
        }
        let key = FunctionKey {
            name_ref: name_ref(function.name),
            hash: function.hash,
            counter_count: length("counters", function.counters.len())?,
            bitmap_size: length("bitmap", function.bitmap.len())?,
            value_sites: function.value_sites,
        };
        self.names
            .entry(key.name_ref)
            .or_insert_with(|| function.name.into());
        self.add_counts(key, function.counters, function.uniform, function.bitmap);
        Ok(())
    }

    /// Adds all of `other`, or nothing if it is of another kind.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.expect_kind(other.kind)?;
        for (key, sums) in &other.functions {
            self.add_counts(*key, &sums.counters, &sums.uniform, &sums.bitmap);
            self.add_targets(*key, &sums.targets, 0);
        }
        self.add_names(&other.names);
        self.waves.merge(&other.waves);
        Ok(())
    }

    /// Sets every counter and bitmap to zero, and keeps the functions.
    pub fn clear_counts(&mut self) {
        for sums in self.functions.values_mut() {
            sums.counters.fill(0);
            sums.uniform.fill(0);
            sums.bitmap.fill(0);
            sums.targets = Targets::default();
        }
        self.waves.clear_counts();
    }

    pub(crate) fn expect_kind(&self, found: Kind) -> Result<(), Error> {
        let expected = self.kind;
        if found == expected {
            Ok(())
        } else {
            Err(Error::OtherKind {
                found: found.to_string(),
                expected: expected.to_string(),
            })
        }
    }

    /// The caller adds the function's name, too.
    pub(crate) fn add_counts(
        &mut self,
        key: FunctionKey,
        counters: &[u64],
        uniform: &[u64],
        bitmap: &[u8],
    ) {
        self.functions
            .entry(key)
            .and_modify(|sums| sums.add(counters, uniform, bitmap))
            .or_insert_with(|| Sums {
                counters: counters.into(),
                uniform: uniform.into(),
                bitmap: bitmap.into(),
                targets: Targets::default(),
            });
    }

    /// The function has been added, and its sites are those of `targets` from `first` on.
    pub(crate) fn add_targets(&mut self, key: FunctionKey, targets: &Targets, first: u32) {
        if key.value_sites[0] > 0
            && let Some(sums) = self.functions.get_mut(&key)
        {
            sums.targets.add_sites(targets, first, key.value_sites[0]);
        }
    }

    pub(crate) fn add_names(&mut self, names: &Names) {
        for (name_ref, name) in names {
            self.names.entry(*name_ref).or_insert_with(|| name.clone());
        }
    }
}
