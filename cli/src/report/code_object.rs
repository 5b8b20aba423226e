//! Takes the GPU code objects out of whatever file holds them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::{bundle, fatbin, offload_binary, table};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};

use super::functions::Key;
use super::nvptx;
use crate::side::Architecture;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub struct CodeObject {
    /// The file that the user named.
    pub origin: PathBuf,
    pub architecture: Architecture,
    /// What to give `llvm-cov`.
    pub bytes: Vec<u8>,
    /// The functions that have a coverage mapping.
    pub mapped: Vec<Key>,
    has_table: bool,
}

/// The code objects in `path`, of which one at least is instrumented.
pub fn extract(path: &Path) -> Result<Vec<CodeObject>> {
    read(path, fs_err::read(path)?)
}

/// The same, given the file's contents.
pub fn read(path: &Path, file: Vec<u8>) -> Result<Vec<CodeObject>> {
    let name = path.display();
    let objects = images(file)
        .and_then(|images| {
            images
                .into_iter()
                .map(|image| inspect(path, image))
                .collect()
        })
        .with_context(|| format!("cannot read the GPU code in {name}"));
    let objects: Vec<CodeObject> = objects?;
    ensure!(
        !objects.is_empty(),
        "{name} holds no GPU machine code; give the linked program, library or module that has \
         the kernels",
    );
    ensure!(
        objects.iter().any(|object| object.has_table),
        "the kernels in {name} were built without the plugin; build with `gpupgo cc --coverage`",
    );
    Ok(objects)
}

fn images(file: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    if bundle::is_bundle(&file) {
        return bundled_images(&file);
    }
    if file.starts_with(&fatbin::MAGIC) {
        return fat_binary_images(&file);
    }
    if nvptx::is_ptx(&file) {
        return Ok(vec![file]);
    }
    if !file.starts_with(&elf::ELFMAG) {
        bail!("it is not an executable, shared library, offload bundle, fat binary or code object");
    }
    let binary = Elf::parse(&file[..])?;
    if is_for_gpu(&binary) {
        return Ok(vec![file]);
    }
    let mut images = bundled_images(section(&binary, bundle::SECTION)?)?;
    images.extend(fat_binary_images(section(&binary, fatbin::SECTION)?)?);
    let offloaded = offload_binary::read(section(&binary, offload_binary::SECTION)?)?;
    let is_gpu_code = |image: &&[u8]| Elf::parse(*image).is_ok_and(|elf| is_for_gpu(&elf));
    images.extend(
        offloaded
            .into_iter()
            .filter(is_gpu_code)
            .map(<[u8]>::to_vec),
    );
    Ok(images)
}

fn is_for_gpu(file: &Elf) -> bool {
    [elf::EM_AMDGPU, elf::EM_CUDA].contains(&machine(file))
}

fn machine(file: &Elf) -> elf::Machine {
    file.elf_header().e_machine.get(LittleEndian)
}

/// Leaves out code with no table, of which a static library of NVIDIA's brings a great deal. One
/// such image stays if there is no other, to show what is missing.
fn fat_binary_images(fat_binaries: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut images, mut plain) = (Vec::new(), None);
    for entry in fatbin::read(fat_binaries)? {
        let code = entry.code()?.into_owned();
        if memchr::memmem::find(&code, table::SYMBOL_PREFIX.as_bytes()).is_some() {
            images.push(code);
        } else {
            plain = Some(code);
        }
    }
    images.extend(plain.filter(|_| images.is_empty()));
    Ok(images)
}

/// Leaves out the host's empty entry, and code that is still bitcode or SPIR-V.
fn bundled_images(bundles: &[u8]) -> Result<Vec<Vec<u8>>> {
    let entries = bundle::read(bundles)?.into_iter();
    Ok(entries
        .filter(|entry| !entry.id.starts_with("host") && entry.code.starts_with(&elf::ELFMAG))
        .map(|entry| entry.code)
        .collect())
}

fn inspect(origin: &Path, bytes: Vec<u8>) -> Result<CodeObject> {
    let image = Elf::parse(&bytes[..]);
    if nvptx::is_ptx(&bytes) || image.as_ref().is_ok_and(|elf| machine(elf) == elf::EM_CUDA) {
        let converted = nvptx::convert(&bytes)?;
        return Ok(CodeObject {
            origin: origin.to_owned(),
            architecture: converted.architecture,
            bytes: converted.object,
            mapped: mapped_functions(&converted.functions),
            has_table: converted.has_table,
        });
    }
    let image = image?;
    let mut symbols = image.dynamic_symbols().chain(image.symbols());
    Ok(CodeObject {
        origin: origin.to_owned(),
        architecture: target_in_metadata(section(&image, ".note")?)
            .context("a code object's metadata names no known processor")?,
        mapped: mapped_functions(section(&image, "__llvm_covfun")?),
        has_table: symbols.any(|s| s.name().is_ok_and(|n| n.starts_with(table::SYMBOL_PREFIX))),
        bytes,
    })
}

/// A section that is not there is empty.
fn section<'a>(file: &Elf<'a>, name: &str) -> Result<&'a [u8]> {
    Ok(file
        .section_by_name(name)
        .map_or(Ok(&[][..]), |section| section.data())?)
}

/// Reads `amdhsa.target` from the MessagePack note. It spells out what the ELF header gives as a
/// number, so a new processor needs no new release.
fn target_in_metadata(notes: &[u8]) -> Option<Architecture> {
    const KEY: &[u8] = b"\xadamdhsa.target";
    let start = notes.windows(KEY.len()).rposition(|window| window == KEY)?;
    let target = match &notes[start + KEY.len()..] {
        [0xd9, length, text @ ..] => text.get(..usize::from(*length))?,
        [short @ 0xa0..=0xbf, text @ ..] => text.get(..usize::from(short & 0x1f))?,
        _ => return None,
    };
    let target = str::from_utf8(target).ok()?;
    Architecture::parse(&target[target.find("gfx")?..])
}

/// Each record is a name's hash (8 bytes), the mapping's size (4), the function's hash (8), the
/// file table's hash (8) and the mapping, padded to 8 bytes.
fn mapped_functions(mut records: &[u8]) -> Vec<Key> {
    const HEADER_SIZE: usize = 28;
    let mut keys = Vec::new();
    while let Some(header) = records.first_chunk::<HEADER_SIZE>() {
        let field = |range: std::ops::Range<usize>| {
            header[range]
                .iter()
                .rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        keys.push(Key {
            name_ref: field(0..8),
            hash: field(12..20),
        });
        let size = (HEADER_SIZE + field(8..12) as usize).next_multiple_of(8);
        records = records.get(size..).unwrap_or_default();
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_is_read_from_short_and_long_strings() {
        let read = |notes: &[u8]| target_in_metadata(notes).map(|found| found.to_string());
        let short = b"\xadamdhsa.target\xbaamdgcn-amd-amdhsa--gfx1100\xaeamdhsa.version";
        let long = b"\xadamdhsa.target\xd9\x20amdgcn-amd-amdhsa--gfx942:xnack-\xaeamdhsa.version";
        assert_eq!(read(short).unwrap(), "gfx1100");
        assert_eq!(read(long).unwrap(), "gfx942");
        assert_eq!(read(&long[..30]), None);
    }
}
