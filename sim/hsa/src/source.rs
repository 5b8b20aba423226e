//! Finds an instruction's place in the source, from its code object's debug information or else its symbols.

use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

type File<'a> = ElfFile64<'a, object::LittleEndian>;

/// The function that holds `address`, and each that it was inlined into.
pub fn frames(file: &[u8], address: u64) -> Vec<String> {
    let Ok(file) = File::parse(file) else {
        return Vec::new();
    };
    match with_lines(&file, address) {
        Ok(frames) if !frames.is_empty() => frames,
        _ => function(&file, address).into_iter().collect(),
    }
}

fn demangle(name: &[u8]) -> String {
    let symbol = cpp_demangle::Symbol::new(name)
        .ok()
        .filter(|_| name.starts_with(b"_Z"));
    let demangled = symbol.and_then(|symbol| symbol.demangle().ok());
    demangled.unwrap_or_else(|| String::from_utf8_lossy(name).into_owned())
}

fn function(file: &File, address: u64) -> Option<String> {
    let symbol = file
        .symbols()
        .chain(file.dynamic_symbols())
        .find(|symbol| {
            symbol.kind() == SymbolKind::Text
                && address.wrapping_sub(symbol.address()) < symbol.size()
        })?;
    let name = demangle(symbol.name_bytes().ok()?);
    Some(format!("{name}; build with -g for the line"))
}

fn with_lines(file: &File, address: u64) -> gimli::Result<Vec<String>> {
    let dwarf = Dwarf::load(|id| {
        let section = file.section_by_name(id.name());
        let bytes = section.and_then(|section| section.data().ok());
        gimli::Result::Ok(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    })?;
    let context = Context::from_dwarf(dwarf)?;
    let mut found = context.find_frames(address).skip_all_loads()?;
    let mut frames = Vec::new();
    while let Some(frame) = found.next()? {
        let mut text = frame
            .function
            .map_or_else(|| "code".to_owned(), |function| demangle(&function.name));
        if let Some(location) = frame.location {
            text += &format!(" at {}", location.file.unwrap_or("an unknown file"));
            for number in [location.line, location.column]
                .into_iter()
                .map_while(|number| number)
            {
                text += &format!(":{number}");
            }
        }
        frames.push(text);
    }
    Ok(frames)
}
