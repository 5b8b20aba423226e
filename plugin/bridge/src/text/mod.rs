//! The outline of a module as any LLVM prints it once `instnamer` has named all its values.

pub mod tokens;

use std::collections::HashMap;

use crate::error::Error;
use tokens::{Kind, Token, first, tokens};

#[derive(Default)]
pub struct Module<'a> {
    /// Every line outside the definitions of functions.
    pub lines: Vec<&'a str>,
    pub functions: Vec<Function<'a>>,
    /// What follows the `=` of each `@variable`, `!0` and `#0`, and each declaration by its name.
    definitions: HashMap<&'a str, &'a str>,
}

pub struct Function<'a> {
    /// With its `@`.
    pub name: &'a str,
    /// From `define` to `{`.
    pub header: &'a str,
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    /// With a `%`, as a branch names it.
    pub label: String,
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub result: Option<&'a str>,
    pub operation: &'a str,
    /// Such as `, !dbg !7`, or nothing.
    pub attachments: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee<'a> {
    Named(&'a str),
    /// With its quotes.
    Assembly(&'a str),
    Computed,
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let mut module = Self::default();
        let mut rest = text;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") {
                "\n}"
            } else {
                "\n"
            };
            let (item, after) = rest.split_once(end).unwrap_or((rest, ""));
            rest = after;
            if item.starts_with("define ") {
                module.functions.push(Function::parse(item)?);
            } else if !item.is_empty() && !item.starts_with(';') {
                module.lines.push(item);
                module.definitions.extend(definition(item));
            }
        }
        Ok(module)
    }

    pub fn definition(&self, name: &str) -> Option<&'a str> {
        self.definitions.get(name).copied()
    }

    /// The attributes in the group that a header, a declaration or a call refers to.
    pub fn attributes(&self, text: &str) -> Vec<&'a str> {
        let group = first(text, Kind::Group).and_then(|group| self.definition(group.text));
        group.map_or_else(Vec::new, |list| {
            tokens::split(list.trim_matches(['{', '}']), " ")
        })
    }

    /// A number above that of every `#0`, or of every `!0`.
    pub fn next_number(&self, sigil: char) -> usize {
        let numbers = (self.definitions.keys())
            .filter_map(|name| name.strip_prefix(sigil)?.parse::<usize>().ok());
        numbers.max().map_or(0, |last| last + 1)
    }
}

/// The name that a line outside a function defines, and the text that defines it.
pub fn definition(line: &str) -> Option<(&str, &str)> {
    if line.starts_with("declare ") {
        return Some((first(line, Kind::Global)?.text, line));
    }
    let line = line.strip_prefix("attributes ").unwrap_or(line);
    let name = tokens(line).next()?.text;
    Some((name, line[name.len()..].strip_prefix(" = ")?))
}

impl<'a> Function<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        let (header, mut rest) = text.split_once('\n').unwrap_or((text, ""));
        let name = first(header, Kind::Global).ok_or_else(|| Error::unreadable(header))?;
        let mut blocks = Vec::<Block>::new();
        while !rest.is_empty() {
            // Only a switch takes several lines.
            let from = if rest.starts_with("  switch ") {
                rest.find("\n  ]").map_or(0, |last| last + 1)
            } else {
                0
            };
            let end = rest[from..].find('\n').map_or(rest.len(), |end| from + end);
            let line = &rest[..end];
            rest = rest.get(end + 1..).unwrap_or_default();
            match tokens(line).next() {
                None => {}
                Some(label) if line[label.end()..].starts_with(':') => blocks.push(Block {
                    label: format!("%{}", label.text),
                    instructions: Vec::new(),
                }),
                // A debug record says where a variable is, which the passes may change.
                Some(_) if line.trim_start().starts_with("#dbg_") => {}
                Some(_) => (blocks.last_mut().ok_or_else(|| Error::unreadable(line))?)
                    .instructions
                    .push(Instruction::parse(line.trim())),
            }
        }
        Ok(Self {
            name: name.text,
            header,
            blocks,
        })
    }

    pub fn is_kernel(&self) -> bool {
        tokens(self.header).any(|token| token.text == "amdgpu_kernel")
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> {
        (self.blocks.iter()).flat_map(|block| block.instructions.iter().copied())
    }
}

impl Block<'_> {
    pub fn successors(&self) -> Vec<&str> {
        let terminator = self.instructions.last().map_or("", |last| last.operation);
        let words = Vec::from_iter(tokens(terminator).filter(|token| token.kind != Kind::Space));
        let targets = words.windows(2).filter(|pair| pair[0].text == "label");
        targets.map(|pair| pair[1].text).collect()
    }
}

impl<'a> Instruction<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (result, rest) = match definition(line) {
            Some((name, rest)) => (Some(name), rest),
            None => (None, line),
        };
        let is_attachment = |token: &Token| {
            token.depth == 0 && token.text == "," && rest[token.end()..].starts_with(" !")
        };
        let end = tokens(rest).find(is_attachment);
        let (operation, attachments) = rest.split_at(end.map_or(rest.len(), |end| end.start));
        Self {
            result,
            operation,
            attachments,
        }
    }

    pub fn opcode(&self) -> &'a str {
        let mut words = self.operation.split(' ');
        let opcode = words.find(|word| !matches!(*word, "tail" | "notail" | "musttail"));
        opcode.unwrap_or_default()
    }

    /// The node attached under a name such as `!dbg`.
    pub fn attachment(&self, name: &str) -> Option<&'a str> {
        let mut all = tokens::split(self.attachments, ",").into_iter();
        all.find_map(|one| one.strip_prefix(name)?.strip_prefix(' '))
    }

    /// What a call calls, and what stands between the parentheses of its arguments.
    pub fn call(&self) -> Option<(Callee<'a>, &'a str)> {
        if self.opcode() != "call" {
            return None;
        }
        let outer = Vec::from_iter(tokens(self.operation).filter(|token| token.depth == 0));
        // No operand bundle or attribute has parentheses outside brackets.
        let open = outer.iter().rposition(|token| token.text == "(")?;
        let arguments = &self.operation[outer[open].end()..outer.get(open + 1)?.start];
        let callee = match outer[open.checked_sub(1)?] {
            token if token.kind == Kind::Global => Callee::Named(token.text),
            token if token.kind == Kind::Quoted => {
                Callee::Assembly(first(self.operation, Kind::Quoted)?.text)
            }
            _ => Callee::Computed,
        };
        Some((callee, arguments))
    }

    /// The arguments of a call of a function whose name starts with `prefix`, and that name.
    pub fn call_of(&self, prefix: &str) -> Option<(&'a str, Vec<&'a str>)> {
        if !self.operation.contains(prefix) {
            return None;
        }
        match self.call()? {
            (Callee::Named(name), arguments) if name.starts_with(prefix) => {
                Some((name, tokens::split(arguments, ",")))
            }
            _ => None,
        }
    }
}

/// Splits an operand such as `<2 x i32> <i32 1, i32 2>` into its type and the rest.
pub fn split_type(text: &str) -> (&str, &str) {
    let mut spaces = tokens(text).filter(|token| token.depth == 0 && token.kind == Kind::Space);
    let end = spaces.find(|space| !text[space.end()..].starts_with("addrspace("));
    end.map_or((text, ""), |end| (&text[..end.start], &text[end.end()..]))
}

/// The integer of an operand such as `i32 7`.
pub fn integer(operand: &str) -> Option<i64> {
    split_type(operand).1.parse().ok()
}
