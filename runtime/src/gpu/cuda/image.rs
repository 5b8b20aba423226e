//! Finds our symbols in the code that the driver was given: a cubin, PTX or a fat binary.
//! Instrumented code that is not cudart's is also kept for the report.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::slice;

use gpupgo_format::table::SYMBOL_PREFIX;
use gpupgo_format::{fatbin, host, nvptx, stack};

use crate::files::binaries;
use crate::os::log::{error, info};
use crate::os::objects;

/// What cudart passes: this, a version, and the address of a fat binary.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// What the names of our symbols say of some code.
#[derive(Default)]
pub struct Symbols {
    /// Of every name that looks like a table's. The driver says which of them are.
    pub table_ids: BTreeSet<String>,
    /// How many times the stack limit the code asks for.
    pub stack_factor: Option<u8>,
}

impl Symbols {
    fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut symbols = Self::default();
        parts.into_iter().for_each(|bytes| symbols.search(bytes));
        symbols
    }

    fn search(&mut self, bytes: &[u8]) {
        self.table_ids.extend(ids_in(bytes));
        if !self.table_ids.is_empty() {
            let places = memchr::memmem::find_iter(bytes, stack::PREFIX);
            let factors = places.map(|at| stack::factor(&bytes[at..]));
            self.stack_factor = factors.fold(self.stack_factor, Option::max);
        }
    }
}

/// The symbols in a file.
///
/// # Safety
/// `path` is a C string.
pub unsafe fn symbols_in_file(path: *const c_char) -> Symbols {
    // SAFETY: the caller vouches for it.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    let bytes = std::fs::read(path).unwrap_or_else(|cause| {
        error!("not gathering from {}: {cause}", path.display());
        Vec::new()
    });
    symbols_in_module(&bytes)
}

fn symbols_in_module(code: &[u8]) -> Symbols {
    if code.starts_with(&fatbin::MAGIC) {
        recorded(code, symbols_in_fat_binary(code, true))
    } else {
        recorded(code, Symbols::of([code]))
    }
}

fn recorded(code: &[u8], symbols: Symbols) -> Symbols {
    if !symbols.table_ids.is_empty() {
        binaries::record_module(code);
    }
    symbols
}

/// The same for an image in memory, which comes with no size.
///
/// # Safety
/// The driver has accepted `image`.
pub unsafe fn symbols_in_memory(image: *const u8) -> Symbols {
    // SAFETY: each kind of image is longer than its magic, and has the header that the magic says.
    unsafe {
        match image.cast::<[u8; 4]>().read() {
            WRAPPER_MAGIC => {
                let inner = image.add(8).cast::<*const u8>().read_unaligned();
                symbols_in_fat_binary(fat_binary(inner), may_be_instrumented(inner.addr()))
            }
            fatbin::MAGIC => symbols_in_module(fat_binary(image)),
            [0x7f, b'E', b'L', b'F'] => {
                let (cubin, string_tables) = cubin(image);
                recorded(cubin, Symbols::of(string_tables))
            }
            _ => symbols_in_module(CStr::from_ptr(image.cast()).to_bytes()),
        }
    }
}

/// Spares us from unpacking the gigabytes of kernels in libraries such as cuBLAS.
fn may_be_instrumented(address: usize) -> bool {
    let in_program = objects::is_in_program(address);
    let saw_plugin = objects::holding(address, |object| {
        memchr::memmem::find(object.dynamic_strings(), host::SYMBOL.as_bytes()).is_some()
    });
    in_program || saw_plugin != Some(false)
}

/// # Safety
/// `start` begins a fat binary that lives for `'a`, or else has a header's worth of bytes.
unsafe fn fat_binary<'a>(start: *const u8) -> &'a [u8] {
    // SAFETY: the header gives the size of the whole.
    unsafe {
        let size = fatbin::size(slice::from_raw_parts(start, fatbin::HEADER_SIZE));
        slice::from_raw_parts(start, size.unwrap_or(0) as usize)
    }
}

/// The file up to the last of its headers, which follow the sections, and its string tables.
///
/// # Safety
/// `elf` begins a sound 64-bit ELF file that lives for `'a`.
unsafe fn cubin<'a>(elf: *const u8) -> (&'a [u8], impl Iterator<Item = &'a [u8]>) {
    const SHT_STRTAB: u32 = 3;
    // SAFETY: the headers describe parts of the file.
    unsafe {
        let header = elf.cast::<libc::Elf64_Ehdr>().read_unaligned();
        let sections = elf.add(header.e_shoff as usize).cast::<libc::Elf64_Shdr>();
        let count = match header.e_shnum {
            // The first section holds a count that does not fit the header.
            0 if header.e_shoff != 0 => sections.read_unaligned().sh_size as usize,
            count => count.into(),
        };
        let size = (header.e_shoff as usize + count * size_of::<libc::Elf64_Shdr>()).max(
            header.e_phoff as usize + usize::from(header.e_phnum) * size_of::<libc::Elf64_Phdr>(),
        );
        let tables = (0..count)
            .map(move |index| sections.add(index).read_unaligned())
            .filter(|section| section.sh_type == SHT_STRTAB)
            .map(move |table| {
                slice::from_raw_parts(elf.add(table.sh_offset as usize), table.sh_size as usize)
            });
        (slice::from_raw_parts(elf, size), tables)
    }
}

fn symbols_in_fat_binary(bytes: &[u8], unpack: bool) -> Symbols {
    let mut symbols = Symbols::default();
    let searched = fatbin::read(bytes).and_then(|entries| {
        let mut result = Ok(());
        for entry in entries.iter().filter(|one| unpack || !one.is_compressed()) {
            let found = entry.code().map(|code| symbols.search(&code));
            result = found.and(result);
        }
        result
    });
    // It is most likely not ours, as we read all that clang's builds make.
    if let Err(cause) = searched {
        info!("cannot look for tables in a fat binary: {cause}");
    }
    symbols
}

fn ids_in(bytes: &[u8]) -> impl Iterator<Item = String> {
    memchr::memmem::find_iter(bytes, SYMBOL_PREFIX).filter_map(|at| {
        let id = bytes[at + SYMBOL_PREFIX.len()..].get(..nvptx::ID_LENGTH)?;
        let is_id = id.iter().all(u8::is_ascii_hexdigit);
        is_id.then(|| String::from_utf8_lossy(id).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_identifiers_are_found() {
        let text = b"__llvm_offload_prf_0123456789abcdef[18] __llvm_offload_prf_other_scheme_1234 \
                     __llvm_offload_prf_0123";
        assert_eq!(Vec::from_iter(ids_in(text)), ["0123456789abcdef"]);
    }
}
