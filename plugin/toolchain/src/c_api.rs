//! LLVM's C API for a compiler that is linked statically. Nothing in clang calls it, so it is left out
//! there, but the toolchain's own object of it works on what the compiler does export.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;

use crate::Symbols;

const ARCHIVE: &str = "libLLVMCore.a";
const MEMBER: &str = "Core.cpp.o";

/// The linker's arguments that add what `passes` need of it, from files that this puts in `staging`.
pub fn link_arguments(library_dir: &Path, passes: &Path, staging: &Path) -> Result<Vec<OsString>> {
    let archive = library_dir.join(ARCHIVE);
    ensure!(
        archive.exists(),
        "this LLVM is linked statically, so its C API must come from {}, which does not exist; \
         install that toolchain's development package, such as rocm-llvm-dev",
        archive.display(),
    );
    let bytes = fs_err::read(&archive)?;
    let contents =
        member(&bytes).with_context(|| format!("{} has no {MEMBER}", archive.display()))?;
    let (object, script) = (staging.join(MEMBER), staging.join("exports"));
    fs_err::write(&object, contents)?;

    // The rest is dropped, since it may need what the compiler lacks.
    let mut wanted = Symbols::of(passes)?.undefined;
    wanted.retain(|name| name.starts_with("LLVM"));
    let wanted = Vec::from_iter(wanted).join("; ");
    let exports = format!("{{ global: {wanted}; local: LLVM*; _ZN4llvm14initializeCore*; }};");
    fs_err::write(&script, exports)?;
    let options = [
        "-Wl,--gc-sections",
        "-Xlinker",
        "--version-script",
        "-Xlinker",
    ];
    let words = options.map(OsString::from).into_iter();
    Ok(words.chain([script.into(), object.into()]).collect())
}

fn member(archive: &[u8]) -> Option<&[u8]> {
    let mut members = ArchiveFile::parse(archive).ok()?.members().flatten();
    let found = members.find(|it| it.name() == MEMBER.as_bytes())?;
    found.data(archive).ok()
}
