//! What the rows of one file open to: instantiations with their whole names, and tests.
//!
//! That is most of a template library's report, and repeats itself, so it is compressed. It is a
//! script because a page on disk may load no other kind of data. `details.js` reads it.

use std::collections::{BTreeMap, HashMap};
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::MARK;
use super::listing::Listing;
use super::widgets::{grouped, sides};
use crate::model::coverage::Position;
use crate::model::divergence::Divergence;
use crate::model::source::printable;

pub fn function_key(start: Position) -> String {
    format!("F{}.{}", start.line, start.column)
}

/// `index` is its place among the file's branches.
pub fn branch_key(index: usize) -> String {
    format!("B{index}")
}

pub fn waves_key(branch: &Divergence) -> String {
    format!("W{}.{}.{}", branch.line, branch.column, branch.repeat)
}

pub fn tests_key(line: u32) -> String {
    format!("T{line}")
}

/// Each key has a list of rows. Counts are text, as a script's numbers are not exact.
pub fn script(page: &str, listing: &Listing) -> io::Result<String> {
    let mut rows = BTreeMap::<String, Vec<Value>>::new();
    let branches = HashMap::<_, _>::from_iter(listing.file.branches.keys().zip(0..));
    let count = |count: Option<u64>| count.map(grouped);
    for (&start, function) in &listing.file.functions {
        let key = function_key(start);
        let mut all = Vec::from_iter(function.labelled());
        all.sort_by_cached_key(|(_, own)| (own.calls.count() > 0, own.missed_lines().count() == 0));
        for (index, (label, own)) in all.into_iter().enumerate() {
            let lines = own.lines.iter();
            let lines = lines.map(|(at, it)| (at.to_string(), json!(sides(*it))));
            let mut outcomes = Map::new();
            for (site, branch) in &own.branches {
                let Some(&number) = branches.get(site) else {
                    continue;
                };
                outcomes.insert(branch_key(number), json!(branch.0.map(count)));
            }
            let name = (printable(&label), printable(&own.name));
            for key_of_branch in outcomes.keys() {
                rows.entry(key_of_branch.clone())
                    .or_default()
                    .push(json!([key, index]));
            }
            rows.entry(key.clone()).or_default().push(json!({
                "label": name.0, "name": name.1,
                "calls": sides(own.calls),
                "missed": own.missed_lines().count(),
                "lines": Map::from_iter(lines), "branches": outcomes,
            }));
        }
    }
    for branch in &listing.waves {
        let parts = branch.labelled().map(|(label, own)| {
            let (diverged, active) = match own.waves {
                0 => ("not reached".to_owned(), String::new()),
                _ => (own.diverged_text(), own.active_text()),
            };
            let figures = [
                own.wasted.map(grouped).unwrap_or_default(),
                grouped(own.waves),
                diverged,
                active,
            ];
            json!({"label": printable(label), "name": printable(&own.function), "figures": figures})
        });
        rows.insert(waves_key(&branch.sum), parts.collect());
    }
    let mut names = BTreeMap::new();
    for (&line, tests) in &listing.tests {
        names.extend(tests.iter().copied());
        rows.insert(
            tests_key(line),
            tests.iter().map(|it| json!(it.0)).collect(),
        );
    }
    let names = BTreeMap::from_iter(
        names
            .into_iter()
            .map(|(index, name)| (index, printable(name))),
    );

    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let text = json!({"rows": rows, "tests": names}).to_string();
    io::Write::write_all(&mut encoder, text.as_bytes())?;
    let packed = BASE64_STANDARD.encode(encoder.finish()?);
    Ok(format!(
        "// {MARK}\npackedDetails[\"{page}\"] = \"{packed}\";\n"
    ))
}
