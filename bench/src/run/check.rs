//! Launches each build once, and compares its result with plain's and its counts with stock's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Build;
use super::counters::{Counters, Counts};
use super::launch::{Launch, POISON};
use crate::selection::{Mode, PLAIN};

pub enum Verdict {
    /// With how long the launch took, roughly.
    Right(Duration),
    /// The driver would not start the kernel.
    Refused(String),
    Wrong(String),
}

impl Verdict {
    pub fn fault(&self) -> Option<String> {
        match self {
            Self::Right(_) => None,
            Self::Refused(why) | Self::Wrong(why) => Some(why.clone()),
        }
    }
}

/// Judges builds, of which each mode's first is plain and its second stock. The counts of a launch
/// that stock cannot do go unchecked, and so does everything of one that plain cannot do.
pub fn check(launch: &Launch, builds: &[Build]) -> Result<Vec<Verdict>> {
    let mut judge = Judge::default();
    let verdicts = builds.iter().map(|build| {
        let verdict = judge.try_build(launch, build);
        verdict.with_context(|| format!("in {} of {}", build.row.variant, build.row.mode))
    });
    verdicts.collect()
}

#[derive(Default)]
struct Judge {
    /// Empty if plain was refused.
    expected_result: Vec<u8>,
    expected_counts: Option<Counts>,
    /// Kept between builds, since it is large.
    result: Vec<u8>,
}

impl Judge {
    fn try_build(&mut self, launch: &Launch, build: &Build) -> Result<Verdict> {
        let (gpu, is_plain) = (launch.gpu, build.row.variant == PLAIN);
        if is_plain {
            self.expected_result.clear();
            self.expected_counts = None;
        }
        launch.clear_result()?;
        let before = build.counters.read(gpu)?;
        let start = Instant::now();
        if let Err(refusal) = launch.start(build.function) {
            return Ok(Verdict::Refused(refusal.to_string()));
        }
        gpu.synchronize()?;
        let right = Verdict::Right(start.elapsed());
        if is_plain {
            launch.result.download(&mut self.expected_result)?;
            check_is_a_result(&self.expected_result)?;
            return Ok(right);
        }

        launch.result.download(&mut self.result)?;
        let mut counts = build.counters.read(gpu)?.since(&before);
        if build.row.mode == Mode::Coverage {
            counts = counts.by_name_alone();
        }
        let is_oracle = build.row.mode.has_oracle(&build.row.variant);
        let miscount = match (build.counters, &self.expected_counts) {
            // Stock clang has counted in the device library, and so has other counters.
            (Counters::Table(_), Some(stock)) if is_oracle && !counts.has_functions_of(stock) => {
                self.expected_counts = Some(counts);
                None
            }
            (Counters::Table(_), Some(expected)) => counts.difference(expected),
            (Counters::Stock(_), _) => {
                ensure!(!counts.is_empty(), "stock clang counted nothing");
                self.expected_counts = Some(counts);
                None
            }
            _ => None,
        };
        let fault = difference(&self.result, &self.expected_result).or(miscount);
        Ok(fault.map_or(right, Verdict::Wrong))
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let (words, _) = bytes.as_chunks();
    words.iter().map(|word| u32::from_le_bytes(*word))
}

/// Comparing with a result that is unwritten or constant would prove little.
fn check_is_a_result(bytes: &[u8]) -> Result<()> {
    let (poison, first) = (u32::from_le_bytes([POISON; 4]), words(bytes).next());
    ensure!(
        words(bytes).all(|word| word != poison),
        "part of the result was not written"
    );
    ensure!(
        words(bytes).any(|word| Some(word) != first),
        "the result is one value throughout"
    );
    Ok(())
}

fn difference(found: &[u8], expected: &[u8]) -> Option<String> {
    if found == expected {
        return None;
    }
    let mut pairs = words(found).zip(words(expected)).enumerate();
    let (index, (found, expected)) = pairs.find(|(_, (found, expected))| found != expected)?;
    Some(format!(
        "word {index} of the result is {found:#010x}, and plain's is {expected:#010x}"
    ))
}
