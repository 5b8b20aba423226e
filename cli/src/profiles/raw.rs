//! Sums raw profiles without `llvm-profdata`, which some of ROCm's releases lack, and which reads
//! only its own version's.

use std::collections::{HashMap, HashSet};

use gpupgo_format::coverage::function_names;
use gpupgo_format::profraw;

use super::Profile;
use super::records::Record;

#[derive(Default)]
struct Sum {
    /// Every run of a program has the same section of names.
    sections: HashSet<Vec<u8>>,
    names: HashMap<u64, Vec<u8>>,
    /// The counters and the bitmap, by `name_ref` and hash.
    functions: HashMap<(u64, u64), (Vec<u64>, Vec<u8>)>,
}

/// In order of name and hash. There is none if a profile is merged or damaged, or has more than
/// plain counters: `llvm-profdata` then reads it, or says what is wrong.
pub fn sum(profiles: &[Profile]) -> Option<Vec<Record>> {
    if profiles.iter().any(|it| it.raw_version.is_none()) {
        return None;
    }
    let mut sum = Sum::default();
    for profile in profiles {
        let file = fs_err::read(&profile.path).ok()?;
        (profraw::parts(&file).ok()?.iter()).try_for_each(|part| sum.add(part))?;
    }
    let mut named = Vec::new();
    for ((name_ref, hash), counts) in sum.functions {
        named.push((sum.names.get(&name_ref)?, hash, counts));
    }
    named.sort_unstable();
    let records = (named.into_iter())
        .map(|(name, hash, (counters, bitmap))| Record::new(name, hash, counters, bitmap));
    Some(records.collect())
}

impl Sum {
    fn add(&mut self, part: &profraw::Part) -> Option<()> {
        if !self.sections.contains(part.names) {
            self.names.extend(function_names(part.names).ok()?);
            self.sections.insert(part.names.to_vec());
        }
        for record in &part.records {
            let sizes = (record.counters().len(), record.bitmap.len());
            let (counters, bitmap) = (self.functions.entry((record.name_ref(), record.hash())))
                .or_insert_with(|| (vec![0; sizes.0], vec![0; sizes.1]));
            if sizes != (counters.len(), bitmap.len()) {
                return None;
            }
            for (sum, count) in counters.iter_mut().zip(record.counters()) {
                *sum = sum.saturating_add(count);
            }
            for (bits, more) in bitmap.iter_mut().zip(record.bitmap) {
                *bits |= more;
            }
        }
        Some(())
    }
}
