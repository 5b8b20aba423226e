//! The name of a processor that stands for several, from code that was built for one.

/// The top byte of `e_flags`, which only such code sets.
const GENERIC_VERSION: usize = 51;
const HEADER_SIZE: usize = 64;
const SEGMENT_SIZE: usize = 56;

/// The metadata's key, in MessagePack.
const TARGET_KEY: &[u8] = b"\xadamdhsa.target";

/// `read` gives bytes of a loaded code object, by their offset and length.
pub fn processor(read: impl Fn(u64, usize) -> Option<Vec<u8>>) -> Option<String> {
    let header = read(0, HEADER_SIZE)?;
    if !header.starts_with(b"\x7fELF") || header[GENERIC_VERSION] == 0 {
        return None;
    }
    let (first, count) = (number(&header[32..40]), number(&header[56..58]));
    let segments = read(first, count as usize * SEGMENT_SIZE)?;
    let is_note = |segment: &&[u8]| number(&segment[..4]) == u64::from(libc::PT_NOTE);
    let mut notes = segments.chunks_exact(SEGMENT_SIZE).filter(is_note);
    notes.find_map(|it| named_in(&read(number(&it[16..24]), number(&it[32..40]) as usize)?))
}

fn number(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |number, &byte| number << 8 | u64::from(byte))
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
