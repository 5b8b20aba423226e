//! Notes the control flow around the counters, and its source lines, for `gpupgo report`.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{self, BlockMap, Callee, Counters, Edge, Place, Work};
use gpupgo_format::names::name_ref;

use crate::text::tokens::{self, Kind, first, quote, unquote};
use crate::text::{self, Block, Function, Instruction, Module};

const INCREMENT: &str = "@llvm.instrprof.increment";

/// The definition of a variable that holds the module's map.
pub fn variable(module: &Module) -> String {
    let bytes = block_map(module).to_bytes();
    format!(
        "@__gpupgo_block_map = protected addrspace(1) constant [{} x i8] c{}, section \"{section}\", align 1\n",
        bytes.len(),
        quote(&bytes),
        section = blocks::SECTION,
    )
}

pub fn block_map(module: &Module) -> BlockMap {
    let mut map = BlockMap::default();
    for function in &module.functions {
        let described = describe(module, function, &mut map);
        map.functions.extend(described);
    }
    map
}

/// Returns `None` for a function with no counters.
fn describe(module: &Module, function: &Function, map: &mut BlockMap) -> Option<blocks::Function> {
    let (_, arguments) = function
        .instructions()
        .find_map(|this| this.call_of(INCREMENT))?;
    let indices: HashMap<_, _> = (function.blocks.iter().map(|block| &*block.label))
        .zip(0..)
        .collect();
    let mut described = Vec::new();
    for block in &function.blocks {
        let is_for_counting = only_counts(block);
        let work = (block.instructions.iter()).filter(|this| !is_for_counting && is_work(this));
        let mut by_place = BTreeMap::new();
        for this in work.clone() {
            let line = this.attachment("!dbg").and_then(|it| place(module, it));
            let place = line.map(|(path, line)| {
                let place = Place {
                    file: index_in(&mut map.files, path.into_bytes()),
                    line,
                    column: 0,
                    caller: None,
                };
                index_in(&mut map.places, place)
            });
            *by_place.entry(place).or_default() += 1;
        }
        let successors = block.successors().into_iter();
        described.push(blocks::Block {
            successors: successors
                .map(|to| indices.get(to).copied().map(Edge::to))
                .collect::<Option<_>>()?,
            counter: block.instructions.iter().find_map(counter),
            work: (by_place.into_iter().map(|(place, instructions)| Work {
                place,
                instructions,
            }))
            .collect(),
            calls: work.filter_map(|this| callee(module, this)).collect(),
            ..blocks::Block::default()
        });
    }
    let name = record_name(module, function)?;
    Some(blocks::Function {
        counters: Counters::Record {
            hash: text::integer(arguments.get(1)?)? as u64,
        },
        is_kernel: function.is_kernel(),
        is_optimised: true,
        place: None,
        launches: function.is_kernel().then(|| name_ref(name.as_bytes())),
        name,
        blocks: described,
        masks: Vec::new(),
        accesses: Vec::new(),
    })
}

fn index_in<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter()
        .rposition(|known| *known == item)
        .unwrap_or_else(|| {
            all.push(item);
            all.len() - 1
        })
}

/// The function's name in the profile, if it has counters.
fn record_name(module: &Module, function: &Function) -> Option<String> {
    let (_, arguments) = function
        .instructions()
        .find_map(|this| this.call_of(INCREMENT))?;
    let variable = module.definition(first(arguments.first()?, Kind::Global)?.text)?;
    Some(unquote(first(variable, Kind::Quoted)?.text))
}

fn callee(module: &Module, instruction: &Instruction) -> Option<Callee> {
    let (name, _) = instruction.call_of("@")?;
    let function = module.functions.iter().find(|it| it.name == name)?;
    record_name(module, function).map(Callee::Named)
}

/// LLVM gives an edge such a block to hold its counter.
fn only_counts(block: &Block) -> bool {
    matches!(block.instructions[..], [first, last]
        if counter(&first).is_some() && last.operation.starts_with("br label "))
}

fn counter(instruction: &Instruction) -> Option<usize> {
    let (_, arguments) = instruction.call_of(INCREMENT)?;
    Some(text::integer(arguments.get(3)?)? as usize)
}

fn is_work(instruction: &Instruction) -> bool {
    let hints = ["@llvm.instrprof.", "@llvm.assume", "@llvm.dbg."];
    instruction.opcode() != "phi" && hints.iter().all(|hint| instruction.call_of(hint).is_none())
}

/// The file and the line of a debug location.
fn place(module: &Module, location: &str) -> Option<(String, u32)> {
    let field = |node: &str, name: &str| {
        let (_, fields) = module
            .definition(node)?
            .strip_suffix(')')?
            .split_once('(')?;
        let mut fields = tokens::split(fields, ",").into_iter();
        fields.find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
    };
    let line = field(location, "line")?
        .parse()
        .ok()
        .filter(|&line| line > 0)?;
    let file = field(field(location, "scope")?, "file")?;
    let directory = unquote(field(file, "directory")?);

    let path = std::path::Path::new(&directory).join(unquote(field(file, "filename")?));
    Some((path.to_string_lossy().into_owned(), line))
}
