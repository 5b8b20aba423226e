//! `build-shim LLVM_CONFIG PASSES` does what `gpupgo build-plugin` does. `cargo install` needs that
//! before there is a command.

use anyhow::{Context, Result};
use gpupgo_toolchain::{Shim, Toolchain};

fn main() -> Result<()> {
    let argument = |index| std::env::args_os().nth(index).context("too few arguments");
    let toolchain = Toolchain::at(argument(1)?)?;
    Shim::of(argument(2)?.into())?.build_beside(&toolchain)?;
    Ok(())
}
