//! The addresses that the dynamic loader has given an object for the functions that it calls.

use std::ffi::CStr;
use std::io;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{DT_STRTAB, Object};

const DT_PLTRELSZ: u64 = 2;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_STRSZ: u64 = 10;
const DT_JMPREL: u64 = 23;

const R_X86_64_64: u32 = 1;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;

const PAGE_SIZE: usize = 4096;

/// Points the calls of the chosen objects at the functions that `hook_of` gives for their names.
///
/// # Safety
/// Each such function does all that the one of that name does.
pub unsafe fn rebind(
    mut is_chosen: impl FnMut(&Object<'_>) -> bool,
    hook_of: impl Fn(&CStr) -> Option<usize>,
) -> io::Result<()> {
    let mut result = Ok(());
    super::find_map::<()>(|object| {
        for (name, place) in is_chosen(&object).then(|| object.imports())? {
            // SAFETY: the caller vouches for the hook.
            if let Some(Err(cause)) = hook_of(name).map(|it| unsafe { object.bind(place, it) }) {
                result = Err(cause);
            }
        }
        None
    });
    result
}

impl<'a> Object<'a> {
    /// The names of the dynamic symbols, among other strings.
    pub fn dynamic_strings(&self) -> &'a [u8] {
        // SAFETY: these tags give a table of bytes.
        unsafe { self.dynamic_table(DT_STRTAB, DT_STRSZ) }
    }

    /// Each undefined symbol, with a place that holds its address.
    pub fn imports(&self) -> impl Iterator<Item = (&'a CStr, usize)> {
        let (strings, bias) = (self.dynamic_strings(), self.0.dlpi_addr);
        let symbols = self.dynamic_address(DT_SYMTAB);
        // SAFETY: these tags give tables of relocations.
        let tables: [&[libc::Elf64_Rela]; 2] = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)]
            .map(|(start, size)| unsafe { self.dynamic_table(start, size) });
        tables.into_iter().flatten().filter_map(move |relocation| {
            let (index, kind) = ((relocation.r_info >> 32) as usize, relocation.r_info as u32);
            if ![R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT].contains(&kind) {
                return None;
            }
            // SAFETY: the loader has used this index in this table.
            let symbol =
                unsafe { &*with_exposed_provenance::<libc::Elf64_Sym>(symbols?).add(index) };
            let name = CStr::from_bytes_until_nul(strings.get(symbol.st_name as usize..)?).ok()?;
            let place = bias.wrapping_add(relocation.r_offset) as usize;
            (symbol.st_shndx == 0 && relocation.r_addend == 0).then_some((name, place))
        })
    }

    /// # Safety
    /// `place` is from [`Self::imports`], and the function at `address` can stand for its symbol.
    unsafe fn bind(&self, place: usize, address: usize) -> io::Result<()> {
        let is_writable = self.segments(libc::PT_LOAD).any(|(start, header)| {
            place.wrapping_sub(start) < header.p_memsz as usize && header.p_flags & libc::PF_W != 0
        });
        if !is_writable || !place.is_multiple_of(align_of::<usize>()) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let page_of = |address: usize| address / PAGE_SIZE * PAGE_SIZE;
        // The loader protects only the segment's whole pages.
        let is_sealed = self.segments(libc::PT_GNU_RELRO).any(|(start, header)| {
            (page_of(start)..page_of(start + header.p_memsz as usize)).contains(&place)
        });
        let protect = |access| {
            let page = with_exposed_provenance_mut(page_of(place));
            // SAFETY: the page is the object's, and is readable throughout.
            if is_sealed && unsafe { libc::mprotect(page, PAGE_SIZE, access) } != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: the place is aligned and writable, and callers read it in one load.
        unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(place)) }
            .store(address, Ordering::Release);
        protect(libc::PROT_READ)
    }

    /// # Safety
    /// The tags give the address and the size in bytes of an array of `T`.
    unsafe fn dynamic_table<T>(&self, address: u64, size: u64) -> &'a [T] {
        let (Some(start), Some(size)) = (self.dynamic_address(address), self.dynamic_value(size))
        else {
            return &[];
        };
        let length = size as usize / size_of::<T>();
        // SAFETY: the caller vouches for the type, and the table is in a loaded segment.
        unsafe { slice::from_raw_parts(with_exposed_provenance(start), length) }
    }
}
