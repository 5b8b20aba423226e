//! The programs and libraries around this one: the user's compiler, LLVM's tools, and our own.

pub mod compiler;
pub mod compiler_cache;
pub mod compiler_line;
pub mod git;
pub mod libraries;
pub mod process;
pub mod profdata;
