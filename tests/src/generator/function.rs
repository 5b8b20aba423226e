//! The statements of one function.
//!
//! Every function ends. Each loop has its own variable, which only its header changes, and a jump
//! backwards spends `fuel`. All variables are set at the top, so that a jump may land anywhere.

use super::loops::Loop;
use super::random::Random;

const DEEPEST_NESTING: usize = 6;

const STEP_COUNTERS: u32 = 8;
const STEPS: [&str; 12] = [
    "63",
    "1 << 16",
    "1 << 24",
    "1 << 27",
    "1 << 30",
    "1u << 31",
    "0xffffffff",
    "1ull << 32",
    "a",
    "a >> 4",
    "b & 1",
    "(unsigned long long)a << 3",
];

/// A function that later ones may call.
pub struct Callee {
    pub name: String,
    /// Roughly how many statements a call runs at most.
    pub cost: u32,
}

pub struct Function<'a> {
    pub(super) random: &'a mut Random,
    pub(super) comparisons: Vec<String>,
    pub(super) declarations: String,
    /// The loops around the statement being written.
    pub(super) loops: Vec<Loop>,
    pub(super) loop_count: u32,
    /// How often any one statement may run, which keeps the simulation short.
    pub(super) run_limit: u32,
    pub(super) callees: &'a [Callee],
    text: String,
    pub(super) depth: usize,
    statements_left: u32,
    pub(super) cost: u32,
    /// Most functions have no `goto`, and keep the natural loops that promotion is about.
    pub(super) may_jump: bool,
    /// Large steps reach in a few rounds the totals of a long kernel.
    may_step: bool,
    placed_labels: Vec<u32>,
    awaited_labels: Vec<u32>,
}

impl<'a> Function<'a> {
    /// Returns a body of about `size` statements, and its cost. In it `$steps` stands for the
    /// name of the profile record that its steps go to.
    pub fn write(
        random: &'a mut Random,
        callees: &'a [Callee],
        size: u32,
        run_limit: u32,
    ) -> (String, u32) {
        let mut function = Self::new(random, callees, run_limit);
        function.statements(size);
        function.finish()
    }

    pub(super) fn new(random: &'a mut Random, callees: &'a [Callee], run_limit: u32) -> Self {
        Self {
            may_jump: random.one_in(3),
            may_step: random.one_in(4),
            random,
            comparisons: Vec::new(),
            declarations: "  unsigned a = lane * 2654435761u + uniform, b = lane, c = uniform;\n  \
                           int fuel = 3;\n"
                .to_owned(),
            loops: Vec::new(),
            loop_count: 0,
            run_limit,
            callees,
            text: String::new(),
            depth: 1,
            statements_left: 0,
            cost: 1,
            placed_labels: Vec::new(),
            awaited_labels: Vec::new(),
        }
    }

    /// About `size` statements, and the labels that they jump to.
    pub(super) fn statements(&mut self, size: u32) {
        self.statements_left = size;
        while self.statements_left > 0 {
            self.statement();
        }
        while !self.awaited_labels.is_empty() {
            self.place_label();
            self.assignment();
        }
    }

    pub(super) fn finish(mut self) -> (String, u32) {
        // Each function calls the one before it at least once, so that none is left out.
        if let Some(callee) = self.callees.last() {
            self.cost += callee.cost;
            self.line(&format!("b += {}(ARGUMENTS(a, c));", callee.name));
        }
        self.line("return a ^ b * 3 ^ c * 5;");
        (self.declarations + &self.text, self.cost)
    }

    pub(super) fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    /// How often the statement being written can run in one call, jumps backwards aside.
    pub(super) fn runs(&self) -> u32 {
        self.loops.iter().map(|l| l.max_trip_count).product()
    }

    /// Up to `most` statements, indented, and seldom none.
    pub(super) fn block(&mut self, most: u32) {
        self.depth += 1;
        if !self.random.one_in(20) {
            for _ in 0..=self.random.below(most) {
                self.statement();
            }
        }
        self.depth -= 1;
    }

    fn statement(&mut self) {
        self.cost += self.runs();
        if self.may_jump && self.loops.iter().all(|l| l.may_enter) && self.random.one_in(4) {
            self.place_label();
        }
        if self.statements_left == 0 {
            return self.assignment();
        }
        self.statements_left -= 1;
        let may_nest = self.depth < DEEPEST_NESTING;
        match self.random.below(20) {
            0..=4 if may_nest => self.write_loop(),
            5..=8 if may_nest => self.branch(),
            9 if may_nest => self.switch(),
            10..=12 => self.conditional_exit(),
            13..=15 if self.may_jump => self.jump(),
            16 | 17 => match self.call() {
                Some(call) => self.line(&format!("a ^= {call};")),
                None => self.assignment(),
            },
            _ => self.assignment(),
        }
    }

    /// A store keeps the optimiser from turning its branch into a select.
    fn assignment(&mut self) {
        if self.may_step && self.random.one_in(3) {
            let (counter, step) = (self.random.below(STEP_COUNTERS), self.random.pick(&STEPS));
            self.line(&format!(
                "STEP($steps, {STEP_COUNTERS}, {counter}, {step});"
            ));
        }
        let target = if self.random.one_in(4) {
            "*word"
        } else {
            self.variable()
        };
        let (operator, value) = (self.random.pick(&["+=", "^=", "-="]), self.value(2));
        self.line(&format!("{target} {operator} {value};"));
    }

    pub(super) fn call(&mut self) -> Option<String> {
        let callee = self
            .callees
            .get(self.random.index(self.callees.len().max(1)))?;
        let cost = callee.cost * self.runs();
        if cost > self.run_limit {
            return None;
        }
        self.cost += cost;
        let (lane, uniform) = (self.value(1), self.random.pick(&["uniform", "c", "5"]));
        Some(format!("{}(ARGUMENTS({lane}, {uniform}))", callee.name))
    }

    fn branch(&mut self) {
        let condition = self.condition(2);
        self.line(&format!("if ({condition}) {{"));
        self.block(3);
        if self.random.one_in(5) {
            let condition = self.condition(1);
            self.line(&format!("}} else if ({condition}) {{"));
            self.block(2);
        }
        if self.random.one_in(2) {
            self.line("} else {");
            self.block(3);
        }
        self.line("}");
    }

    fn switch(&mut self) {
        let (value, cases) = (self.value(1), 2 + self.random.below(5));
        let value = if self.random.one_in(4) {
            value
        } else {
            scattered(&value)
        };
        let has_every_case = self.random.one_in(3);
        let modulus = cases + if has_every_case { 0 } else { 2 };
        self.line(&format!("switch ({value} % {modulus}) {{"));
        for case in 0..cases {
            self.line(&format!("case {case}:"));
            self.block(2);
            let falls = case + 1 < cases && self.random.one_in(3);
            self.line(if falls {
                "  [[fallthrough]];"
            } else {
                "  break;"
            });
        }
        if has_every_case {
            self.line("default: __builtin_unreachable();");
        } else if self.random.one_in(2) {
            self.line("default:;");
            self.block(2);
        }
        self.line("}");
    }

    fn conditional_exit(&mut self) {
        let exit = match self.random.below(5) {
            0 | 1 if !self.loops.is_empty() => "break".to_owned(),
            2 | 3 if !self.loops.is_empty() => "continue".to_owned(),
            // Few lanes should leave, or the rest of the function would not run.
            _ => {
                let (test, result) = (self.value(1), self.value(1));
                let modulus = (4 + self.random.below(12)) * self.runs();
                let test = if self.random.one_in(8) {
                    test
                } else {
                    scattered(&test)
                };
                return self.line(&format!("if ({test} % {modulus} == 2) return {result};"));
            }
        };
        let condition = self.condition(1);
        self.line(&format!("if ({condition}) {exit};"));
    }

    fn jump(&mut self) {
        let condition = self.condition(1);
        if !self.placed_labels.is_empty() && self.random.one_in(2) {
            let label = self.random.pick(&self.placed_labels);
            self.line(&format!(
                "if ({condition} && fuel-- > 0) goto label{label};"
            ));
        } else {
            let label = self.new_label();
            self.awaited_labels.push(label);
            self.line(&format!("if ({condition}) goto label{label};"));
        }
    }

    fn new_label(&self) -> u32 {
        (self.placed_labels.len() + self.awaited_labels.len()) as u32
    }

    /// A label inside a loop, with a jump from outside, makes the loop irreducible.
    fn place_label(&mut self) {
        let label = self.awaited_labels.pop();
        let label = label.unwrap_or_else(|| self.new_label());
        self.placed_labels.push(label);
        self.line(&format!("label{label}:;"));
    }
}

/// Makes a value differ between lanes, so that every arm gets some.
fn scattered(value: &str) -> String {
    format!("((lane * 40503u + {value}) >> 3)")
}
