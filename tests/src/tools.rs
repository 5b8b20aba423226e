//! Finds the toolchain, the project's build products and the test programs.

mod freshness;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

pub use freshness::assert_current;

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the crate lies in the repository")
}

/// Cargo's target directory.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A variable of the toolchain: from the environment, else from `target/toolchain.env`.
pub fn setting(key: &str) -> String {
    env::var(key).unwrap_or_else(|_| installed(key))
}

/// The same from that file alone.
pub fn installed(key: &str) -> String {
    let file = target_dir().join("toolchain.env");
    let text = fs::read_to_string(&file).unwrap_or_default();
    let value = (text.lines()).find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let value =
        value.unwrap_or_else(|| panic!("{} has no {key}; run `make build`", file.display()));
    value.to_owned()
}

/// One of LLVM's programs, such as `clang++`.
pub fn llvm(tool: &str) -> PathBuf {
    existing(Path::new(&setting("LLVM_BIN")).join(tool))
}

/// A program of the LLVM that the project is built against, whichever compiler is under test.
pub fn newest_llvm(tool: &str) -> PathBuf {
    let config = crate::Invocation::new(setting("LLVM_CONFIG")).arg("--bindir");
    existing(Path::new(config.succeed().stdout.trim()).join(tool))
}

/// The major version of the LLVM under test.
pub fn llvm_major() -> u32 {
    static MAJOR: LazyLock<u32> = LazyLock::new(|| {
        let config = crate::Invocation::new(llvm("llvm-config"));
        let version = config.arg("--version").succeed().stdout;
        let major = version.split('.').next().and_then(|it| it.parse().ok());
        major.expect("llvm-config prints a version")
    });
    *MAJOR
}

/// The raw profile format of the LLVM under test.
pub fn raw_version() -> u64 {
    if llvm_major() < 23 { 10 } else { 11 }
}

/// The ROCm installation.
pub fn rocm() -> PathBuf {
    existing(setting("ROCM_PATH").into())
}

/// The major version of its HIP.
pub fn hip_major() -> u32 {
    let text = fs::read_to_string(rocm().join("share/hip/version")).expect("HIP is installed");
    let major = (text.lines()).find_map(|line| line.strip_prefix("HIP_VERSION_MAJOR="));
    (major.and_then(|it| it.parse().ok())).expect("HIP states its version")
}

/// Where the build products lie: `GPUPGO_PRODUCTS`, else `target/release`, which must be up to date.
pub fn products_dir() -> PathBuf {
    // Checked once, so that an edit made while the tests run does not fail them.
    static CHECKED: OnceLock<PathBuf> = OnceLock::new();
    let own = || {
        let directory = target_dir().join("release");
        freshness::assert_build_is_current(&directory);
        directory
    };
    env::var_os("GPUPGO_PRODUCTS").map_or_else(|| CHECKED.get_or_init(own).clone(), PathBuf::from)
}

/// A build product, such as `gpupgo` or `libgpupgo.so`.
pub fn product(name: &str) -> PathBuf {
    existing(products_dir().join(name))
}

/// A file under `tests/programs`. An absolute path stands for itself.
pub fn program(name: impl AsRef<Path>) -> PathBuf {
    existing(root().join("tests/programs").join(name))
}

fn existing(path: PathBuf) -> PathBuf {
    assert!(
        path.exists(),
        "{} is missing; `make build` installs the tools and builds the project",
        path.display()
    );
    path
}
