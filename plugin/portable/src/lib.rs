//! `libgpupgo_passes.so`: the passes without the shim, whose source it carries instead.
//!
//! The passes call only LLVM's C API, which every supported version has in one form. So
//! `gpupgo build-plugin` needs to compile nothing but the shim, and links that to this library.

use gpupgo_llvm22::SHIM_SOURCE;

// The section is `gpupgo_format::llvm::SHIM_SECTION`.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".gpupgo_shim")]
static gpupgo_shim_source: [u8; SHIM_SOURCE.len()] = *SHIM_SOURCE.first_chunk().unwrap();
