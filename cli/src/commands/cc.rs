//! `gpupgo cc`: a compiler launcher that adds a mode's flags.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::commands::flags::{Mode, device_linker_flags, never_unused};
use crate::toolchain::compiler::Compiler;
use crate::toolchain::compiler_line::CompilerLine;
use crate::toolchain::process;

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
    let line = CompilerLine::read(compiler.map_or(&[], |at| &command[at + 1..]));

    // Our flags go before the user's, which can then override them, but after any other wrapper
    // and its compiler. Our library directory goes after the user's, and so hides nothing.
    let (program, arguments) = (&command[0], &command[1..]);
    let (leading, rest) = split_before(arguments, |word| matches!(word, [b'-' | b'@', ..]));
    let (options, inputs) = split_before(rest, |word| word == b"--");

    let mut compiler = Command::new(program);
    compiler.args(leading);
    // Only --use and links depend on the version. A compiler that cannot say will fail by itself.
    let asks = line.has_input() && (mode.is_use() || line.links_device) || line.links();
    let asked = asks.then(|| Compiler::ask(&command[..=leading.len()]).ok());
    let asked = asked.flatten();
    if line.has_input() {
        compiler.args(never_unused(mode.driver_flags(&line, asked.as_ref())?));
    }
    if let Some(id) = line.unit_id() {
        compiler.args(never_unused(vec![format!("-cuid={id:016x}").into()]));
    }
    if line.links_partly {
        // Otherwise each such object would hold LLVM's profile runtime, and two would clash.
        compiler.args(never_unused(vec!["-noprofilelib".into()]));
    }
    compiler.args(options);
    if line.links() {
        compiler.args(never_unused(mode.linker_flags(asked.as_ref())?));
    } else if line.links_device {
        compiler.args(never_unused(device_linker_flags(asked.as_ref())?));
    }
    process::replace_with(compiler.args(inputs))
}

/// Splits before the first word that passes `test`, or at the end.
fn split_before(words: &[OsString], test: fn(&[u8]) -> bool) -> (&[OsString], &[OsString]) {
    let found = words.iter().position(|word| test(word.as_encoded_bytes()));
    words.split_at(found.unwrap_or(words.len()))
}
