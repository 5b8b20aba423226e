//! A shared library in a namespace of the dynamic loader that it shares with nothing.
//!
//! `dlopen` would not do, even with `RTLD_LOCAL`: the loader hands a loaded library to whoever next asks for its soname,
//! and two builds of one LLVM have the same soname and different symbols.

use std::error::Error;
use std::ffi::{CStr, CString, OsStr, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use libloading::os::unix::Library;

type UseLocale = unsafe extern "C" fn(libc::locale_t) -> libc::locale_t;

/// It is never unloaded.
pub struct PrivateLibrary {
    library: ManuallyDrop<Library>,
    /// That of the namespace's own C library.
    use_locale: UseLocale,
}

impl PrivateLibrary {
    pub fn open(path: &OsStr) -> Result<Self, Box<dyn Error>> {
        // A search might find another C library than the one that belongs to this process's loader.
        let c_library = load(libc::LM_ID_NEWLM, own_c_library())?;
        let mut namespace: libc::Lmid_t = 0;
        // SAFETY: the handle is open, and this request writes an `Lmid_t`.
        unsafe { libc::dlinfo(c_library, libc::RTLD_DI_LMID, (&raw mut namespace).cast()) };
        // SAFETY: `dlmopen` returned the handle. Namespaces are few, and dropping it frees this one if the next step fails.
        let c_library = unsafe { Library::from_raw(c_library) };
        let library = load(namespace, &CString::new(path.as_bytes())?)?;
        // SAFETY: the handle is open, and `uselocale` has this type. The library keeps its C library loaded.
        unsafe {
            Ok(Self {
                library: ManuallyDrop::new(Library::from_raw(library)),
                use_locale: *c_library.get(b"uselocale")?,
            })
        }
    }

    /// # Safety
    ///
    /// `F` must be the function's type.
    pub unsafe fn get<F: Copy>(&self, name: &str) -> Result<F, libloading::Error> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.library.get(name.as_bytes()).map(|symbol| *symbol) }
    }

    /// Precedes calls into the library. Its C library did not start this thread, which so lacks the tables of `<ctype.h>`.
    pub fn adopt_thread(&self) {
        const GLOBAL_LOCALE: libc::locale_t = ptr::without_provenance_mut(usize::MAX);
        // SAFETY: this is `LC_GLOBAL_LOCALE`, which is always valid.
        unsafe { (self.use_locale)(GLOBAL_LOCALE) };
    }
}

fn load(namespace: libc::Lmid_t, path: &CStr) -> Result<*mut c_void, String> {
    // Lazy binding would take the dynamic loader's lock on the threads that run kernels.
    // SAFETY: the path ends in NUL, and `dlerror` has a message after a failure.
    unsafe {
        let handle = libc::dlmopen(namespace, path.as_ptr(), libc::RTLD_NOW);
        if handle.is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into());
        }
        Ok(handle)
    }
}

fn own_c_library() -> &'static CStr {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the version's text lies in the C library, which stays loaded. `dladdr` fills `info` if it succeeds.
    unsafe {
        match libc::dladdr(libc::gnu_get_libc_version().cast(), info.as_mut_ptr()) {
            0 => c"libc.so.6",
            _ => CStr::from_ptr(info.assume_init().dli_fname),
        }
    }
}
