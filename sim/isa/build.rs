//! Records where the LLVM named by `LLVM_CONFIG` keeps its shared library, which is opened at run time.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let Some(llvm_config) = env::var_os("LLVM_CONFIG") else {
        return;
    };
    let output = Command::new(llvm_config)
        .args(["--link-shared", "--libfiles"])
        .output();
    match output {
        Ok(output) if output.status.success() => {
            let library = String::from_utf8_lossy(&output.stdout);
            println!("cargo::rustc-env=GPUPGO_BUILD_LIBLLVM={}", library.trim());
        }
        _ => println!(
            "cargo::warning=LLVM_CONFIG names no shared libLLVM; it will be sought by its soname"
        ),
    }
}
