//! Turns the stand-in, as the passes left it, back into IREE's module.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use crate::attributes;
use crate::error::Error;
use crate::stand_in::{self, Body, NUMBER, PREFIX, SCAFFOLD, StandIn};
use crate::text::tokens::{self, Kind};
use crate::text::{self, Callee, Function, Instruction, Module};

struct Splice<'a> {
    iree: &'a Module<'a>,
    edited: &'a Module<'a>,
    stand_in: &'a StandIn<'a>,
    /// The names of IREE's functions that have bodies.
    defined: HashSet<&'a str>,
    /// The numbers that IREE's metadata nodes and attribute groups leave free start here.
    first_node: usize,
    first_group: usize,
    /// The number of each new attribute group, by its text.
    groups: RefCell<BTreeMap<String, usize>>,
}

pub fn splice(iree: &Module, stand_in: &StandIn, edited: &Module) -> Result<String, Error> {
    let this = Splice {
        iree,
        edited,
        stand_in,
        defined: iree
            .functions
            .iter()
            .map(|function| function.name)
            .collect(),
        first_node: iree.next_number('!'),
        first_group: iree.next_number('#'),
        groups: RefCell::default(),
    };
    let mut out = String::new();
    for line in iree.lines.iter().filter(|line| !is_appended(line)) {
        out.extend([line, "\n"]);
    }
    for line in edited.lines.iter().filter(|line| is_new(iree, line)) {
        out += &(this.translate(None, line) + "\n");
    }

    let results: HashMap<_, _> = (edited.functions.iter().map(|f| (f.name, f))).collect();
    for (original, body) in iree.functions.iter().zip(&stand_in.bodies) {
        let function = (results.get(original.name)).ok_or(Error::Changed("removed a function"))?;
        out += &this.header(original, body, function)?;
        this.blocks(function, Some(body), &mut out)?;
    }
    for function in &edited.functions {
        if !this.defined.contains(function.name) && !function.name.starts_with(PREFIX) {
            out += &this.translate(None, function.header);
            this.blocks(function, None, &mut out)?;
        }
    }
    for (list, number) in this.groups.take() {
        out += &format!("attributes #{number} = {{ {list} }}\n");
    }
    Ok(out)
}

/// The result is linked into IREE's module, which would then have these twice.
pub fn is_appended(line: &str) -> bool {
    line.starts_with("module asm")
        || text::definition(line).is_some_and(|(_, rest)| rest.starts_with("appending "))
}

/// Whether the passes made what the line defines. LLVM declares intrinsics by itself.
fn is_new(iree: &Module, line: &str) -> bool {
    match text::definition(line) {
        Some((name, rest)) if name.starts_with('@') => {
            let is_intrinsic = line.starts_with("declare ") && name.starts_with("@llvm.");
            rest.starts_with("appending ")
                || !is_intrinsic && !name.starts_with(PREFIX) && iree.definition(name).is_none()
        }
        Some((name, _)) => {
            (name.strip_prefix('!')).is_some_and(|rest| rest.parse::<usize>().is_ok())
        }
        None => false,
    }
}

impl<'a> Splice<'a> {
    /// Spells the edited module's text in IREE's names.
    fn translate(&self, body: Option<&Body>, text: &str) -> String {
        tokens::replace(text, |token| {
            let number = || token.text[1..].parse::<usize>().ok();
            match token.kind {
                Kind::Local => Some(self.local(body, token.text)),
                Kind::Group => Some(self.group(&self.edited.attributes(token.text))),
                Kind::Metadata => Some(format!("!{}", self.first_node + number()?)),
                _ => None,
            }
        })
    }

    fn local(&self, body: Option<&Body>, name: &str) -> String {
        let value = body.and_then(|body| body.spellings.get(name));
        match value.or_else(|| self.stand_in.types.get(name)) {
            Some(spelling) => (*spelling).to_owned(),
            None => format!("%\"gpupgo.{}\"", name[1..].trim_matches('"')),
        }
    }

    fn group(&self, attributes: &[&str]) -> String {
        // A group cannot be empty.
        if attributes.is_empty() {
            return String::new();
        }
        let mut groups = self.groups.borrow_mut();
        let next = self.first_group + groups.len();
        format!("#{}", groups.entry(attributes.join(" ")).or_insert(next))
    }

    /// The text, with its attribute group replaced by one of these attributes.
    fn with_attributes(&self, text: &str, attributes: &[&str]) -> String {
        tokens::replace(text, |token| {
            (token.kind == Kind::Group).then(|| self.group(attributes))
        })
    }

    fn header(&self, original: &Function, body: &Body, edited: &Function) -> Result<String, Error> {
        if !edited.header.contains(&format!("{}()", original.name)) {
            return Err(Error::Changed("changed a function's parameters"));
        }
        // IREE gives every function attributes.
        if tokens::first(original.header, Kind::Group).is_none() {
            return Err(Error::unreadable(original.header));
        }
        let own = self.iree.attributes(original.header);
        let returned = self.edited.attributes(edited.header);
        let attributes = attributes::after_passes(&own, &body.attributes, &returned);
        Ok(self.with_attributes(original.header, &attributes))
    }

    fn blocks(
        &self,
        function: &Function,
        body: Option<&Body>,
        out: &mut String,
    ) -> Result<(), Error> {
        let mut unseen: HashSet<_> = body.iter().flat_map(|body| body.markers.keys()).collect();
        let mut allocas = body.map_or(&[][..], |body| &body.allocas);
        for block in &function.blocks {
            *out += &format!("\n{}:", &self.local(body, &block.label)[1..]);
            for alloca in std::mem::take(&mut allocas) {
                write(out, alloca.result, alloca.operation, alloca.attachments);
            }
            for instruction in &block.instructions {
                if instruction.attachment(SCAFFOLD).is_some() {
                    continue;
                }
                let Some((body, (_, arguments))) = body.zip(instruction.call_of(PREFIX)) else {
                    self.copy(body, instruction, out);
                    continue;
                };
                let number = arguments.first().and_then(|first| text::integer(first));
                match number.map(|number| number as usize) {
                    Some(number) if unseen.remove(&number) => {
                        self.restore(body, number, &arguments[1..], out);
                    }
                    _ => return Err(Error::Changed("copied an instruction")),
                }
            }
        }
        *out += "\n}\n";
        (unseen.is_empty().then_some(())).ok_or(Error::Changed("removed an instruction"))
    }

    /// Writes an instruction that the passes made, or saw as it is.
    fn copy(&self, body: Option<&Body>, instruction: &Instruction, out: &mut String) {
        let original = || {
            let node = self.edited.definition(instruction.attachment(NUMBER)?)?;
            let number = text::integer(node.strip_prefix("!{")?.strip_suffix('}')?)?;
            body?.instructions.get(number as usize)
        };
        let mut attachments = String::new();
        for attachment in tokens::split(instruction.attachments, ",") {
            if !attachment.starts_with(NUMBER) {
                attachments += &format!(", {}", self.translate(body, attachment));
            }
        }
        let mut operation = self.translate(body, instruction.operation);
        if let Some(original) = original() {
            attachments += original.attachments;
            if let Some(rest) = operation.strip_prefix("phi") {
                operation = format!("phi{}{rest}", stand_in::phi_flags(original));
            }
        }
        let result = instruction.result.map(|name| self.local(body, name));
        write(out, result.as_deref(), &operation, &attachments);
    }

    /// Writes the instruction that a marker stood for, with the operands that the marker has now.
    fn restore(&self, body: &Body, number: usize, arguments: &[&str], out: &mut String) {
        let original = &body.instructions[number];
        let mut operation = tokens::replace(original.operation, |token| {
            let index = (body.markers[&number].iter()).position(|&old| old == token.text)?;
            Some(self.translate(Some(body), text::split_type(arguments.get(index)?).1))
        });
        if matches!(original.call(), Some((Callee::Named(name), _)) if self.defined.contains(name))
        {
            let attributes = attributes::without_stale(&self.iree.attributes(&operation));
            operation = self.with_attributes(&operation, &attributes);
        }
        write(out, original.result, &operation, original.attachments);
    }
}

fn write(out: &mut String, result: Option<&str>, operation: &str, attachments: &str) {
    *out += "\n  ";
    out.extend(result.into_iter().flat_map(|result| [result, " = "]));
    out.extend([operation, attachments]);
}
