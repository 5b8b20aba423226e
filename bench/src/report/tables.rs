//! Results as Markdown.

use super::comparison::{Comparison, FLUSH_INSTRUCTIONS, cost, figure, label};
use crate::occupancy::Limits;
use crate::results::{Measure, Results, Row, WideLaunch};
use crate::selection::{DEFAULT, Mode, NOISE};

fn is_use(results: &Results) -> bool {
    results.rows.iter().any(|row| row.mode == Mode::Use)
}

pub fn title(results: &Results) -> String {
    let (device, architecture) = (&results.device, &results.architecture);
    match results.measure {
        Measure::Time => format!("Kernel time over plain: {device} ({architecture})"),
        Measure::TimeOfSmallLaunches => {
            format!("A trial at small sizes, and no measurement: {device} ({architecture})")
        }
        Measure::Instructions if is_use(results) => {
            format!("Instructions per wave over plain: simulated {architecture}")
        }
        Measure::Instructions => format!(
            "Instructions per wave over plain, less {FLUSH_INSTRUCTIONS} for the flush: \
             simulated {architecture}"
        ),
    }
}

pub fn markdown(results: &Results) -> String {
    let mut parts = vec![
        format!("## {}\n", title(results)),
        format!("Built by {}.\n", results.compiler),
    ];
    parts.extend(results.notes.iter().map(|note| format!("{note}\n")));
    let limits = Limits::of(&results.architecture);
    for comparison in Comparison::all(results) {
        let mode = comparison.mode;
        parts.extend([
            format!("### `--{mode}`, {}\n", mode.level()),
            costs(&comparison, results.measure),
            resources(&comparison, &limits),
        ]);
        parts.extend(reported_costs(&comparison));
    }
    let unfinished =
        (results.unfinished.iter()).map(|kernel| format!("{kernel}: the run stopped first"));
    let failures = results
        .rows
        .iter()
        .flat_map(Row::failures)
        .chain(unfinished);
    let failures: String = failures.map(|why| format!("- {why}\n")).collect();
    parts.push(if failures.is_empty() && is_use(results) {
        "Every build's results equal plain's, bit for bit.\n".into()
    } else if failures.is_empty() {
        "Every build's results equal plain's, bit for bit. Its counts equal stock's or, where stock \
         counts inside the device library, those of `no-promote`.\n".into()
    } else {
        format!("### Failures\n\n{failures}")
    });
    parts.join("\n") + "\n"
}

fn costs(comparison: &Comparison, measure: Measure) -> String {
    let unit = match measure {
        Measure::Instructions => "plain, instructions",
        _ => "plain, µs",
    };
    let variants = &comparison.variants;
    let mut lines = vec![line(["Kernel", unit], variants, |it| label(it).into())];
    for plain in &comparison.baselines {
        let baseline = cost(plain).map_or("FAILED".into(), figure);
        lines.push(line([&plain.kernel, &baseline], variants, |variant| {
            let failed = comparison.row(plain, variant).map_or("", |_| "FAILED");
            (comparison.ratio(plain, variant)).map_or(failed.into(), figure)
        }));
    }
    lines.push(line(["**geometric mean**", ""], variants, |variant| {
        let summary = comparison.summary(variant);
        summary.map_or("none".into(), |it| {
            format!("**{}**", figure(it.geometric_mean))
        })
    }));
    lines.push(line(["**worst**", ""], variants, |variant| {
        comparison.summary(variant).map_or("none".into(), |it| {
            format!("**{}** {}", figure(it.worst), it.worst_kernel)
        })
    }));
    if measure == Measure::Instructions && comparison.mode == Mode::Use {
        let accesses = |row: &Row| row.executed.map_or(0, |it| it.scratch_accesses);
        for plain in &comparison.baselines {
            let of = |variant: &str| comparison.row(plain, variant).map_or(0, accesses);
            if accesses(plain) > 0 || variants.iter().any(|it| of(it) > 0) {
                let start = [
                    format!("scratch accesses, {}", plain.kernel),
                    accesses(plain).to_string(),
                ];
                lines.push(line([&start[0], &start[1]], variants, |it| {
                    of(it).to_string()
                }));
            }
        }
    } else if measure == Measure::Instructions {
        lines.push(line(["mean with the flush", ""], variants, |variant| {
            comparison.gross_mean(variant).map_or("none".into(), figure)
        }));
    }
    table(&lines)
}

/// The cost that a report gives, over the instructions that the plain build's lanes ran.
fn reported_costs(comparison: &Comparison) -> Option<String> {
    let lines = comparison.baselines.iter().filter_map(|plain| {
        let cost = comparison.row(plain, DEFAULT)?.reported_cost?;
        let executed = plain.executed?.lane_instructions;
        let ratio = figure(cost as f64 / executed as f64);
        Some(line(
            [&plain.kernel, &executed.to_string()],
            &[DEFAULT],
            |_| ratio.clone(),
        ))
    });
    let heading = line(["Kernel", "plain, lane instructions"], &[DEFAULT], |_| {
        "reported cost".into()
    });
    let lines = Vec::from_iter([heading].into_iter().chain(lines));
    (lines.len() > 1).then(|| table(&lines))
}

fn resources(comparison: &Comparison, limits: &Limits) -> String {
    let variants = &Vec::from_iter(
        comparison
            .variants
            .iter()
            .copied()
            .filter(|&it| it != NOISE),
    );
    let waves = |row: &Row| limits.waves(&row.resources, row.block_threads);
    let steps = |plain: &Row, row: &Row| limits.steps_lost(waves(plain), waves(row));
    let describe = |row: &Row| {
        let mut text = format!("{} ({})", row.resources.registers, waves(row));
        if row.resources.scratch_bytes > 0 {
            text += &format!(", {} B", row.resources.scratch_bytes);
        }
        text
    };
    let pairs = |variant: &str| {
        let pair = |&plain| Some((plain, comparison.row(plain, variant)?));
        Vec::from_iter(comparison.baselines.iter().filter_map(pair))
    };
    let count = |heading, test: &dyn Fn(&Row, &Row) -> Option<bool>| {
        line([heading, ""], variants, |variant| {
            let pairs = pairs(variant).into_iter();
            let tested = Vec::from_iter(pairs.filter_map(|(plain, row)| test(plain, row)));
            let found = tested.iter().filter(|&&found| found).count();
            format!("{found} of {}", tested.len())
        })
    };

    let heading = ["Registers (waves), scratch", "plain"];
    let mut lines = vec![line(heading, variants, |it| label(it).into())];
    for plain in &comparison.baselines {
        lines.push(line([&plain.kernel, &describe(plain)], variants, |it| {
            comparison.row(plain, it).map(describe).unwrap_or_default()
        }));
    }
    lines.extend([
        count("**scratch added**", &|plain, row| {
            Some(row.resources.scratch_bytes > plain.resources.scratch_bytes)
        }),
        count("**1,024 threads fail**", &|_, row| {
            Some(*row.wide_launch.as_ref()? != WideLaunch::Works)
        }),
        count("**occupancy lower**", &|plain, row| {
            Some(steps(plain, row) > 0)
        }),
        count("**by over a step**", &|plain, row| {
            Some(steps(plain, row) > 1)
        }),
    ]);
    table(&lines)
}

fn line(start: [&str; 2], variants: &[&str], cell: impl Fn(&str) -> String) -> Vec<String> {
    let cells = variants.iter().map(|variant| cell(variant));
    start.into_iter().map(String::from).chain(cells).collect()
}

/// The first line is the heading. Columns are not padded, so that many fit on a terminal.
pub fn table(lines: &[Vec<String>]) -> String {
    let mut text = String::new();
    for (index, cells) in lines.iter().enumerate() {
        text += &format!("| {} |\n", cells.join(" | "));
        if index == 0 {
            text += &format!("|---|{}\n", "--:|".repeat(cells.len() - 1));
        }
    }
    text
}
