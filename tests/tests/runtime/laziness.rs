//! A program that does not use a GPU is as it would be without the runtime.

use std::fs;

use gpupgo_tests::Invocation;

use crate::programs::*;

#[test]
fn a_c_program_with_the_same_flags_loads_no_gpu_library_and_has_no_thread() {
    let plugin = format!(
        "-fpass-plugin={}",
        text(&gpupgo_tests::tools::product("libgpupgo.so"))
    );
    for (name, runtime) in [("c-shared", RUNTIME), ("c-static", ARCHIVE)] {
        let (program, dir) = (path(name), new_dir(&format!("{name}.run")));
        compiler("clang", "runtime/no_gpu.c")
            .args([&plugin, "-fprofile-instr-generate"])
            .args(library_flags())
            .args([runtime, "-o", text(&program)])
            .succeed();
        let output = Invocation::new(&program)
            .env("GPUPGO_PERIOD", "1")
            .current_dir(&dir)
            .output();
        assert_eq!(
            (output.status.code(), &*output.stderr),
            (Some(3), ""),
            "{output}"
        );
        assert!(
            output.stdout.contains("libc.so") && output.stdout.ends_with("Threads:\t1\n"),
            "{output}"
        );
        assert!(
            !output.stdout.contains("hsa") && !output.stdout.contains("amdhip"),
            "{output}"
        );
        let files: Vec<_> = fs::read_dir(&dir)
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(files, ["default.profraw"]);
    }
}

#[test]
fn the_runtime_starts_no_gpu_library() {
    // The simulator refuses this GPU aloud, if it is started.
    let script = |words| {
        run_with(&LINKED, words, &[])
            .without_launcher()
            .gpus(&["no-such-gpu"])
    };
    assert!(
        script("count-devices _exit 0")
            .output()
            .stderr
            .contains("no-such-gpu")
    );
    let outcome = script("write reset llvm-write _exit 0").succeed();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("write 0\n", ""));
}

#[test]
fn an_idle_gpu_gets_no_code_and_no_file() {
    let outcome = quietly(run("launch first write").gpus(&["gfx1100", "gfx942"]));
    assert_eq!(device_files(&outcome), ["gfx1100.default.profraw"]);
}

#[test]
fn with_no_gpu_a_program_runs_as_without_the_runtime() {
    let dir = new_dir("no-gpu");
    let [plain, linked] = [&*SCRIPT, &*LINKED].map(|program| {
        let invocation = Invocation::new(program)
            .arg("count-devices")
            .current_dir(&dir);
        invocation.env("HIP_VISIBLE_DEVICES", "-1").succeed()
    });
    assert_eq!(plain.stdout, "0\n");
    linked.assert_prints_as(&plain);
}
