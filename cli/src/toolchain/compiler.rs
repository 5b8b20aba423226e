//! Asking a compiler which LLVM it has.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use gpupgo_format::llvm::Version;

use crate::toolchain::symbols::Symbols;
use crate::toolchain::{libraries, process};

pub struct Compiler {
    pub name: OsString,
    pub version: Version,
    /// Where clang itself lies, even if a wrapper such as hipcc ran it.
    pub directory: Option<PathBuf>,
}

impl Compiler {
    /// `command` is the compiler, after any wrappers.
    pub fn ask(command: &[impl AsRef<OsStr>]) -> Result<Self> {
        let name = command.last().context("no compiler is named")?.as_ref();
        let mut question = Command::new(&command[0]);
        let printed = process::capture(question.args(&command[1..]).arg("--version"))?;
        let text = String::from_utf8_lossy(&printed.output);
        let after = |label| text.split_once(label)?.1.lines().next();
        let version = after("clang version").and_then(Version::parse);
        Ok(Self {
            name: name.to_owned(),
            version: version.with_context(|| {
                let name = name.display();
                format!("{name} is not clang; name a clang++, or a hipcc that runs one")
            })?,
            directory: after("InstalledDir: ").map(PathBuf::from),
        })
    }

    /// One of LLVM's programs, if it lies beside the compiler.
    pub fn sibling(&self, program: &str) -> Option<PathBuf> {
        let directory = self.directory.as_deref()?;
        let resolved = directory.join("clang").canonicalize().ok();
        let places = [resolved.as_deref().and_then(Path::parent), Some(directory)];
        let mut paths = places
            .into_iter()
            .flatten()
            .map(|place| place.join(program));
        paths.find(|path| path.is_file())
    }

    /// The library of passes that this compiler would be given.
    pub fn passes(&self) -> Result<PathBuf> {
        let (name, version) = (self.name.display(), self.version);
        if let Some(refusal) = version.refusal() {
            bail!("{name} cannot be used: {refusal}");
        }
        let library = version.library();
        libraries::find(&library).ok().with_context(|| {
            let remedy = self.remedy();
            format!("{name} has LLVM {version}, for which there is no {library}; run {remedy}")
        })
    }

    /// Whether its linker can load the plugin. One that could not would refuse to link.
    pub fn links_with_plugin(&self) -> bool {
        let can_load = || {
            let own = Symbols::of(&self.passes().ok()?).ok()?;
            let linker = Symbols::of(&self.sibling("ld.lld")?).ok()?;
            let has_c_api =
                own.defined.contains("LLVMTypeOf") || linker.defined.contains("LLVMTypeOf");
            let mut needed = own.undefined.iter().filter(|it| it.contains("4llvm"));
            Some(linker.shares_llvm || has_c_api && needed.all(|it| linker.defined.contains(it)))
        };
        can_load() == Some(true)
    }

    /// The command that builds its passes.
    pub fn remedy(&self) -> String {
        let config = self.sibling("llvm-config");
        (self.version).remedy(config.as_deref().and_then(Path::to_str))
    }
}
