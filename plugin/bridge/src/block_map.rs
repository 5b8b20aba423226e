//! Notes the control flow around the counters, and its source lines, for `gpupgo report`.

use std::collections::{BTreeMap, HashMap};

use gpupgo_format::blocks::{self, BlockMap};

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
        let described = describe(module, function, &mut map.files);
        map.functions.extend(described);
    }
    map
}

/// Returns `None` for a function with no counters.
fn describe(
    module: &Module,
    function: &Function,
    files: &mut Vec<String>,
) -> Option<blocks::Function> {
    let (_, arguments) = function
        .instructions()
        .find_map(|this| this.call_of(INCREMENT))?;
    let variable = module.definition(first(arguments.first()?, Kind::Global)?.text)?;
    let indices: HashMap<_, _> = (function.blocks.iter().map(|block| &*block.label))
        .zip(0..)
        .collect();
    let mut described = Vec::new();
    for block in &function.blocks {
        let is_for_counting = only_counts(block);
        let work = (block.instructions.iter()).filter(|this| !is_for_counting && is_work(this));
        let mut lines = BTreeMap::new();
        for (path, line) in work
            .clone()
            .filter_map(|this| place(module, this.attachment("!dbg")?))
        {
            let known = files.iter().position(|known| *known == path);
            let file = known.unwrap_or_else(|| {
                files.push(path);
                files.len() - 1
            });
            *lines.entry((file, line)).or_default() += 1;
        }
        let successors = block.successors().into_iter();
        described.push(blocks::Block {
            successors: successors
                .map(|to| indices.get(to).copied())
                .collect::<Option<_>>()?,
            counter: block.instructions.iter().find_map(counter),
            instructions: work.count() as u64,
            lines: (lines.into_iter())
                .map(|((file, line), instructions)| blocks::Line {
                    file,
                    line,
                    instructions,
                })
                .collect(),
        });
    }
    Some(blocks::Function {
        name: unquote(first(variable, Kind::Quoted)?.text),
        hash: text::integer(arguments.get(1)?)? as u64,
        is_kernel: function.is_kernel(),
        blocks: described,
    })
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
