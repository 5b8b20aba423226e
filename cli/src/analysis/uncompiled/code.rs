//! The lines, regions and branches that clang would map in a piece of syntax.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use gpupgo_format::coverage::Span;
use tree_sitter::Node;

use super::parser_input::{Source, children, named_children};

/// What would be counted if a function or an arm were compiled.
#[derive(Default)]
pub struct Code {
    pub span: Span,
    pub lines: BTreeSet<u32>,
    pub regions: Vec<Span>,
    pub conditions: Vec<Span>,
    /// Each with the number of its conditions.
    pub decisions: Vec<(Span, usize)>,
}

impl Code {
    /// What of it starts on these lines.
    pub fn within(&self, lines: RangeInclusive<u32>) -> Self {
        let is_inside = |span: &Span| lines.contains(&span.start.line);
        let inside = |spans: &[Span]| spans.iter().copied().filter(is_inside).collect();
        Self {
            span: self.span,
            lines: self
                .lines
                .iter()
                .copied()
                .filter(|it| lines.contains(it))
                .collect(),
            regions: inside(&self.regions),
            conditions: inside(&self.conditions),
            decisions: self
                .decisions
                .iter()
                .copied()
                .filter(|it| is_inside(&it.0))
                .collect(),
        }
    }
}

impl Source<'_> {
    /// Whether nothing in it runs with the program.
    pub fn is_compile_time(&self, node: Node) -> bool {
        match node.kind() {
            "static_assert_declaration" | "alias_declaration" | "type_definition" => true,
            "using_declaration" | "namespace_alias_definition" | "concept_definition" => true,
            "template_argument_list" | "requires_clause" | "decltype" => true,
            "declaration" | "field_declaration" => {
                let is_constexpr = |it: &Node| self.text_of(*it) == "constexpr";
                children(node).iter().any(is_constexpr)
            }
            _ => false,
        }
    }

    /// Whether a lambda is the whole initialiser, and so may be called later.
    pub fn defines_lambda(&self, declaration: Node) -> bool {
        let declarator = declaration.child_by_field_name("declarator");
        let value = declarator.and_then(|it| it.child_by_field_name("value"));
        value.is_some_and(|value| value.kind() == "lambda_expression")
    }

    /// Such code is there to fail when it is compiled.
    pub fn only_asserts(&self, node: Node) -> bool {
        let statements = match node.kind() {
            "compound_statement" => named_children(node),
            _ => vec![node],
        };
        let asserts = |it: &Node| it.kind() == "static_assert_declaration";
        statements.iter().any(asserts) && statements.iter().all(|&it| self.is_compile_time(it))
    }

    /// Adds the arms of `if constexpr` to `arms`. A function inside has conditions of its own.
    pub fn code<'t>(&self, nodes: &[Node<'t>], arms: &mut Vec<Node<'t>>) -> Code {
        let spans = nodes.iter().map(|&node| self.span(node));
        let mut code = Code {
            span: spans.clone().reduce(Span::joined).unwrap_or_default(),
            regions: spans.collect(),
            ..Code::default()
        };
        let mut open = Vec::from_iter(nodes.iter().rev().map(|&node| (node, true)));
        while let Some((node, mut is_own)) = open.pop() {
            let is_statement = node.kind() != "template_argument_list";
            if self.is_compile_time(node) && is_statement && !self.defines_lambda(node) {
                continue;
            }
            is_own &=
                is_statement && !matches!(node.kind(), "lambda_expression" | "function_definition");
            let mut inner = children(node);
            if inner.is_empty() {
                let words = self.words_in(node.byte_range());
                (code.lines).extend(words.flat_map(|it| [it.span.start.line, it.span.end.line]));
            } else if let Some((choices, is_constant)) = self.choices(node) {
                inner.retain(|it| it.kind() != "else_clause" && *it != choices[0].unwrap_or(node));
                let choices = choices.into_iter().flatten();
                let test = node.child_by_field_name("condition");
                let test = test.map_or("", |it| self.text_of(it));
                let never_runs = |&(at, arm): &(usize, Node)| {
                    let folded = test.split_once("is_constant_evaluated");
                    let folded = folded.filter(|it| !test.contains(['&', '|']) && !it.1.is_empty());
                    let is_folded = folded.is_some_and(|it| usize::from(it.0.contains('!')) == at);
                    is_folded || self.only_asserts(arm)
                };
                let choices = choices.enumerate().filter(|it| !never_runs(it));
                let choices = Vec::from_iter(choices.map(|it| it.1));
                match (is_own, is_constant) {
                    (true, true) => arms.extend(&choices),
                    (true, false) => self.add_branches(node, &mut code),
                    _ => {}
                }
                code.regions
                    .extend(choices.iter().filter(|_| is_own).map(|&it| self.span(it)));
                let heads = inner.into_iter().map(|it| (it, is_own && !is_constant));
                let all = Vec::from_iter(heads.chain(choices.into_iter().map(|it| (it, is_own))));
                open.extend(all.into_iter().rev());
                continue;
            } else if is_own {
                self.add_branches(node, &mut code);
            }
            open.extend(inner.into_iter().rev().map(|it| (it, is_own)));
        }
        code
    }

    /// If it is an `if`: its arms, and whether it is decided at compile time.
    fn choices<'t>(&self, node: Node<'t>) -> Option<([Option<Node<'t>>; 2], bool)> {
        let first =
            (node.kind() == "if_statement").then(|| node.child_by_field_name("consequence"))?;
        let second = node.child_by_field_name("alternative");
        let is_constant = node.child(1).is_some_and(|it| it.kind() == "constexpr");
        Some((
            [first, second.and_then(|it| it.named_child(0))],
            is_constant,
        ))
    }

    /// Those of the node itself, where clang would have them.
    fn add_branches(&self, node: Node, code: &mut Code) {
        let field = |name| node.child_by_field_name(name);
        let tests = match node.kind() {
            "if_statement" | "while_statement" | "do_statement" | "for_statement" => {
                let test =
                    field("condition").map(|it| it.child_by_field_name("value").unwrap_or(it));
                Vec::from_iter(test)
            }
            "conditional_expression" => Vec::from_iter(field("condition")),
            "for_range_loop" => Vec::from_iter(field("right")),
            "case_statement" => Vec::from_iter(node.child(0)),
            "switch_statement" => {
                let cases = field("body").map(named_children).unwrap_or_default();
                let is_default = |it: &Node| self.text_of(*it).starts_with("default");
                Vec::from_iter(field("condition").filter(|_| !cases.iter().any(is_default)))
            }
            _ => operands(node).into_iter().flatten().collect(),
        };
        let is_constant = |it: Node| matches!(it.kind(), "true" | "false" | "number_literal");
        for test in tests {
            if operands(bare(test)).is_none() && !is_constant(bare(test)) {
                code.conditions.push(self.span(test));
                code.regions.push(self.span(test));
            }
        }
        let is_loop = node.kind() != "switch_statement";
        code.regions
            .extend(field("body").filter(|_| is_loop).map(|it| self.span(it)));
        let span = self.span(node);
        if operands(node).is_some() && code.decisions.last().is_none_or(|it| !it.0.contains(span)) {
            let (mut open, mut count) = (vec![node], 0);
            while let Some(node) = open.pop() {
                match operands(bare(node)) {
                    Some(both) => open.extend(both),
                    None => count += 1,
                }
            }
            code.decisions.push((span, count));
        }
    }
}

/// Those of `&&` or `||`.
fn operands(node: Node) -> Option<[Node; 2]> {
    let operator = node.child_by_field_name("operator")?.kind();
    (node.kind() == "binary_expression" && matches!(operator, "&&" | "||" | "and" | "or"))
        .then_some(())?;
    Some([node.child(0)?, node.child(2)?])
}

/// Without parentheses and `!`.
fn bare(mut node: Node) -> Node {
    while let Some(inner) = node.named_child(0).filter(|_| {
        node.kind() == "parenthesized_expression"
            || node.child(0).is_some_and(|it| it.kind() == "!")
    }) {
        node = inner;
    }
    node
}
