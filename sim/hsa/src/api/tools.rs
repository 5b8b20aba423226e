//! Loads HSA tools as ROCr does: first those of `HSA_TOOLS_LIB`, then the loaded shared libraries
//! that export `HSA_AMD_TOOL_PRIORITY`, lowest first. The program itself is never a tool.
//! Beside a tool of rocprofiler-sdk it loads none, unless it is asked to.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::{env, ptr};

use super::link_map::linked_objects;
use super::table;
use crate::os;

type OnLoad = extern "C" fn(*mut c_void, u64, u64, *const *const c_char) -> bool;
type OnUnload = extern "C" fn();

/// The tools whose `OnLoad` succeeded, in order.
pub struct Tools(Vec<Library>);

impl Tools {
    pub fn load() -> Self {
        let is_asked = env::var_os("HSA_TOOLS_ROCPROFILER_V1_TOOLS").is_some_and(|it| it == "1");
        if has_rocprofiler_tool() && !is_asked {
            return Self(Vec::new());
        }
        let (mut candidates, mut failed) = (Vec::new(), Vec::new());
        for name in split_names(&env::var("HSA_TOOLS_LIB").unwrap_or_default()) {
            let name = CString::new(name).unwrap_or_default();
            match Library::open(&name, 0) {
                Some(library) => candidates.push(library),
                None => {
                    os::report(format_args!("HSA_TOOLS_LIB: cannot load {name:?}"));
                    failed.push(name);
                }
            }
        }
        let mut marked: Vec<_> = linked_objects()
            .iter()
            .filter(|object| !object.path.is_empty())
            .filter_map(|object| Library::open(&object.path, libc::RTLD_NOLOAD))
            .filter_map(|library| Some((library.priority()?, library)))
            .collect();
        marked.sort_by_key(|(priority, _)| *priority);
        candidates.extend(marked.into_iter().map(|(_, library)| library));

        let (mut tools, mut seen) = (Vec::new(), Vec::new());
        for library in candidates {
            if seen.contains(&library.handle) {
                continue;
            }
            seen.push(library.handle);
            if library.start(&failed) {
                tools.push(library);
            } else {
                failed.push(library.name.clone());
            }
        }
        Self(tools)
    }

    /// Calls each `OnUnload`, last tool first, and undoes their changes to the API table.
    pub fn unload(&self) {
        for function in self
            .0
            .iter()
            .rev()
            .filter_map(|tool| tool.own_symbol(c"OnUnload"))
        {
            // SAFETY: this is the signature that ROCr gives `OnUnload`.
            unsafe { transmute::<*mut c_void, OnUnload>(function)() };
        }
        table::reset();
    }
}

fn has_rocprofiler_tool() -> bool {
    // SAFETY: the name is a C string. The program must not find a failure in its next `dlerror`.
    unsafe {
        let entry = libc::dlsym(libc::RTLD_DEFAULT, c"rocprofiler_configure".as_ptr());
        libc::dlerror();
        !entry.is_null()
    }
}

struct Library {
    name: CString,
    handle: usize,
}

impl Library {
    fn open(name: &CStr, flags: c_int) -> Option<Self> {
        // SAFETY: the library is loaded already, or the user asked for its constructors to run.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) } as usize;
        (handle != 0).then(|| Self {
            name: name.to_owned(),
            handle,
        })
    }

    /// A symbol of this library, and not of one that it depends on.
    fn own_symbol(&self, name: &CStr) -> Option<*mut c_void> {
        const RTLD_DL_LINKMAP: c_int = 2;
        let handle = self.handle as *mut c_void;
        let mut owner = ptr::null_mut();
        // SAFETY: the handle is open, and the other pointers are valid for their results.
        let address = unsafe {
            let address = libc::dlsym(handle, name.as_ptr());
            // The program must not find our failed lookup in its own next `dlerror`.
            libc::dlerror();
            if !address.is_null() {
                libc::dladdr1(
                    address,
                    MaybeUninit::uninit().as_mut_ptr(),
                    &mut owner,
                    RTLD_DL_LINKMAP,
                );
            }
            address
        };
        // In glibc, a handle is the library's link map.
        (owner == handle).then_some(address)
    }

    fn priority(&self) -> Option<u32> {
        let priority = self.own_symbol(c"HSA_AMD_TOOL_PRIORITY")?;
        // SAFETY: tools define this symbol as a 32-bit constant.
        Some(unsafe { priority.cast::<u32>().read() })
    }

    fn start(&self, failed: &[CString]) -> bool {
        let failed: Vec<_> = failed.iter().map(|name| name.as_ptr()).collect();
        self.own_symbol(c"OnLoad").is_some_and(|function| {
            // SAFETY: this is the signature that ROCr gives `OnLoad`.
            let on_load = unsafe { transmute::<*mut c_void, OnLoad>(function) };
            on_load(
                table::root(),
                table::VERSION.into(),
                failed.len() as u64,
                failed.as_ptr(),
            )
        })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this ends our own reference, and the API table no longer points into the library.
        unsafe { libc::dlclose(self.handle as *mut c_void) };
    }
}

/// Names are separated by spaces, except within double quotes or after a backslash.
fn split_names(list: &str) -> Vec<String> {
    let (mut names, mut name, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = list.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.extend(characters.next()),
            '"' => quoted = !quoted,
            ' ' if !quoted => names.push(std::mem::take(&mut name)),
            _ => name.push(character),
        }
    }
    names.push(name);
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_quoted_or_escaped_spaces() {
        assert_eq!(
            split_names(r#" a.so  "b c.so" d\ e.so"#),
            ["a.so", "b c.so", "d e.so"]
        );
        assert!(split_names("").is_empty());
    }
}
