//! An LLVM's headers, as its `llvm-config` describes them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::llvm::Version;

use crate::Llvm;

pub struct Toolchain {
    pub(crate) config: PathBuf,
    pub version: Version,
}

impl Toolchain {
    /// Fails unless the passes can serve it, and it has its headers.
    pub fn at(config: impl Into<PathBuf>) -> Result<Self> {
        let config = config.into();
        let version = Version::parse(&output(Command::new(&config).arg("--version"))?)
            .with_context(|| format!("{} is not an llvm-config", config.display()))?;
        if let Some(refusal) = version.refusal() {
            bail!(refusal);
        }
        let this = Self { config, version };
        let include = this.directory("--includedir")?;
        ensure!(
            include.join("llvm/Passes/PassBuilder.h").exists(),
            "LLVM's headers are not in {}; {}",
            include.display(),
            advice(version, &this.config),
        );
        Ok(this)
    }

    /// The one that `program` was built with. `llvm` is what that runs on.
    pub fn of(llvm: &Llvm, program: &Path) -> Result<Self> {
        let (version, major) = (llvm.version, llvm.version.major);
        let own = [
            program.with_file_name("llvm-config"),
            llvm.file.with_file_name("../bin/llvm-config"),
        ];
        let elsewhere = [
            format!("/usr/lib/llvm-{major}/bin/llvm-config"),
            format!("llvm-config-{major}"),
            "llvm-config".to_owned(),
        ];
        let has_version = |this: &Self| this.version == version;
        // Another vendor's build of a release has the same headers.
        let fits = |this: &Self| {
            let is_same = || Some(this.llvm().ok()?.stamp().ok()? == llvm.stamp().ok()?);
            has_version(this) && (!version.is_snapshot() || is_same() == Some(true))
        };
        let mut own = own.into_iter().flat_map(Self::at);
        let mut elsewhere = elsewhere.into_iter().flat_map(Self::at);
        (own.find(has_version).or_else(|| elsewhere.find(fits))).with_context(|| {
            format!(
                "the plugin must be built for LLVM {version}, whose llvm-config and headers were \
                 not found; {}. If they are installed elsewhere, put that llvm-config on PATH, or \
                 run `gpupgo build-plugin PATH/TO/llvm-config`",
                advice(version, &llvm.file),
            )
        })
    }

    /// What its programs run on.
    pub fn llvm(&self) -> Result<Llvm> {
        let has_c_api = self.ask("--shared-mode")? != "static";
        let file = match has_c_api {
            true => self.ask("--libfiles")?.into(),
            false => self.directory("--bindir")?.join("clang"),
        };
        Ok(Llvm {
            version: self.version,
            file,
            has_c_api,
        })
    }

    pub fn clang(&self) -> Result<PathBuf> {
        Ok(self.directory("--bindir")?.join("clang++"))
    }

    /// The C++ compilers that may suit its headers, best first.
    pub fn compilers(&self) -> Result<Vec<OsString>> {
        let mut compilers = vec!["c++".into(), self.clang()?.into()];
        // Only its own is sure to have its libc++.
        if self.ask("--cxxflags")?.contains("-stdlib=libc++") {
            compilers.reverse();
        }
        Ok(compilers)
    }

    pub(crate) fn ask(&self, option: &str) -> Result<String> {
        output(Command::new(&self.config).arg(option))
    }

    pub(crate) fn directory(&self, option: &str) -> Result<PathBuf> {
        Ok(self.ask(option)?.into())
    }
}

/// Names the package with the headers, going by where one of the toolchain's files lies.
fn advice(version: Version, file: &Path) -> String {
    let major = version.major;
    let is_conda = file.ancestors().any(|it| it.join("conda-meta").is_dir());
    if is_conda {
        format!("install conda's llvmdev={major}")
    } else if version.is_snapshot() {
        format!(
            "install ROCm's rocm-llvm-dev (rocm-llvm-devel as an RPM, rocm[devel] with pip), or \
             for another vendor's compiler llvm-{major}-dev"
        )
    } else {
        format!("install llvm-{major}-dev (llvm-devel as an RPM)")
    }
}

/// What a program that succeeded printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let finished = (command.stdin(Stdio::null()).output())
        .with_context(|| format!("cannot run `{program}`"))?;
    ensure!(
        finished.status.success(),
        "{program} failed ({}):\n{}",
        finished.status,
        String::from_utf8_lossy(&finished.stderr).trim_end(),
    );
    Ok(String::from_utf8_lossy(&finished.stdout).trim().to_owned())
}
