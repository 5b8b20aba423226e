//! `gpupgo flags`: prints a mode's flags for a shell.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::modes::{AMDGPU_LINKER, END, Mode, START, device_linker_flags, never_unused};
use crate::toolchain::compiler::Compiler;
use crate::toolchain::compiler_cache;
use crate::toolchain::compiler_line::CompilerLine;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    mode: Mode,
    /// Fit the flags to this compiler, and check that the plugin can serve it
    #[arg(long, value_name = "CXX")]
    compiler: Option<OsString>,
    /// Add the linker's flags, for a command that links, whether or not it also compiles
    #[arg(long)]
    link: bool,
    /// Print a shell command that puts all the flags in hipcc's variables
    #[arg(long, conflicts_with = "link")]
    hipcc: bool,
    /// Put the flags that ccache and sccache would mishandle into a file in DIR, and name that
    #[arg(long, value_name = "DIR")]
    config_dir: Option<PathBuf>,
}

pub fn print(arguments: &Arguments) -> Result<()> {
    let mode = &arguments.mode;
    let compiler = arguments
        .compiler
        .as_ref()
        .map(|name| Compiler::ask(&[name]));
    let compiler = compiler.transpose()?;
    if let Some(compiler) = compiler.as_ref().filter(|_| !mode.is_use()) {
        compiler.passes()?;
    }
    let mut flags = mode.driver_flags(&CompilerLine::default(), compiler.as_ref())?;
    let links_device = |compiler: &&Compiler| compiler.version.always_links_device();
    if let Some(compiler) = compiler
        .as_ref()
        .filter(links_device)
        .filter(|_| !arguments.link)
    {
        flags.extend(device_linker_flags(Some(compiler))?);
        flags = never_unused(flags);
    }
    if let Some(directory) = &arguments.config_dir {
        flags = compiler_cache::hide(&flags, &mode.inputs()?, directory)?;
    }
    let mut line = if arguments.hipcc {
        // A line that compiles and links gets both variables, so the second has no plugin.
        let mut link = mode.linker_flags(compiler.as_ref())?;
        link.extend((!mode.is_use()).then(|| mode.profile_flag().into()));
        let compile = assignment("HIPCC_COMPILE_FLAGS_APPEND", flags);
        let link = assignment("HIPCC_LINK_FLAGS_APPEND", link);
        [&b"export"[..], &compile, &link].join(&b' ')
    } else {
        if arguments.link {
            let link = mode.linker_flags(compiler.as_ref())?;
            let may_go_unused = link.contains(&AMDGPU_LINKER.into());
            flags.extend(if may_go_unused {
                never_unused(link)
            } else {
                link
            });
        }
        shell_line(&flags)
    };
    line.push(b'\n');
    Ok(io::stdout().write_all(&line)?)
}

/// Keeps what the user has put in `variable`, and replaces what an earlier call put after that.
fn assignment(variable: &str, flags: Vec<OsString>) -> Vec<u8> {
    let old = env::var_os(variable).unwrap_or_default();
    let old = old.as_encoded_bytes();
    let ours =
        memchr::memmem::rfind(old, START.as_bytes()).filter(|_| old.ends_with(END.as_bytes()));
    let kept = old[..ours.unwrap_or(old.len())].trim_ascii_end();
    let value = [kept, &shell_line(&never_unused(flags))].join(&b' ');
    let value = shell_word(OsStr::from_bytes(value.trim_ascii()));
    [variable.as_bytes(), &value].join(&b'=')
}

fn shell_line(words: &[OsString]) -> Vec<u8> {
    let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
    words.join(&b' ')
}

/// Quotes a word only where a shell would split or expand it, so that `$(...)` usually serves.
fn shell_word(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_encoded_bytes();
    if !bytes
        .iter()
        .any(|byte| b" \t\n\"'\\$`&|;<>()*?[]{}".contains(byte))
    {
        return bytes.to_vec();
    }
    let pieces: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_need_quotes_get_them() {
        assert_eq!(
            shell_word("-Wl,-rpath,/a+b/c".as_ref()),
            b"-Wl,-rpath,/a+b/c"
        );
        assert_eq!(shell_word("-L/it's here".as_ref()), br"'-L/it'\''s here'");
    }
}
