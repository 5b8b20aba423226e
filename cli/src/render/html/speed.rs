//! The tables that say why a kernel is slow: kernels, their costliest lines, and memory.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::Site;
use super::index::{FEW, MANY, excerpt};
use super::widgets::{PAGE, bar, code, grouped, number, table};
use crate::model::Place;
use crate::model::kernels::{self, Kernel, MEANING, share_text};
use crate::model::memory::Access;
use crate::model::source::printable;

/// How many lines a kernel opens to.
const LINES: usize = 10;

/// So many of the costliest kernels open to their lines. The rest would make a library's page slow.
const OPENED: usize = 200;

const RESOURCES: &str = "Registers, spills, scratch and shared memory are those of the build that \
    counted, which can take far more registers than the plain one. Occupancy is the waves that fit on a SIMD.";

const TRANSACTIONS: &str = "A transaction is a cache line or a sector of global memory, or a pass over \
    the banks of shared memory. The excess is those beyond the fewest that the same bytes need.";

/// For the summary.
pub fn sections(site: &Site) -> Markup {
    let report = site.report;
    let wasteful = report
        .memory
        .iter()
        .take_while(|it| it.excess() > 0)
        .count();
    html! {
        @if !report.kernels.is_empty() {
            section #kernels {
                h2 { "Kernels " a href="kernels.html" { "all " (grouped(report.kernels.len())) } }
                p { (MEANING) " A kernel opens to its costliest lines." }
                (kernel_table(site, FEW))
            }
        }
        @if !site.costs.is_empty() {
            section #costliest { h2 { "Costliest lines" } (costliest_lines(site)) }
        }
        @if wasteful > 0 {
            section #memory {
                h2 { "Worst memory accesses " a href="memory.html" { "of " (grouped(report.memory.len())) } }
                p { (TRANSACTIONS) }
                (access_table(site, &report.memory[..wasteful.min(FEW)]))
            }
        } @else if report.has_memory_data {
            section #memory { h2 { "Every memory access takes the fewest transactions" } }
        }
    }
}

pub fn kernels(site: &Site) -> Option<Markup> {
    let count = site.report.kernels.len();
    let body = html! {
        p { (MEANING) " " (RESOURCES) }
        @if count > MANY { p { "These are the " (grouped(MANY)) " costliest." } }
        (kernel_table(site, MANY))
    };
    (count > 0).then(|| site.page("Kernels", "", body))
}

pub fn memory(site: &Site) -> Option<Markup> {
    let all = &site.report.memory;
    let body = html! {
        p { (TRANSACTIONS) }
        @if all.len() > MANY { p { "These are the " (grouped(MANY)) " worst." } }
        (access_table(site, &all[..all.len().min(MANY)]))
    };
    (!all.is_empty()).then(|| site.page("Memory", "", body))
}

fn cost_cell(cost: u128, total: u128) -> Markup {
    html! {
        td.number data-value=(cost) {
            small { (grouped(cost)) } " " (share_text(cost, total))
            (bar(cost as f64 / total.max(1) as f64, "heat"))
        }
    }
}

fn place_cell(site: &Site, place: Option<&Place>) -> Markup {
    html! { td { @if let Some(place) = place { (site.link(&place.file, place.line)) } } }
}

fn kernel_table(site: &Site, most: usize) -> Markup {
    let report = site.report;
    let (all, total) = (
        Vec::from_iter(&report.kernels),
        kernels::total(&report.kernels),
    );
    let headings = [
        "Kernel",
        "Place",
        "Side",
        "#Launches",
        "#Lanes",
        "#Registers",
        "#Spills",
        "#Scratch",
        "#Shared",
        "#Occupancy",
        "#Cost",
    ];
    let rows = html! {
        @for (index, (kernel, label)) in all.iter().zip(kernels::labels(&all)).take(most).enumerate() {
            tr.missed[!kernel.ran()] hidden[index >= PAGE] {
                @if index < OPENED && kernel.ran() {
                    td.code { details { summary { (printable(&label)) } (opened(site, kernel)) } }
                } @else {
                    (code(&label))
                }
                (place_cell(site, kernel.place.as_ref()))
                td.state { (kernel.side) }
                (number(kernel.launches))
                (number(Some(kernel.lanes)))
                (number(kernel.resources.map(|it| it.registers)))
                (number(kernel.resources.and_then(|it| it.spills)))
                (number(kernel.resources.map(|it| it.scratch_bytes)))
                (number(kernel.resources.map(|it| it.shared_bytes)))
                td.number data-value=[kernel.occupancy.map(|it| it.waves)] {
                    @if let Some(it) = kernel.occupancy { (it.waves) " of " (it.most) }
                }
                (cost_cell(kernel.cost, total))
            }
        }
    };
    table("kernels", &headings, rows)
}

fn opened(site: &Site, kernel: &Kernel) -> Markup {
    html! {
        div { (printable(&kernel.name)) }
        @for (place, cost) in kernel.lines.iter().take(LINES) {
            div.line {
                strong { (share_text(*cost, kernel.cost)) } " " (site.link(&place.file, place.line)) " "
                (site.excerpt(&place.file, place.line))
            }
        }
    }
}

fn costliest_lines(site: &Site) -> Markup {
    let total = kernels::total(&site.report.kernels);
    let mut lines = Vec::from_iter(&site.costs);
    lines.sort_by_key(|it| Reverse(it.1));
    let rows = html! {
        @for (&place, &cost) in lines.into_iter().take(FEW) {
            tr { (place_cell(site, Some(place))) (excerpt(site, &place.file, place.line)) (cost_cell(cost, total)) }
        }
    };
    table("costliest", &["Line", "Source", "#Cost"], rows)
}

fn access_table(site: &Site, accesses: &[Access]) -> Markup {
    let headings = [
        "Access",
        "Source",
        "Function",
        "Finding",
        "#Waves",
        "#Transactions",
        "#Excess",
    ];
    let rows = html! {
        @for (index, access) in accesses.iter().enumerate() {
            @let place = &access.place;
            tr hidden[index >= PAGE] {
                td { (site.link(&place.file, place.line)) small { ":" (access.column) } }
                (excerpt(site, &place.file, place.line))
                (code(&access.short_name))
                td {
                    @if access.excess() > 0 {
                        (access.finding())
                    } @else {
                        "this " (access.space_name()) " " (access.kind_name()) " wastes nothing"
                    }
                }
                (number(Some(access.waves)))
                (number(Some(access.transactions)))
                (number(Some(access.excess())))
            }
        }
    };
    table("memory", &headings, rows)
}
