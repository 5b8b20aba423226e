//! The parts of the text that say why a kernel is slow: kernels, divergence and memory.

use std::collections::HashMap;
use std::path::Path;

use super::layout::{Cell, Colour, Page};
use super::{FEW, Listings, Style};
use crate::message::counted;
use crate::model::divergence::{Summed, by_branch};
use crate::model::kernels::{self, Kernel, MEANING, share_text};
use crate::model::{Place, Report};
use crate::render::path_from;

/// How many kernels are opened to their lines, unless all are asked for, and how many lines each shows.
const OPENED: usize = 3;
const LINES: usize = 5;

pub fn write(page: &mut Page, report: &Report, root: &Path, style: Style) {
    for side in &report.sides {
        let own = Vec::from_iter(report.kernels.iter().filter(|it| it.side == *side));
        kernels(page, report, &own, root, style);
    }
    divergence(page, report, root, style);
    memory(page, report, root, style);
}

fn place_text(root: &Path, place: &Place) -> String {
    format!("{}:{}", path_from(root, &place.file), place.line)
}

/// How many rows of a ranking to show.
fn shown(wants_all: bool) -> usize {
    if wants_all { usize::MAX } else { FEW }
}

fn more(page: &mut Page, rows: usize, shown: usize, option: &str) {
    if rows > shown {
        page.line(&format!("and {} more, which {option} lists", rows - shown));
    }
}

fn kernels(page: &mut Page, report: &Report, all: &[&Kernel], root: &Path, style: Style) {
    let Some(Kernel { side, .. }) = all.first() else {
        return;
    };
    let ran = Vec::from_iter(all.iter().copied().filter(|it| it.ran()));
    let noun = match (report.has_dispatches(), all.len()) {
        (true, 1) => "dispatch",
        (true, _) => "dispatches",
        (false, 1) => "kernel",
        (false, _) => "kernels",
    };
    page.heading(&format!(
        "{side}: {} of {} {noun} ran",
        ran.len(),
        all.len()
    ));
    if ran.is_empty() {
        return;
    }
    let (total, shown) = (
        kernels::total(ran.iter().copied()),
        shown(style.every_kernel),
    );
    let labelled = Vec::from_iter(ran.iter().zip(kernels::labels(&ran)).take(shown));
    let rows = labelled.iter().map(|(kernel, label)| {
        vec![
            Cell::number(share_text(kernel.cost, total)),
            Cell::number(kernel.cost),
            Cell::number(kernel.launches.map_or(String::new(), |it| it.to_string())),
            Cell::number(kernel.lanes),
            Cell::path(label.clone()),
            Cell::path(
                kernel
                    .place
                    .as_ref()
                    .map_or(String::new(), |it| place_text(root, it)),
            ),
        ]
    });
    page.table(
        &["Share", "Cost", "Launches", "Lanes", "Kernel", "Place"],
        rows.collect(),
    );
    more(page, ran.len(), shown, "--kernels");
    page.line(MEANING);

    let opened = match style.listings {
        _ if style.every_kernel => usize::MAX,
        Listings::None => 0,
        _ => OPENED,
    };
    for (kernel, label) in labelled.into_iter().take(opened) {
        page.heading(&format!("Kernel {label}"));
        kernel.resources_text().inspect(|text| page.line(text));
        let lines = kernel.lines.iter().take(LINES).map(|(place, cost)| {
            vec![
                Cell::number(share_text(*cost, kernel.cost)),
                Cell::path(place_text(root, place)),
                Cell::text(report.sources[&place.file].line(place.line).trim()),
            ]
        });
        page.table(&[], lines.collect());
    }
}

fn divergence(page: &mut Page, report: &Report, root: &Path, style: Style) {
    let reached: Vec<_> = report.divergence.iter().filter(|b| b.waves > 0).collect();
    if reached.is_empty() {
        return;
    }
    let diverged = reached.iter().filter(|branch| branch.diverged > 0).count();
    page.heading(&format!(
        "Divergence: {diverged} of the {} branches that ran diverged",
        reached.len()
    ));
    let shown = shown(style.every_branch);
    let summed = by_branch(&report.divergence);
    let labels = summed.iter().flat_map(Summed::labelled);
    let labels =
        HashMap::<_, _>::from_iter(labels.map(|(label, own)| (std::ptr::from_ref(own), label)));
    let rows = reached.iter().take(shown).map(|branch| {
        let place = format!(
            "{}:{}:{}",
            path_from(root, &branch.file),
            branch.line,
            branch.column
        );
        let colour = (branch.diverged > 0).then_some(Colour::Yellow);
        vec![
            Cell::path(place),
            Cell::number(branch.wasted.map_or(String::new(), |it| it.to_string())),
            Cell::number(branch.waves),
            Cell::number(branch.active_text()),
            Cell::number(branch.diverged_text()).coloured(colour),
            Cell::path(labels[&std::ptr::from_ref(*branch)].clone()),
        ]
    });
    let headings = [
        "Branch",
        "Wasted",
        "Waves",
        "Lanes active",
        "Diverged",
        "Function",
    ];
    page.table(&headings, rows.collect());
    more(page, reached.len(), shown, "--divergence");
    page.line(
        "Wasted is the lanes that a branch left idle, times the instructions that they sat out.",
    );
}

fn memory(page: &mut Page, report: &Report, root: &Path, style: Style) {
    if !report.has_memory_data {
        return;
    }
    let wasteful = Vec::from_iter(report.memory.iter().filter(|it| it.excess() > 0));
    let all = match report.memory.len() {
        1 => "1 access".to_owned(),
        count => format!("{count} accesses"),
    };
    page.heading(&format!(
        "Memory: {} of the {all} that ran took more than the fewest transactions",
        wasteful.len()
    ));
    let shown = shown(style.every_access);
    for access in wasteful.iter().take(shown) {
        let (place, name) = (place_text(root, &access.place), &access.short_name);
        let excess = counted(access.excess() as usize, "transaction");
        page.line(&format!(
            "{place}:{}: {excess} too many in {name}",
            access.column
        ));
        page.coloured_line(&format!("  {}", access.finding()), Some(Colour::Yellow));
    }
    more(page, wasteful.len(), shown, "--memory");
}
