//! `gpupgo report`: from profiles and binaries to text, HTML, lcov or JSON, and the gate.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;
use regex_lite::Regex;

use super::losses;
use crate::analysis::{self, Paths};
use crate::containers::search;
use crate::model::Report;
use crate::profiles::{self, Profile};
use crate::render::{html, json, lcov, text};
use crate::side::{Architecture, Side};

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories of raw or merged profiles
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    directories: Vec<PathBuf>,
    /// A program, library, bundle or code object, or a directory to search for them
    /// [default: those that ran under `gpupgo run --out DIR`]
    #[arg(long = "object", value_name = "FILE")]
    objects: Vec<PathBuf>,
    /// The report's format
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The file to write, or the folder for HTML [default: standard output, or gpupgo-report]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Report only `host`, `device` or an architecture, such as `gfx942`
    #[arg(long = "side", value_name = "SIDE", value_delimiter = ',', value_parser = Choice::parse)]
    sides: Vec<Choice>,
    /// Leave out the source files whose paths match
    #[arg(long = "ignore-filename-regex", value_name = "REGEX", value_parser = Regex::new)]
    ignored: Vec<Regex>,
    /// Look in TO for the sources that were compiled in FROM
    #[arg(long = "path-equivalence", value_name = "FROM,TO", value_parser = equivalence)]
    equivalences: Vec<(PathBuf, PathBuf)>,
    /// Exit with status 1 if less than this share of the lines ran
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_lines: Option<f64>,
    /// Leave the source out of the text, and each file's details out of JSON
    #[arg(long)]
    summary_only: bool,
    /// List every branch in the text, not only the worst, and fail if there is no wave data
    #[arg(long)]
    divergence: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Html,
    Lcov,
    Json,
}

/// A value of `--side`.
#[derive(Clone, PartialEq, Eq)]
enum Choice {
    AnyDevice,
    Only(Side),
}

impl Choice {
    fn parse(word: &str) -> Result<Self, &'static str> {
        match (word, Architecture::parse(word)) {
            ("device", _) => Ok(Self::AnyDevice),
            ("host", _) => Ok(Self::Only(Side::Host)),
            (_, Some(architecture)) => Ok(Self::Only(Side::Device(architecture))),
            _ => Err("expected host, device, or an architecture such as gfx942 or sm_90"),
        }
    }

    fn includes(&self, side: &Side) -> bool {
        match self {
            Self::AnyDevice => *side != Side::Host,
            Self::Only(only) => only == side,
        }
    }
}

fn percentage(word: &str) -> Result<f64, &'static str> {
    let number = word.strip_suffix('%').unwrap_or(word).parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("expected a number from 0 to 100")
}

fn equivalence(word: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (from, to) = word.split_once(',').ok_or("expected FROM,TO")?;
    let to = std::path::absolute(to).or(Err("expected a path after the comma"))?;
    Ok((from.into(), to))
}

pub fn write(arguments: &Arguments) -> Result<()> {
    let is_dash = arguments.output.as_deref() == Some(Path::new("-"));
    ensure!(
        !(is_dash && arguments.format == Format::Html),
        "an HTML report is a folder, and cannot go to standard output; give -o a path",
    );
    let report = losses::note_before(&arguments.directories, || gather(arguments))?;
    let needs_lines = arguments.format == Format::Lcov || arguments.fail_under_lines.is_some();
    ensure!(
        !needs_lines || !report.coverage.files.is_empty(),
        "lcov and --fail-under-lines need the counts of lines, and there are none; {}",
        if report.has_dispatches() {
            "give IREE a program that has source locations"
        } else {
            "build with `gpupgo cc --coverage`"
        },
    );
    let output = arguments.output.as_deref().filter(|_| !is_dash);
    let written = match arguments.format {
        Format::Html => html::write(&report, output.unwrap_or(Path::new("gpupgo-report"))),
        Format::Lcov => stream(output, |out| lcov::write(&report, out)),
        Format::Json => stream(output, |out| {
            json::write(&report, arguments.summary_only, out)
        }),
        Format::Text => {
            let style = text::Style {
                colour: output.is_none() && terminal_takes_colour(),
                listings: !arguments.summary_only,
                every_branch: arguments.divergence,
            };
            stream(output, |out| {
                out.write_all(text::render(&report, style).as_bytes())
            })
        }
    };
    // Also when the output's reader has left, which is no failure.
    if let Some(least) = arguments.fail_under_lines {
        gate(&report, least)?;
    }
    written
}

fn gather(arguments: &Arguments) -> Result<Report> {
    let sides = profiles::find(&arguments.directories)?;
    profiles::note_doubtful(&sides);
    let mut sides = BTreeMap::from_iter(sides.into_iter().map(|(side, it)| (side, it.profiles)));
    let mut found = search::find(&arguments.objects, &arguments.directories)?;
    check_choices(&arguments.sides, &sides)?;
    let choices = &arguments.sides;
    let is_chosen = |side: &Side| choices.is_empty() || choices.iter().any(|c| c.includes(side));
    sides.retain(|side, _| is_chosen(side));
    found.objects.retain(|object| is_chosen(&object.side));

    let paths = Paths {
        ignored: &arguments.ignored,
        equivalences: &arguments.equivalences,
        stored: &found.stored_sources,
    };
    let report = analysis::report(&sides, &found, &paths)?;
    if arguments.divergence && !report.has_wave_data {
        ensure!(
            !report.has_dispatches(),
            "--divergence is not supported under IREE"
        );
        bail!("the profiles have no wave data; build with `gpupgo cc --divergence`, and run again");
    }
    Ok(report)
}

/// Each side that was asked for must have a profile.
fn check_choices(choices: &[Choice], sides: &BTreeMap<Side, Vec<Profile>>) -> Result<()> {
    let present: Vec<_> = sides.keys().map(Side::to_string).collect();
    let by_default = [Choice::AnyDevice];
    for choice in if choices.is_empty() {
        &by_default
    } else {
        choices
    } {
        match choice {
            _ if sides.keys().any(|side| choice.includes(side)) => {}
            Choice::AnyDevice => bail!(
                "{}. `--side host` reports the host alone",
                profiles::NO_DEVICE_PROFILE
            ),
            Choice::Only(side) => bail!(
                "there is no profile of {side}, only of {}",
                present.join(", ")
            ),
        }
    }
    Ok(())
}

fn gate(report: &Report, least: f64) -> Result<()> {
    let lines = report.coverage.summary().lines;
    ensure!(
        lines.reaches(least),
        "{} of the lines ran ({} of {}), and --fail-under-lines asks for {least}%",
        lines.percent_text(),
        lines.covered,
        lines.count,
    );
    ensure!(
        report.incomplete.is_empty(),
        "--fail-under-lines cannot pass while code may be missing from the total: {}",
        report.incomplete.join("; "),
    );
    Ok(())
}

fn terminal_takes_colour() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn stream(path: Option<&Path>, write: impl Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::<Box<dyn Write>>::new(match path {
        Some(path) => {
            fs_err::create_dir_all(path.parent().unwrap_or(path))?;
            Box::new(fs_err::File::create(path)?)
        }
        None => Box::new(io::stdout().lock()),
    });
    write(&mut out)?;
    Ok(out.flush()?)
}
