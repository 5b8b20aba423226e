//! Drives the benchmark as its users do, at the simulator's sizes. Nothing here depends on speed.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gpupgo_tests::tools;
use serde_json::{Value, json};
use tempfile::tempdir;

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");

fn built(name: &str) -> PathBuf {
    let product = tools::product(name);
    tools::assert_current(&product);
    product
}

/// The program, to run in `dir` and to keep its files there.
fn bench(dir: &Path, words: &str) -> Command {
    // `cargo test` builds it, unless it is given one target.
    let mut command = Command::new(built("examples/gpupgo-bench"));
    command.current_dir(dir).arg("--dir=.");
    command.args(words.split(' '));
    command
}

fn outcome(command: &mut Command, should_succeed: bool) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert_eq!(status.success(), should_succeed, "{command:?}:\n{text}");
    text
}

fn succeeds(dir: &Path, words: &str) -> String {
    outcome(&mut bench(dir, words), true)
}

fn fails(dir: &Path, words: &str) -> String {
    outcome(&mut bench(dir, words), false)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

fn every_kernel_is_right_and_counted(dir: &Path) {
    succeeds(dir, "simulate --arch gfx1100");
    let results = read_json(&dir.join("gfx1100-instructions.json"));
    let rows = results["rows"].as_array().unwrap();
    let sources = fs_err::read_dir(KERNELS).unwrap();
    let kernels: usize = (sources
        .map(|file| fs_err::read_to_string(file.unwrap().path()).unwrap()))
    .map(|text| text.matches("\nKERNEL ").count())
    .sum();
    assert_eq!(rows.len(), 2 * kernels, "a kernel has no workload");
    for pair in rows.chunks(2) {
        let [plain, ours] = [0, 1].map(|index| &pair[index]["executed"]);
        assert_eq!(plain["waves"], ours["waves"]);
        let atomics = |executed: &Value| executed["global_atomics"].as_u64().unwrap();
        assert!(atomics(ours) > atomics(plain), "{pair:?}");
    }
    // 4,059 threads fill 16 blocks of 8 waves.
    assert_eq!(rows[1]["kernel"], "saxpy");
    assert_eq!(rows[1]["executed"]["waves"], 128);
    assert_eq!(rows[1]["wide_launch"], "works");
}

fn each_round_is_timed(dir: &Path) {
    let simulator = built("libgpupgo_sim_preload.so");
    let mut run = bench(dir, "run --small --kernels activation -o times.json");
    run.env("LD_PRELOAD", simulator);
    run.env("GPUPGO_SIM_GPUS", "gfx1100");
    assert_has(&outcome(&mut run, true), "no measurement");
    let results = read_json(&dir.join("times.json"));
    let rows = results["rows"].as_array().unwrap();
    let variants = Vec::from_iter(rows.iter().map(|row| &row["variant"]));
    assert_eq!(variants, ["plain", "noise", "default"]);
    for row in rows {
        assert!(row["microseconds"][0].as_f64().unwrap() > 0.0, "{row}");
    }
}

fn a_wrong_image_is_caught(dir: &Path) {
    let source = fs_err::read_to_string(Path::new(KERNELS).join("algebra.hip")).unwrap();
    let (source, _) = source.split_once("KERNEL matmul").unwrap();
    let source = source
        .replace("gpu.h", &format!("{KERNELS}/gpu.h"))
        .replace("x[i] + y[i]", "x[i] - y[i]")
        .replace("float sum =", "if (i % 2) asm volatile(\"\"); float sum =");
    let other = tempdir().unwrap();
    fs_err::write(other.path().join("algebra.hip"), source).unwrap();
    let words = "build --arch gfx1100 --modes generate --variants default --kernels saxpy";
    succeeds(other.path(), &format!("{words} --sources ."));
    let image = "gfx1100/algebra.generate.default.hsaco";
    fs_err::copy(other.path().join(image), dir.join(image)).unwrap();

    let text = fails(dir, "simulate --arch gfx1100 --kernels saxpy,activation");
    assert_has(&text, "saxpy (generate, default): word 0 of the result");
    assert_has(&text, "activation (generate, default): counter ");
    assert_has(&text, "| **geometric mean** |  | none |");
}

/// One test, since the build is most of the time.
#[test]
fn amdgpu_images_are_checked_then_measured() {
    let dir = tempdir().unwrap();
    let words = "build --arch gfx1100 --modes generate --variants default";
    succeeds(dir.path(), words);
    every_kernel_is_right_and_counted(dir.path());
    each_round_is_timed(dir.path());
    a_wrong_image_is_caught(dir.path());
}

#[test]
fn coverage_is_checked_against_stock_clang() {
    let dir = tempdir().unwrap();
    let words = "build --arch gfx942 --modes coverage --variants default --kernels roulette";
    succeeds(dir.path(), words);
    let text = succeeds(dir.path(), "simulate --arch gfx942");
    assert_has(&text, "| roulette | ");
}

#[test]
fn nvptx_images_come_with_their_resources_and_the_program() {
    let dir = tempdir().unwrap();
    let words = "build --arch sm_90 --modes coverage --kernels matmul --variants plain";
    succeeds(dir.path(), &format!("{words} --extra three:slots=3"));
    let manifest = read_json(&dir.path().join("sm_90/manifest.json"));
    let images = manifest["images"].as_array().unwrap();
    let variants = Vec::from_iter(images.iter().map(|image| &image["variant"]));
    assert_eq!(variants, ["plain", "stock", "three"]);
    for image in images {
        assert_eq!(image["kernels"]["matmul"]["shared_bytes"], 2 * 16 * 16 * 4);
        assert_eq!(image["measured"], image["variant"] != "stock");
    }
    let copy = &mut Command::new(dir.path().join("gpupgo-bench"));
    assert_has(&outcome(copy.args(["run", "--help"]), true), "--rounds");
}

fn row(kernel: &str, variant: &str, registers: u32, measured: Value) -> Value {
    let (field, value) = measured.as_object().unwrap().iter().next().unwrap();
    let mut row = json!({
        "kernel": kernel, "mode": "generate", "variant": variant, "block_threads": 256,
        "microseconds": [],
        "resources": {
            "registers": registers, "scalar_registers": 0, "scratch_bytes": 0, "spill_bytes": 0,
            "shared_bytes": 0,
        },
    });
    row[field] = value.clone();
    row
}

fn report(measure: &str, rows: &[Value]) -> (String, String) {
    let dir = tempdir().unwrap();
    let results = json!({
        "device": "A & B", "architecture": "gfx942", "compiler": "clang", "measure": measure,
        "rows": rows,
    });
    fs_err::write(dir.path().join("results.json"), results.to_string()).unwrap();
    succeeds(dir.path(), "report results.json");
    let read = |name| fs_err::read_to_string(dir.path().join(name)).unwrap();
    (read("report.md"), read("results.svg"))
}

#[test]
fn times_are_compared_by_their_medians() {
    let times = |rounds: &[u32]| json!({ "microseconds": rounds });
    let rows = [
        row("a", "plain", 64, times(&[10, 900, 9])),
        row("a", "default", 65, times(&[20])),
        row("b", "plain", 64, times(&[4, 6])),
        row("b", "default", 73, times(&[40, 1, 41])),
    ];
    let (page, chart) = report("time", &rows);
    assert_has(&page, "| a | 10.0 | 2.00 |");
    assert_has(&page, "| **geometric mean** |  | **4.00** |");
    assert_has(&page, "| **worst** |  | **8.00** b |");
    assert_has(&page, "| b | 64 (8) | 73 (6) |");
    assert_has(&page, "| **occupancy lower** |  | 2 of 2 |");
    assert_has(&page, "| **by over a step** |  | 1 of 2 |");
    assert_has(&chart, "A &amp; B");
    // Two kernels, their mean, and the legend.
    assert_eq!(chart.matches("<circle").count(), 4);
}

#[test]
fn an_unused_allowance_for_the_flush_is_no_gain() {
    let per_wave = |count: u32| {
        json!({ "executed": {
            "waves": 2, "instructions": 2 * count, "global_atomics": 0, "scratch_accesses": 0,
        }})
    };
    let rows = [
        row("a", "plain", 8, per_wave(100)),
        row("a", "default", 8, per_wave(184)),
        row("b", "plain", 8, per_wave(20)),
        row("b", "default", 8, per_wave(50)),
    ];
    let (page, _) = report("instructions", &rows);
    assert_has(&page, "| a | 100 | 1.440 |");
    assert_has(&page, "| b | 20.0 | 1.000 |");
    assert_has(&page, "| **geometric mean** |  | **1.200** |");
    // The root of 1.84 times 2.5.
    assert_has(&page, "| mean with the flush |  | 2.14 |");
}

#[test]
fn generated_sources_compile() {
    let dir = tempdir().unwrap();
    let text = succeeds(dir.path(), "compile-time --count 1");
    assert_has(&text, "| 10 branches in one kernel | `--coverage` |");
    // The command itself fails unless each function has five counters.
    assert_has(&succeeds(dir.path(), "library"), "| `--coverage` |");
}

#[test]
fn bad_arguments_are_named() {
    let dir = tempdir().unwrap();
    for (words, message) in [
        ("build --arch x86", "x86 is not an architecture"),
        ("build --arch gfx942 --kernels fft", "fft, only saxpy, "),
        ("build --arch gfx942 --variants fast", "fast, only plain, "),
        ("build --arch gfx942 --extra stock:", "already a variant"),
        ("build --arch gfx942 --extra fast", "NAME:OPTIONS"),
        ("simulate --arch gfx942", "run `build --arch gfx942` first"),
        ("report missing.json", "missing.json"),
    ] {
        assert_has(&fails(dir.path(), words), message);
    }
}

const SQUARES: &str = r#"
#include <hip/hip_runtime.h>
__global__ void squares(unsigned *out, unsigned trips) {
  for (unsigned i = 0; i < trips; i++)
    if ((threadIdx.x + i) % 3) out[threadIdx.x] += i * i;
}
int main(int, char **argv) {
  unsigned *out;
  if (hipMalloc(&out, 256)) return 1;
  squares<<<1, 64>>>(out, atoi(argv[1]));
  return hipDeviceSynchronize();
}
"#;

const BUILD_SQUARES: &str = "$LAUNCHER $LLVM_BIN/clang++ -O2 --offload-arch=gfx942 \
    --rocm-path=$ROCM_PATH squares.hip -o $PROGRAM -L$ROCM_PATH/lib -Wl,-rpath,$ROCM_PATH/lib -lamdhip64";

#[test]
fn any_program_is_measured_and_its_counts_are_checked() {
    let dir = tempdir().unwrap();
    fs_err::write(dir.path().join("squares.hip"), SQUARES).unwrap();
    let list = json!([{ "name": "same", "build": BUILD_SQUARES, "run": "" }]);
    fs_err::write(dir.path().join("list.json"), list.to_string()).unwrap();
    let builds = "--builds plain,coverage,coverage.no-promote";
    succeeds(dir.path(), &format!("programs build list.json {builds}"));

    let manifest = dir.path().join("programs.json");
    let mut built = read_json(&manifest);
    let mut running = |line: &str| {
        built[0]["program"]["run"] = line.into();
        fs_err::write(&manifest, built.to_string()).unwrap();
        bench(dir.path(), "programs run --sim gfx942")
    };
    assert_has(&outcome(&mut running("$PROGRAM 100"), true), "| same | 1.");
    let one_more = "case $PROGRAM in *promote) $PROGRAM 101;; *) $PROGRAM 100; esac";
    let text = outcome(&mut running(one_more), false);
    assert_has(&text, "is 6400, and the oracle's is 6464");
    let runs = dir.path().join("runs").display().to_string();
    let racing = format!("echo >> {runs}; $PROGRAM $(wc -l < {runs})");
    assert_has(
        &outcome(&mut running(&racing), true),
        "differ from run to run",
    );
}

#[test]
fn any_program_is_trained_and_built_with_its_profile() {
    let dir = tempdir().unwrap();
    fs_err::write(dir.path().join("squares.hip"), SQUARES).unwrap();
    let ir = BUILD_SQUARES.replace(
        "-o $PROGRAM",
        "--offload-device-only -S -emit-llvm -o $PROGRAM.ll",
    );
    let build = format!("{BUILD_SQUARES} && {ir}");
    let program =
        json!({"name": "squares", "build": build, "run": "$PROGRAM 100", "train": "$PROGRAM 7"});
    fs_err::write(dir.path().join("list.json"), json!([program]).to_string()).unwrap();
    let building = |builds| format!("programs build list.json --builds plain,{builds}");
    let early = outcome(&mut bench(dir.path(), &building("use")), false);
    assert_has(&early, "run `programs train` first");

    succeeds(
        dir.path(),
        &building("generate.divergence,generate.count-library"),
    );
    succeeds(dir.path(), "programs train --sim gfx942");
    succeeds(dir.path(), &building("stock,use"));
    for (build, has_plugin) in [("stock", false), ("use", true)] {
        let ir = dir.path().join(format!("programs/squares/{build}.ll"));
        let ir = fs_err::read_to_string(ir).unwrap();
        // Seven iterations in each of 64 lanes.
        assert_has(&ir, "!\"MaxCount\", i64 448}");
        assert_eq!(ir.contains("gpupgo-use"), has_plugin);
    }
    let table = outcome(&mut bench(dir.path(), "programs run --sim gfx942"), true);
    assert_has(&table, "| Program | stock | use |");
}
