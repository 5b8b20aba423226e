//! Lets a program that links a shared AddressSanitizer start with the runtime preloaded.
//!
//! The sanitizer insists on coming first, for fear of another `malloc`. We define none, and pass on
//! each call that we do take. `gpupgo run` says so in `ASAN_OPTIONS`, but tests often replace that.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use gpupgo_format::host::ASAN_OPTION;

use crate::os::{objects, sys};

/// Our option, followed by the defaults that this function hides.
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
