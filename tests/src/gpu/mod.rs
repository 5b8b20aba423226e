//! The tests for a real GPU, in three steps: [`Kit::build`], the kit's own `run.sh`, and
//! [`Kit::check`]. Only the second needs the GPU, and it needs no compiler.

mod counts;
mod generated;
pub mod nvidia;
mod recipe;
pub mod scenarios;
mod speed;
pub mod stack;
mod stock;
mod waves;

use std::fs;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Mutex;
use std::thread;

pub use self::recipe::Recipe;
use crate::process::{Invocation, Output};
use crate::run::Outcome;
use crate::scratch::{read_text, recreate_dir};
use crate::tools;

/// Some programs, and what they must do. Whatever is wrong is a panic.
pub trait Case: Sync {
    fn name(&self) -> String;
    /// Builds into the kit, and returns its jobs: each a name, then a command.
    fn build(&self, kit: &Kit) -> Vec<String>;
    /// Says what it compared.
    fn check(&self, kit: &Kit, results: &Results) -> String;
}

/// Every case that suits the processor.
pub fn cases(arch: &str, seeds: Range<u64>) -> Vec<Box<dyn Case>> {
    let mut cases = generated::cases(seeds);
    cases.extend(counts::cases());
    cases.extend(waves::cases());
    cases.push(Box::new(speed::Slow));
    cases.push(Box::new(stack::Stack));
    if nvidia::is_processor(arch) {
        cases.push(Box::new(scenarios::Driver));
        cases.extend(scenarios::cudart_cases());
    }
    cases
}

/// The builds with the plugin of all the programs that count, for a check with no GPU.
pub fn instrumented_recipes(kit: &Kit, seeds: Range<u64>) -> Vec<Recipe> {
    let mut recipes = counts::instrumented();
    recipes.extend(waves::instrumented());
    recipes.push(speed::instrumented());
    recipes.extend(generated::instrumented(kit, seeds));
    recipes
}

/// Programs for one processor. `<dir>/kit` is all that a run needs, and `<dir>/work` stays behind
/// for the check.
pub struct Kit {
    pub dir: PathBuf,
    pub arch: String,
}

impl Kit {
    /// Starts an empty one.
    pub fn create(dir: &Path, arch: &str) -> Self {
        let kit = Self::open(dir, arch);
        recreate_dir(&kit.path(""));
        recreate_dir(&kit.work(""));
        kit.add(&tools::program("run_kit.sh"), "run.sh");
        for product in ["gpupgo", "libgpupgo_rt.so"] {
            kit.add(&tools::product(product), product);
        }
        if nvidia::is_processor(arch) {
            let (cudart, soname) = nvidia::shared_cudart();
            kit.add(&cudart, &soname);
        }
        kit
    }

    pub fn open(dir: &Path, arch: &str) -> Self {
        Self {
            dir: std::path::absolute(dir).expect("the directory has a name"),
            arch: arch.to_owned(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join("kit").join(name)
    }

    pub fn work(&self, name: &str) -> PathBuf {
        self.dir.join("work").join(name)
    }

    /// Builds the cases side by side, and returns the names of those that failed.
    pub fn build(&self, cases: &[Box<dyn Case>]) -> Vec<String> {
        let jobs = Mutex::new(Vec::new());
        let failed = each_case(cases, |case| {
            let own = case.build(self);
            let report = format!("{} jobs", own.len());
            jobs.lock().expect("nothing panics with it").extend(own);
            report
        });
        self.set_jobs(&jobs.into_inner().expect("nothing panics with it"));
        failed
    }

    pub fn set_jobs(&self, jobs: &[String]) {
        let lines: String = jobs
            .iter()
            .map(|job| job.trim().to_owned() + "\n")
            .collect();
        fs::write(self.path("jobs"), lines).expect("the kit is writable");
    }

    /// Runs the jobs on this machine.
    pub fn run(&self) -> Results {
        let dir = self.dir.join("results");
        recreate_dir(&dir);
        Invocation::new(self.path("run.sh")).arg(&dir).succeed();
        Results { dir }
    }

    /// Returns the names of the cases that failed.
    pub fn check(&self, cases: &[Box<dyn Case>], results: &Results) -> Vec<String> {
        each_case(cases, |case| case.check(self, results))
    }

    fn add(&self, file: &Path, name: &str) {
        fs::copy(file, self.path(name)).unwrap_or_else(|e| panic!("{}: {e}", file.display()));
    }
}

fn each_case(cases: &[Box<dyn Case>], step: impl Fn(&dyn Case) -> String + Sync) -> Vec<String> {
    let (queue, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("nothing panics with it").next();
    let work = || {
        while let Some(case) = next() {
            let name = case.name();
            match catch_unwind(AssertUnwindSafe(|| step(&**case))) {
                Ok(report) => println!("ok      {name}: {report}"),
                Err(_) => {
                    println!("FAILED  {name}");
                    failed.lock().expect("nothing panics with it").push(name);
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    failed.into_inner().expect("nothing panics with it")
}

/// What `run.sh` left.
pub struct Results {
    pub dir: PathBuf,
}

impl Results {
    /// The outcome of a job, which must have succeeded.
    pub fn of(&self, job: &str) -> Outcome {
        let dir = self.dir.join(job);
        let read = |name| read_text(&dir.join(name));
        let code: i32 = read("status").trim().parse().expect("a status is a number");
        let output = Output {
            command: format!("job {job}"),
            status: ExitStatus::from_raw(code << 8),
            stdout: read("stdout"),
            stderr: read("stderr"),
        };
        assert!(output.status.success(), "a run failed\n{output}");
        Outcome { output, dir }
    }
}

/// A job that runs a program as it is.
fn alone(program: &str) -> String {
    format!("{program} {program}")
}

/// A job that runs a program with the runtime.
fn with_runtime(program: &str) -> String {
    format!("{program} gpupgo run -- {program}")
}

/// The numbers of the lines that a program prints as `expect N`.
fn expectations(output: &Output) -> Vec<u64> {
    let number = |line: &str| line.strip_prefix("expect ")?.parse().ok();
    output.stdout.lines().filter_map(number).collect()
}
