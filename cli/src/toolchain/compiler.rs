//! Asking a compiler which LLVM it has.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};
use gpupgo_format::llvm::Version;
use gpupgo_toolchain::{PRINT_VARIABLE, Symbols};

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

    /// A command that compiles nothing, with clang itself if it can be found.
    fn compile_nothing(&self) -> Command {
        let clang = self.sibling("clang").map_or(self.name.clone(), Into::into);
        let mut command = Command::new(clang);
        command.args(["-xc", "-S", "/dev/null", "-o", "/dev/null"]);
        command
    }

    /// The library of passes that this compiler is given, which is built now if there is none.
    pub fn passes(&self) -> Result<PathBuf> {
        let loaded = self.load_plugin()?;
        let path = loaded.stdout.split(|&byte| byte == b'\n').next();
        let path = PathBuf::from(OsStr::from_bytes(path.unwrap_or_default()));
        let (name, said) = (self.name.display(), String::from_utf8_lossy(&loaded.stderr));
        ensure!(path.is_file(), "{name} does not load the plugin\n{said}");
        Ok(path)
    }

    /// Fails with the plugin's own reason if that refuses this compiler, whose message would only
    /// blame the API version. It costs nothing where a library for this release is installed.
    pub fn check_served(&self) -> Result<()> {
        let installed = libraries::find(&format!("libgpupgo_llvm{}.so", self.version.major));
        let is_ready = installed.is_ok() && !self.version.is_snapshot();
        if !is_ready && self.sibling("clang").is_some() {
            self.load_plugin()?;
        }
        Ok(())
    }

    fn load_plugin(&self) -> Result<Output> {
        let name = self.name.display();
        if let Some(refusal) = self.version.refusal() {
            bail!("{name} cannot be used: {refusal}");
        }
        let mut plugin = OsString::from("-fpass-plugin=");
        plugin.push(libraries::find(libraries::PLUGIN)?);
        let mut command = self.compile_nothing();
        let finished = command.arg(plugin).env(PRINT_VARIABLE, "1").output()?;
        let said = String::from_utf8_lossy(&finished.stderr);
        if let Some((_, cause)) = said.split_once("gpupgo: error: ") {
            let ours = |line: &&str| !line.contains("error: unable to load plugin");
            let cause = Vec::from_iter(cause.lines().take_while(ours)).join("\n");
            bail!("{name} cannot be used: {cause}");
        }
        Ok(finished)
    }

    /// Whether it can read an indexed profile. A snapshot's number does not tell.
    pub fn reads(&self, profile: &Path) -> bool {
        let mut flag = OsString::from("-fprofile-use=");
        flag.push(profile);
        process::capture(self.compile_nothing().arg(flag)).is_ok()
    }

    /// Whether its linker can load the plugin. One that could not would refuse to link.
    pub fn links_with_plugin(&self) -> bool {
        let can_load = || {
            let linker = Symbols::of(&self.sibling("ld.lld")?).ok()?;
            let own = Symbols::of(&self.passes().ok()?).ok()?;
            let has_c_api =
                own.defined.contains("LLVMTypeOf") || linker.defined.contains("LLVMTypeOf");
            let mut needed = own.undefined.iter().filter(|it| it.contains("4llvm"));
            Some(linker.shares_llvm || has_c_api && needed.all(|it| linker.defined.contains(it)))
        };
        can_load() == Some(true)
    }
}
