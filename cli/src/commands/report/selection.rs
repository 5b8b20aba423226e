//! Makes one coverage mapping of all of a side's code objects.
//!
//! `llvm-cov` knows a function by its name and the files of its macros. Given many objects, it
//! would count a function twice where each defines a macro of its own, and drop all but one build
//! of a function that `#if` gives several. So here each function comes once, under a name of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpupgo_format::coverage::{self, push_padded};
use gpupgo_format::names::{self, name_ref};

use super::code_object::CodeObject;
use super::functions::{Alias, Key, Record};
use super::mapping::Mapping;

pub struct Selection<'a> {
    pub mapping: Mapping,
    /// The new names whose counts the profile has under the old one.
    pub aliases: Vec<Alias>,
    /// The files that define each function. Where there are several, they share its counts.
    pub files: BTreeMap<Key, Vec<&'a Path>>,
}

pub fn select<'a>(objects: &[&'a CodeObject], profile: &[Record]) -> Result<Selection<'a>> {
    let mappings = || objects.iter().map(|object| &object.mapping);
    let real = mappings().flat_map(|mapping| &mapping.records);
    let real = real.filter(|record| !record.is_placeholder);
    let mapped: HashSet<_> = real.map(Key::of).collect();
    let profiled: HashSet<_> = profile.iter().map(|record| record.key).collect();
    let lost = (profile.iter()).filter(|record| record.ran() && !mapped.contains(&record.key));
    let lost_names: HashSet<_> = lost.map(|record| record.key.name_ref).collect();
    let [mapped_names, profiled_names] =
        [&mapped, &profiled].map(|keys| HashSet::<_>::from_iter(keys.iter().map(|k| k.name_ref)));

    let (mut lists, mut functions, mut all_names) = (Vec::new(), Vec::new(), Vec::new());
    let (mut aliases, mut files) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let (mut places, mut taken) = (Places::default(), HashSet::new());
    for mapping in mappings() {
        push_padded(&mut lists, &mapping.files);
        all_names.extend(&mapping.names);
        let mut own_names = None;
        for record in &mapping.records {
            let (key, file) = (Key::of(record), mapping.file_of(record));
            let has_counts = !record.is_placeholder && profiled.contains(&key);
            let is_replaced = record.is_placeholder && mapped_names.contains(&key.name_ref);
            // It may have run in an earlier build, so 0 would be wrong.
            let is_unknown = !has_counts && lost_names.contains(&key.name_ref);
            if is_replaced || is_unknown || !places.add(key, file) {
                continue;
            }
            files.entry(key).or_default().push(file);

            let mut bytes = mapping.functions[record.bytes.clone()].to_vec();
            let fits_profile = has_counts || !profiled_names.contains(&key.name_ref);
            if !(fits_profile && taken.insert(key.name_ref)) {
                let own_names = match &mut own_names {
                    Some(known) => known,
                    unread => unread.insert(coverage::function_names(&mapping.names)?),
                };
                let name = (own_names.get(&key.name_ref))
                    .with_context(|| format!("a function of {} has no name", file.display()))?;
                // As a static function's name starts with its file's, which no report shows.
                let name = [format!("{};", functions.len()).as_bytes(), name].concat();
                bytes[..8].copy_from_slice(&name_ref(&name).to_le_bytes());
                all_names.extend(names::encode([&name[..]]));
                aliases.extend(has_counts.then_some(Alias { key, name }));
            }
            push_padded(&mut functions, &bytes);
        }
    }
    Ok(Selection {
        mapping: Mapping::new(lists, functions, all_names)?,
        aliases,
        files,
    })
}

/// The functions met so far, each with its file, by whatever path that was included.
#[derive(Default)]
struct Places<'a> {
    real_paths: HashMap<&'a Path, PathBuf>,
    seen: HashSet<(Key, PathBuf)>,
}

impl<'a> Places<'a> {
    /// Whether it is new.
    fn add(&mut self, key: Key, file: &'a Path) -> bool {
        let resolve = || file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let real = self.real_paths.entry(file).or_insert_with(resolve);
        self.seen.insert((key, real.clone()))
    }
}
