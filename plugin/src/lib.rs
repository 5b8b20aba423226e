//! The passes, built for one version of LLVM.
