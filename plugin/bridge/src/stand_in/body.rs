//! The stand-in for one function.

use std::collections::{HashMap, HashSet};

use super::plain::{is_integer_type, is_literal, is_plain};
use super::{NUMBER, PREFIX, SCAFFOLD, Shared, marker};
use crate::error::Error;
use crate::text::tokens::{self, Kind, first, tokens};
use crate::text::{self, Callee, Function, Instruction, Module};

/// All that is needed to turn a function of the stand-in back into IREE's.
pub struct Body<'a> {
    /// IREE's, by number.
    pub instructions: Vec<Instruction<'a>>,
    /// For each marker's number, the operands that its arguments stand for.
    pub markers: HashMap<usize, Vec<&'a str>>,
    /// These never enter the stand-in, where the passes might split the block above them.
    pub allocas: Vec<Instruction<'a>>,
    /// IREE's spelling of each `%h0_`.
    pub spellings: HashMap<String, &'a str>,
    pub attributes: Vec<String>,
}

enum Form {
    /// The passes see the instruction as this text.
    Seen(String),
    Marker,
    Alloca,
}

struct Writer<'s, 'a> {
    module: &'a Module<'a>,
    shared: &'s mut Shared<'a>,
    /// Values and blocks, each with its type in the stand-in and its spelling in IREE.
    values: Vec<(String, &'a str)>,
    /// A constant's spelling may have several types, so the key has that too. A name's has none.
    indices: HashMap<(&'a str, String), usize>,
}

const BLOCK: &str = "label";

/// LLVM makes a name unique by appending digits, which so cannot give another of these.
fn name(index: usize) -> String {
    format!("%h{index}_")
}

impl<'a> Body<'a> {
    pub(super) fn write(
        module: &'a Module<'a>,
        function: &'a Function<'a>,
        attributes: Vec<String>,
        shared: &mut Shared<'a>,
        out: &mut String,
    ) -> Result<Self, Error> {
        let mut writer = Writer {
            module,
            shared,
            values: Vec::new(),
            indices: HashMap::new(),
        };
        // Only its uses tell the type of a marker's result, so these come first.
        let mut forms = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            for instruction in &block.instructions {
                forms.push(writer.form(instruction, index == 0)?);
            }
            if let (Some(last), Some(Form::Marker)) = (block.instructions.last(), forms.last()) {
                return Err(Error::unreadable(last.operation));
            }
        }
        let mut body = Self {
            instructions: function.instructions().collect(),
            markers: HashMap::new(),
            allocas: Vec::new(),
            spellings: HashMap::new(),
            attributes,
        };
        let results = |wanted: fn(&Form) -> bool| -> HashSet<_> {
            let all = body.instructions.iter().zip(&forms);
            (all.filter_map(|(this, form)| this.result.filter(|_| wanted(form)))).collect()
        };
        let replaceable = results(|form| matches!(form, Form::Seen(_)));
        let made = results(|form| !matches!(form, Form::Alloca));

        let convention = if function.is_kernel() {
            "amdgpu_kernel "
        } else {
            ""
        };
        let (result, list) = (
            &writer.shared.results[function.name],
            body.attributes.join(" "),
        );
        *out += &format!(
            "define {convention}{result} {}() {list} {{\n",
            function.name
        );
        let mut forms = forms.into_iter().enumerate();
        for (index, block) in function.blocks.iter().enumerate() {
            *out += &format!("{}:\n", &writer.value(BLOCK, &block.label)[1..]);
            if index == 0 {
                writer.define_the_rest(&made, out);
            }
            for (&instruction, (number, form)) in block.instructions.iter().zip(&mut forms) {
                match form {
                    Form::Seen(text) => *out += &format!("  {text}, {NUMBER} !{{i32 {number}}}\n"),
                    Form::Alloca => body.allocas.push(instruction),
                    Form::Marker => {
                        out.extend(writer.scaffold(&instruction));
                        let operands = writer.mark(number, &instruction, &replaceable, out);
                        body.markers.insert(number, operands);
                    }
                }
            }
        }
        *out += "}\n";
        let values = writer.values.iter().enumerate();
        body.spellings = values
            .map(|(index, value)| (name(index), value.1))
            .collect();
        Ok(body)
    }
}

impl<'a> Writer<'_, 'a> {
    fn value(&mut self, ty: &str, spelling: &'a str) -> String {
        if is_integer_type(ty) && is_literal(spelling) {
            return spelling.to_owned();
        }
        let key = if spelling.starts_with('%') { "" } else { ty };
        let entry = self.indices.entry((spelling, key.to_owned()));
        name(*entry.or_insert_with(|| {
            self.values.push((ty.to_owned(), spelling));
            self.values.len() - 1
        }))
    }

    /// The type and the name of a value that the stand-in has.
    fn known(&self, spelling: &'a str) -> Option<(String, String)> {
        let index = *self.indices.get(&(spelling, String::new()))?;
        Some((self.values[index].0.clone(), name(index)))
    }

    fn form(&mut self, instruction: &Instruction<'a>, in_entry: bool) -> Result<Form, Error> {
        let operation = instruction.operation;
        let unreadable = || Error::unreadable(operation);
        let (ty, text) = match instruction.opcode() {
            "phi" => self.phi(instruction).ok_or_else(unreadable)?,
            "ret" => (String::new(), self.ret(operation)),
            "alloca" if in_entry && has_constant_size(operation) => return Ok(Form::Alloca),
            "icmp" if is_plain(instruction) => ("i1".to_owned(), self.plain(operation).1),
            _ if is_plain(instruction) => self.plain(operation),

            _ => match instruction.call_of("@llvm.instrprof.") {
                Some((callee, arguments)) => {
                    let text = self.increment(callee, &arguments);
                    (String::new(), text.ok_or_else(unreadable)?)
                }
                None => return Ok(Form::Marker),
            },
        };
        Ok(Form::Seen(match instruction.result {
            Some(result) => format!("{} = {text}", self.value(&ty, result)),
            None => text,
        }))
    }

    /// Each operand has the type that was spelt last, and so has the result.
    fn plain(&mut self, operation: &'a str) -> (String, String) {
        let mut ty = "";
        let text = tokens::replace(operation, |token| {
            if token.text == BLOCK || is_integer_type(token.text) {
                ty = token.text;
            }
            (token.kind == Kind::Local).then(|| self.value(ty, token.text))
        });
        (ty.to_owned(), text)
    }

    fn phi(&mut self, instruction: &Instruction<'a>) -> Option<(String, String)> {
        let rest = instruction
            .operation
            .get("phi ".len() + phi_flags(instruction).len()..)?;
        let (ty, edges) = text::split_type(rest);
        let ty = self.shared.ty(ty);
        let mut incoming = Vec::new();
        for edge in tokens::split(edges, ",") {
            let inside = edge.strip_prefix('[')?.strip_suffix(']')?;
            let [value, block] = tokens::split(inside, ",")[..] else {
                return None;
            };
            let (value, block) = (self.value(&ty, value), self.value(BLOCK, block));
            incoming.push(format!("[ {value}, {block} ]"));
        }
        let text = format!("phi {ty} {}", incoming.join(", "));
        Some((ty, text))
    }

    fn ret(&mut self, operation: &'a str) -> String {
        match text::split_type(operation.trim_start_matches("ret ")) {
            (_, "") => "ret void".to_owned(),
            (ty, value) => format!("ret {}", self.operand(ty, value)),
        }
    }

    fn operand(&mut self, ty: &'a str, value: &'a str) -> String {
        let ty = self.shared.ty(ty);
        format!("{ty} {}", self.value(&ty, value))
    }

    fn increment(&mut self, callee: &str, arguments: &[&'a str]) -> Option<String> {
        let (name, numbers) = arguments.split_first()?;
        let mut list = format!("ptr {}", first(name, Kind::Global)?.text);
        for number in numbers {
            let (ty, value) = text::split_type(number);
            list += &format!(", {}", self.operand(ty, value));
        }
        Some(format!("call void {callee}({list})"))
    }

    /// Gives a definition to the values that no instruction makes: arguments and constants.
    fn define_the_rest(&mut self, made: &HashSet<&str>, out: &mut String) {
        for (index, (ty, spelling)) in self.values.iter().enumerate() {
            if ty != BLOCK && !made.contains(spelling) {
                self.shared.markers.insert(ty.clone());
                let (name, marker) = (name(index), marker(ty));
                *out +=
                    &format!("  {name} = call {ty} (i32, ...) {marker}(i32 0), {SCAFFOLD} !{{}}\n");
            }
        }
    }

    /// A call that tells the passes where the instruction may lead, if it may not come back.
    fn scaffold(&self, instruction: &Instruction<'a>) -> Option<String> {
        let call = match instruction.call()?.0 {
            Callee::Named(name) if !name.starts_with("@llvm.") => {
                let result = self.shared.results.get(name);
                format!("{} {name}", result.map_or("void", String::as_str))
            }
            Callee::Named(name) if self.returns(name) => return None,
            Callee::Assembly(text) => format!("void asm sideeffect {text}, \"\""),
            Callee::Named(_) | Callee::Computed => format!("void {PREFIX}unknown"),
        };
        Some(format!("  call {call}(), {SCAFFOLD} !{{}}\n"))
    }

    fn returns(&self, intrinsic: &str) -> bool {
        let declaration = self.module.definition(intrinsic).unwrap_or_default();
        self.module.attributes(declaration).contains(&"willreturn")
    }

    /// The passes keep together the lanes of a loop that talks across them.
    fn is_convergent(&self, instruction: &Instruction) -> bool {
        let declaration = match instruction.call() {
            Some((Callee::Named(name), _)) => self.module.definition(name).unwrap_or_default(),
            Some(_) => "",
            None => return false,
        };
        let has = |text| self.module.attributes(text).contains(&"convergent");
        has(instruction.operation) || has(declaration)
    }

    /// Writes the instruction's marker, and returns the operands that it was given.
    fn mark(
        &mut self,
        number: usize,
        instruction: &Instruction<'a>,
        replaceable: &HashSet<&str>,
        out: &mut String,
    ) -> Vec<&'a str> {
        let mut operands = Vec::new();
        let mut arguments = format!("i32 {number}");
        for token in tokens(instruction.operation) {
            if replaceable.contains(token.text)
                && !operands.contains(&token.text)
                && let Some((ty, name)) = self.known(token.text)
            {
                operands.push(token.text);
                arguments += &format!(", {ty} {name}");
            }
        }
        let (ty, start) = match instruction.result.and_then(|result| self.known(result)) {
            Some((ty, name)) => {
                let range = range(instruction, &ty).unwrap_or_default();
                (ty, format!("{name} = call {range}"))
            }
            None => ("void".to_owned(), "call".to_owned()),
        };
        let attribute = if self.is_convergent(instruction) {
            " convergent"
        } else {
            ""
        };
        *out += &format!(
            "  {start} {ty} (i32, ...) {}({arguments}){attribute}\n",
            marker(&ty)
        );
        self.shared.markers.insert(ty);
        operands
    }
}

/// The bounds that a call states for its result, such as a lane's id. They bound loops.
fn range<'a>(instruction: &Instruction<'a>, ty: &str) -> Option<&'a str> {
    let start = format!("range({ty} ");
    let mut words = tokens::split(instruction.operation, " ").into_iter();
    words.find(|word| is_integer_type(ty) && word.starts_with(&start))
}

fn has_constant_size(alloca: &str) -> bool {
    let mut after_type = tokens::split(alloca, ",").into_iter().skip(1);
    !after_type.any(|part| part.contains('%'))
}

/// The fast-math flags of a phi, each after a space. No type of the stand-in's may have them.
pub fn phi_flags<'a>(instruction: &Instruction<'a>) -> &'a str {
    const FLAGS: [&str; 8] = [
        "afn", "arcp", "contract", "fast", "ninf", "nnan", "nsz", "reassoc",
    ];
    let rest = instruction
        .operation
        .strip_prefix("phi")
        .unwrap_or_default();
    let flags = (rest.split(' ').skip(1)).take_while(|word| FLAGS.contains(word));
    &rest[..flags.map(|flag| 1 + flag.len()).sum()]
}
