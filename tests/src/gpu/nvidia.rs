//! Compiles and links CUDA programs with real clang.

use std::path::{Path, PathBuf};
use std::{env, fs};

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

/// Under rdc a static kernel's name holds the unit's identifier, by default a hash of all flags.
fn input(source: &Path) -> [String; 3] {
    let unit = format!("-cuid={}", file_name(source));
    [unit, "-xcuda".to_owned(), text(source)]
}

pub(super) fn link(recipe: &Recipe, kit: &Kit, name: &str) {
    let clang = instrumenting_compiler(recipe, &kit.arch);
    let compile = |(index, source): (usize, &PathBuf)| {
        let object = kit.work(&format!("{name}.{index}.o"));
        let compiler = clang.clone().args(input(source)).args(["-c", "-o"]);
        compiler.arg(&object).succeed();
        object
    };
    let objects = match recipe.instrumentation {
        Instrumentation::Stock(mode) => stock::objects(recipe, mode, kit, name),
        _ => recipe.sources.iter().enumerate().map(compile).collect(),
    };
    let is_stock = matches!(recipe.instrumentation, Instrumentation::Stock(_));
    // A link of its own looks for nvlink only there.
    let path = format!(
        "{}:{}",
        text(toolkit("bin")),
        env::var("PATH").unwrap_or_default()
    );
    let clang = (clang
        .env("PATH", path)
        .arg("-Qunused-arguments")
        .args(objects))
    .args(is_stock.then_some("-Wl,--wrap=main"))
    .args(recipe.is_rdc().then_some("--offload-link"));
    (clang.arg("-L").arg(libraries()))
        .args(["-lcudart", "-s", "-o"])
        .arg(kit.path(name))
        .succeed();
}

/// Objects for the CPU that hold nothing but the coverage mapping of the device code: one for
/// each source, or one in all under rdc.
pub(super) fn mapped_objects(recipe: &Recipe, kit: &Kit, name: &str) -> Vec<PathBuf> {
    let compile = |(index, source): (usize, &PathBuf)| {
        let file = |ending| kit.work(&format!("{name}.{index}.mapping.{ending}"));
        let clang = instrumenting_compiler(recipe, &kit.arch).args(input(source));
        let ir = clang
            .args(["--cuda-device-only", "-emit-llvm", "-S", "-o-"])
            .succeed()
            .stdout;
        let sections = ["section \"__llvm_cov", "section \"__llvm_prf_names"];
        let lines = ir
            .lines()
            .filter(|line| sections.iter().any(|s| line.contains(s)));
        let mapping: String = lines.map(|line| without_comdat(line) + "\n").collect();
        fs::write(file("ll"), mapping).expect("writable directory");
        Invocation::new(tools::llvm("llc"))
            .args(["-filetype=obj", "-o"])
            .args([file("o"), file("ll")])
            .succeed();
        file("o")
    };
    let objects = recipe.sources.iter().enumerate().map(compile).collect();
    if !recipe.is_rdc() {
        return objects;
    }
    let joined = kit.work(&format!("{name}.mapping.o"));
    Invocation::new(tools::llvm("ld.lld"))
        .args(["-r", "--allow-multiple-definition", "-o"])
        .arg(&joined)
        .args(objects)
        .succeed();
    vec![joined]
}

fn without_comdat(definition: &str) -> String {
    let fields = definition
        .split(", ")
        .filter(|field| !field.starts_with("comdat"));
    Vec::from_iter(fields).join(", ")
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
