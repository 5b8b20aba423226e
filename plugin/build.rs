//! Compiles the C++ shim against the headers of LLVM 22.

use std::process::Command;

const SHIM: [&str; 5] = [
    "shim/passes.cpp",
    "shim/branches.cpp",
    "shim/edits.cpp",
    "shim/loops.cpp",
    "shim/results.cpp",
];
const MAJOR: &str = "22";

fn ask(llvm_config: &str, question: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(question).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| answer.trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-changed=shim");
    let candidates = match std::env::var("LLVM_CONFIG") {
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

    let mut build = cc::Build::new();
    build.cpp(true).files(SHIM).opt_level(1).debug(false);
    build.flag("-isystem").flag(&include);
    // Leaves fewer of LLVM's symbols for the compiler to supply, and works with or without RTTI.
    build.flag("-fno-rtti").flag("-fvisibility-inlines-hidden");
    let without_paths = |flag: &&str| flag.starts_with('-') && !flag.starts_with("-I");
    for flag in flags.split_whitespace().filter(without_paths) {
        build.flag(flag);
    }
    build.compile("gpupgo_shim");
}
