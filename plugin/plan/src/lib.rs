//! What the passes decide, with no LLVM.
