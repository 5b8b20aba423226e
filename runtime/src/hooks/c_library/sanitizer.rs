//! Lets a program run under a sanitizer, and keeps its counts when the sanitizer ends it.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use gpupgo_format::host::ASAN_OPTION;

use crate::os::objects::{self, C_LIBRARY};
use crate::os::sys;

/// Has a sanitizer call `save` after a fatal report, as it then leaves by a raw system call.
///
/// It keeps one such function. Only a runtime that starts with the program sets it, so that the
/// program's own comes later and wins.
pub fn before_death(save: extern "C" fn()) {
    let set = objects::first_definition(c"__sanitizer_set_death_callback");
    if let Some(set) = set.filter(|_| !objects::precedes_us(C_LIBRARY)) {
        // SAFETY: that is its type, and the first copy of the runtime is never unloaded.
        unsafe { transmute::<usize, extern "C" fn(extern "C" fn())>(set)(save) };
    }
}

/// Our option, followed by the defaults that this function hides.
///
/// A shared AddressSanitizer insists on coming first, for fear of another `malloc`, and we define
/// none. `gpupgo run` says so in `ASAN_OPTIONS`, but tests often replace that.
pub extern "C" fn default_options() -> *const c_char {
    let next = objects::next_definition(c"__asan_default_options");
    // SAFETY: that function takes nothing, and returns null or a static C string.
    let hidden = unsafe {
        let text = next.map(|it| transmute::<usize, extern "C" fn() -> *const c_char>(it)());
        (text.filter(|text| !text.is_null())).map_or(c"", |text| CStr::from_ptr(text))
    };
    let parts = [ASAN_OPTION.as_bytes(), b":", hidden.to_bytes_with_nul()];
    let length = parts.iter().map(|part| part.len()).sum();
    // SAFETY: zeros are valid bytes. The sanitizer's `malloc` is not ready yet.
    let Some(joined) = (unsafe { sys::map::<u8>(length, libc::MAP_PRIVATE) }) else {
        return hidden.as_ptr();
    };
    (joined.iter_mut().zip(parts.into_iter().flatten())).for_each(|(to, from)| *to = *from);
    joined.as_ptr().cast()
}
