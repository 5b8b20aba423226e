//! The harness of the end-to-end tests: [`Build`] a program with real clang, [`Run`] it under the
//! real HIP runtime, and read its [`Profile`] and [`Coverage`] with LLVM's own tools.
//!
//! ```no_run
//! use gpupgo_tests::{Build, Mode, Scratch};
//!
//! let scratch = Scratch::new("example");
//! let program = Build::new(["counts/arguments.hip"]).ours(Mode::Coverage).link(&scratch.path("app"));
//! let outcome = program.run().succeed();
//! assert_eq!(outcome.profile("gfx1100").counts("one"), [32]);
//! ```
//!
//! - [`tools`] finds the toolchain and the build, and refuses a build that is out of date.
//! - [`Invocation`] runs any command under a time limit, in a test's own [`Scratch`] directory.
//! - [`Trio`] and [`Comparison`] judge our counts against stock clang's and a plain build.
//! - [`Trained`] runs a counted build, and builds it again with the profile.
//! - [`generator`] writes random functions, and a [`Batch`] checks them against the CPU.
//! - [`gpu`] packs the same checks into a kit that runs on a real GPU.
//!
//! Whatever goes wrong is a panic that shows the command and its output. The harness uses none of
//! the project's crates, so that a fault in a reader cannot hide one in a writer.

#![forbid(unsafe_code)]

mod batch;
mod build;
mod comparison;
mod coverage;
pub mod generator;
pub mod gpu;
mod process;
mod profile;
mod run;
mod scratch;
pub mod speed;
mod stats;
pub mod tools;
mod trained;
mod waves;

pub use batch::{Batch, Builds, Tally, Target};
pub use build::{Build, Instrumentation, Mode, Program};
pub use comparison::{Comparison, Trio};
pub use coverage::Coverage;
pub use process::{Invocation, Output};
pub use profile::{Profile, Record};
pub use run::{Outcome, Run};
pub use scratch::{Scratch, files_under};
pub use stats::{KernelStats, Stats};
pub use trained::{OTHER_INPUT, Trained};
pub use waves::{Branch, WaveData};

/// The simulated GPUs: one with waves of 32 lanes, one with 64.
pub const ARCHES: [&str; 2] = ["gfx1100", "gfx942"];
