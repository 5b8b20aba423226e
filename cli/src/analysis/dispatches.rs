//! Puts a profile on IREE's dispatches, whose code has a block map and no coverage mapping.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Result, ensure};
use gpupgo_format::blocks::{BlockMap, Function};
use gpupgo_format::names;

use super::sources::Sources;
use crate::containers::code_object::CodeObject;
use crate::message::{note, sample};
use crate::model::{Heat, Place, Report, Unmapped};
use crate::profiles::records::Record;
use crate::side::Side;

pub fn are_in(objects: &[&CodeObject]) -> bool {
    (objects.iter()).any(|object| !object.dispatches.map.functions.is_empty())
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
    for dispatches in objects.iter().map(|object| &object.dispatches) {
        for function in &dispatches.map.functions {
            let key = (names::name_ref(function.name.as_bytes()), function.hash);
            known.insert(key, (dispatches, function));
        }
    }
    let (mut strangers, mut any_fits) = (Vec::new(), false);
    for record in records {
        let (mut heat, mut place) = (None, None);
        if let Some(&(dispatches, function)) = known.get(&(record.key.name_ref, record.key.hash)) {
            any_fits |= record.ran();
            let shown = |file: &Path, line| {
                Some(Place {
                    file: sources.file(file).shown()?.to_owned(),
                    line,
                })
            };
            place =
                (dispatches.places.get(&function.name)).and_then(|own| shown(&own.file, own.line));
            match function.block_counts(&record.counters) {
                Ok(counts) => {
                    heat = Some(heat_of(function, &counts));
                    let mut lines = lines_of(&dispatches.map, function, &counts, shown);
                    if let Some(place) = place.clone() {
                        lines.entry(place).or_insert(counts[0]);
                    }
                    for (line, count) in lines {
                        report.coverage.add_line(&line.file, line.line, side, count);
                    }
                }
                Err(error) => note(format!(
                    "{side}: {error}, as after a trap, so only its counters are shown"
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
    let each = blocks.map(|(block, &count)| u128::from(block.instructions) * u128::from(count));
    Heat {
        instructions: each.fold(0, u128::saturating_add),
        lanes: counts[0],
        is_dispatch: function.is_kernel,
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
        let places = (block.lines.iter())
            .filter_map(|line| shown(map.files.get(line.file)?.as_ref(), line.line));
        for place in places {
            let highest = lines.entry(place).or_insert(count);
            *highest = count.max(*highest);
        }
    }
    lines
}
