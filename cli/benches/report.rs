//! Times `gpupgo report` on a program of 10,000 GPU functions, beside `llvm-cov` on its code object.
//! Run it with `cargo bench -p gpupgo --bench report`, and `LLVM_BIN` and `ROCM_PATH` set.

use std::fs;
use std::path::Path;
use std::process::Command;

const FILES: usize = 50;
const FUNCTIONS_IN_A_FILE: usize = 200;

/// `$gpupgo` is the command. Returns the processor time that the line took, in seconds.
fn shell(directory: &Path, line: &str) -> f64 {
    let output = Command::new("sh")
        .args(["-ec", &format!("{line}\ntimes >&2")])
        .env("gpupgo", env!("CARGO_BIN_EXE_gpupgo"))
        .env(
            "INCLUDE",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs/include"),
        )
        .current_dir(directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}\n{output:?}");
    // The last two words are the children's user and system time, as in `0m1.25s`.
    let printed = String::from_utf8_lossy(&output.stderr);
    let seconds = |word: &str| {
        let (minutes, seconds) = word.trim_end_matches('s').split_once('m').unwrap();
        60.0 * minutes.parse::<f64>().unwrap() + seconds.parse::<f64>().unwrap()
    };
    printed.split_whitespace().rev().take(2).map(seconds).sum()
}

fn write_sources(directory: &Path) {
    let (mut includes, mut launches) = (String::new(), String::new());
    for file in 0..FILES {
        let (mut functions, mut calls) = (String::new(), String::new());
        for index in 0..FUNCTIONS_IN_A_FILE {
            functions += &format!(
                "static __device__ unsigned f{file}_{index}(unsigned x) {{\n  \
                 if (x % 7 == {})\n    x += 3;\n  \
                 for (unsigned i = 0; i < x % 3; ++i)\n    x += 3 * i;\n  return x;\n}}\n",
                index % 9,
            );
            calls += &format!("  *out += f{file}_{index}(threadIdx.x);\n");
        }
        let text = format!("{functions}__global__ void k{file}(unsigned *out) {{\n{calls}}}\n");
        fs::write(directory.join(format!("{file}.h")), text).unwrap();
        includes += &format!("#include \"{file}.h\"\n");
        launches += &format!("  LAUNCH(k{file}, 1, 32);\n");
    }
    let main = format!("#include \"gpu.h\"\n{includes}int main() {{\n{launches}}}\n");
    fs::write(directory.join("main.hip"), main).unwrap();
}

fn main() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    write_sources(directory);
    shell(
        directory,
        r#""$gpupgo" cc --divergence -- "$LLVM_BIN/clang++" -O0 --offload-arch=gfx1100 -nogpuinc \
            -DGPU_BARE -I"$INCLUDE" --rocm-path="$ROCM_PATH" main.hip -o app \
            -L"$ROCM_PATH/lib" -lamdhip64 -Wl,-rpath,"$ROCM_PATH/lib"
        "$gpupgo" run --sim gfx1100 --out raw -- ./app
        "$gpupgo" merge raw -o merged
        "$LLVM_BIN/llvm-objdump" --offloading app"#,
    );
    let ours = ["text", "html", "lcov", "json"]
        .map(|format| format!(r#""$gpupgo" report raw --format {format} -o ours.{format}"#));
    let theirs = ["show --format=html -o theirs", "export --skip-expansions"].map(|action| {
        format!(
            r#""$LLVM_BIN/llvm-cov" {action} --instr-profile merged/gfx1100.profdata app.*gfx1100"#
        )
    });
    for line in ours.iter().chain(&theirs) {
        println!("{:6.2} s  {line}", shell(directory, line));
    }
}
