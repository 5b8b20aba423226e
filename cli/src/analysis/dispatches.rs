//! Puts a profile on IREE's dispatches, whose lines come from a block map and not a coverage mapping.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use gpupgo_format::blocks::{self, BlockMap, Counters, Function};
use gpupgo_format::names;

use super::sources::Sources;
use crate::containers::code_object::CodeObject;
use crate::message::{note, sample};
use crate::model::{Heat, Place, Report, Unmapped};
use crate::profiles::records::Record;
use crate::side::Side;

/// Each function whose counters are a record of the profile, with its map and its hash.
fn functions(object: &CodeObject) -> impl Iterator<Item = (&BlockMap, &Function, u64)> {
    let all =
        (object.blocks.maps.iter()).flat_map(|map| map.functions.iter().map(move |it| (map, it)));
    all.filter_map(|(map, function)| match function.counters {
        Counters::Record { hash } => Some((map, function, hash)),
        Counters::Tally { .. } => None,
    })
}

pub fn are_in(objects: &[&CodeObject]) -> bool {
    (objects.iter()).any(|object| object.blocks.are_of_dispatches())
}

pub fn source_files(object: &CodeObject) -> impl Iterator<Item = &Path> {
    let maps = object.blocks.maps.iter().filter(|_| are_in(&[object]));
    let of_lines = maps.flat_map(|map| &map.files).map(|it| path_of(it));
    of_lines.chain(object.blocks.places.values().map(|place| &*place.file))
}

fn path_of(file: &[u8]) -> &Path {
    OsStr::from_bytes(file).as_ref()
}

/// Enters each record with its heat and its lines. One that no code fits keeps its bare counters.
pub fn add(
    report: &mut Report,
    side: &Side,
    records: Vec<Record>,
    objects: &[&CodeObject],
    sources: &Sources,
) -> Result<()> {
    let mut known = HashMap::new();
    for object in objects {
        for (map, function, hash) in functions(object) {
            let key = (names::name_ref(function.name.as_bytes()), hash);
            known.insert(key, (&object.blocks.places, map, function));
        }
    }
    let (mut strangers, mut any_fits) = (Vec::new(), false);
    for record in records {
        let (mut heat, mut place) = (None, None);
        if let Some(&(places, map, function)) = known.get(&(record.key.name_ref, record.key.hash)) {
            any_fits |= record.ran();
            let shown = |file: &Path, line| {
                Some(Place {
                    file: sources.file(file).shown()?.to_owned(),
                    line,
                })
            };
            place = places
                .get(&function.name)
                .and_then(|own| shown(&own.file, own.line));
            match function
                .block_counts(&record.counters)
                .ok()
                .filter(|it| it.are_exact)
            {
                Some(blocks::BlockCounts { lanes: counts, .. }) => {
                    heat = Some(heat_of(function, &counts));
                    let mut lines = lines_of(map, function, &counts, shown);
                    if let Some(place) = place.clone() {
                        lines.entry(place).or_insert(counts[0]);
                    }
                    for (line, count) in lines {
                        report.coverage.add_line(&line.file, line.line, side, count);
                    }
                }
                None => note(format!(
                    "{side}: {}, as after a trap, so only its counters are shown",
                    blocks::Error::Mismatch(function.name.clone())
                )),
            }
        } else if record.ran() {
            strangers.push(record.name.clone());
        }
        report.unmapped.push(Unmapped {
            side: side.clone(),
            record,
            place,
            heat,
        });
    }
    ensure!(
        any_fits || strangers.is_empty(),
        "the {side} profile is from another build: nothing that ran ({}) is in {} unchanged",
        sample(&strangers),
        objects[0].origin.display(),
    );
    if !strangers.is_empty() {
        note(format!(
            "{side}: only counters are shown for what is in no module unchanged ({}); give every \
             module that ran with --object",
            sample(&strangers),
        ));
    }
    Ok(())
}

fn heat_of(function: &Function, counts: &[u64]) -> Heat {
    let blocks = function.blocks.iter().zip(counts);
    let each = blocks.map(|(block, &count)| u128::from(block.instructions()) * u128::from(count));
    Heat {
        instructions: each.fold(0, u128::saturating_add),
        lanes: counts[0],
    }
}

/// Each line's count is the highest among the blocks that have code from it.
fn lines_of(
    map: &BlockMap,
    function: &Function,
    counts: &[u64],
    shown: impl Fn(&Path, u32) -> Option<Place>,
) -> BTreeMap<Place, u64> {
    let mut lines = BTreeMap::new();
    for (block, &count) in function.blocks.iter().zip(counts) {
        let places = block
            .work
            .iter()
            .filter_map(|work| Some(map.places[work.place?]));
        let places = places.filter_map(|place| shown(path_of(&map.files[place.file]), place.line));
        for place in places {
            let highest = lines.entry(place).or_insert(count);
            *highest = count.max(*highest);
        }
    }
    lines
}
