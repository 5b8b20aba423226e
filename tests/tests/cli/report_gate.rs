//! `--fail-under-lines` does not pass because code has left the total.

use std::fs;

use gpupgo_tests::{Build, Coverage, Invocation, Mode, Scratch, tools};

use crate::{assert_says, gpupgo, quietly};

/// Builds and runs `build/first` and `build/second`. Every line of both runs.
fn two_programs(name: &str) -> Scratch {
    let scratch = Scratch::new(name);
    fs::create_dir(scratch.path("build")).unwrap();
    for name in ["first", "second"] {
        let text = format!(
            "#include \"gpu.h\"\n\
             static __global__ void {name}(unsigned *out) {{ *out = 1; }}\n\
             int main() {{ LAUNCH({name}, 1, 10); }}\n"
        );
        let build = Build::new([scratch.write(&format!("{name}.hip"), text)]);
        let program = build
            .bare()
            .ours(Mode::Coverage)
            .link(&scratch.path(&format!("build/{name}")));
        gpupgo(&scratch, "run --sim gfx1100 --out raw --")
            .arg(program.path)
            .succeed();
    }
    scratch
}

fn gates(scratch: &Scratch) -> [Invocation; 2] {
    let gate = "report raw --ignore-filename-regex /include/ --fail-under-lines 100";
    [gate, &format!("{gate} --object build")].map(|words| gpupgo(scratch, words))
}

#[test]
fn a_damaged_or_missing_binary_fails_the_gate() {
    let scratch = two_programs("cli-gate-damaged");
    for gate in gates(&scratch) {
        quietly(gate);
    }
    let whole = fs::read(scratch.path("build/second")).unwrap();
    for length in [whole.len() - 1, whole.len() / 2, 20, 0] {
        scratch.write("build/second", &whole[..length]);
        for gate in gates(&scratch) {
            assert_says(&gate.fail(), &["cannot pass", "build/second"]);
        }
        // The rest is still reported.
        let output = gpupgo(&scratch, "report raw").succeed();
        assert_says(&output, &["build/second"]);
        assert!(
            output.stdout.contains("10 | static __global__ void first"),
            "{output}"
        );
    }

    scratch.write("build/second", whole);
    Invocation::new(tools::llvm("llvm-objcopy"))
        .arg("--remove-section=__llvm_covfun")
        .arg(scratch.path("build/second"))
        .succeed();
    for gate in gates(&scratch) {
        assert_says(
            &gate.fail(),
            &["cannot pass", "second has lost its coverage mapping"],
        );
    }

    fs::remove_file(scratch.path("build/second")).unwrap();
    let [those_that_ran, _] = gates(&scratch);
    assert_says(
        &those_that_ran.fail(),
        &["cannot pass", "gone", "build/second"],
    );
}

#[test]
fn kernels_in_system_headers_are_named_as_such_and_can_be_counted() {
    let scratch = Scratch::new("cli-gate-system");
    fs::create_dir_all(scratch.path("imported/library")).unwrap();
    let kernel = "template <class T> __global__ void fill(T *out) { *out = 1; }\n";
    scratch.write("imported/library/fill.h", kernel);
    let text =
        "#include \"gpu.h\"\n#include <library/fill.h>\nint main() { LAUNCH(fill, 1, 10); }\n";
    let build = Build::new([scratch.write("test.hip", text)])
        .bare()
        .ours(Mode::Coverage);
    let build = build.flag("-isystem").flag(scratch.path("imported"));
    let report = |build: Build, out: &str| {
        build.link(&scratch.path("app"));
        gpupgo(&scratch, &format!("run --sim gfx1100 --out {out} -- ./app")).succeed();
        gpupgo(&scratch, &format!("report {out} --format lcov"))
    };
    let refusal = report(build.clone(), "hidden").fail();
    assert_says(&refusal, &["system headers", "--no-system-header-prefix"]);
    assert!(!refusal.stderr.contains("without the plugin"), "{refusal}");

    let counted = report(build.flag("--no-system-header-prefix=library/"), "counted");
    let coverage = Coverage::from_lcov(&quietly(counted).stdout);
    assert_eq!(coverage.line("fill.h", 1), Some(10));
}
