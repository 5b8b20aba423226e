//! The version of an LLVM that is linked statically, and so has no C API to tell it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gpupgo_format::llvm::Version;
use gpupgo_toolchain::Llvm;

/// No other program is run a second time.
const PROGRAMS: [&str; 4] = ["clang", "opt", "llc", "lld"];

/// What their versions follow.
const LABELS: [&str; 3] = ["clang version ", "LLVM version ", "LLD "];

pub fn llvm(program: &Path) -> Option<Llvm> {
    Some(Llvm {
        version: version(program)?,
        file: clang_beside(program),
        has_c_api: false,
    })
}

/// It stands for all the programs of its toolchain, which so share one shim.
pub fn clang_beside(program: &Path) -> PathBuf {
    let clang = Some(program.with_file_name("clang")).filter(|it| it.exists());
    clang.unwrap_or_else(|| program.to_owned())
}

/// Runs this program with `--version`. Its C++ functions that know return strings, whose layout
/// depends on its standard library.
fn version(program: &Path) -> Option<Version> {
    let name = program.file_name()?.to_string_lossy();
    let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    words.find(|word| PROGRAMS.contains(word))?;
    // The name that lld is run by says which linker it is.
    let called = if name.contains("lld") {
        "ld.lld"
    } else {
        &name
    };
    let mut question = Command::new(program);
    question.arg0(called).arg("--version").stdin(Stdio::null());
    let answer = String::from_utf8(question.output().ok()?.stdout).ok()?;
    (LABELS.iter()).find_map(|label| Version::parse(answer.split_once(label)?.1))
}
