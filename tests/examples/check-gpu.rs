//! Builds the tests for a real GPU, and checks what they left. `make test-gpu` does both.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;

use gpupgo_tests::gpu::{self, Kit, Results};
use gpupgo_tests::{Invocation, generator, tools};
use lexopt::prelude::*;

const USAGE: &str = "\
Usage: check-gpu build DIR [--gpu ARCH] [--seeds FIRST..END] [--only TEXT]
       DIR/kit/run.sh RESULTS
       check-gpu check DIR RESULTS

  --gpu ARCH    the processor, such as gfx942 or sm_90 (default: this machine's first)
  --seeds RANGE the generated functions (default: 0..150)
  --only TEXT   only the cases with TEXT in their names";

/// What a kit was built for, which the check must know.
struct Plan {
    arch: String,
    seeds: Range<u64>,
    only: String,
}

impl Plan {
    fn parse(mut parser: lexopt::Parser) -> Result<Self, lexopt::Error> {
        let (mut arch, mut seeds, mut only) = (None, 0..150, String::new());
        while let Some(argument) = parser.next()? {
            match argument {
                Long("gpu") => arch = Some(parser.value()?.string()?),
                Long("seeds") => seeds = parser.value()?.parse_with(generator::parse_seeds)?,
                Long("only") => only = parser.value()?.string()?,
                _ => return Err(argument.unexpected()),
            }
        }
        let arch = arch.or_else(installed_gpu);
        let arch = arch.ok_or("no GPU was found; to build for another machine, name its GPU")?;
        Ok(Self { arch, seeds, only })
    }

    fn arguments(&self) -> String {
        let Self { arch, seeds, only } = self;
        format!("--gpu={arch}\n--seeds={seeds:?}\n--only={only}\n")
    }

    fn cases(&self) -> Result<Vec<Box<dyn gpu::Case>>, lexopt::Error> {
        let mut cases = gpu::cases(&self.arch, self.seeds.clone());
        cases.retain(|case| case.name().contains(&self.only));
        if cases.is_empty() {
            return Err(format!("no case has {} in its name", self.only).into());
        }
        Ok(cases)
    }
}

fn installed_gpu() -> Option<String> {
    let listing = Invocation::new(tools::llvm("offload-arch")).output();
    listing.stdout.lines().next().map(str::to_owned)
}

/// Returns how many cases there were, and the names of those that failed.
fn run() -> Result<(usize, Vec<String>), lexopt::Error> {
    let mut parser = lexopt::Parser::from_env();
    let (step, dir) = (parser.value()?.string()?, PathBuf::from(parser.value()?));
    let plan_file = dir.join("work/plan");
    let unusable = |cause| format!("{}: {cause}", plan_file.display());
    match &*step {
        "build" => {
            let plan = Plan::parse(parser)?;
            let cases = plan.cases()?;
            let kit = Kit::create(&dir, &plan.arch);
            fs::write(&plan_file, plan.arguments()).map_err(unusable)?;
            Ok((cases.len(), kit.build(&cases)))
        }
        "check" => {
            let results = Results {
                dir: parser.value()?.into(),
            };
            let arguments = fs::read_to_string(&plan_file).map_err(unusable)?;
            let plan = Plan::parse(lexopt::Parser::from_args(arguments.lines()))?;
            let (cases, kit) = (plan.cases()?, Kit::open(&dir, &plan.arch));
            Ok((cases.len(), kit.check(&cases, &results)))
        }
        _ => Err(format!("{step} is neither build nor check").into()),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok((count, failed)) => {
            println!("{} of {count} cases failed {failed:?}", failed.len());
            ExitCode::from(u8::from(!failed.is_empty()))
        }
        Err(error) => {
            eprintln!("error: {error}\n\n{USAGE}");
            ExitCode::from(2)
        }
    }
}
