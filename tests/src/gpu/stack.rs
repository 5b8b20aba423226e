//! A recursion that nearly fills the stack of its plain build.

use super::{Case, Kit, Recipe, Results};
use crate::build::Instrumentation::{Ours, Plain};
use crate::build::Mode::Coverage;

/// Steps of `programs/counts/deep.hip`. A plain frame has at most 48 bytes, and a counted one on an
/// H200 has 64. The default limit is 1 KiB.
const RUNS: [(&str, &str); 5] = [
    ("default", "sum 19"),
    ("limit-first", "limit 8192 sum 160"),
    ("limit-later", "sum 19 limit 8192 sum 160 limit 1024 sum 19"),
    ("reset", "sum 19 reset 0 sum 19"),
    ("capture", "capture 19"),
];

pub struct Stack;

impl Case for Stack {
    fn name(&self) -> String {
        "stack".to_owned()
    }

    fn build(&self, kit: &Kit) -> Vec<String> {
        let recipe = Recipe::new(["counts/deep.hip"], '2');
        recipe.with(Plain).link(kit, "stack.plain");
        recipe.with(Ours(Coverage)).link(kit, "stack.ours");
        let jobs = RUNS.map(|(name, steps)| {
            [
                format!("stack.plain.{name} stack.plain {steps}"),
                format!("stack.ours.{name} gpupgo run -- stack.ours {steps}"),
            ]
        });
        jobs.concat()
    }

    fn check(&self, kit: &Kit, results: &Results) -> String {
        for (name, steps) in RUNS {
            let [plain, ours] =
                ["plain", "ours"].map(|it| results.of(&format!("stack.{it}.{name}")));
            ours.assert_prints_as(&plain);
            assert_counts_calls(&ours, &kit.arch, steps);
        }
        format!("{} runs", RUNS.len())
    }
}

/// Each of 64 threads visits every node, and both its children.
pub fn assert_counts_calls(outcome: &crate::Outcome, arch: &str, steps: &str) {
    let words = Vec::from_iter(steps.split(' '));
    let sums = (words.chunks(2)).filter(|step| ["sum", "capture"].contains(&step[0]));
    let depths = sums.map(|step| step[1].parse::<u64>().expect("a depth is a number"));
    let calls: u64 = depths.map(|depth| 64 * (2 * depth + 1)).sum();
    assert_eq!(outcome.profile(arch).counts("_Z3sumPK4Nodei")[0], calls);
}
