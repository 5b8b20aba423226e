//! The name of a processor that stands for several, from code that was built for one.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, PT_NOTE, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

/// The metadata's key, in MessagePack.
const TARGET_KEY: &[u8] = b"\xadamdhsa.target";

/// `read` gives bytes of a loaded code object, by their offset and length.
pub fn processor(read: impl Fn(u64, usize) -> Option<Vec<u8>>) -> Option<String> {
    let header = read(0, size_of::<FileHeader64<Le>>())?;
    let header = FileHeader64::<Le>::parse(&*header).ok()?;
    // Only such code has a version in the top byte.
    if header.e_flags(Le).0 >> 24 == 0 {
        return None;
    }
    let size = usize::from(header.e_phnum(Le)) * size_of::<ProgramHeader64<Le>>();
    let segments = read(header.e_phoff(Le), size)?;
    let segments = object::slice_from_all_bytes::<ProgramHeader64<Le>>(&segments).ok()?;
    let mut notes = segments.iter().filter(|it| it.p_type(Le) == PT_NOTE);
    notes.find_map(|it| named_in(&read(it.p_vaddr(Le), it.p_filesz(Le) as usize)?))
}

/// The target is a triple, then the processor, then any features.
fn named_in(metadata: &[u8]) -> Option<String> {
    let target = &metadata[memchr::memmem::rfind(metadata, TARGET_KEY)?..];
    let end = memchr::memmem::find(target, b"-generic")? + "-generic".len();
    let start = memchr::memmem::rfind(&target[..end], b"gfx")?;
    String::from_utf8(target[start..end].to_vec()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_generic_processor_is_named_without_its_features() {
        let target = b"\xd9\x29amdgcn-amd-amdhsa--gfx12-5-generic:xnack-\xae";
        let metadata = [b"gfx9-generic", TARGET_KEY, target].concat();
        assert_eq!(named_in(&metadata).unwrap(), "gfx12-5-generic");
    }
}
