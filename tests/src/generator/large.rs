//! Subjects as large as a real program's kernel.
//!
//! Their callees are not inlined, and have more counts than a caller can take over, so each call
//! ends in a flush. The calls stand in loops that lanes leave at different times, so parts of one
//! wave are at different places in a callee.

use super::definition;
use super::function::{Callee, Function};
use super::random::Random;

/// Seeds from here on make large subjects.
pub const FIRST_LARGE_SEED: u64 = 1_000_000;

/// Mostly whole waves, since a few lanes would not flush together.
pub const BLOCKS: [&str; 4] = ["64", "96", "100", "8, 8"];

const NOT_INLINED: [&str; 3] = [
    "__attribute__((noinline)) static",
    "__attribute__((noinline)) inline",
    "__attribute__((noinline))",
];

/// Appends a subject's functions, and returns the name of the outermost.
pub fn write_subject(seed: u64, random: &mut Random, text: &mut String) -> String {
    let mut callees = Vec::new();
    for index in 0..random.pick(&[1, 2, 2]) {
        let name = format!("generated_{seed}_{index}");
        let (linkage, size) = (random.pick(&NOT_INLINED), 20 + random.below(30));
        let mut function = Function::new(random, &callees, 100);
        function.may_jump = false;
        function.write_divergent_loop(6, |function| function.statements(size));
        let (source, cost) = function.finish();
        *text += &definition(linkage, &name, &source);
        callees.push(Callee { name, cost });
    }
    let mut function = Function::new(random, &callees, 200);
    function.may_jump = false;
    function.write_divergent_loop(4, |function| {
        function.statements_and_calls();
        function.write_divergent_loop(3, Function::statements_and_calls);
    });
    let name = format!("generated_{seed}");
    *text += &definition("static", &name, &function.finish().0);
    name
}

impl Function<'_> {
    fn statements_and_calls(&mut self) {
        for _ in 0..2 {
            let callee = &self.callees[self.random.index(self.callees.len())];
            self.cost += callee.cost * self.runs();
            let (condition, lane) = (self.condition(0), self.value(1));
            self.line(&format!(
                "if ({condition} || (a >> 9 & 1)) a ^= {}(ARGUMENTS(lane + {lane}, c));",
                callee.name
            ));
            let size = 3 + self.random.below(8);
            self.statements(size);
        }
    }
}
