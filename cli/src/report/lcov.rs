//! The report as an lcov tracefile.

use std::io::{self, Write};

use super::coverage::{Coverage, File, Tally};

pub fn write(coverage: &Coverage, out: &mut dyn Write) -> io::Result<()> {
    for (path, file) in &coverage.files {
        out.write_all(&[b"SF:", path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        write_functions(file, out)?;
        write_branches(file, out)?;
        for (number, line) in &file.lines {
            writeln!(out, "DA:{number},{}", line.count())?;
        }
        let Tally { covered, count } = file.summary().lines;
        writeln!(out, "LF:{count}\nLH:{covered}\nend_of_record")?;
    }
    Ok(())
}

/// Names stay mangled, as readers split a record at a comma. Each may come only once, though
/// `#if` can give a function one body for each side.
fn write_functions(file: &File, out: &mut dyn Write) -> io::Result<()> {
    let mut functions = std::collections::BTreeMap::new();
    for (line, symbol, instantiation) in file.instantiations() {
        let (_, calls) = functions.entry(symbol).or_insert((line, 0u64));
        *calls = calls.saturating_add(instantiation.calls.count());
    }
    for (symbol, (line, _)) in &functions {
        writeln!(out, "FN:{line},{symbol}")?;
    }
    for (symbol, (_, calls)) in &functions {
        writeln!(out, "FNDA:{calls},{symbol}")?;
    }
    let Tally { covered, count } = functions.values().map(|&(_, calls)| calls > 0).collect();
    writeln!(out, "FNF:{count}\nFNH:{covered}")
}

fn write_branches(file: &File, out: &mut dyn Write) -> io::Result<()> {
    let (mut previous, mut block, mut taken) = (0, 0, Vec::new());
    for (site, branch) in &file.branches {
        let line = site.span.start.line;
        if !file.lines.contains_key(&line) {
            continue;
        }
        block = if line == previous { block + 1 } else { 0 };
        previous = line;
        let ways = branch.0.iter().flatten();
        let was_reached = ways.clone().any(|&count| count > 0);
        for (way, &count) in ways.enumerate() {
            taken.push(count > 0);
            if was_reached {
                writeln!(out, "BRDA:{line},{block},{way},{count}")?;
            } else {
                writeln!(out, "BRDA:{line},{block},{way},-")?;
            }
        }
    }
    let Tally { covered, count } = taken.into_iter().collect();
    writeln!(out, "BRF:{count}\nBRH:{covered}")
}
