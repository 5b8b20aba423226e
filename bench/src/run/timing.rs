//! Times builds in turn, round after round, so that drift falls on all alike.

use std::time::Duration;

use anyhow::Result;

use super::Build;
use super::launch::Launch;
use crate::gpu::Function;
use crate::results::median;

/// A round launches a build for about this long, within [`MOST_SAMPLES`].
const ROUND: Duration = Duration::from_millis(4);
const MOST_SAMPLES: usize = 21;
/// A build too slow to finish its rounds in this time has fewer, and at least one.
const ALL_ROUNDS: Duration = Duration::from_millis(150);

/// Each build comes with a rough time of one launch.
pub fn time(launch: &Launch, builds: &mut [(&mut Build, Duration)], rounds: u32) -> Result<()> {
    for round in 0..rounds {
        for (build, rough) in builds.iter_mut() {
            let sample = *rough * launch.burst;
            if round == 0 || sample * (round + 1) <= ALL_ROUNDS {
                let samples = (ROUND.div_duration_f64(sample) as usize).clamp(1, MOST_SAMPLES);
                let warm_up = *rough < ROUND;
                let times = series(launch, build.function, samples, warm_up)?;
                build.row.microseconds.extend(median(&times));
            }
        }
        // No build is always first.
        builds.rotate_left(builds.len().min(1));
    }
    Ok(())
}

/// Microseconds a launch, for each of `samples` in a row.
fn series(launch: &Launch, function: Function, samples: usize, warm_up: bool) -> Result<Vec<f64>> {
    let gpu = launch.gpu;
    let events = Result::<Vec<_>>::from_iter((0..=samples).map(|_| gpu.event()))?;
    if launch.burst > 1 {
        gpu.pause()?;
    }
    if warm_up {
        launch.start(function)?;
    }
    events[0].record()?;
    for event in &events[1..] {
        for _ in 0..launch.burst {
            launch.start(function)?;
        }
        event.record()?;
    }
    gpu.synchronize()?;
    (events.windows(2))
        .map(|pair| Ok(pair[1].microseconds_since(&pair[0])? / f64::from(launch.burst)))
        .collect()
}
