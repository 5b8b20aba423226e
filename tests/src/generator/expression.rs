//! Values and conditions. All arithmetic is unsigned, and no value has a side effect.
//!
//! `generated.h` describes the parameters. `a`, `b` and `c` are the function's state; `c` starts
//! out uniform.

use super::function::Function;

impl Function<'_> {
    pub(super) fn variable(&mut self) -> &'static str {
        self.random.pick(&["a", "a", "b", "b", "c"])
    }

    fn atom(&mut self) -> String {
        match self.random.below(8) {
            0 => "lane".to_owned(),
            1 => self.random.pick(&["uniform", "block"]).to_owned(),
            2 => format!("{}u", self.random.below(100)),
            3 | 4 => self.induction_variable().unwrap_or("lane".to_owned()),
            _ => self.variable().to_owned(),
        }
    }

    pub(super) fn value(&mut self, depth: u32) -> String {
        if depth == 0 || self.random.one_in(4) {
            return self.atom();
        }
        let (left, right) = (self.value(depth - 1), self.value(depth - 1));
        match self.random.below(10) {
            0 | 1 => format!("({} ? {left} : {right})", self.comparison()),
            2 => format!("({left} >> {})", 1 + self.random.below(9)),
            3 => format!("({left} * {}u + {right})", 3 + 2 * self.random.below(50)),
            4 => format!("({} ? 3u : 8u)", self.comparison()),
            _ => format!("({left} {} {right})", self.random.pick(&["+", "-", "^"])),
        }
    }

    fn comparison(&mut self) -> String {
        // A condition that comes back invites the optimiser to thread jumps and merge blocks.
        if !self.comparisons.is_empty() && self.random.one_in(6) {
            return self.random.pick(&self.comparisons);
        }
        let small = self.random.below(4);
        let comparison = match self.random.below(20) {
            0 => format!("(uniform >> {small} & 1)"),
            1 => format!("(block % 2 == {})", small % 2),
            2 => format!("(lane < {})", self.random.pick(&[1, 16, 32, 40, 64])),
            3 => format!("(lane % {} == {small})", 4 + self.random.below(40)),
            4 => format!("(zero {} 0)", self.random.pick(&["==", "!="])),
            5 => format!("({} < {})", self.variable(), self.atom()),
            6 | 7 => format!("({} % {} != 1)", self.atom(), 2 + small),
            8 => format!("({} % 8 == {small})", self.atom()),
            9..=13 => format!("({} >> {small} & 1)", self.variable()),
            _ => format!("((lane + {}) % {} != 0)", self.atom(), 3 + 2 * small),
        };
        self.comparisons.push(comparison.clone());
        comparison
    }

    /// It may call, since `&&` and `||` order their operands.
    pub(super) fn condition(&mut self, depth: u32) -> String {
        match self.random.below(if depth == 0 { 1 } else { 9 }) {
            0..=4 => self.comparison(),
            5 => match self.call() {
                Some(call) => format!("({call} & 2)"),
                None => format!("(!{})", self.comparison()),
            },
            _ => {
                let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
                format!("({left} {} {right})", self.random.pick(&["&&", "||"]))
            }
        }
    }
}
