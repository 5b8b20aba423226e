//! `gpupgo build-plugin`: builds the plugin for one LLVM beforehand, for all users of this gpupgo.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use gpupgo_builder::{PASSES, Shim, Toolchain};

use crate::toolchain::libraries;

#[derive(clap::Args)]
pub struct Arguments {
    /// The llvm-config of the compiler's own toolchain, such as /opt/rocm/llvm/bin/llvm-config
    llvm_config: PathBuf,
}

pub fn build(Arguments { llvm_config }: &Arguments) -> Result<()> {
    let toolchain = Toolchain::at(llvm_config)?;
    let (llvm, passes) = (toolchain.llvm()?, libraries::find(PASSES)?);
    let library = passes.with_file_name(llvm.library()?);
    let compilers = match env::var_os("CXX").filter(|name| !name.is_empty()) {
        Some(named) => vec![named],
        None => toolchain.compilers()?,
    };
    eprintln!("gpupgo: compiling for LLVM {}", llvm.version);
    Shim::of(passes)?.build(&toolchain, &llvm, &compilers, &library)?;
    eprintln!(
        "gpupgo: wrote {}; `gpupgo doctor {}` tries it",
        library.display(),
        toolchain.clang()?.display(),
    );
    Ok(())
}
