//! `gpupgo build-plugin`: builds the plugin for one LLVM beforehand, for all users of this gpupgo.

use std::path::PathBuf;

use anyhow::Result;
use gpupgo_toolchain::{PASSES, Shim, Toolchain};

use crate::toolchain::libraries;

#[derive(clap::Args)]
pub struct Arguments {
    /// The llvm-config of the compiler's own toolchain, such as /opt/rocm/llvm/bin/llvm-config
    llvm_config: PathBuf,
}

pub fn build(Arguments { llvm_config }: &Arguments) -> Result<()> {
    let toolchain = Toolchain::at(llvm_config)?;
    let shim = Shim::of(libraries::find(PASSES)?)?;
    eprintln!("gpupgo: compiling for LLVM {}", toolchain.version);
    let library = shim.build_beside(&toolchain)?;
    eprintln!(
        "gpupgo: wrote {}; `gpupgo doctor {}` tries it",
        library.display(),
        toolchain.clang()?.display(),
    );
    Ok(())
}
