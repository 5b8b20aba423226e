//! Matches profiles with code, and says what does not match. A count is never dropped in silence.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use gpupgo_format::waves::Waves;

use super::code_object::CodeObject;
use super::combine::{self, Part};
use super::functions::{self, Record};
use super::paths::Paths;
use super::source::Source;
use super::{
    Arguments, Choice, Report, Unmapped, binaries, dispatches, divergence, export, mismatch,
    selection,
};
use crate::commands::merge;
use crate::message::{counted, note, sample};
use crate::profiles::{self, Instrumentation, Profile};
use crate::side::Side;

pub fn report(arguments: &Arguments) -> Result<Report> {
    let mut sides = profiles::find(&arguments.directories)?;
    let mut objects = binaries::find(&arguments.objects, &arguments.directories)?;
    choose(&arguments.sides, &mut sides, &mut objects)?;
    let host_only = sides.keys().eq([&Side::Host]);
    note_unprofiled(&sides, &objects);

    let scratch = tempfile::tempdir()?;
    let (mut report, mut parts) = (Report::default(), Vec::new());
    let (mut waves, mut stale) = (Waves::default(), Vec::new());
    for (side, profiles) in &sides {
        let own: Vec<_> = objects.iter().filter(|o| o.side == *side).collect();
        // The host is reported beside a GPU only for its lines.
        let is_optional = *side == Side::Host && !host_only;
        let merged = scratch.path().join(side.merged_name());
        let why_no_source = why_no_source(profiles, &own, arguments);
        if is_optional && (why_no_source.is_some() || parts.is_empty()) {
            if !parts.is_empty() && own.is_empty() {
                note("the host is left out: no --object has its code");
            }
            continue;
        }
        if own.is_empty() && !arguments.objects.is_empty() {
            note(format!(
                "there is a profile of {side}, but no --object has code for it"
            ));
            continue;
        }
        merge::merge_side(side, profiles, &merged)?;
        let records = functions::read(&merged)?;
        if !is_optional && !records.iter().any(Record::ran) {
            note(format!(
                "every {side} count is 0: the code was loaded, but no kernel ran"
            ));
            continue;
        }
        report.sides.push(side.clone());
        let own_waves = profiles::wave_data(profiles)?;
        waves.merge(&own_waves);
        if dispatches::are_in(&own) && profiles[0].instrumentation == Instrumentation::Ir {
            dispatches::add(&mut report, side, records, &own, arguments)?;
        } else if let Some(why) = why_no_source {
            // `--generate --divergence` is not meant to give coverage.
            if own_waves.is_empty() || profiles[0].instrumentation != Instrumentation::Ir {
                note(format!(
                    "the {side} report has functions, but no source: {why}"
                ));
            }
            unmapped(&mut report, side, records);
        } else {
            let changed = mismatch::check_same_build(side, &records, &own, is_optional)?;
            stale.extend(changed.into_iter().filter(|_| !own_waves.is_empty()));
            let selection = selection::select(&own, &records)?;
            mismatch::note_namesakes(side, &records, &selection.files, &arguments.paths);
            if !selection.aliases.is_empty() {
                functions::add_aliases(&merged, &selection.aliases)?;
            }
            if !selection.mapping.records.is_empty() {
                parts.push(Part {
                    side,
                    export: export::read(&merged, &selection.mapping)?,
                    mapping: selection.mapping,
                });
            }
        }
    }
    ensure!(
        !report.sides.is_empty(),
        "nothing to report; run a program that launches kernels, and give it as the --object",
    );

    let has_source = !parts.is_empty();
    combine::add(&mut report.coverage, parts, &arguments.paths);
    ensure!(
        !(has_source && report.coverage.files.is_empty() && arguments.paths.ignores_any()),
        "--ignore-filename-regex leaves out every source file",
    );
    ensure!(
        !(arguments.divergence && waves.is_empty() && report.has_dispatches()),
        "--divergence is not supported under IREE",
    );
    ensure!(
        !(arguments.divergence && waves.is_empty()),
        "the profiles have no wave data; build with `gpupgo cc --divergence`, and run again",
    );
    report.divergence = divergence::ranked(&waves, &stale, &arguments.paths);
    (report.unmapped)
        .sort_by_key(|function| Reverse((function.heat, function.record.highest_count())));
    read_sources(&mut report, &objects, &arguments.paths);
    Ok(report)
}

/// Keeps only the sides that were asked for, each of which must have a profile.
fn choose(
    choices: &[Choice],
    sides: &mut BTreeMap<Side, Vec<Profile>>,
    objects: &mut Vec<CodeObject>,
) -> Result<()> {
    let present: Vec<_> = sides.keys().map(Side::to_string).collect();
    let by_default = [Choice::AnyDevice];
    for choice in choices
        .iter()
        .chain(&by_default[..choices.is_empty().into()])
    {
        match choice {
            _ if sides.keys().any(|side| choice.includes(side)) => {}
            Choice::AnyDevice => bail!(
                "{}. `--side host` reports the host alone",
                merge::NO_DEVICE_PROFILE
            ),
            Choice::Only(side) => bail!(
                "there is no profile of {side}, only of {}",
                present.join(", ")
            ),
        }
    }
    let is_chosen = |side: &Side| choices.is_empty() || choices.iter().any(|c| c.includes(side));
    sides.retain(|side, _| is_chosen(side));
    objects.retain(|object| is_chosen(&object.side));
    Ok(())
}

fn note_unprofiled(sides: &BTreeMap<Side, Vec<Profile>>, objects: &[CodeObject]) {
    let built: BTreeSet<_> = objects.iter().map(|object| &object.side).collect();
    let idle = built.into_iter().filter(|side| !sides.contains_key(side));
    let idle: Vec<_> = idle.map(Side::to_string).collect();
    if !idle.is_empty() {
        note(format!(
            "there is code for {}, but no profile of it, so it is left out",
            idle.join(", ")
        ));
    }
}

fn why_no_source(
    profiles: &[Profile],
    objects: &[&CodeObject],
    arguments: &Arguments,
) -> Option<&'static str> {
    let is_ir = profiles[0].instrumentation == Instrumentation::Ir;
    if is_ir && objects.is_empty() {
        Some(
            "its counters are of the optimiser's blocks; build with --coverage, or under IREE give \
             the .vmfb with --object",
        )
    } else if is_ir {
        Some("its counters are of the optimiser's blocks; build with --coverage")
    } else if objects.is_empty() && arguments.objects.is_empty() {
        Some("the binaries that ran are not known, or have moved; give them with --object")
    } else if objects.iter().all(|o| o.mapping.records.is_empty()) {
        Some("the code has no coverage mapping; build with --coverage")
    } else {
        None
    }
}

/// Enters the counts of a side that has no coverage mapping.
fn unmapped(report: &mut Report, side: &Side, mut records: Vec<Record>) {
    records.sort_by(|a, b| a.name.cmp(&b.name));
    report
        .unmapped
        .extend(records.into_iter().map(|record| Unmapped {
            side: side.clone(),
            record,
            place: None,
            heat: None,
        }));
}

fn read_sources(report: &mut Report, objects: &[CodeObject], names: &Paths) {
    let (mut compiled, mut latest) = (HashMap::new(), None);
    for object in objects {
        let time = binaries::modified(&object.origin);
        latest = latest.max(time);
        for file in object.mapping.source_files() {
            let first = compiled.entry(file).or_insert(time);
            *first = time.min(*first);
        }
    }
    let built: HashMap<_, _> = (compiled.into_iter())
        .filter_map(|(file, time)| Some((names.shown(file)?, time?)))
        .collect();

    let branches = report.divergence.iter().map(|branch| &branch.file);
    let paths: BTreeSet<_> = report.coverage.files.keys().chain(branches).collect();
    let (mut missing, mut newer) = (Vec::new(), Vec::new());
    for path in paths {
        let bytes = path.is_file().then(|| fs_err::read(path).ok()).flatten();
        if bytes.is_none() {
            missing.push(path.display());
        } else if let Some(built) = built.get(path).copied().or(latest)
            && binaries::modified(path) > Some(built)
        {
            newer.push(path.display());
        }
        let source = bytes.map(Source::new).unwrap_or_default();
        report.sources.insert(path.clone(), source);
    }
    if !missing.is_empty() {
        note(format!(
            "cannot read {} ({}), so counts are shown without source; if the source has moved, \
             give --path-equivalence FROM,TO",
            counted(missing.len(), "source file"),
            sample(&missing),
        ));
    }
    if !newer.is_empty() {
        note(format!(
            "{} changed after the build ({}), so counts may be on the wrong lines",
            counted(newer.len(), "source file"),
            sample(&newer),
        ));
    }
}
