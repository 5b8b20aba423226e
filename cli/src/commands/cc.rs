//! `gpupgo cc`: a compiler launcher that adds a mode's flags.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::modes::{Mode, device_linker_flags, never_unused};
use crate::toolchain::compiler::Compiler;
use crate::toolchain::compiler_line::{CompilerLine, Half};
use crate::toolchain::{compiler_cache, process};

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

    if let Some(target) = &line.uncounted_target {
        ensure!(
            !mode.counts(&line, Half::Device),
            "cannot count on {target}, whose code is optimised only when the program runs; name \
             the GPU's own architecture, such as --offload-arch=gfx942"
        );
    }

    // Our flags go before the user's, which can then override them, but after any other wrapper
    // and its compiler. Our library directory goes after the user's, and so hides nothing.
    let (program, arguments) = (&command[0], &command[1..]);
    let (leading, rest) = split_before(arguments, |word| matches!(word, [b'-' | b'@', ..]));
    let (options, inputs) = split_before(rest, |word| word == b"--");

    let mut compiler = Command::new(program);
    compiler.args(leading);
    // A compiler that cannot say its version will fail by itself.
    let asked = (line.has_input()).then(|| Compiler::ask(&command[..=leading.len()]).ok());
    let asked = asked.flatten();
    if let Some(asked) = asked.as_ref().filter(|_| line.compiles() && !mode.is_use()) {
        asked.check_served()?;
    }
    let links_device = line.links_device
        || (asked.as_ref()).is_some_and(|compiler| compiler.version.always_links_device());
    let mut own = Vec::new();
    if line.has_input() {
        own = mode.driver_flags(&line, asked.as_ref())?;
    }
    if links_device && !line.links() {
        own = [own, device_linker_flags(asked.as_ref())?].concat();
    }
    // No cache takes a line that links.
    if line.has_input() && !line.links() && compiler_cache::is_among(&command[..=leading.len()]) {
        own = for_a_cache(mode, &line, &own)?;
    } else if env::var_os("GPUPGO_OPTIONS").is_some_and(|it| !it.is_empty()) {
        // A wrapper may yet run one.
        own.push(compiler_cache::seed(b"", &[])?);
    }
    compiler.args(never_unused(own));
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
    }
    process::replace_with(compiler.args(inputs))
}

fn for_a_cache(mode: &Mode, line: &CompilerLine, flags: &[OsString]) -> Result<Vec<OsString>> {
    let mut flags = compiler_cache::hide_in_usual_place(flags, &mode.inputs()?)?;
    if !mode.is_use() {
        // The coverage mapping and the block map hold columns and a directory, which the preprocessor's output lacks.
        let directory = line.maps_its_directory().then(env::current_dir);
        let directory = directory.transpose()?.unwrap_or_default();
        let directory = directory.as_os_str().as_bytes();
        flags.push(compiler_cache::seed(directory, &line.input_files())?);
    }
    Ok(flags)
}

/// Splits before the first word that passes `test`, or at the end.
fn split_before(words: &[OsString], test: fn(&[u8]) -> bool) -> (&[OsString], &[OsString]) {
    let found = words.iter().position(|word| test(word.as_encoded_bytes()));
    words.split_at(found.unwrap_or(words.len()))
}
