//! Reads NVPTX code. `ptxas` keeps no sections, so the coverage mapping is collected by symbol,
//! from a cubin or from PTX.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use gpupgo_format::blocks::BlockMap;
use gpupgo_format::{coverage, nvptx, table};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};

use super::mapping::Mapping;
use super::resources;
use crate::side::Architecture;

/// From this version of the cubin ABI on, the processor is in the second byte of the ELF flags.
const ABI_WITH_SHIFTED_FLAGS: u8 = 8;

/// More zeros than any variable of a coverage mapping ends in.
const MOST_LAST_ZEROS: usize = 4096;

pub struct Converted {
    pub architecture: Architecture,
    pub mapping: Mapping,
    pub maps: Vec<BlockMap>,
    /// PTX has none.
    pub resources: resources::ByKernel,
    pub has_table: bool,
}

/// The contents of the variables whose names we know.
type Variables = BTreeMap<String, Vec<u8>>;

pub fn is_ptx(code: &[u8]) -> bool {
    !code.starts_with(&elf::ELFMAG) && ptx_target(&String::from_utf8_lossy(code)).is_some()
}

/// `code` is a cubin or PTX.
pub fn convert(code: &[u8]) -> Result<Converted> {
    let mut resources = resources::ByKernel::new();
    let (processor, variables) = if code.starts_with(&elf::ELFMAG) {
        let cubin = ElfFile64::parse(code)?;
        resources = resources::of_cubin(&cubin)?;
        read_cubin(&cubin)?
    } else {
        read_ptx(&String::from_utf8_lossy(code))?
    };
    // The plugin's word is the one that names the profile. The ELF flags lack a suffix such as `a`.
    let recorded = with_prefix(&variables, nvptx::PROCESSOR).next();
    let processor = recorded.map_or(processor, |(_, name)| String::from_utf8_lossy(name).into());

    let (mut joined, mut names) = (coverage::Mapping::default(), Vec::new());
    for (id, files) in with_prefix(&variables, nvptx::COVERAGE_FILES) {
        let own = |prefix| variables.get(&format!("{prefix}{id}"));
        let prefix = format!("{}{id}_", nvptx::COVERAGE_FUNCTION);
        let functions: Vec<_> = with_prefix(&variables, &prefix).map(|(_, v)| v).collect();
        joined.add(files, &functions, own(nvptx::DIRECTORY).map_or(&[], |d| d))?;
        names.extend(own(nvptx::NAMES).into_iter().flatten());
    }
    let mut maps = Vec::new();
    for (_, bytes) in with_prefix(&variables, nvptx::BLOCK_MAP) {
        maps.extend(BlockMap::parse_all(bytes)?);
    }
    Ok(Converted {
        maps,
        resources,
        architecture: Architecture::parse(&processor)
            .with_context(|| format!("{processor} is no known processor"))?,
        mapping: Mapping::new(&joined.files, joined.functions, &names)?,
        has_table: with_prefix(&variables, table::SYMBOL_PREFIX).count() > 0,
    })
}

/// Each such variable, by the rest of its name.
fn with_prefix<'a>(
    variables: &'a Variables,
    prefix: &'a str,
) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    let from_there = variables.range(prefix.to_owned()..);
    from_there.map_while(move |(name, value)| Some((name.strip_prefix(prefix)?, &value[..])))
}

fn is_wanted(name: &str) -> bool {
    let prefixes = [
        table::SYMBOL_PREFIX,
        nvptx::PROCESSOR,
        nvptx::NAMES,
        nvptx::COVERAGE_FILES,
        nvptx::COVERAGE_FUNCTION,
        nvptx::DIRECTORY,
        nvptx::BLOCK_MAP,
    ];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn read_cubin(cubin: &ElfFile64<LittleEndian>) -> Result<(String, Variables)> {
    let mut variables = Variables::new();
    for symbol in cubin.symbols() {
        let name = symbol.name()?;
        if let Some(index) = symbol.section_index().filter(|_| is_wanted(name)) {
            let section = cubin.section_by_index(index)?;
            let value = section.data_range(symbol.address(), symbol.size())?;
            let value = value.with_context(|| format!("{name} is outside its section"))?;
            variables.insert(name.to_owned(), value.to_vec());
        }
    }
    let header = cubin.elf_header();
    let byte = usize::from(header.e_ident.abi_version >= ABI_WITH_SHIFTED_FLAGS);
    let number = header.e_flags.get(LittleEndian).0.to_le_bytes()[byte];
    Ok((format!("sm_{number}"), variables))
}

fn ptx_target(ptx: &str) -> Option<&str> {
    let targets = ptx.lines().find_map(|line| line.strip_prefix(".target"))?;
    targets.split(',').next().map(str::trim)
}

/// LLVM writes each variable on one line, and leaves out its last zeros:
/// `.global .align 8 .b8 NAME[4] = {1, 2};`.
fn read_ptx(ptx: &str) -> Result<(String, Variables)> {
    let mut variables = Variables::new();
    for line in ptx.lines().filter(|line| line.starts_with('.')) {
        let Some((declaration, rest)) = line.split_once('[') else {
            continue;
        };
        let name = declaration.rsplit(' ').next().unwrap_or_default();
        if name.starts_with(table::SYMBOL_PREFIX) {
            variables.insert(name.to_owned(), Vec::new());
        } else if is_wanted(name) {
            let value = ptx_bytes(rest).with_context(|| format!("{name} is no array of bytes"))?;
            variables.insert(name.to_owned(), value);
        }
    }
    let target = ptx_target(ptx).context("the PTX has no .target")?;
    Ok((target.to_owned(), variables))
}

/// Reads `4] = {1, 2};`.
fn ptx_bytes(text: &str) -> Option<Vec<u8>> {
    let (size, list) = text.split_once("] = {")?;
    let numbers = list.split_once('}')?.0.split(',');
    let mut bytes: Vec<u8> = (numbers.map(|n| n.trim().parse().ok())).collect::<Option<_>>()?;
    let most = bytes.len() + MOST_LAST_ZEROS;
    let size = size.parse().ok().filter(|&size| size <= most)?;
    bytes.resize(size, 0);
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_gets_its_last_zeros_back() {
        let ptx = ".target sm_90a, debug\n.weak .global .b8 __gpupgo_names_1[4] = {7, 200};\n\
                   .global .b8 other[2] = {1};\n";
        let (processor, variables) = read_ptx(ptx).unwrap();
        assert_eq!(processor, "sm_90a");
        let expected = [("__gpupgo_names_1".to_owned(), vec![7, 200, 0, 0])];
        assert_eq!(variables, expected.into());
        assert!(read_ptx(&ptx.replace("[4]", "[1000000]")).is_err());
    }
}
