//! Leaves selects uncounted. Inlined maths functions have dozens, and their weights steer nothing
//! on AMDGPU. A count in memory would also split the select's block, and so part a multiplication
//! from the addition that the plain build fuses it with.
//!
//! IREE's switch for this is global, and is kept in another way by each LLVM. So IREE goes
//! on giving selects the last counters of a function. The bridge takes those out of the module, and
//! for `use` puts zeros in their place and takes out the weights that come of them.

use std::collections::HashSet;

use crate::splice::is_appended;
use crate::text::tokens::{self, unquote};
use crate::text::{self, Instruction, Module};

const INCREMENT: &str = "@llvm.instrprof.increment";
const STEP: &str = "@llvm.instrprof.increment.step";
const HASH: &str = "\n# Func Hash:\n";

/// Set in the hash of each record, where LLVM leaves a bit clear, since the record is not LLVM's.
const MARK: u64 = 1 << 61;

/// A module's text without the counters of its selects.
pub fn uncount(module: &str) -> String {
    (module.split_inclusive("\n}\n").map(uncount_function)).collect()
}

fn uncount_function(function: &str) -> String {
    let lines =
        (function.split_inclusive('\n')).map(|line| (line, Instruction::parse(line.trim())));
    let step = |this: Instruction<'_>| {
        let (_, arguments) = this.call_of(STEP)?;
        Some(text::split_type(arguments.last()?).1.to_owned())
    };
    let steps = Vec::from_iter(lines.clone().filter_map(|(_, this)| step(this)));
    let widened: HashSet<_> = steps.iter().map(String::as_str).collect();
    let kept = lines.filter(|(_, this)| {
        this.call_of(STEP).is_none() && this.result.is_none_or(|name| !widened.contains(name))
    });
    kept.map(|(line, this)| shorten(line, &this, steps.len()).unwrap_or_else(|| line.to_owned()))
        .collect()
}

/// The line of a profile intrinsic, for a record with fewer counters.
fn shorten(line: &str, instruction: &Instruction, selects: usize) -> Option<String> {
    let (callee, old) = instruction.call_of("@llvm.instrprof.")?;
    let mut new = Vec::from_iter(old.iter().map(|&argument| argument.to_owned()));
    new[1] = format!("i64 {}", text::integer(old.get(1)?)? | MARK as i64);
    if callee == INCREMENT {
        new[2] = format!("i32 {}", text::integer(old.get(2)?)? - selects as i64);
    }
    Some(line.replacen(&old.join(", "), &new.join(", "), 1))
}

/// A profile in LLVM's text format, with the records that IREE expects for the module.
pub fn pad(profile: &str, module: &Module) -> String {
    let padded = |record: &str| pad_record(record, module).unwrap_or_else(|| record.to_owned());
    Vec::from_iter(profile.split("\n\n").map(padded)).join("\n\n")
}

fn pad_record(record: &str, module: &Module) -> Option<String> {
    let (head, rest) = record.split_once(HASH)?;
    let (hash, rest) = rest.split_once("\n# Num Counters:\n")?;
    let (count, rest) = rest.split_once("\n# Counter Values:\n")?;
    let (hash, count) = (hash.parse::<u64>().ok()?, count.parse::<usize>().ok()?);
    // An internal function's name follows its file's.
    let name = head.rsplit(['\n', ';']).next()?;
    let function = (module.functions.iter()).find(|function| unquote(function.name) == name)?;
    let selects = function.instructions().filter(is_counted_select).count();
    let mut values = Vec::from_iter(rest.lines());
    let after = values.split_off(count.min(values.len()));
    values.extend(std::iter::repeat_n("0", selects).chain(after));
    Some(format!(
        "{head}{HASH}{}\n# Num Counters:\n{}\n# Counter Values:\n{}",
        hash & !MARK,
        count + selects,
        values.join("\n"),
    ))
}

/// One that has a vector of conditions gets no counter.
fn is_counted_select(instruction: &Instruction) -> bool {
    let condition = || tokens::split(instruction.operation, ",")[0];
    instruction.opcode() == "select" && tokens::split(condition(), " ").contains(&"i1")
}

/// A module's text with no weights on its selects, fit to be linked over it. Returns `None` if
/// they have none.
pub fn unweigh(module: &str) -> Option<String> {
    let unweighed = |line: &str| {
        let instruction = Instruction::parse(line.trim());
        let node =
            (instruction.opcode() == "select").then(|| instruction.attachment("!prof"))??;
        Some(line.replacen(&format!(", !prof {node}"), "", 1))
    };
    let lines = module
        .split_inclusive('\n')
        .filter(|line| !is_appended(line));
    lines.clone().find_map(unweighed)?;
    Some(
        lines
            .map(|line| unweighed(line).unwrap_or_else(|| line.to_owned()))
            .collect(),
    )
}
