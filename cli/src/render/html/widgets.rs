//! The parts that pages share: tables, their cells, and the tiles of totals.

use std::fmt::Display;

use maud::{Markup, html};

use crate::model::coverage::{Line, Summary, Tally};
use crate::model::divergence::Divergence;
use crate::model::source::printable;

/// How many rows a table shows at first. A browser needs seconds to lay out thousands.
pub const PAGE: usize = 100;

/// The script adds a filter, sorts, and shows the hidden rows on request. A heading that starts with
/// `#` is of a column of numbers.
pub fn table(name: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        table.sortable data-name=(name) {
            thead { tr {
                @for heading in headings {
                    th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                }
            } }
            tbody { (rows) }
        }
    }
}

/// Opens to the details that `page`'s file has under `key`.
pub fn opener(page: Option<&str>, key: &str, text: impl Display) -> Markup {
    html! { button data-page=[page] data-opens=(key) aria-expanded="false" { (text) } }
}

pub fn tiles(summary: &Summary) -> Markup {
    let meaning = |name| match name {
        "Lines" => "ran on any side",
        "Device lines" => "ran on a GPU",
        "Host lines" => "ran on the CPU",
        "Functions" => "ran; a template is one",
        "Regions" => "blocks and operands ran",
        "Branches" => "true and false outcomes were taken",
        _ => "conditions decided a result alone",
    };
    html! {
        div.tiles {
            @for (name, tally) in summary.figures() {
                div.tile {
                    span { (name) }
                    strong { (tally.percent_text()) }
                    small { (grouped(tally.covered)) " of " (grouped(tally.count)) " " (meaning(name)) }
                    (tally_bar(tally))
                }
            }
        }
    }
}

pub fn bar(share: f64, kind: &str) -> Markup {
    html! { span class={ "bar " (kind) } { i style=(format!("width:{:.0}%", 100.0 * share)) {} } }
}

fn tally_bar(tally: Tally) -> Markup {
    match tally.percent().unwrap_or(0.0) {
        percent @ 90.0.. => bar(percent / 100.0, "good"),
        percent @ 60.0.. => bar(percent / 100.0, "fair"),
        percent => bar(percent / 100.0, "poor"),
    }
}

pub fn lanes_bar(branch: &Divergence) -> Markup {
    let kind = if branch.diverged > 0 { "fair" } else { "lanes" };
    html! { (branch.active_text()) (bar(branch.active_share(), kind)) }
}

pub fn share(tally: Tally) -> Markup {
    html! {
        @match tally.percent() {
            Some(percent) => td.number.share data-value=(format!("{percent:.3}")) {
                small { (tally.covered) "/" (tally.count) } " "
                span { (tally.percent_text()) }
                (tally_bar(tally))
            },
            None => td {},
        }
    }
}

/// Its counts on the device and on the host.
pub fn sides(line: Line) -> [Option<String>; 2] {
    let text = |count| match line.is_unknown() {
        true => "?".to_owned(),
        false => grouped(count),
    };
    [line.device.map(text), line.host.map(text)]
}

pub fn number(count: Option<impl Display>) -> Markup {
    html! {
        @match count {
            Some(count) => td.number { (grouped(count)) },
            None => td {},
        }
    }
}

pub fn code(text: &str) -> Markup {
    html! { td.code { (printable(text.trim())) } }
}

/// "1,234,567".
pub fn grouped(count: impl Display) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_come_in_threes() {
        let numbers = [0, 999, 1000, 123_456, 1_234_567].map(grouped);
        assert_eq!(numbers, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }
}
