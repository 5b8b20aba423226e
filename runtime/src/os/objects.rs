//! Asks the dynamic loader what is loaded. Nothing here loads anything.

mod imports;

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{NonNull, with_exposed_provenance};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

pub use self::imports::rebind;

pub const C_LIBRARY: &str = "libc.so";

const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;
const NT_GNU_BUILD_ID: u32 = 3;

/// The program or one of its shared libraries, which cannot go away while this is lent.
pub struct Object<'a>(&'a libc::dl_phdr_info);

/// The first answer of `look`, which sees the objects in the order that they were loaded.
pub fn find_map<T>(mut look: impl FnMut(Object<'_>) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(Object<'_>) -> bool;

    unsafe extern "C" fn each(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader lends `info`, and `visit` is the closure passed below.
        c_int::from(unsafe { (*visit.cast::<Visit<'_>>())(Object(&*info)) })
    }

    let mut answer = None;
    let mut visit: Visit<'_> = &mut |object| {
        answer = look(object);
        answer.is_some()
    };
    // SAFETY: `each` is called only during this call, while `visit` lives.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
    answer
}

/// How many objects the process has ever loaded.
pub fn load_count() -> u64 {
    program(|program| program.0.dlpi_adds).unwrap_or(0)
}

/// How many it has now.
pub fn count() -> u64 {
    let mut count = 0;
    find_map::<()>(|_| {
        count += 1;
        None
    });
    count
}

/// What `look` says of the object that holds `address`.
pub fn holding<T>(address: usize, look: impl Fn(Object<'_>) -> T) -> Option<T> {
    find_map(|object| object.holds(address).then(|| look(object)))
}

/// Whether `address` is in a library whose name starts so.
pub fn is_in(address: usize, prefix: &str) -> bool {
    holding(address, |object| object.is_named(prefix)) == Some(true)
}

pub fn is_in_program(address: usize) -> bool {
    program(|program| program.holds(address)) == Some(true)
}

/// What `look` says of the main program.
pub fn program<T>(look: impl Fn(Object<'_>) -> T) -> Option<T> {
    find_map(|object| Some(look(object)))
}

/// Whether a library whose name starts so was loaded before the runtime.
pub fn precedes_us(prefix: &str) -> bool {
    let here = precedes_us as *const () as usize;
    let first = find_map(|object| {
        (object.holds(here) || object.is_named(prefix)).then(|| !object.holds(here))
    });
    first == Some(true)
}

/// Whether `address` is in the program or library that holds this copy of the runtime.
pub fn is_ours(address: usize) -> bool {
    holding(is_ours as *const () as usize, |it| it.holds(address)) == Some(true)
}

impl<'a> Object<'a> {
    pub fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD)
            .any(|(start, header)| address.wrapping_sub(start) < header.p_memsz as usize)
    }

    /// What its file gives as the address of what was loaded at `address`.
    pub fn linked_address(&self, address: usize) -> u64 {
        (address as u64).wrapping_sub(self.0.dlpi_addr)
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        self.note(b"GNU", NT_GNU_BUILD_ID)
    }

    /// The contents of a note.
    pub fn note(&self, owner: &[u8], note_type: u32) -> Option<&'a [u8]> {
        self.segments(libc::PT_NOTE).find_map(|(start, header)| {
            if !self.holds(start) {
                return None;
            }
            // SAFETY: the segment is part of a loaded one.
            let notes = unsafe {
                slice::from_raw_parts(with_exposed_provenance(start), header.p_filesz as usize)
            };
            let notes = NoteIterator::<FileHeader64<Le>>::new(Le, header.p_align, notes).ok()?;
            let mut notes = notes.flatten().filter(|note| note.name() == owner);
            Some(notes.find(|note| note.n_type(Le).0 == note_type)?.desc())
        })
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (usize, &'a libc::Elf64_Phdr)> {
        // SAFETY: the loader lends this many program headers.
        let headers = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        let bias = self.0.dlpi_addr;
        headers
            .iter()
            .filter(move |header| header.p_type == kind)
            .map(move |header| (bias.wrapping_add(header.p_vaddr) as usize, header))
    }

    fn dynamic_values(&self, wanted: u64) -> impl Iterator<Item = u64> {
        // SAFETY: the dynamic segment is loaded, and is an array of tags and values.
        let entries = self
            .segments(libc::PT_DYNAMIC)
            .flat_map(|(start, header)| unsafe {
                let count = header.p_memsz as usize / 16;
                slice::from_raw_parts::<[u64; 2]>(with_exposed_provenance(start), count)
            });
        let entries = entries.take_while(|[tag, _]| *tag != DT_NULL);
        entries.filter_map(move |&[tag, value]| (tag == wanted).then_some(value))
    }

    fn dynamic_value(&self, wanted: u64) -> Option<u64> {
        self.dynamic_values(wanted).next()
    }

    fn dynamic_address(&self, tag: u64) -> Option<usize> {
        let value = self.dynamic_value(tag)?;
        // The loader relocates the entry only where it can write it.
        [value, value.wrapping_add(self.0.dlpi_addr)]
            .into_iter()
            .map(|address| address as usize)
            .find(|&address| self.holds(address))
    }

    /// Whether its `SONAME` starts with `prefix`.
    pub fn is_named(&self, prefix: &str) -> bool {
        self.has_name(DT_SONAME, prefix)
    }

    /// Whether it links a library whose name starts with `prefix`.
    pub fn needs(&self, prefix: &str) -> bool {
        self.has_name(DT_NEEDED, prefix)
    }

    fn has_name(&self, tag: u64, prefix: &str) -> bool {
        self.dynamic_values(tag)
            .filter_map(|start| self.dynamic_strings().get(start as usize..))
            .any(|name| name.starts_with(prefix.as_bytes()))
    }

    /// It is empty for the program.
    fn path(&self) -> CString {
        // SAFETY: the loader gives every object a name, empty for the program.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_owned()
    }

    pub fn file(&self) -> PathBuf {
        match self.path().as_bytes() {
            [] => "/proc/self/exe".into(),
            path => OsStr::from_bytes(path).into(),
        }
    }
}

/// A library that was already loaded, and now stays so.
pub struct Library(NonNull<c_void>);

impl Library {
    /// The first whose `SONAME` starts with `prefix`. Python wheels add to the usual names.
    pub fn find(prefix: &str) -> Option<Self> {
        let path = find_map(|object| object.is_named(prefix).then(|| object.path()))?;
        Self::hold(&path)
    }

    /// The one that holds `address`, which `dlclose` no longer unloads.
    pub fn holding(address: usize) -> Option<Self> {
        Self::hold(&library_path(address)?)
    }

    /// Loads one for good.
    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the callers name libraries of our own, whose constructors need nothing.
        checked(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }).map(Self)
    }

    fn hold(path: &CStr) -> Option<Self> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: with RTLD_NOLOAD no code runs.
        checked(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self)
    }

    pub fn address(&self, name: &CStr) -> Option<usize> {
        symbol(self.0.as_ptr(), name)
    }

    /// # Safety
    /// `F` is a pointer to a function of the type that `name` has.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        Some(unsafe { function(self.address(name)?) })
    }
}

/// # Safety
/// `F` is a pointer to a function of the type of the one at `address`.
unsafe fn function<F>(address: usize) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Declares a structure of a library's functions, each with its symbol and its type in the library's
/// header, and `of`, which finds them all.
macro_rules! functions {
    ($(#[$doc:meta])* $who:vis struct $name:ident { $($field:ident = $symbol:literal: $type:ty,)* }) => {
        $(#[$doc])*
        $who struct $name { $($field: $type,)* }

        impl $name {
            pub fn of(library: &$crate::os::objects::Library) -> Option<Self> {
                // SAFETY: the types are those of the library's header.
                unsafe { Some(Self { $($field: library.function($symbol)?,)* }) }
            }
        }
    };
}

pub(crate) use functions;

/// The definition of `name` that a call from the runtime would reach.
pub fn first_definition(name: &CStr) -> Option<usize> {
    symbol(libc::RTLD_DEFAULT, name)
}

/// The definition of `name` that ours hides.
pub fn next_definition(name: &CStr) -> Option<usize> {
    symbol(libc::RTLD_NEXT, name)
}

/// A library's function that a hook of ours hides.
pub struct Next {
    library: &'static str,
    pub name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(library: &'static str, name: &'static CStr) -> Self {
        Self {
            library,
            name,
            address: AtomicUsize::new(0),
        }
    }

    /// Sanitizers get here before they are ready for any call that they intercept.
    pub fn address(&self) -> Option<usize> {
        if self.address.load(Ordering::Acquire) == 0 {
            // There is none after ours if the library comes first, or with one opened locally.
            self.set(next_definition(self.name).or_else(|| match self.library {
                C_LIBRARY => self.first(),
                _ => self.own(),
            })?);
        }
        Some(self.address.load(Ordering::Acquire))
    }

    /// # Safety
    /// `F` is a pointer to a function of its type.
    pub unsafe fn function<F>(&self) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        Some(unsafe { function(self.address()?) })
    }

    pub fn set(&self, address: usize) {
        self.address.store(address, Ordering::Release);
    }

    /// The library's own definition, if the program has loaded the library.
    pub fn own(&self) -> Option<usize> {
        Library::find(self.library)?.address(self.name)
    }

    /// The first definition that is not ours, which may be another tool's.
    ///
    /// A program that is not position-independent may give its own stub as a function's address,
    /// and that stub would lead back to the hook.
    pub fn first(&self) -> Option<usize> {
        let is_stub = |address| {
            let imports = |it: Object<'_>| it.imports().any(|(name, _)| name == self.name);
            program(|it| it.holds(address) && imports(it)) == Some(true)
        };
        let first = first_definition(self.name).filter(|&it| !is_ours(it) && !is_stub(it));
        first.or_else(|| self.own())
    }
}

/// Lets what is loaded from now on bind to the library that holds `address`.
pub fn make_global(address: usize) {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL;
    // SAFETY: with RTLD_NOLOAD no code runs.
    library_path(address).and_then(|path| checked(unsafe { libc::dlopen(path.as_ptr(), flags) }));
}

fn library_path(address: usize) -> Option<CString> {
    holding(address, |object| object.path()).filter(|it| !it.is_empty())
}

/// Returns once no other thread is inside `dlopen` or `dlclose`.
pub fn wait_for_loader() {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` takes the loader's lock, and writes only `info`.
    unsafe { libc::dladdr(wait_for_loader as *const c_void, info.as_mut_ptr()) };
}

fn symbol(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is an open library's, RTLD_DEFAULT or RTLD_NEXT.
    checked(unsafe { libc::dlsym(handle, name.as_ptr()) }).map(|it| it.expose_provenance().get())
}

/// Keeps our failures out of the program's next `dlerror`.
fn checked(result: *mut c_void) -> Option<NonNull<c_void>> {
    if result.is_null() {
        // SAFETY: it only clears this thread's message.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}
