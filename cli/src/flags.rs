//! The compiler and linker flags of each mode, and `gpupgo flags`, which prints them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::compiler_line::CompilerLine;
use crate::message::note;
use crate::profiles::{Instrumentation, Profile};
use crate::side::{Architecture, Side};
use crate::{libraries, process, profiles};

/// The plugin finds the attribute. A request for remarks makes clang note each instruction's place
/// in the source, and unlike -g it leaves the user's choice of debug information alone.
const DIVERGENCE: [&str; 3] = [
    "-Xclang=-default-function-attr",
    "-Xclang=gpupgo-divergence",
    "-Rpass-missed=gpupgo",
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    mode: Mode,
    /// Check that the flags suit this compiler
    #[arg(long, value_name = "CXX")]
    compiler: Option<OsString>,
    /// Add the linker's flags, for a command that links, whether or not it also compiles
    #[arg(long)]
    link: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Mode {
    /// Count source regions, for a coverage report
    #[arg(long, conflicts_with = "generate")]
    coverage: bool,
    /// Count the optimiser's blocks, for a later build with --use
    #[arg(long)]
    generate: bool,
    /// Also count waves, lanes and divergence at each branch. Alone, it implies --coverage
    #[arg(long)]
    divergence: bool,
    /// Optimise with the profiles that `gpupgo merge` wrote to DIR
    #[arg(long = "use", value_name = "DIR", conflicts_with_all = ["coverage", "generate", "divergence"])]
    profiles: Option<PathBuf>,
}

impl Mode {
    /// The driver's flags. A link needs them too, to bring in the host's profile runtime.
    /// `line` is what is known of the command that they are for.
    pub fn driver_flags(&self, line: &CompilerLine) -> Result<Vec<OsString>> {
        if let Some(directory) = &self.profiles {
            return use_flags(directory, &line.architectures);
        }
        let mut flags = vec![joined(
            "-fpass-plugin=",
            libraries::find(libraries::PLUGIN)?,
        )];
        if !self.generate {
            flags.extend([
                "-fprofile-instr-generate".into(),
                "-fcoverage-mapping".into(),
            ]);
        } else {
            flags.push("-fprofile-generate".into());
        }
        if !line.switches_counters_off {
            let words = self.front_end_flags().iter();
            flags.extend(words.flat_map(|word| ["-Xclang".into(), word.into()]));
        }
        if self.divergence {
            flags.extend(DIVERGENCE.map(OsString::from));
        }
        Ok(flags)
    }

    /// What the driver makes of its own flags, on every side but NVPTX.
    fn front_end_flags(&self) -> &'static [&'static str] {
        if !self.generate {
            &["-fprofile-instrument=clang", "-fcoverage-mapping"]
        } else {
            &["-fprofile-instrument=llvm"]
        }
    }

    pub fn linker_flags(&self) -> Result<Vec<OsString>> {
        if self.profiles.is_some() {
            return Ok(Vec::new());
        }
        let mut directory = libraries::find(libraries::RUNTIME)?;
        directory.pop();
        let mut flags = vec![joined("-L", &directory)];
        if directory.as_os_str().as_encoded_bytes().contains(&b',') {
            flags.extend(["-Xlinker".into(), joined("-rpath=", &directory)]);
        } else {
            flags.push(joined("-Wl,-rpath,", &directory));
        }
        // Programs refer to the runtime only weakly, so --as-needed would drop it.
        flags.push("-Wl,--push-state,--no-as-needed,-lgpupgo_rt,--pop-state".into());
        Ok(flags)
    }
}

/// A function has one name on every side but different counts, so each gets its own profile.
fn use_flags(directory: &Path, wanted: &BTreeSet<Architecture>) -> Result<Vec<OsString>> {
    let merged = profiles::merged_in(directory)?;
    let sides = wanted.iter().cloned().map(Side::Device).chain([Side::Host]);
    for side in sides.filter(|side| !merged.contains_key(side)) {
        let (directory, name) = (directory.display(), side.merged_name());
        note(format!(
            "{directory} has no {name}, so {side} code is built without a profile"
        ));
    }

    let mut flags = Vec::new();
    for (side, profile) in merged {
        let flag = match &side {
            Side::Device(architecture) if architecture.is_nvidia() => nvptx_use_flag(&profile)?,
            _ => joined("-fprofile-use=", &profile.path),
        };
        // -Xarch_gfx942 does not apply to --offload-arch=gfx942:xnack-.
        let targets = match &side {
            Side::Device(architecture) => architecture.target_ids(),
            Side::Host => vec![side.to_string()],
        };
        for target in targets {
            flags.extend([joined("-Xarch_", target), flag.clone()]);
        }
    }
    Ok(never_unused(flags))
}

/// The driver drops -fprofile-use for NVPTX, and -Xarch cannot pass -Xclang on.
fn nvptx_use_flag(profile: &Profile) -> Result<OsString> {
    ensure!(
        !profile.path.as_os_str().as_encoded_bytes().contains(&b','),
        "clang would split {} at its comma; move the profiles to a path without one",
        profile.path.display(),
    );
    let kind = match profile.instrumentation {
        Instrumentation::FrontEnd => "clang",
        Instrumentation::Ir => "llvm",
    };
    let option = format!("-Wp,-fprofile-instrument-use={kind},-fprofile-instrument-use-path=");
    Ok(joined(&option, &profile.path))
}

/// Keeps the driver from warning of those `flags` that have nothing to apply to.
pub fn never_unused(mut flags: Vec<OsString>) -> Vec<OsString> {
    const START: &str = "--start-no-unused-arguments";
    if flags.first().is_some_and(|first| first != START) {
        flags.insert(0, START.into());
        flags.push("--end-no-unused-arguments".into());
    }
    flags
}

fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

pub fn print(arguments: &Arguments) -> Result<()> {
    if let Some(compiler) = &arguments.compiler {
        check_compiler(compiler)?;
    }
    let mut flags = arguments.mode.driver_flags(&CompilerLine::default())?;
    if arguments.link {
        flags.extend(arguments.mode.linker_flags()?);
    }
    let words: Vec<_> = flags.iter().map(|flag| shell_word(flag)).collect();
    let mut line = words.join(&b' ');
    line.push(b'\n');
    Ok(io::stdout().write_all(&line)?)
}

fn check_compiler(compiler: &OsStr) -> Result<()> {
    let name = compiler.display();
    let major = process::major_version(compiler, "clang version")?.with_context(|| {
        format!("{name} is not clang; name a clang++, or a hipcc that runs one")
    })?;
    let passes = libraries::passes_for(major);
    ensure!(
        libraries::find(&passes).is_ok(),
        "{name} is clang {major}, and this gpupgo has no {passes}; \
         use a clang of the LLVM that gpupgo was built for",
    );
    Ok(())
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
