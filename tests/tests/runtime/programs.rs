//! The programs that the tests share, each built once, and the counts to expect of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gpupgo_tests::{Build, Invocation, Mode, Outcome, Profile, Run, Scratch, tools};

/// Keeps a kernel running for longer than a program takes to exit.
pub const SLOW: u64 = 400_000;

/// More rounds than the simulator can run before a test's time is up.
pub const FOR_EVER: u32 = u32::MAX;

/// What `kernel.hip` counts in this many launches of this many rounds.
pub fn counts(launches: u64, rounds: u64) -> [u64; 3] {
    [100, 25, 100 * rounds].map(|count| count * launches)
}

/// What it counts in the script's default of three rounds.
pub fn launches(launches: u64) -> [u64; 3] {
    counts(launches, 3)
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| Scratch::new("runtime"));

/// A path for a program or file. `name` must be unique among the tests.
pub fn path(name: &str) -> PathBuf {
    SCRATCH.path(name)
}

/// A new directory, for a run that needs files of its own.
pub fn new_dir(name: &str) -> PathBuf {
    let dir = path(name);
    fs::create_dir(&dir).unwrap();
    dir
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// `kernel.hip` with a kernel called `name`.
pub fn kernel(name: &str) -> Build {
    let build = Build::new(["runtime/kernel.hip"]).bare();
    build
        .ours(Mode::FrontEnd)
        .flags(["-fPIC", &format!("-DNAME={name}")])
}

/// The object file of the kernel `first`, for both kinds of GPU.
pub static FIRST: LazyLock<PathBuf> = LazyLock::new(|| {
    kernel("first")
        .arches(&gpupgo_tests::ARCHES)
        .object(&path("first.o"))
});

pub static SECOND: LazyLock<PathBuf> = LazyLock::new(|| kernel("second").object(&path("second.o")));

/// A code object with the kernel `loaded`.
pub static MODULE: LazyLock<PathBuf> =
    LazyLock::new(|| kernel("loaded").code_object(&path("loaded.co")));

/// A code object whose function `preset` has counted 5 when it is loaded.
pub static PRESET: LazyLock<PathBuf> = LazyLock::new(|| {
    Build::new(["runtime/preset_table.hip"])
        .bare()
        .code_object(&path("preset.co"))
});

/// A library with the kernel `second`, which links the runtime.
pub static LIBRARY: LazyLock<PathBuf> =
    LazyLock::new(|| link("libsecond.so", &["-shared", text(&SECOND), RUNTIME, HIP]));

static SCRIPT_OBJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let object = path("script.o");
    let plugin = format!("-fpass-plugin={}", text(&tools::product("libgpupgo.so")));
    compiler("clang++", "runtime/script.cpp")
        .args([
            &plugin,
            "-fprofile-instr-generate",
            "-c",
            "-o",
            text(&object),
        ])
        .succeed();
    object
});

/// The script with the kernel `first`, and no runtime of its own.
pub static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| script("script", &[text(&FIRST), HIP]));

/// The script with no kernel, and no runtime of its own.
pub static LOADER: LazyLock<PathBuf> = LazyLock::new(|| script("loader", &[HIP]));

/// The script with the kernel `first`, and the runtime after HIP, where it interposes nothing.
pub static LINKED: LazyLock<PathBuf> =
    LazyLock::new(|| script("linked", &[text(&FIRST), HIP, HSA, RUNTIME]));

/// The script with the kernel `first` and the runtime's archive, where it is no tool.
pub static STATIC: LazyLock<PathBuf> =
    LazyLock::new(|| script("static", &[text(&FIRST), ARCHIVE, HIP]));

pub const HIP: &str = "-lamdhip64";
pub const HSA: &str = "-lhsa-runtime64";
pub const RUNTIME: &str = "-lgpupgo_rt";
pub const ARCHIVE: &str = "-Wl,-u,gpupgo_write,--export-dynamic-symbol=hsa_*,-l:libgpupgo_rt.a";

/// Compiles host code that includes `gpupgo.h`.
pub fn compiler(driver: &str, source: &str) -> Invocation {
    Invocation::new(tools::llvm(driver))
        .arg(format!(
            "-I{}",
            text(&tools::root().join("runtime/include"))
        ))
        .args(["-O1", "-Wall", "-Werror"])
        .arg(tools::program(source))
}

/// The library that this macro chooses in `neighbour.cpp`.
pub fn small_library(choice: &str) -> PathBuf {
    let library = path(&format!("lib{choice}.so"));
    compiler("clang++", "runtime/neighbour.cpp")
        .arg("-idirafter")
        .arg(tools::rocm().join("include/hsa"))
        .args([
            "-shared",
            "-fPIC",
            &format!("-D{choice}"),
            "-o",
            text(&library),
        ])
        .succeed();
    library
}

/// Flags with which `-l` finds the runtime and ROCm, and keeps all that it names.
pub fn library_flags() -> Vec<String> {
    let dirs = [tools::products_dir(), tools::rocm().join("lib")];
    let flags = dirs
        .iter()
        .map(|dir| format!("-Wl,-L{0},-rpath,{0}", text(dir)));
    flags.chain(["-Wl,--no-as-needed".to_owned()]).collect()
}

pub fn link(name: &str, inputs: &[&str]) -> PathBuf {
    let output = path(name);
    Invocation::new(tools::llvm("clang++"))
        .args(["-fprofile-instr-generate", "-fuse-ld=lld"])
        .args(library_flags())
        .args(inputs)
        .args(["-o", text(&output)])
        .succeed();
    output
}

/// Links the script. It comes last, so that its destructor runs while the kernels are registered.
pub fn script(name: &str, inputs: &[&str]) -> PathBuf {
    let own = [text(&SCRIPT_OBJECT), "-Wl,--export-dynamic-symbol=launch_*"];
    link(name, &[inputs, &own].concat())
}

/// A run of `program` under `gpupgo run`. In `words`, each `{}` is the next of `paths`.
pub fn run_with(program: &Path, words: &str, paths: &[&Path]) -> Run {
    let mut paths = paths.iter().map(|path| text(path));
    let words = words.split_whitespace();
    Run::new(program).args(words.map(|word| {
        if word == "{}" {
            paths.next().unwrap()
        } else {
            word
        }
    }))
}

/// A run of [`SCRIPT`] under `gpupgo run`.
pub fn run(words: &str) -> Run {
    run_with(&SCRIPT, words, &[])
}

/// The same words on each way that the runtime gets between HIP and HSA: preloaded, as a tool
/// alone, and by its symbols alone.
pub fn each_way(words: &str, paths: &[&Path]) -> [Run; 3] {
    let linked = |program: &Path| run_with(program, words, paths).without_launcher();
    [
        run_with(&SCRIPT, words, paths),
        linked(&LINKED),
        linked(&STATIC),
    ]
}

/// Runs a program that must succeed with no word from the runtime.
pub fn quietly(run: Run) -> Outcome {
    let outcome = run.succeed();
    assert_eq!(complaints(&outcome), [""; 0], "{}", outcome.output);
    outcome
}

/// What the runtime printed.
pub fn complaints(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("gpupgo: "))
        .collect()
}

/// Asserts what `kernel` counted in all of gfx1100's profiles.
#[track_caller]
pub fn assert_counts(outcome: &Outcome, kernel: &str, expected: [u64; 3]) {
    assert_eq!(
        outcome.profile("gfx1100").counts(kernel),
        expected,
        "{}",
        outcome.output
    );
}

/// Asserts how many launches of the kernel `first` one file holds.
#[track_caller]
pub fn assert_file(outcome: &Outcome, file: &str, expected: u64) {
    let profile = Profile::read(&outcome.dir.join(file));
    assert_eq!(
        profile.counts("first"),
        launches(expected),
        "{file}\n{}",
        outcome.output
    );
}

/// The GPUs' profiles, relative to the run's directory.
pub fn device_files(outcome: &Outcome) -> Vec<String> {
    let files = outcome.raw_profiles().into_iter();
    files
        .filter(|file| {
            file.file_name()
                .unwrap()
                .as_encoded_bytes()
                .starts_with(b"gfx")
        })
        .map(|file| text(file.strip_prefix(&outcome.dir).unwrap()).to_owned())
        .collect()
}
