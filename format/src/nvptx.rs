//! The symbols that stand in for sections in NVPTX code, since `ptxas` keeps none.
//!
//! Each name is one of these prefixes, then the identifier of the module's table. Stored binaries
//! hold them, so they never change.

/// The processor that the module was compiled for, such as `sm_90a`, as text. A module with no
/// function has none.
pub const PROCESSOR: &str = "__gpupgo_processor_";

/// The contents of `__llvm_prf_names`.
pub const NAMES: &str = "__gpupgo_names_";

/// The contents of `__llvm_covmap`.
pub const COVERAGE_FILES: &str = "__gpupgo_covmap_";

/// One record of `__llvm_covfun`. The identifier is followed by `_` and a number.
pub const COVERAGE_FUNCTION: &str = "__gpupgo_covfun_";

/// The compiler's working directory, which clang leaves out of NVPTX's coverage mapping.
pub const DIRECTORY: &str = "__gpupgo_directory_";

/// The [block map](crate::blocks).
pub const BLOCK_MAP: &str = "__gpupgo_blocks_";

/// The hexadecimal digits of a table's identifier.
pub const ID_LENGTH: usize = 16;
