//! Asking a compiler which LLVM it has.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use gpupgo_format::llvm::Version;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ReadCache};

use crate::{libraries, process};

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

    /// Whether its linker needs the plugin to generate right code, and can load it.
    pub fn links_with_plugin(&self) -> bool {
        // One that has LLVM built in may lack the C API, and would then refuse to link.
        let shares_llvm = |linker: PathBuf| {
            let bytes = ReadCache::new(File::open(linker).ok()?);
            let file = ElfFile64::<Endianness, _>::parse(&bytes).ok()?;
            let mut imports = file.imports().ok()?.flatten();
            Some(imports.any(|import| import.library().starts_with(b"libLLVM")))
        };
        self.sibling("ld.lld").and_then(shares_llvm) == Some(true)
    }

    /// The command that builds its passes.
    pub fn remedy(&self) -> String {
        let config = self.sibling("llvm-config");
        (self.version).remedy(config.as_deref().and_then(Path::to_str))
    }
}
