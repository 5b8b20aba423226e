//! `gpupgo report`: from profiles and binaries to one of the formats, and the gates.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;
use regex_lite::Regex;

use super::gates::Gates;
use super::losses;
use crate::analysis::{self, Paths, Request};
use crate::containers::changes::Changes;
use crate::containers::{search, source_tree};
use crate::model::Report;
use crate::profiles::{self, Profile};
use crate::render::text::{self, Listings};
use crate::render::{cobertura, html, json, lcov, markdown};
use crate::side::{Architecture, Side};
use crate::toolchain::git;

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories of raw or merged profiles
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    directories: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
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
    /// Report only the source files whose paths match
    #[arg(long = "include-filename-regex", value_name = "REGEX", value_parser = Regex::new)]
    included: Vec<Regex>,
    /// Count the source files in DIR as not run, if no binary holds them
    #[arg(long = "source", value_name = "DIR", value_hint = ValueHint::DirPath)]
    source_directories: Vec<PathBuf>,
    /// Leave out code that was never compiled, such as a template that nothing instantiates
    #[arg(long, conflicts_with = "source_directories")]
    compiled_only: bool,
    /// Look in TO for the sources that were compiled in FROM
    #[arg(long = "path-equivalence", value_name = "FROM,TO", value_parser = equivalence)]
    equivalences: Vec<(PathBuf, PathBuf)>,
    /// Report only the lines changed since a git revision, or by a unified diff
    #[arg(long, value_name = "REV|FILE")]
    diff: Option<PathBuf>,
    /// Say which tests ran each line, in JSON, HTML and lcov
    #[arg(long)]
    per_test: bool,
    #[command(flatten)]
    gates: Gates,
    /// List the source of this file, or of this directory's files, in the text
    #[arg(long = "show", value_name = "FILE", conflicts_with = "summary_only")]
    shown: Vec<PathBuf>,
    /// Leave the source out of the text, and each file's details out of JSON
    #[arg(long)]
    summary_only: bool,
    /// List every kernel in the text, each with its costliest lines
    #[arg(long)]
    kernels: bool,
    /// List every wasteful memory access in the text, and fail if none was counted
    #[arg(long)]
    memory: bool,
    /// List every branch in the text, not only the worst, and fail if there is no wave data
    #[arg(long)]
    divergence: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Html,
    Markdown,
    Lcov,
    Cobertura,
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

fn equivalence(word: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (from, to) = word.split_once(',').ok_or("expected FROM,TO")?;
    let to = std::path::absolute(to).or(Err("expected a path after the comma"))?;
    Ok((from.into(), to))
}

pub fn write(arguments: &Arguments) -> Result<()> {
    let inputs = arguments.options.prepare()?;
    arguments.options.write(&arguments.directories, &inputs)
}

/// What is read before any profile, so that a mistake in it wastes no run of the tests.
pub struct Inputs {
    directories: Vec<PathBuf>,
    files: Vec<PathBuf>,
    changes: Option<Changes>,
}

impl Options {
    pub fn prepare(&self) -> Result<Inputs> {
        ensure!(
            self.format != Format::Html || self.output.as_deref() != Some(Path::new("-")),
            "an HTML report is a folder, and cannot go to standard output; give -o a path",
        );
        let directories = source_tree::absolute(&self.source_directories)?;
        let changes = self.diff.as_deref().map(Changes::read).transpose()?;
        let files = match &changes {
            // A new file that no test includes must not pass for want of lines.
            Some(changes) if directories.is_empty() => changes.source_files(),
            _ => source_tree::files_in(&directories)?,
        };
        Ok(Inputs {
            directories,
            files,
            changes,
        })
    }

    fn output(&self) -> Option<&Path> {
        (self.output.as_deref()).filter(|path| *path != Path::new("-"))
    }

    /// Whether anything else on standard output would spoil the report.
    pub fn needs_standard_output(&self) -> bool {
        self.output().is_none() && !matches!(self.format, Format::Text | Format::Html)
    }

    pub fn write(&self, directories: &[PathBuf], inputs: &Inputs) -> Result<()> {
        let report = losses::note_before(directories, || gather(self, directories, inputs))?;
        let needs_lines = matches!(
            self.format,
            Format::Lcov | Format::Cobertura | Format::Markdown
        ) || self.gates.are_set()
            || self.diff.is_some() && !report.has_wave_data && !report.has_memory_data;
        ensure!(
            !needs_lines || report.has_lines,
            "this format, --diff and the gates need the counts of lines, and there are none; {}",
            if report.has_dispatches() {
                "give IREE a program that has source locations"
            } else {
                "build with `gpupgo cc --coverage`"
            },
        );
        let (output, failures) = (self.output(), self.gates.failures(&report));
        let written = match self.format {
            Format::Html => html::write(&report, output.unwrap_or(Path::new("gpupgo-report"))),
            Format::Markdown => stream(output, |out| markdown::write(&report, &failures, out)),
            Format::Lcov => stream(output, |out| lcov::write(&report, out)),
            Format::Cobertura => {
                let project = git::top_directory().or_else(|_| std::env::current_dir())?;
                stream(output, |out| cobertura::write(&report, &project, out))
            }
            Format::Json => stream(output, |out| json::write(&report, self.summary_only, out)),
            Format::Text => {
                let style = text::Style {
                    colour: output.is_none() && terminal_takes_colour(),
                    listings: &self.listings(&report)?,
                    every_kernel: self.kernels,
                    every_branch: self.divergence,
                    every_access: self.memory,
                };
                let text = text::render(&report, style);
                stream(output, |out| out.write_all(text.as_bytes()))
            }
        };
        // Also when the output's reader has left, which is no failure.
        ensure!(failures.is_empty(), failures.join("\n  "));
        written
    }

    fn listings<'a>(&self, report: &'a Report) -> Result<Listings<'a>> {
        /// A filter that leaves no more files than this is taken to name them.
        const FEW_FILES: usize = 5;
        let all = report.coverage.files.keys().map(|path| &**path);
        let mut named = BTreeSet::new();
        for shown in &self.shown {
            let real = shown.canonicalize().ok();
            let is_inside =
                |path: &Path| Some(path.canonicalize().ok()?.starts_with(real.as_ref()?));
            let own = all
                .clone()
                .filter(|it| it.ends_with(shown) || is_inside(it) == Some(true));
            let own = Vec::from_iter(own);
            ensure!(
                !own.is_empty(),
                "--show {} names no file of the report; --summary-only lists them",
                shown.display(),
            );
            named.extend(own);
        }
        Ok(match self.summary_only {
            true => Listings::None,
            false if !named.is_empty() => Listings::Named(named),
            false if !self.included.is_empty() && all.len() <= FEW_FILES => {
                Listings::Named(all.collect())
            }
            false => Listings::IfShort,
        })
    }
}

/// Whether the output went to a pipe that was closed early, as by `head`.
pub fn reader_left(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn gather(arguments: &Options, directories: &[PathBuf], inputs: &Inputs) -> Result<Report> {
    let sides = profiles::find(directories)?;
    profiles::note_doubtful(&sides);
    let mut sides = BTreeMap::from_iter(sides.into_iter().map(|(side, it)| (side, it.profiles)));
    let mut found = search::find(&arguments.objects, directories)?;
    check_choices(&arguments.sides, &sides)?;
    let choices = &arguments.sides;
    let is_chosen = |side: &Side| choices.is_empty() || choices.iter().any(|c| c.includes(side));
    sides.retain(|side, _| is_chosen(side));
    found.objects.retain(|object| is_chosen(&object.side));

    let request = Request {
        paths: Paths {
            ignored: &arguments.ignored,
            included: &arguments.included,
            equivalences: &arguments.equivalences,
            stored: &found.stored_sources,
        },
        compiled_only: arguments.compiled_only,
        files: &inputs.files,
        directories: &inputs.directories,
        changes: inputs.changes.as_ref(),
        per_test: arguments.per_test,
    };
    let report = analysis::report(&sides, &found, &request)?;
    if arguments.divergence && !report.has_wave_data {
        ensure!(
            !report.has_dispatches(),
            "--divergence is not supported under IREE"
        );
        bail!("the profiles have no wave data; build with `gpupgo cc --divergence`, and run again");
    }
    ensure!(
        !arguments.kernels || report.has_kernel_data,
        "no kernel's cost was counted; it is in a .waves file beside each profile, which is missing, \
         or from an earlier build"
    );
    if arguments.memory && !report.has_memory_data {
        ensure!(
            !report.has_dispatches(),
            "--memory is not supported under IREE"
        );
        bail!("no memory access was counted; build with `gpupgo cc --memory`, and run again");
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
