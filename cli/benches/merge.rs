//! Times `gpupgo merge` on growing numbers of profiles, beside one thread of `llvm-profdata` on the
//! same files. Run it with `cargo bench -p gpupgo`, and `LLVM_BIN` set.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use gpupgo_format::kind::Kind;
use gpupgo_format::profile::{Function, Profile};
use gpupgo_format::profraw;

const FUNCTIONS: usize = 2000;

/// Runs a command, and prints the processor seconds and the peak KiB of its largest process.
const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f'{used.ru_utime + used.ru_stime:.2f} s of processor, {used.ru_maxrss // 1024} MiB')";

fn profile() -> Vec<u8> {
    let mut profile = Profile::new(Kind::new(10, "version").unwrap());
    for index in 0..FUNCTIONS {
        let name = format!("_ZN7library6detail6kernelILi{index}EEEvPKfS3_Pfmm");
        let function = Function {
            name: name.as_bytes(),
            counters: &[1, 2, 3, 4, 5],
            ..Function::default()
        };
        profile.add(function).unwrap();
    }
    profraw::write(&profile)
}

fn measure(label: &str, directory: &Path, command: &[&str]) {
    let start = Instant::now();
    let mut python = Command::new("python3");
    let python = python.args(["-c", MEASURE]).args(command);
    let output = python.current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let used = String::from_utf8_lossy(&output.stdout);
    print!("  {label}: {:.2} s, {used}", start.elapsed().as_secs_f64());
}

fn main() {
    let profdata = env::var("LLVM_BIN").expect("LLVM_BIN is set") + "/llvm-profdata";
    let directory = tempfile::tempdir().unwrap();
    let (directory, bytes) = (directory.path(), profile());
    fs::create_dir(directory.join("raw")).unwrap();
    let mut written = 0;
    for count in [500, 1000, 2000] {
        for rank in written..count {
            fs::write(directory.join(format!("raw/gfx942.{rank}.profraw")), &bytes).unwrap();
        }
        written = count;
        println!("{count} profiles of {} bytes", bytes.len());
        let ours = [env!("CARGO_BIN_EXE_gpupgo"), "merge", "raw", "-o", "out"];
        measure("gpupgo merge", directory, &ours);
        let baseline = [&profdata, "merge", "--num-threads=1", "raw", "-o", "one"];
        measure("llvm-profdata, one thread", directory, &baseline);
    }
}
