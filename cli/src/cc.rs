//! `gpupgo cc`: a compiler launcher that adds a mode's flags.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::compiler_line::CompilerLine;
use crate::flags::{Mode, never_unused};
use crate::process;

/// Programs that take the compiler as their first argument.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc"];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    mode: Mode,
    /// The compiler and its arguments
    #[arg(value_name = "CXX ARGS", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn launch(Arguments { mode, command }: &Arguments) -> Result<()> {
    let is_launcher = |word| LAUNCHERS.iter().any(|name| Path::new(word).ends_with(name));
    let compiler = command.iter().position(|word| !is_launcher(word));
    let (programs, arguments) = command.split_at(compiler.map_or(command.len(), |at| at + 1));
    let line = CompilerLine::read(arguments);
    let options_end = arguments.iter().position(|word| word == "--");
    let (options, inputs) = arguments.split_at(options_end.unwrap_or(arguments.len()));

    // The user's own options follow ours, and so override them. Our library directory follows
    // theirs, and so hides nothing.
    let mut compiler = Command::new(&programs[0]);
    compiler.args(&programs[1..]);
    if line.has_input() {
        compiler.args(never_unused(mode.driver_flags(&line.architectures)?));
    }
    compiler.args(options);
    if line.links() {
        compiler.args(never_unused(mode.linker_flags()?));
    }
    process::replace_with(compiler.args(inputs))
}
