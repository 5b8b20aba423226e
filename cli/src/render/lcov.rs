//! The report as an lcov tracefile.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use crate::model::Report;
use crate::model::coverage::{File, Tally};

/// With tests, each has a record for every file that it ran, and the records add up to the whole.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (mut names, mut written) = (HashSet::new(), HashSet::new());
    for (test, coverage) in report.tests.iter().flatten() {
        let name = test_name(test, &mut names);
        for (path, own) in &coverage.files {
            if let Some(file) = report.coverage.files.get(path) {
                writeln!(out, "TN:{name}")?;
                write_record(report, path, file, own, out)?;
                written.insert(path);
            }
        }
    }
    for (path, file) in (report.coverage.files.iter()).filter(|it| !written.contains(it.0)) {
        if report.tests.is_some() {
            writeln!(out, "TN:")?;
        }
        write_record(report, path, file, file, out)?;
    }
    Ok(())
}

/// lcov takes only letters, digits and `_`. Names that then look alike get a number.
fn test_name(test: &str, taken: &mut HashSet<String>) -> String {
    let plain = test.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let (mut name, mut number) = (plain.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{plain}_{number}");
    }
    name
}

/// Writes all that `file` has, with the counts of `own`.
fn write_record(
    report: &Report,
    path: &Path,
    file: &File,
    own: &File,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Its readers open the file.
    let path = report.copies.get(path).map_or(path, |copy| copy);
    out.write_all(&[b"SF:", path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    write_functions(file, own, out)?;
    write_branches(file, own, out)?;
    let count = |number| own.lines.get(number).map_or(0, |line| line.count());
    for number in file.lines.keys() {
        writeln!(out, "DA:{number},{}", count(number))?;
    }
    let Tally { covered, count } = file.lines.keys().map(|it| count(it) > 0).collect();
    writeln!(out, "LF:{count}\nLH:{covered}\nend_of_record")
}

/// Names stay mangled, as readers split a record at a comma. Each may come only once, though
/// `#if` can give a function one body for each side.
fn write_functions(file: &File, own: &File, out: &mut dyn Write) -> io::Result<()> {
    let mut functions = BTreeMap::new();
    for (line, symbol, _) in file.instantiations() {
        functions.entry(symbol).or_insert((line, 0u64));
    }
    for (_, symbol, instantiation) in own.instantiations() {
        if let Some((_, calls)) = functions.get_mut(symbol) {
            *calls = calls.saturating_add(instantiation.calls.count());
        }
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

/// lcov 2 refuses an arm that was taken on a line that did not run, as is the arm past an unused
/// `case`. Such an arm goes to the last line before it that ran.
fn write_branches(file: &File, own: &File, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = BTreeMap::<u32, Vec<Vec<Option<u64>>>>::new();
    for (site, branch) in &file.branches {
        let counts = own.branches.get(site).copied().unwrap_or_default().0;
        let was_reached = counts.iter().any(|&count| count > Some(0));
        let mut blocks = BTreeMap::<_, Vec<_>>::new();
        for (sum, count) in branch.0.into_iter().zip(counts) {
            let Some(sum) = sum else { continue };
            let at = site.span.start.line;
            let mut earlier = file.lines.range(..=at);
            let found = earlier.rfind(|(_, line)| sum == 0 || line.count() > 0);
            let block = blocks.entry(found.map_or(at, |it| *it.0)).or_default();
            block.push(was_reached.then_some(count.unwrap_or(0)));
        }
        for (line, block) in blocks {
            lines.entry(line).or_default().push(block);
        }
    }
    for (line, blocks) in &lines {
        for (block, arms) in blocks.iter().enumerate() {
            for (arm, count) in arms.iter().enumerate() {
                let count = count.map_or("-".to_owned(), |count| count.to_string());
                writeln!(out, "BRDA:{line},{block},{arm},{count}")?;
            }
        }
    }
    let arms = lines.values().flatten().flatten();
    let Tally { covered, count } = arms.map(|&count| count > Some(0)).collect();
    writeln!(out, "BRF:{count}\nBRH:{covered}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::coverage::{Branch, Position, Site, Span};
    use crate::side::Side;

    #[test]
    fn no_arm_is_taken_on_a_line_that_did_not_run_and_none_is_lost() {
        let mut file = File::default();
        for (line, count) in [(1, 9), (2, 0), (3, 0), (4, 9)] {
            file.lines.entry(line).or_default().add(&Side::Host, count);
        }
        // A case that ran, one that did not, a test in that, and a macro whose line has no count.
        for (line, arms) in [(1, [9, 0]), (2, [0, 9]), (3, [0, 0]), (5, [4, 5])] {
            let start = Position { line, column: 1 };
            let site = Site {
                span: Span { start, end: start },
                in_macros: Vec::new(),
                repeat: 0,
            };
            file.branches.insert(site, Branch(arms.map(Some)));
        }
        let mut out = Vec::new();
        write_branches(&file, &file, &mut out).unwrap();
        let expected =
            "1,0,0,9 1,0,1,0 1,1,0,9 2,0,0,0 3,0,0,- 3,0,1,- 4,0,0,4 4,0,1,5 BRF:8 BRH:4 ";
        let written = String::from_utf8(out).unwrap();
        assert_eq!(written.replace("BRDA:", "").replace('\n', " "), expected);
    }
}
