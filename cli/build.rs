//! Under `cargo install`, which keeps only the executable, builds the libraries for it to carry.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each file by its path under a prefix.
type Files = Vec<(String, PathBuf)>;

fn main() {
    println!("cargo::rerun-if-env-changed=GPUPGO_IN_CHECKOUT");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    if let Err(error) = write_list() {
        println!("cargo::error={error}");
    }
}

fn write_list() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).with_file_name("");
    let files = match env::var_os("GPUPGO_IN_CHECKOUT") {
        Some(_) => Files::new(),
        None => build_libraries(&root, &out)?,
    };
    let (mut hasher, mut list) = (DefaultHasher::new(), String::new());
    for (name, path) in files {
        hasher.write(&fs::read(&path)?);
        list += &format!("({name:?}, include_bytes!({path:?})),");
    }
    fs::write(out.join("carried.rs"), format!("&[{list}]"))?;
    println!("cargo::rustc-env=GPUPGO_CARRIED={:016x}", hasher.finish());
    Ok(())
}

fn build_libraries(root: &Path, out: &Path) -> Result<Files> {
    let llvm_config = llvm_config(root, out)?;
    println!("cargo::rustc-env=LLVM_CONFIG={llvm_config}");
    let (program, target) = (env::var("CARGO")?, env::var("TARGET")?);
    let products = out.join(&target).join("release");
    let cargo = |action| {
        let mut cargo = Command::new(&program);
        cargo.args([action, "--release", "--locked", "--target", &target]);
        cargo.arg("--target-dir").arg(out).current_dir(root);
        cargo.env("LLVM_CONFIG", &llvm_config);
        cargo
    };
    let programs = ["gpupgo", "gpupgo-bench", "gpupgo-tests"];
    run(cargo("build")
        .args(["--workspace", "--lib"])
        .args(programs.map(|name| format!("--exclude={name}"))))?;
    run(cargo("run")
        .args(["--package=gpupgo-toolchain", "--example=build-shim", "--"])
        .arg(&llvm_config)
        .arg(products.join("libgpupgo_passes.so")))?;

    let mut files = Files::new();
    for (directory, ending, destination) in [
        (products, ".so", "lib"),
        (root.join("cmake"), ".cmake", "lib/cmake/gpupgo"),
        (root.join("runtime/include"), ".h", "include"),
    ] {
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(ending) {
                files.push((format!("{destination}/{name}"), path));
            }
        }
    }
    files.sort();
    Ok(files)
}

/// The one that is named, or else the one that `make` would find or install.
fn llvm_config(root: &Path, out: &Path) -> Result<String> {
    if let Ok(given) = env::var("LLVM_CONFIG") {
        return Ok(given);
    }
    let settings = out.join("toolchain.env");
    run(
        Command::new(env::var_os("PYTHON").unwrap_or("python3".into()))
            .args(["-B", "setup", "--only-llvm"])
            .arg(&settings)
            .current_dir(root),
    )?;
    let settings = fs::read_to_string(settings)?;
    let mut lines = settings.lines();
    let found = lines.find_map(|line| line.strip_prefix("LLVM_CONFIG="));
    Ok(found.ok_or("set-up named no LLVM")?.to_owned())
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status();
    match status {
        Ok(status) if status.success() => Ok(()),
        // Cargo shows what a build script printed only if it fails outright.
        Ok(status) => panic!("{command:?} failed ({status})"),
        Err(cause) => Err(format!("cannot run {command:?}: {cause}").into()),
    }
}
