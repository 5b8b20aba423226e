//! The report as JSON. `docs/reference/report.md` describes it. Keys may be added, and never change.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::model::Report;
use crate::model::coverage::{File, Line, Site, Summary, Tally};
use crate::model::kernels::Kernel;

pub fn write(report: &Report, summary_only: bool, out: &mut dyn Write) -> io::Result<()> {
    let sides: Vec<_> = report.sides.iter().map(ToString::to_string).collect();
    let totals = summary(&report.coverage.summary());
    let start = format!("{{\"version\":1,\"sides\":{}", json!(sides));
    write!(out, "{start},\"totals\":{totals}")?;

    let files = report.coverage.files.iter();
    list(
        out,
        "files",
        files.map(|(p, f)| file(report, p, f, summary_only)),
    )?;
    let branches = report.divergence.iter().map(|branch| {
        json!({
            "file": branch.file.to_string_lossy(), "line": branch.line, "column": branch.column,
            "function": branch.function,
            "waves": branch.waves, "lanes": branch.lanes, "diverged": branch.diverged,
            "wasted": branch.wasted.map(large),
        })
    });
    list(out, "divergence", branches)?;
    list(
        out,
        "kernels",
        report.kernels.iter().map(|it| kernel(it, summary_only)),
    )?;
    let accesses = report.memory.iter().map(|access| {
        json!({
            "file": access.place.file.to_string_lossy(), "line": access.place.line, "column": access.column,
            "function": access.function, "side": access.side.to_string(),
            "space": access.space_name(), "access": access.kind_name(), "bytes": access.bytes,
            "waves": access.waves, "lanes": access.lanes,
            "transactions": access.transactions, "ideal": access.ideal,
        })
    });
    list(out, "memory", accesses)?;
    let unmapped = report.unmapped.iter().map(|function| {
        let place = function.place.as_ref();
        json!({
            "side": function.side.to_string(),
            "function": function.record.name, "counters": function.record.counters,
            "file": place.map(|place| place.file.to_string_lossy()),
            "line": place.map(|place| place.line),
            "lanes": function.heat.map(|heat| heat.lanes),
            "instructions": function.heat.map(|heat| large(heat.instructions)),
        })
    });
    list(out, "counters", unmapped)?;
    let unknown = report.unknown.iter().map(|function| {
        let place = function.place.as_ref();
        json!({
            "side": function.side.to_string(), "function": function.name,
            "file": place.map(|place| place.file.to_string_lossy()),
            "line": place.map(|place| place.line),
            "cause": function.doubt.to_string(),
        })
    });
    list(out, "unknown", unknown)?;
    writeln!(out, "}}")
}

/// One item at a time, as the whole may be far larger than any file's part.
fn list(out: &mut dyn Write, key: &str, items: impl Iterator<Item = Value>) -> io::Result<()> {
    write!(out, ",\n\"{key}\":[")?;
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        out.write_all(item.to_string().as_bytes())?;
    }
    write!(out, "]")
}

/// Exact, if it fits 64 bits.
fn large(number: u128) -> Value {
    u64::try_from(number).map_or_else(|_| json!(number as f64), Value::from)
}

fn kernel(kernel: &Kernel, summary_only: bool) -> Value {
    let (place, resources) = (kernel.place.as_ref(), kernel.resources);
    let mut value = json!({
        "name": kernel.name, "symbol": kernel.symbol, "side": kernel.side.to_string(),
        "file": place.map(|place| place.file.to_string_lossy()), "line": place.map(|place| place.line),
        "launches": kernel.launches, "lanes": kernel.lanes, "cost": large(kernel.cost),
        "registers": resources.map(|it| it.registers),
        "scalar_registers": resources.and_then(|it| it.scalar_registers),
        "spills": resources.and_then(|it| it.spills),
        "scratch_bytes": resources.map(|it| it.scratch_bytes),
        "shared_bytes": resources.map(|it| it.shared_bytes),
        "occupancy": kernel.occupancy.map(|it| it.waves),
        "full_occupancy": kernel.occupancy.map(|it| it.most),
    });
    if !summary_only {
        let lines = kernel.lines.iter().map(|(place, cost)| {
            json!({"file": place.file.to_string_lossy(), "line": place.line, "cost": large(*cost)})
        });
        value["lines"] = lines.collect();
    }
    value
}

fn tally(tally: Tally) -> Value {
    json!({"count": tally.count, "covered": tally.covered, "percent": tally.percent()})
}

fn summary(summary: &Summary) -> Value {
    json!({
        "lines": tally(summary.lines),
        "device_lines": tally(summary.device_lines),
        "host_lines": tally(summary.host_lines),
        "functions": tally(summary.functions),
        "instantiations": tally(summary.instantiations),
        "regions": tally(summary.regions),
        "branches": tally(summary.branches),
        "mcdc": tally(summary.mcdc),
    })
}

fn file(report: &Report, path: &Path, file: &File, summary_only: bool) -> Value {
    let mut value = json!({"file": path.to_string_lossy(), "summary": summary(&file.summary())});
    if summary_only {
        return value;
    }
    let tests = report.tests_by_line(path);
    let lines = file.lines.iter().map(|(&number, &line)| {
        let mut value = counted(number, line);
        if report.tests.is_some() {
            let own = tests.get(&number).into_iter().flatten();
            value["tests"] = own.map(|&(_, name)| name).collect();
        }
        value
    });
    value["lines"] = lines.collect();
    let functions = file.functions.iter().flat_map(|(start, function)| {
        let all = function.instantiations.keys().zip(function.labelled());
        all.map(|(symbol, (label, own))| {
            let mut value = counted(start.line, own.calls);
            value["name"] = json!(own.name);
            value["label"] = json!(label);
            value["symbol"] = json!(symbol);
            value["regions"] = tally(own.region_tally());
            value["missed_lines"] = own.missed_lines().collect();
            value
        })
    });
    value["functions"] = functions.collect();
    let regions = file.regions.iter();
    value["regions"] = (regions.map(|(site, count)| at(site, json!({"count": count})))).collect();
    let branches = file.branches.iter();
    value["branches"] = branches
        .map(|(site, arms)| at(site, json!({"true": arms.0[0], "false": arms.0[1]})))
        .collect();
    let decisions = file.decisions.iter();
    value["mcdc"] = decisions
        .map(|(site, d)| {
            at(
                site,
                json!({"conditions": d.conditions, "vectors": d.vectors}),
            )
        })
        .collect();
    value
}

fn counted(number: u32, line: Line) -> Value {
    let mut value =
        json!({"line": number, "count": line.count(), "device": line.device, "host": line.host});
    if line.is_unknown() {
        value["unknown"] = true.into();
    }
    if line.is_never_compiled {
        value["never_compiled"] = true.into();
    }
    value
}

fn at(site: &Site, mut value: Value) -> Value {
    let (start, end) = (site.span.start, site.span.end);
    value["line"] = start.line.into();
    value["column"] = start.column.into();
    value["end_line"] = end.line.into();
    value["end_column"] = end.column.into();
    value
}
