//! Takes the GPU's code objects and the host's coverage mapping out of whatever file holds them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::blocks::{self, BlockMap};
use gpupgo_format::{bundle, fatbin, offload_binary, table};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, archive, elf};

use super::mapping::{Mapping, joined_sections};
use super::{Place, kpack, nvptx, resources, vmfb};
use crate::side::{Architecture, Side};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The host's profile records.
pub const HOST_RECORDS: &str = "__llvm_prf_data";

/// One side's part of a file.
pub struct CodeObject {
    pub origin: PathBuf,
    pub side: Side,
    pub mapping: Mapping,
    /// The words of the host's profile records, among them the hash of each name. The host also
    /// counts functions that have no mapping, such as those of system headers.
    pub record_words: Vec<u64>,
    pub calls_fork: bool,
    /// Some of its code was compiled with OpenMP's directives in effect.
    pub uses_openmp: bool,
    pub blocks: Blocks,
    /// It is a copy that a run kept, and a binary has been built again since.
    pub may_be_outdated: bool,
}

/// What a code object says of its optimised code.
#[derive(Default)]
pub struct Blocks {
    /// One for each module that was linked into it.
    pub maps: Vec<BlockMap>,
    pub resources: resources::ByKernel,
    /// Of IREE's dispatches, from the module around the code object.
    pub places: HashMap<String, Place>,
}

impl Blocks {
    /// Whether IREE made the code. Only there are a block map's counters those of the profile's records.
    pub fn are_of_dispatches(&self) -> bool {
        let mut functions = self.maps.iter().flat_map(|map| &map.functions);
        functions.any(|it| matches!(it.counters, blocks::Counters::Record { .. }))
    }
}

/// What was found in a file.
#[derive(Default)]
pub struct Contents {
    /// Only what is instrumented.
    pub objects: Vec<CodeObject>,
    /// Some kernels were built without the plugin.
    pub has_plain_kernels: bool,
    /// Some GPU code is yet to be linked, as under -fgpu-rdc.
    pub has_bitcode: bool,
    /// The file is, or has, a module of IREE's.
    pub is_from_iree: bool,
    /// How many containers are open. A thin archive can name itself.
    depth: u32,
}

/// Whether `extract` may know a file that starts with these bytes.
pub fn has_known_magic(start: &[u8]) -> bool {
    let magics: [&[u8]; 5] = [
        &elf::ELFMAG,
        &archive::MAGIC,
        &archive::THIN_MAGIC,
        &fatbin::MAGIC,
        kpack::MAGIC,
    ];
    bundle::is_bundle(start)
        || vmfb::is_vmfb(start)
        || magics.iter().any(|magic| start.starts_with(magic))
}

pub fn extract(path: &Path) -> Result<Contents> {
    read(path, &fs_err::read(path)?)
}

/// The same, given the file's contents.
pub fn read(path: &Path, file: &[u8]) -> Result<Contents> {
    let mut contents = Contents::default();
    contents
        .add(path, file)
        .with_context(|| format!("cannot read the GPU code in {}", path.display()))?;
    Ok(contents)
}

/// The code objects in a file that holds only GPU code, if it is one.
fn images(file: &[u8]) -> Result<Option<Vec<Vec<u8>>>> {
    Ok(Some(if bundle::is_bundle(file) {
        bundled_images(file)?
    } else if file.starts_with(&fatbin::MAGIC) {
        fat_binary_images(file)?
    } else if file.starts_with(kpack::MAGIC) {
        kpack::images(file, None)?
    } else {
        return Ok(None);
    }))
}

impl Contents {
    fn add(&mut self, origin: &Path, file: &[u8]) -> Result<()> {
        ensure!(self.depth < 8, "its containers are nested too deep");
        self.depth += 1;
        self.add_by_kind(origin, file)?;
        self.depth -= 1;
        Ok(())
    }

    fn add_by_kind(&mut self, origin: &Path, file: &[u8]) -> Result<()> {
        if let Some(images) = images(file)? {
            self.add_images(origin, images)
        } else if vmfb::is_vmfb(file) {
            self.add_vmfb(origin, file)
        } else if file.starts_with(&elf::ELFMAG) {
            self.add_elf(origin, file)
        } else if let Ok(library) = ArchiveFile::parse(file) {
            self.add_members(origin, &library, file)
        } else if nvptx::is_ptx(file) {
            self.add_nvptx(origin, file)
        } else if is_bitcode(file) {
            self.has_bitcode = true;
            Ok(())
        } else {
            bail!(
                "it is not an executable, library, offload bundle, fat binary, code object or IREE module"
            )
        }
    }

    fn add_images(&mut self, origin: &Path, images: Vec<Vec<u8>>) -> Result<()> {
        images.iter().try_for_each(|image| self.add(origin, image))
    }

    fn add_vmfb(&mut self, origin: &Path, module: &[u8]) -> Result<()> {
        self.is_from_iree = true;
        let (first, places) = (self.objects.len(), vmfb::places(module));
        self.add_images(origin, vmfb::images(module)?)?;
        for object in &mut self.objects[first..] {
            let Blocks {
                maps, places: own, ..
            } = &mut object.blocks;
            let names = maps.iter().flat_map(|it| &it.functions).map(|it| &it.name);
            own.extend(names.filter_map(|name| Some((name.clone(), places.get(name)?.clone()))));
        }
        Ok(())
    }

    fn add_members(&mut self, origin: &Path, library: &ArchiveFile, file: &[u8]) -> Result<()> {
        for member in library.members() {
            let member = member?;
            let name = String::from_utf8_lossy(member.name());
            let bytes = if member.is_thin() {
                &fs_err::read(origin.with_file_name(&*name))?
            } else {
                member.data(file)?
            };
            if has_known_magic(bytes) || is_bitcode(bytes) {
                self.add(origin, bytes).context(name.into_owned())?;
            }
        }
        Ok(())
    }

    fn add_elf(&mut self, origin: &Path, bytes: &[u8]) -> Result<()> {
        let file = Elf::parse(bytes)?;
        match file.elf_header().e_machine.get(LittleEndian) {
            elf::EM_AMDGPU => self.add_amdgpu(origin, &file),
            elf::EM_CUDA => self.add_nvptx(origin, bytes),
            _ => self.add_host(origin, &file),
        }
    }

    fn add_host(&mut self, origin: &Path, file: &Elf) -> Result<()> {
        let section = |name| joined_sections(file, name, 8);
        let (mapping, records) = (Mapping::of(file)?, section(HOST_RECORDS)?);
        if !mapping.records.is_empty() || !records.is_empty() {
            let words = records.as_chunks().0.iter();
            let symbols =
                || (file.dynamic_symbols().chain(file.symbols())).flat_map(|it| it.name());
            self.objects.push(CodeObject {
                origin: origin.to_owned(),
                side: Side::Host,
                uses_openmp: mapping.has_target_region()
                    || symbols().any(|name| name.starts_with("__kmpc_")),
                mapping,
                record_words: words.copied().map(u64::from_le_bytes).collect(),
                calls_fork: symbols().any(|name| name == "fork"),
                blocks: Blocks::default(),
                may_be_outdated: false,
            });
        }
        let mut images = match &section(kpack::SECTION)?[..] {
            [] => bundled_images(&section(bundle::SECTION)?)?,
            reference => kpack::images_moved_from(origin, reference)?,
        };
        images.extend(fat_binary_images(&section(fatbin::SECTION)?)?);
        let offloaded = section(offload_binary::SECTION)?;
        let offloaded = offload_binary::read(&offloaded)?.into_iter();
        images.extend(
            offloaded
                .filter(|image| is_for_gpu(image))
                .map(<[u8]>::to_vec),
        );
        let mut names = file.sections().filter_map(|section| section.name().ok());
        self.has_bitcode |= images.is_empty()
            && names
                .any(|n| n == offload_binary::SECTION || n.starts_with("__CLANG_OFFLOAD_BUNDLE__"));
        self.add_images(origin, images)
    }

    fn add_amdgpu(&mut self, origin: &Path, file: &Elf) -> Result<()> {
        let has_symbol = |test: fn(&str) -> bool| {
            let mut symbols = file.dynamic_symbols().chain(file.symbols());
            symbols.any(|symbol| symbol.name().is_ok_and(test))
        };
        if has_symbol(|name| name.starts_with(table::SYMBOL_PREFIX)) {
            let architecture = target_in_metadata(&joined_sections(file, ".note", 4)?)
                .context("a code object's metadata names no known processor")?;
            let blocks = Blocks {
                maps: BlockMap::parse_all(&joined_sections(file, blocks::SECTION, 1)?)?,
                resources: resources::of_amdgpu(file)?,
                ..Blocks::default()
            };
            self.add_device(origin, architecture, Mapping::of(file)?, blocks);
        } else {
            self.has_plain_kernels |= has_symbol(|name| name.ends_with(".kd"));
        }
        Ok(())
    }

    fn add_nvptx(&mut self, origin: &Path, code: &[u8]) -> Result<()> {
        let converted = nvptx::convert(code)?;
        if converted.has_table {
            let blocks = Blocks {
                maps: converted.maps,
                resources: converted.resources,
                ..Blocks::default()
            };
            self.add_device(origin, converted.architecture, converted.mapping, blocks);
        } else {
            self.has_plain_kernels = true;
        }
        Ok(())
    }

    fn add_device(
        &mut self,
        origin: &Path,
        architecture: Architecture,
        mapping: Mapping,
        blocks: Blocks,
    ) {
        self.objects.push(CodeObject {
            origin: origin.to_owned(),
            side: Side::Device(architecture),
            uses_openmp: mapping.has_target_region(),
            mapping,
            record_words: Vec::new(),
            calls_fork: false,
            blocks,
            may_be_outdated: false,
        });
    }
}

/// OpenMP can offload to the host's own kind of processor too.
fn is_for_gpu(image: &[u8]) -> bool {
    let machine = Elf::parse(image).map(|file| file.elf_header().e_machine.get(LittleEndian));
    matches!(machine, Ok(elf::EM_AMDGPU | elf::EM_CUDA))
}

fn is_bitcode(file: &[u8]) -> bool {
    file.starts_with(b"BC\xc0\xde")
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

/// Leaves out the host's entry, and SPIR-V.
fn bundled_images(bundles: &[u8]) -> Result<Vec<Vec<u8>>> {
    let entries = bundle::read(bundles)?.into_iter();
    Ok(entries
        .filter(|entry| !entry.id.starts_with("host"))
        .map(|entry| entry.code)
        .filter(|code| code.starts_with(&elf::ELFMAG) || is_bitcode(code))
        .collect())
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
