//! `gpupgo report`: from profiles and binaries to each architecture's counts.

pub mod code_object;
mod functions;
mod lines;
mod nvptx;
mod text;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use self::code_object::CodeObject;
use self::functions::Function;
use self::lines::SourceFile;
use crate::merge;
use crate::message::{counted, note};
use crate::profiles::{self, Instrumentation, Profile};
use crate::side::{Architecture, Side};

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories of raw or merged profiles
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// An executable, shared library, offload bundle, fat binary or code object that holds the kernels
    #[arg(long = "object", value_name = "FILE")]
    objects: Vec<PathBuf>,
    /// The report's format
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write the report to PATH, not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
}

/// What is known of one architecture.
enum Counts {
    Lines(Vec<SourceFile>),
    /// Counters with no source to put them on.
    Functions(Vec<Function>),
}

pub fn write(arguments: &Arguments) -> Result<()> {
    let mut sides = profiles::find(&arguments.directories)?;
    let mut objects = Vec::new();
    for path in &arguments.objects {
        objects.extend(code_object::extract(path)?);
    }
    sides.remove(&Side::Host);
    ensure!(!sides.is_empty(), merge::NO_DEVICE_PROFILE);

    let built: BTreeSet<_> = objects.iter().map(|object| &object.architecture).collect();
    for &architecture in &built {
        if !sides.contains_key(&Side::Device(architecture.clone())) {
            note(format!(
                "there is code for {architecture}, but no profile of it"
            ));
        }
    }

    let scratch = tempfile::tempdir()?;
    let mut report = Vec::new();
    for (side, profiles) in &sides {
        let Side::Device(architecture) = side else {
            continue;
        };
        if !built.is_empty() && !built.contains(architecture) {
            note(format!(
                "there is a profile of {architecture}, but no --object has code for it"
            ));
            continue;
        }
        let merged = scratch.path().join(side.merged_name());
        merge::merge_side(side, profiles, &merged)?;
        let own: Vec<_> = objects
            .iter()
            .filter(|o| o.architecture == *architecture)
            .collect();
        report.extend(counts(architecture, profiles, &merged, &own)?.map(|c| (architecture, c)));
    }
    ensure!(
        !report.is_empty(),
        "nothing to report; run a program that launches kernels, and give it as the --object",
    );

    let rendered = match arguments.format {
        Format::Text => text::render(&report),
    };
    match &arguments.output {
        Some(path) => fs_err::write(path, rendered)?,
        None => io::stdout().write_all(rendered.as_bytes())?,
    }
    Ok(())
}

/// The best that can be shown of the profile `merged`, unless nothing ran.
fn counts(
    architecture: &Architecture,
    profiles: &[Profile],
    merged: &Path,
    objects: &[&CodeObject],
) -> Result<Option<Counts>> {
    let functions = functions::read(merged)?;
    if !functions.iter().any(Function::ran) {
        note(format!(
            "every {architecture} count is 0: the kernels were loaded, but none ran"
        ));
        return Ok(None);
    }
    let why_no_source = if profiles[0].instrumentation == Instrumentation::Ir {
        "its counters are of the optimiser's blocks; build with --coverage"
    } else if objects.is_empty() {
        "give the program with --object"
    } else if objects.iter().all(|object| object.mapped.is_empty()) {
        "no --object has a coverage mapping; build with --coverage"
    } else {
        let files = lines::read(merged, objects)?;
        check_same_build(architecture, &functions, objects, &files)?;
        return Ok(Some(Counts::Lines(files)));
    };
    note(format!(
        "the {architecture} report has functions, but no source: {why_no_source}"
    ));
    Ok(Some(Counts::Functions(functions)))
}

/// Names the counts that have no place in the report, which `llvm-cov` would drop in silence.
fn check_same_build(
    architecture: &Architecture,
    functions: &[Function],
    objects: &[&CodeObject],
    files: &[SourceFile],
) -> Result<()> {
    let mapped: BTreeSet<_> = objects.iter().flat_map(|object| &object.mapped).collect();
    // A function that a file sees but does not use has a placeholder there, with hash 0.
    let names: BTreeSet<_> = mapped
        .iter()
        .filter(|key| key.hash != 0)
        .map(|key| key.name_ref)
        .collect();
    let ran: Vec<_> = functions.iter().filter(|f| f.ran()).collect();
    let lost = ran.iter().copied().filter(|f| !mapped.contains(&f.key));
    let (changed, absent): (Vec<_>, Vec<_>) = lost.partition(|f| names.contains(&f.key.name_ref));

    if files.iter().all(|file| file.lines_run() == 0) {
        let origins: BTreeSet<_> = objects
            .iter()
            .map(|o| o.origin.display().to_string())
            .collect();
        bail!(
            "the {architecture} profile is not of {}: nothing that ran ({}) is in it unchanged; \
             give the binary that ran, or run this one again into an empty directory",
            Vec::from_iter(origins).join(", "),
            sample(&ran),
        );
    }
    if !changed.is_empty() {
        note(format!(
            "{architecture}: counts from another build are left out ({}); \
             run again into an empty directory",
            sample(&changed),
        ));
    }
    if !absent.is_empty() {
        note(format!(
            "{architecture}: counts that no --object maps to source are left out ({}); \
             give every library and module that ran",
            sample(&absent),
        ));
    }
    Ok(())
}

fn sample(functions: &[&Function]) -> String {
    const SHOWN: usize = 3;
    let names: Vec<_> = functions
        .iter()
        .take(SHOWN)
        .map(|f| f.name.as_str())
        .collect();
    let more = if functions.len() > SHOWN { ", ..." } else { "" };
    format!(
        "{}: {}{more}",
        counted(functions.len(), "function"),
        names.join(", ")
    )
}
