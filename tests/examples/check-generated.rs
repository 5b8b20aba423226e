//! Checks any range of generated functions, and keeps the cases that fail.

use std::ops::Range;
use std::panic;
use std::process::ExitCode;

use gpupgo_tests::{Batch, Tally, Target, generator};
use lexopt::prelude::*;

const USAGE: &str = "\
Usage: check-generated FIRST..END [OPTIONS]

Checks the functions of these seeds against stock clang, in both modes.

  --batch N        seeds in one program (default 25)
  --opt LEVEL      0 to 3 (default: each in turn, mostly 2 and 3)
  --target NAME    gfx1100, gfx942 or gfx1100-wave64 (default: each in turn)
  --promoted-only  leave out the builds with no-promote
  --use            instead, train in each mode in turn and check the results of `cc --use`
  --print          print the program and stop";

/// The lengths share no factor, so every level meets every target.
const LEVELS: [u8; 7] = [2, 3, 1, 2, 3, 0, 2];
const TARGETS: [Target; 5] = [
    Target::Gfx1100,
    Target::Gfx942,
    Target::Gfx1100Wave64,
    Target::Gfx942,
    Target::Gfx1100,
];

const TRAININGS: [(&str, &[&str]); 4] = [
    ("--generate --divergence", &[]),
    ("--coverage", &[]),
    ("--generate --divergence", &["-fgpu-rdc"]),
    ("--generate", &[]),
];

#[derive(Default)]
struct Arguments {
    seeds: Range<u64>,
    batch_size: u64,
    level: Option<u8>,
    target: Option<Target>,
    promoted_only: bool,
    uses_profile: bool,
    print: bool,
}

impl Arguments {
    fn parse() -> Result<Self, lexopt::Error> {
        let mut arguments = Self {
            batch_size: 25,
            ..Self::default()
        };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("batch") => arguments.batch_size = parser.value()?.parse()?,
                Long("opt") => arguments.level = Some(parser.value()?.parse()?),
                Long("target") => arguments.target = Some(parser.value()?.parse_with(target)?),
                Long("promoted-only") => arguments.promoted_only = true,
                Long("use") => arguments.uses_profile = true,
                Long("print") => arguments.print = true,
                Value(text) => arguments.seeds = text.parse_with(generator::parse_seeds)?,
                _ => return Err(argument.unexpected()),
            }
        }
        if arguments.seeds.is_empty() || arguments.batch_size == 0 {
            return Err("no seeds to check".into());
        }
        if arguments.level > Some(3) {
            return Err("--opt takes 0 to 3".into());
        }
        Ok(arguments)
    }

    fn batches(&self) -> impl Iterator<Item = Batch> {
        let starts = self.seeds.clone().step_by(self.batch_size as usize);
        starts.map(|start| {
            let turn = (start / self.batch_size) as usize;
            Batch {
                seeds: start..self.seeds.end.min(start.saturating_add(self.batch_size)),
                level: self.level.unwrap_or(LEVELS[turn % LEVELS.len()]),
                target: self.target.unwrap_or(TARGETS[turn % TARGETS.len()]),
                unpromoted: !self.promoted_only,
            }
        })
    }
}

fn target(name: &str) -> Result<Target, &'static str> {
    let found = Target::ALL.into_iter().find(|target| target.name() == name);
    found.ok_or("not a target")
}

fn check_use(arguments: &Arguments) -> ExitCode {
    let mut has_failed = false;
    for batch in arguments.batches() {
        let turn = (batch.seeds.start / arguments.batch_size) as usize;
        let (mode, flags) = TRAININGS[turn % TRAININGS.len()];
        let agrees = panic::catch_unwind(|| batch.verify_use(mode, flags)).is_ok();
        let verdict = if agrees { "ok" } else { "FAILED" };
        println!("{verdict:7} {batch} --use: {mode} {}", flags.concat());
        has_failed |= !agrees;
    }
    ExitCode::from(u8::from(has_failed))
}

fn main() -> ExitCode {
    let arguments = match Arguments::parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            eprintln!("error: {error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    if arguments.print {
        print!("{}", generator::program(arguments.seeds));
        return ExitCode::SUCCESS;
    }

    if arguments.uses_profile {
        return check_use(&arguments);
    }

    let mut total = Tally::default();
    let mut failures = Vec::new();
    for batch in arguments.batches() {
        match panic::catch_unwind(|| batch.verify()) {
            Ok(tally) => {
                println!("ok      {batch}: {} functions", tally.functions);
                total.functions += tally.functions;
                total.counters += tally.counters;
                total.nonzero_counters += tally.nonzero_counters;
            }
            Err(_) => {
                println!("FAILED  {batch}");
                failures.push(batch);
            }
        }
    }
    println!(
        "{} functions agree, in {} counters of which {} are not zero; {} programs failed",
        total.functions,
        total.counters,
        total.nonzero_counters,
        failures.len()
    );
    for batch in &failures {
        println!("to repeat: cargo run --example check-generated -- {batch}");
    }
    ExitCode::from(u8::from(!failures.is_empty()))
}
