//! Compiles and links CUDA programs with real clang.

use std::path::{Path, PathBuf};

use super::{Kit, Recipe, stock};
use crate::build::{Instrumentation, Mode};
use crate::process::{Invocation, text};
use crate::scratch::file_name;
use crate::tools;

pub fn is_processor(arch: &str) -> bool {
    arch.starts_with("sm_")
}

/// A file or directory of the CUDA toolkit.
pub fn toolkit(path: &str) -> PathBuf {
    Path::new(&tools::setting("CUDA_PATH")).join(path)
}

pub fn libraries() -> PathBuf {
    Some(toolkit("lib64"))
        .filter(|dir| dir.exists())
        .unwrap_or_else(|| toolkit("lib"))
}

/// The library, and the name that programs ask for it by.
pub(super) fn shared_cudart() -> (PathBuf, String) {
    let file = libraries().join("libcudart.so").canonicalize();
    let file = file.expect("the toolkit has libcudart.so");
    let soname = Vec::from_iter(file_name(&file).split('.').take(3)).join(".");
    (file, soname)
}

/// What clang needs to compile CUDA for a processor.
pub fn flags(arch: &str) -> [String; 3] {
    [
        format!("--cuda-path={}", text(toolkit(""))),
        format!("--offload-arch={arch}"),
        "-Wno-unknown-cuda-version".to_owned(),
    ]
}

/// The compiler with the recipe's flags, but neither its sources nor its instrumentation.
pub(super) fn compiler(recipe: &Recipe, arch: &str) -> Invocation {
    Invocation::new(tools::llvm("clang++"))
        .args(flags(arch))
        .arg(format!("-O{}", recipe.level))
        .arg(format!("-I{}", text(tools::program("include"))))
        .args(&recipe.flags)
}

/// The driver drops its own profile flags for NVPTX.
pub(super) fn front_end_flags(mode: Mode) -> &'static [&'static str] {
    match mode {
        Mode::Generate => &["-Xclang=-fprofile-instrument=llvm"],
        Mode::FrontEnd => &["-Xclang=-fprofile-instrument=clang"],
        Mode::Coverage => &[
            "-Xclang=-fprofile-instrument=clang",
            "-Xclang=-fcoverage-mapping",
        ],
    }
}

/// The compiler, with all that a plain build or ours needs but its sources.
pub fn instrumenting_compiler(recipe: &Recipe, arch: &str) -> Invocation {
    let clang = compiler(recipe, arch).env("GPUPGO_OPTIONS", recipe.options);
    let Instrumentation::Ours(mode) = recipe.instrumentation else {
        return clang;
    };
    let plugin = format!("-fpass-plugin={}", text(tools::product("libgpupgo.so")));
    (clang.arg(plugin).args(mode.flags())).args(front_end_flags(mode))
}

pub(super) fn link(recipe: &Recipe, kit: &Kit, name: &str) {
    let clang = match recipe.instrumentation {
        Instrumentation::Stock(mode) => Invocation::new(tools::llvm("clang++"))
            .args(stock::objects(recipe, mode, kit, name))
            .arg("-Wl,--wrap=main"),
        _ => instrumenting_compiler(recipe, &kit.arch)
            .arg("-xcuda")
            .args(&recipe.sources),
    };
    (clang.arg("-L").arg(libraries()))
        .args(["-lcudart", "-s", "-o"])
        .arg(kit.path(name))
        .succeed();
}

/// Turns PTX into a cubin.
pub fn assemble(ptx: &Path, arch: &str, cubin: &Path) {
    Invocation::new(toolkit("bin/ptxas"))
        .args(["--gpu-name", arch, "-o"])
        .args([cubin, ptx])
        .succeed();
}

/// Puts a cubin in a fat binary.
pub fn pack(cubin: &Path, arch: &str, options: &[&str], output: &Path) {
    let number = arch.trim_start_matches("sm_");
    Invocation::new(toolkit("bin/fatbinary"))
        .args(["-64", "--create"])
        .arg(output)
        .args(options)
        .arg(format!(
            "--image3=kind=elf,sm={number},file={}",
            text(cubin)
        ))
        .succeed();
}
