//! The shim's source, which the passes carry, and the command that compiles it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use gpupgo_format::llvm::SHIM_SECTION;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ReadCache};

use crate::headers::output;
use crate::{Llvm, Toolchain, c_api};

/// The passes without a shim.
pub const PASSES: &str = "libgpupgo_passes.so";

/// The last two leave fewer of LLVM's symbols for the compiler to supply, and work with or without RTTI.
const FLAGS: [&str; 6] = [
    "-O1",
    "-fPIC",
    "-shared",
    "-s",
    "-fno-rtti",
    "-fvisibility-inlines-hidden",
];

pub struct Shim {
    pub(crate) passes: PathBuf,
    pub(crate) source: Vec<u8>,
}

impl Shim {
    /// `passes` is the absolute path of [`PASSES`].
    pub fn of(passes: PathBuf) -> Result<Self> {
        let bytes = ReadCache::new(fs_err::File::open(&passes)?);
        let library = ElfFile64::<LittleEndian, _>::parse(&bytes).ok();
        let source = library.and_then(|it| it.section_by_name(SHIM_SECTION)?.data().ok());
        let source = (source.map(<[u8]>::to_vec))
            .with_context(|| format!("{} is damaged; install gpupgo again", passes.display()))?;
        Ok(Self { passes, source })
    }

    /// Makes the toolchain's library beside the passes, with `CXX` if that is set, and returns it.
    pub fn build_beside(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let llvm = toolchain.llvm()?;
        let library = self.passes.with_file_name(llvm.library()?);
        let compilers = match env::var_os("CXX").filter(|name| !name.is_empty()) {
            Some(named) => vec![named],
            None => toolchain.compilers()?,
        };
        self.build(toolchain, &llvm, &compilers, &library)?;
        Ok(library)
    }

    /// Makes `library` with the first of `compilers` that can. It appears whole or not at all.
    pub(crate) fn build(
        &self,
        toolchain: &Toolchain,
        llvm: &Llvm,
        compilers: &[OsString],
        library: &Path,
    ) -> Result<()> {
        let directory = library.with_file_name("");
        let staging = tempfile::tempdir_in(&directory)
            .with_context(|| format!("cannot write to {}", directory.display()))?;
        let (source, staged) = (staging.path().join("shim.cpp"), staging.path().join("so"));
        fs_err::write(&source, &self.source)?;

        let mut arguments = Vec::from(FLAGS.map(OsString::from));
        arguments.extend(["-isystem".into(), toolchain.ask("--includedir")?.into()]);
        let flags = toolchain.ask("--cxxflags")?;
        let without_paths = |flag: &&str| flag.starts_with('-') && !flag.starts_with("-I");
        arguments.extend((flags.split_whitespace().filter(without_paths)).map(OsString::from));
        arguments.extend([source.into(), "-o".into(), staged.clone().into()]);
        if library.with_file_name(PASSES) == self.passes {
            // The two can then be moved together.
            arguments.extend(["-L".into(), directory.into(), "-Wl,-rpath,$ORIGIN".into()]);
            arguments.push(format!("-l:{PASSES}").into());
        } else {
            arguments.push(self.passes.clone().into());
        }
        if !llvm.has_c_api {
            let archives = toolchain.directory("--libdir")?;
            arguments.extend(c_api::link_arguments(
                &archives,
                &self.passes,
                staging.path(),
            )?);
        }

        let compile = |compiler| {
            // That variable could give the plugin to this very compile.
            output((Command::new(compiler).args(&arguments)).env_remove("CCC_OVERRIDE_OPTIONS"))
        };
        let (best, others) = compilers.split_first().context("no compiler is named")?;
        compile(best)
            .or_else(|cause| others.iter().flat_map(compile).next().ok_or(cause))
            .with_context(|| {
                let config = toolchain.config.display();
                format!(
                    "cannot compile the shim against {config}; to choose the compiler, run \
                     `CXX=COMPILER gpupgo build-plugin {config}`"
                )
            })?;
        Ok(fs_err::rename(&staged, library)?)
    }
}
