//! Seeded C++ for the host that tallies its own lines, as an oracle for coverage mappings.
//!
//! A line's statement or test is given the line's number. `programs/report/tally.h` counts the
//! calls, and the program prints them.

use std::fmt::Write;

use super::random::Random;

/// Each function is a template, and is instantiated with 0 up to this.
const INSTANTIATIONS: u32 = 4;

#[derive(Clone, Copy)]
struct Scope {
    depth: u32,
    can_break: bool,
    can_continue: bool,
}

struct Writer {
    random: Random,
    lines: Vec<String>,
    /// Whether to use what clang's mappings get wrong: `if constexpr`, and system headers' macros.
    with_faults: bool,
}

pub fn program(seed: u64, functions: u32, with_faults: bool) -> String {
    let mut writer = Writer {
        random: Random::new(seed),
        lines: vec!["#include \"tally.h\"".into()],
        with_faults,
    };
    let mut calls = String::new();
    for function in 0..functions {
        writer.line(&format!("template <int N> void f{function}() {{"));
        writer.statements(Scope {
            depth: 0,
            can_break: false,
            can_continue: false,
        });
        writer.line("}");
        for number in 0..INSTANTIATIONS {
            write!(calls, "f{function}<{number}>(); ").unwrap();
        }
    }
    writer.line(&format!(
        "int main() {{ for (int i = 0; i < 40; ++i) {{ {calls}}} print(); }}"
    ));
    writer.lines.join("\n") + "\n"
}

impl Writer {
    /// `@` stands for the line's number.
    fn line(&mut self, text: &str) {
        let number = (self.lines.len() + 1).to_string();
        self.lines.push(format!("  {}", text.replace('@', &number)));
    }

    fn statements(&mut self, scope: Scope) {
        for _ in 0..1 + self.random.below(3) + 2 * u32::from(scope.depth == 0) {
            self.statement(scope);
        }
        if self.random.one_in(3) {
            self.jump(scope);
        }
    }

    fn statement(&mut self, scope: Scope) {
        let inner = Scope {
            depth: scope.depth + 1,
            ..scope
        };
        let in_loop = Scope {
            can_break: true,
            can_continue: true,
            ..inner
        };
        match self.random.below(if scope.depth < 4 { 14 } else { 1 }) {
            4..=6 => self.choice("if (test(@))", inner),
            7..=9 if self.with_faults => {
                let bit = 1 + self.random.below(2);
                self.choice(&format!("if constexpr (N & {bit})"), inner);
            }
            10 => {
                let heads = [
                    "while (test(@))",
                    "for (; test(@);)",
                    "for (int i : two(@))",
                ];
                let head = self.random.pick(&heads);
                self.body(head, in_loop);
            }
            11 => {
                self.body("do", in_loop);
                self.line("while (test(@));");
            }
            12 => self.switch(inner),
            13 => {
                // Older versions of clang make no decision of one with a `!` inside.
                let negation = if self.lines.len().is_multiple_of(2) {
                    "!"
                } else {
                    ""
                };
                self.line(&format!(
                    "if (test(@) && (coin() || {negation}(coin() && coin())))"
                ));
                self.jump(scope);
            }
            _ => self.simple(),
        }
    }

    fn simple(&mut self) {
        let own = [
            "hit(@);",
            "HIT(@);",
            "RETURN_IF(@);",
            "sink = test(@) ? coin() : 2;",
        ];
        let system = [
            "SYSTEM_HIT(@);",
            "SYSTEM_CHECK(@);",
            "hit(@ + SYSTEM_ZERO);",
        ];
        let usable = if self.with_faults { &system[..] } else { &[] };
        let text = self.random.pick(&[&own[..], usable].concat());
        self.line(text);
    }

    fn jump(&mut self, scope: Scope) {
        let mut jumps = vec!["return hit(@);", "HIT_AND_RETURN(@);"];
        jumps.extend(scope.can_break.then_some("{ hit(@); break; }"));
        jumps.extend(scope.can_continue.then_some("{ hit(@); continue; }"));
        let text = self.random.pick(&jumps);
        self.line(text);
    }

    fn choice(&mut self, head: &str, scope: Scope) {
        self.body(head, scope);
        if self.random.one_in(2) {
            self.body("else", scope);
        }
    }

    fn body(&mut self, head: &str, scope: Scope) {
        match self.random.below(5) {
            0 => {
                self.line(head);
                self.simple();
            }
            1 => {
                self.line(head);
                self.jump(scope);
            }
            _ => {
                self.line(&format!("{head} {{"));
                self.statements(scope);
                self.line("}");
            }
        }
    }

    fn switch(&mut self, scope: Scope) {
        self.line("switch (pick(@)) {");
        for label in ["case 0:", "case 1:", "default:"] {
            if !self.random.one_in(4) {
                self.line(label);
                self.statements(Scope {
                    can_break: true,
                    ..scope
                });
            }
        }
        self.line("}");
    }
}
