//! Runs `llvm-profdata merge` on batches of profiles at once, and shows how far it has got.

use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::toolchain::process;

/// Enough that writing a batch's sum and reading it again costs little beside reading the batch.
const BATCH: usize = 64;

/// Each worker holds one sum in memory.
const MOST_WORKERS: usize = 16;

/// Merges `inputs` into the file `output`. The bar is drawn only on a terminal.
pub fn merge(tool: &Path, label: String, inputs: &[&Path], output: &Path) -> Result<()> {
    let workers = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = workers.min(MOST_WORKERS);
    if inputs.len() <= BATCH {
        return merge_at_once(tool, inputs, output, workers, &ProgressBar::hidden());
    }
    let style =
        ProgressStyle::with_template("merging {prefix} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(inputs.len() as u64)
        .with_style(style)
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear);
    bar.tick();

    // Beside the output, since the system's temporary directory may be memory.
    let directory = tempfile::tempdir_in(output.parent().unwrap_or(output))?;
    let sums: Vec<PathBuf> = (0..inputs.len().div_ceil(BATCH))
        .map(|number| directory.path().join(format!("batch{number}.profdata")))
        .collect();
    let queue = Mutex::new(inputs.chunks(BATCH).zip(&sums));
    let next = || queue.lock().ok()?.next();
    let work = || {
        while let Some((batch, sum)) = next() {
            merge_at_once(tool, batch, sum, 1, &bar).inspect_err(|_| while next().is_some() {})?;
            bar.inc(batch.len() as u64);
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        (running.into_iter()).try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })?;
    merge_at_once(tool, &sums, output, workers, &bar)
}

fn merge_at_once(
    tool: &Path,
    inputs: &[impl AsRef<Path>],
    output: &Path,
    threads: usize,
    bar: &ProgressBar,
) -> Result<()> {
    // A list in a file, since a large job's paths do not fit on a command line. Each line starts
    // with a weight, so that a comma in the path is not taken for the end of one.
    let mut list = tempfile::NamedTempFile::new()?;
    for input in inputs {
        let path = input.as_ref().as_os_str().as_encoded_bytes();
        list.write_all(&[b"1,", path, b"\n"].concat())?;
    }
    // A thread with one file only adds a sum to merge.
    let threads = threads.min(inputs.len().div_ceil(2));
    let mut command = Command::new(tool);
    command
        .args([
            "merge",
            &format!("--num-threads={threads}"),
            "--input-files",
        ])
        .arg(list.path())
        .arg("-o")
        .arg(output);
    let printed = process::capture(&mut command)?;
    if !printed.warnings.is_empty() {
        bar.suspend(|| eprintln!("{}", printed.warnings));
    }
    Ok(())
}
