//! Joins the C++ shim into one file, which the passes carry. `plugin/toolchain` compiles it.

use std::path::{Path, PathBuf};
use std::{env, fs};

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

fn main() {
    println!("cargo::rerun-if-changed=shim");
    let source = joined_shim();
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let name = format!("gpupgo_describe_{:016x}", source.bytes().fold(1, fnv));
    println!("cargo::rustc-env=GPUPGO_DESCRIBE={name}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let source = format!("#define GPUPGO_DESCRIBE {name}\n{source}");
    fs::write(out.join("shim.cpp"), source).expect("OUT_DIR is writable");
}
