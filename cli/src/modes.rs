//! The compiler and linker flags of each mode.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gpupgo_format::llvm::Version;
use gpupgo_format::waves;

use crate::message::note;
use crate::profiles;
use crate::profiles::{Instrumentation, Profile};
use crate::side::Side;
use crate::toolchain::compiler::Compiler;
use crate::toolchain::compiler_line::{CompilerLine, Half};
use crate::toolchain::libraries;

/// The plugin finds an attribute that follows this.
const ATTRIBUTE: &str = "-Xclang=-default-function-attr";

/// A request for remarks makes clang note each instruction's place in the source, and unlike -g it
/// leaves the user's choice of debug information alone.
const LOCATIONS: &str = "-Rpass-missed=gpupgo";

/// Without it, the host's threads lose one another's increments.
const ATOMIC_HOST_COUNTERS: &str = "-fprofile-update=atomic";

const MAPPING: &str = "-fcoverage-mapping";

pub const AMDGPU_LINKER: &str = "-Xoffload-linker-amdgcn-amd-amdhsa";

pub const START: &str = "--start-no-unused-arguments";
pub const END: &str = "--end-no-unused-arguments";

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
    /// Also count the transactions of each load, store and atomic. Alone, it implies --coverage
    #[arg(long)]
    memory: bool,
    /// Optimise with the profiles that `gpupgo merge` wrote to DIR
    #[arg(long = "use", value_name = "DIR", conflicts_with_all = ["coverage", "generate", "divergence", "memory"])]
    profiles: Option<PathBuf>,
}

impl Mode {
    pub const COVERAGE: Self = Self::counting(false);
    pub const GENERATE: Self = Self::counting(true);

    pub const DIVERGENCE: Self = Self {
        coverage: true,
        generate: false,
        divergence: true,
        memory: false,
        profiles: None,
    };

    pub const MEMORY: Self = Self {
        coverage: true,
        generate: false,
        divergence: false,
        memory: true,
        profiles: None,
    };

    const fn counting(generate: bool) -> Self {
        Self {
            coverage: !generate,
            generate,
            divergence: false,
            memory: false,
            profiles: None,
        }
    }

    pub fn is_use(&self) -> bool {
        self.profiles.is_some()
    }

    /// Whether that half of `line` gets counters.
    pub fn counts(&self, line: &CompilerLine, half: Half) -> bool {
        !self.is_use() && !line.switches_off(self.profile_flag(), half)
    }

    /// The profiles and wave data that its flags have the compiler read.
    pub fn inputs(&self) -> Result<Vec<PathBuf>> {
        let merged = self.profiles.as_deref().map(profiles::merged_in);
        let profiles = merged.transpose()?.into_iter().flatten();
        let files = profiles.flat_map(|(_, it)| [waves::path_beside(&it.path), it.path]);
        Ok(files.filter(|file| file.exists()).collect())
    }

    /// The driver's flags. A link needs them too, to bring in the host's profile runtime.
    /// `line` and `compiler` are what is known of the command that they are for.
    pub fn driver_flags(
        &self,
        line: &CompilerLine,
        compiler: Option<&Compiler>,
    ) -> Result<Vec<OsString>> {
        if let Some(directory) = &self.profiles {
            return use_flags(directory, line, compiler);
        }
        let mut flags = vec![joined(
            "-fpass-plugin=",
            libraries::find(libraries::PLUGIN)?,
        )];
        flags.push(self.profile_flag().into());
        flags.push(ATOMIC_HOST_COUNTERS.into());
        if !self.generate {
            flags.push(MAPPING.into());
            // The driver refuses a mapping without counters.
            for (half, only) in [(Half::Host, "-Xarch_host"), (Half::Device, "-Xarch_device")] {
                if !self.counts(line, half) {
                    flags.extend([only.into(), "-fno-coverage-mapping".into()]);
                }
            }
        }
        let [host, device] = [Half::Host, Half::Device].map(|it| self.front_end_flags(line, it));
        for word in device {
            // Only -Xclang reaches every step of -save-temps, but it cannot be kept from the host.
            flags.extend(match host.contains(&word) {
                true => ["-Xclang".into(), word.into()],
                false => ["-Xarch_device".into(), joined("-Wp,", word)],
            });
        }
        flags.push(LOCATIONS.into());
        for (is_wanted, name) in [
            (self.divergence, "gpupgo-divergence"),
            (self.memory, "gpupgo-memory"),
        ] {
            if is_wanted {
                flags.extend([ATTRIBUTE.into(), joined("-Xclang=", name)]);
            }
        }
        // From 24 on, a link of the GPU's code alone asks for LLVM's own library, which we replace.
        if compiler.is_some_and(|it| it.version.major >= 24) {
            let without = ["-Xarch_device", "-noprofilelib"];
            flags.extend(never_unused(without.map(OsString::from).into()));
        }
        Ok(flags)
    }

    pub fn profile_flag(&self) -> &'static str {
        if self.generate {
            "-fprofile-generate"
        } else {
            "-fprofile-instr-generate"
        }
    }

    /// What the driver makes of its own flags, except for NVPTX and, up to clang 20, for AMDGPU.
    fn front_end_flags<'a>(&self, line: &'a CompilerLine, half: Half) -> Vec<&'a str> {
        let users = line.front_end_options.iter().map(String::as_str);
        if !self.counts(line, half) {
            Vec::new()
        } else if self.generate {
            ["-fprofile-instrument=llvm"]
                .into_iter()
                .chain(users)
                .collect()
        } else if line.switches_off(MAPPING, half) {
            let users = users.filter(|option| !option.starts_with("-fcoverage"));
            ["-fprofile-instrument=clang"]
                .into_iter()
                .chain(users)
                .collect()
        } else {
            ["-fprofile-instrument=clang", MAPPING]
                .into_iter()
                .chain(users)
                .collect()
        }
    }

    pub fn linker_flags(&self, compiler: Option<&Compiler>) -> Result<Vec<OsString>> {
        if self.is_use() {
            return device_linker_flags(compiler);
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
        flags.extend(device_linker_flags(compiler)?);
        Ok(flags)
    }
}

/// With -fgpu-rdc, LTO or the new driver, the linker generates the GPU's code.
pub fn device_linker_flags(compiler: Option<&Compiler>) -> Result<Vec<OsString>> {
    if !compiler.is_some_and(Compiler::links_with_plugin) {
        return Ok(Vec::new());
    }
    let plugin = joined("--load-pass-plugin=", libraries::find(libraries::PLUGIN)?);
    Ok(vec![AMDGPU_LINKER.into(), plugin])
}

/// A function has one name on every side but different counts, so each gets its own profile.
fn use_flags(
    directory: &Path,
    line: &CompilerLine,
    compiler: Option<&Compiler>,
) -> Result<Vec<OsString>> {
    let is_wanted = |side: &Side| {
        let half = match side {
            Side::Host => Half::Host,
            Side::Device(_) => Half::Device,
        };
        !line.switches_off("-fprofile-use", half) && !line.switches_off("-fprofile-instr-use", half)
    };
    let mut merged = profiles::merged_in(directory)?;
    merged.retain(|side, _| is_wanted(side));
    let named = line.architectures.iter().cloned().map(Side::Device);
    let sides = named.chain([Side::Host]).filter(is_wanted);
    for side in sides.filter(|side| !merged.contains_key(side)) {
        let (directory, name) = (directory.display(), side.merged_name());
        note(format!(
            "{directory} has no {name}, so {side} code is built without a profile"
        ));
    }

    let mut flags = plugin_use_flags(directory, compiler)?;
    for (side, profile) in merged {
        if let Some(compiler) = compiler {
            check_format(compiler, &profile)?;
        }
        let version = compiler.map(|it| it.version);
        let own = side_use_flags(&side, &profile, version)?;
        // -Xarch_gfx942 does not apply to --offload-arch=gfx942:xnack-.
        let targets = match &side {
            Side::Device(architecture) => architecture.target_ids(),
            Side::Host => vec![side.to_string()],
        };
        for target in targets {
            let only_there = |flag: &OsString| [joined("-Xarch_", &target), flag.clone()];
            flags.extend(own.iter().flat_map(only_there));
        }
    }
    Ok(never_unused(flags))
}

/// The plugin corrects the weights, and keeps LLVM from a known miscompile.
fn plugin_use_flags(directory: &Path, compiler: Option<&Compiler>) -> Result<Vec<OsString>> {
    if let Some(compiler) = compiler
        && let Err(cause) = compiler.passes()
    {
        ensure!(
            !compiler.version.copies_convergent_code(),
            "{cause}. Without the plugin, a profile can make it miscompile barriers and cross-lane \
             operations"
        );
        note(format!(
            "{cause}. So the profiles are used as on a CPU, with no wave data"
        ));
        return Ok(Vec::new());
    }
    Ok(vec![
        joined("-fpass-plugin=", libraries::find(libraries::PLUGIN)?),
        ATTRIBUTE.into(),
        joined("-Xclang=gpupgo-use=", std::path::absolute(directory)?),
    ])
}

fn check_format(compiler: &Compiler, profile: &Profile) -> Result<()> {
    const READ_BY_ALL: u32 = 12;
    let version = compiler.version;
    let is_unread = |&found: &u32| found > READ_BY_ALL && !compiler.reads(&profile.path);
    let Some(found) = profile.indexed_version.filter(is_unread) else {
        return Ok(());
    };
    let usual = format!("llvm-profdata-{}", version.major).into();
    bail!(
        "{} has format {found}, which this LLVM {version} cannot read; run `gpupgo merge` on \
         the raw profiles again, with LLVM_PROFDATA={}",
        profile.path.display(),
        compiler.sibling("llvm-profdata").unwrap_or(usual).display(),
    )
}

/// Where the driver drops -fprofile-use, -Wp reaches the front end; -Xarch cannot pass -Xclang on.
/// With no version given, the flags suit as many as can be.
fn side_use_flags(
    side: &Side,
    profile: &Profile,
    version: Option<Version>,
) -> Result<Vec<OsString>> {
    let by_driver = joined("-fprofile-use=", &profile.path);
    let Side::Device(architecture) = side else {
        return Ok(vec![by_driver]);
    };
    let has_comma = profile.path.as_os_str().as_encoded_bytes().contains(&b',');
    if !architecture.is_nvidia() && version.map_or(has_comma, Version::passes_profile_flags_on) {
        return Ok(vec![by_driver]);
    }
    ensure!(
        !has_comma,
        "clang would split {} at its comma; move the profiles to a path without one",
        profile.path.display(),
    );
    let direct = |first| {
        joined(
            &format!("-Wp,{first}-fprofile-instrument-use-path="),
            &profile.path,
        )
    };
    if !architecture.is_nvidia() {
        // Clang 19 crashes on writing a call graph profile for AMDGPU, and so makes none.
        let no_call_graph = version.map(|_| "-Wp,-no-integrated-as".into());
        let flags = [Some(by_driver), Some(direct("")), no_call_graph];
        return Ok(flags.into_iter().flatten().collect());
    }
    Ok(vec![direct(match profile.instrumentation {
        _ if !version.is_none_or(Version::needs_profile_kind) => "",
        Instrumentation::FrontEnd => "-fprofile-instrument-use=clang,",
        Instrumentation::Ir => "-fprofile-instrument-use=llvm,",
    })])
}

/// Keeps the driver from warning of those `flags` that have nothing to apply to.
pub fn never_unused(mut flags: Vec<OsString>) -> Vec<OsString> {
    flags.retain(|flag| flag != START && flag != END);
    if !flags.is_empty() {
        flags.insert(0, START.into());
        flags.push(END.into());
    }
    flags
}

fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}
