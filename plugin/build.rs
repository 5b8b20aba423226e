//! Joins the C++ shim into one file, and compiles that against the headers of LLVM 22.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const MAJOR: &str = "22";

fn ask(llvm_config: &str, question: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(question).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| answer.trim().to_owned())
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the shim is there").flatten();
    let expand = |path: PathBuf| match path.is_dir() {
        true => files_in(&path),
        false => vec![path],
    };
    entries.flat_map(|entry| expand(entry.path())).collect()
}

/// The headers, then the other files. LLVM's headers take most of the time, and are so read once.
fn joined_shim() -> String {
    let mut files = files_in(Path::new("shim"));
    // Those at the top come first, since the others include them.
    files.sort_by_key(|file| (file.components().count(), file.clone()));
    let with_ending =
        |ending| (files.iter()).filter(move |it| it.extension().is_some_and(|e| e == ending));
    let is_local = |line: &str| line.starts_with("#include \"") && !line.contains("\"llvm/");
    let mut source = String::new();
    for file in with_ending("h").chain(with_ending("cpp")) {
        source += &format!("#line 1 \"plugin/{}\"\n", file.display());
        for line in fs::read_to_string(file).expect("the shim is text").lines() {
            let is_needless = line == "#pragma once" || is_local(line);
            source += if is_needless { "" } else { line };
            source += "\n";
        }
    }
    source
}

fn write_shim(path: &Path) {
    let source = joined_shim();
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let name = format!("gpupgo_describe_{:016x}", source.bytes().fold(1, fnv));
    println!("cargo::rustc-env=GPUPGO_DESCRIBE={name}");
    let source = format!("#define GPUPGO_DESCRIBE {name}\n{source}");
    fs::write(path, source).expect("OUT_DIR is writable");
}

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-changed=shim");
    let candidates = match env::var("LLVM_CONFIG") {
        Ok(given) => vec![given],
        Err(_) => vec![format!("llvm-config-{MAJOR}"), "llvm-config".to_owned()],
    };
    let fits = |candidate: &&String| {
        ask(candidate, "--version").is_some_and(|version| version.split('.').next() == Some(MAJOR))
    };
    let Some(llvm_config) = candidates.iter().find(fits) else {
        let tried = candidates.join(", ");
        println!(
            "cargo::error=found no llvm-config of LLVM {MAJOR} (tried {tried}); run `make build`, \
             or set LLVM_CONFIG"
        );
        return;
    };
    let include = ask(llvm_config, "--includedir").expect("llvm-config names its headers");
    let flags = ask(llvm_config, "--cxxflags").expect("llvm-config gives its flags");

    let source =
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("shim.cpp");
    write_shim(&source);

    // plugin/builder/src/shim.rs gives the same flags.
    let mut build = cc::Build::new();
    build.cpp(true).file(source).opt_level(1).debug(false);
    build.flag("-isystem").flag(&include);
    // Leaves fewer of LLVM's symbols for the compiler to supply, and works with or without RTTI.
    build.flag("-fno-rtti").flag("-fvisibility-inlines-hidden");
    let without_paths = |flag: &&str| flag.starts_with('-') && !flag.starts_with("-I");
    for flag in flags.split_whitespace().filter(without_paths) {
        build.flag(flag);
    }
    // As arguments, which `portable` does not inherit as it would a library.
    for object in build.compile_intermediates() {
        println!("cargo::rustc-link-arg={}", object.display());
    }
    println!("cargo::rustc-link-arg=-lstdc++");
}
