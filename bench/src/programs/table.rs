//! The programs' results as Markdown, each build's over the plain one's.

use std::iter;

use super::PLAIN;
use super::measure::{Measured, Row};
use crate::results::geometric_mean;

pub fn markdown(all: &[Measured], simulated: Option<&str>) -> String {
    let title = simulated.map_or("Kernel time".into(), |architecture| {
        format!("Instructions in the simulated {architecture}")
    });
    let mut text = ratios(&title, all, |row| row.cost);
    text += &ratios("Compile time", all, |row| row.compile_seconds);
    for measured in all {
        let program = &measured.program;
        let before = row(measured, PLAIN).map_or(0, |plain| plain.scratch_accesses);
        for row in (measured.builds.iter()).filter(|row| row.scratch_accesses > before) {
            let (build, after) = (&row.build, row.scratch_accesses);
            text += &format!("- {program}: {build} has {after} scratch accesses, not {before}\n");
        }
        if measured.races {
            text += &format!("- {program}: the oracle's own counts differ from run to run\n");
        }
        for fault in &measured.faults {
            text += &format!("- {program}: {fault}\n");
        }
    }
    text
}

fn row<'a>(measured: &'a Measured, build: &str) -> Option<&'a Row> {
    measured.builds.iter().find(|row| row.build == build)
}

fn ratios(title: &str, all: &[Measured], of: fn(&Row) -> f64) -> String {
    let fullest = all.iter().max_by_key(|it| it.builds.len());
    let builds = fullest.into_iter().flat_map(|it| &it.builds);
    let builds = Vec::from_iter(builds.map(|row| &*row.build).filter(|&it| it != PLAIN));
    let ratio = |measured, build| Some(of(row(measured, build)?) / of(row(measured, PLAIN)?));
    let line = |head: &str, cell: &dyn Fn(usize) -> Option<f64>| {
        let cell = |column| cell(column).map_or("-".into(), |it| format!("{it:.3}"));
        let cells = Vec::from_iter((0..builds.len()).map(cell));
        format!("| {head} | {} |\n", cells.join(" | "))
    };
    // A mean of only the programs that ran would flatter.
    let column = |index: usize| -> Option<Vec<_>> {
        all.iter().map(|it| ratio(it, builds[index])).collect()
    };

    let mut text = format!(
        "## {title}, over plain\n\n| Program | {} |\n",
        builds.join(" | ")
    );
    text.extend(iter::once("|---").chain(builds.iter().map(|_| "|--:")));
    text += "|\n";
    for measured in all {
        text += &line(&measured.program, &|index| ratio(measured, builds[index]));
    }
    text += &line("**geometric mean**", &|index| {
        Some(geometric_mean(column(index)?.into_iter()))
    });
    text += &line("**worst**", &|index| {
        column(index)?.into_iter().reduce(f64::max)
    });
    text + "\n"
}
